"""Sources other than a file for each clip: tables, stacked arrays and folders of frames."""

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from skeljax.data.datasets import custom, labelled
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import csv_text, motion, saved, values, wide, yolo

CLIPS = np.stack([motion(seed=seed) for seed in range(4)])
LABELS = ["kick", "kick", "wave", "wave"]


def listed(source, **settings):
    listing = custom.catalogue(source, Reading(skeleton="coco17", **settings), 1).list_clips()
    return listing.entries, [listing.classes[entry.label] for entry in listing.entries]


def check(source, expected=CLIPS, names=LABELS, **settings):
    entries, labels = listed(source, **settings)
    assert labels == names
    np.testing.assert_array_equal([values(entry.read())[0] for entry in entries], expected)
    return entries


@pytest.mark.parametrize("shape", [(4, 6, 17, 3), (4, 1, 6, 17, 3), (4, 6, 51)])
@pytest.mark.parametrize(
    ("y", "names"),
    [(LABELS, LABELS), ([0.0, 0, 3, 3], list("0033")), (np.eye(2)[[0, 0, 1, 1]], list("0011"))],
)
def test_x_and_y_are_a_dataset(tmp_path, shape, y, names):
    saved(tmp_path / "a/y.npy", np.array(y))
    check(saved(tmp_path / "a/X.npy", CLIPS.reshape(shape)), names=names)
    np.savez_compressed(tmp_path / "all.npz", x=CLIPS.reshape(shape), labels=y)
    check(tmp_path / "all.npz", names=names)


def test_arrays_of_python_objects_hold_clips_of_any_length(tmp_path):
    x = np.array([clip[: 3 + place] for place, clip in enumerate(CLIPS)], object)
    np.savez(tmp_path / "all.npz", X=x, y=np.array(LABELS, object))
    entries, labels = listed(tmp_path)
    assert labels == LABELS
    for entry, clip in zip(entries, x, strict=True):
        np.testing.assert_array_equal(values(entry.read())[0], clip)
    np.savez(tmp_path / "all.npz", X=x, y=np.array([print] * 4))
    with pytest.raises(UserError, match="would run code"):
        listed(tmp_path)


def test_arrays_may_give_the_split_and_the_subjects(tmp_path):
    for side, rows in [("train", slice(3)), ("test", slice(3, 4))]:
        saved(tmp_path / f"X_{side}.npy", CLIPS[rows])
        saved(tmp_path / f"y_{side}.npy", np.array(LABELS[rows]))
        saved(tmp_path / f"subjects_{side}.npy", np.array([7, 8, 7, 9][rows]))
    found = {entry.id: (entry.side, entry.group) for entry in listed(tmp_path)[0]}
    assert found["X_test.npy[0]"] == ("test", "9") and found["X_train.npy[2]"] == ("train", "7")


def test_windows_of_one_recording_stay_on_one_side(tmp_path):
    recordings = [motion(frames=10, seed=seed) for seed in range(6)]
    windows = np.stack([poses[start : start + 6] for poses in recordings for start in (0, 2, 4)])
    windows = np.pad(windows, [(0, 0), (0, 3), (0, 0), (0, 0)])
    np.savez(tmp_path / "all.npz", X=windows, y=np.arange(18) // 9)
    dataset = open_dataset("custom", tmp_path, Reading(skeleton="coco17"))
    assert len(dataset.test) == 6 and len(set(dataset.test // 3)) == 2


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (CLIPS, [0, 1, 0], "no entry for each of 4 clips"),
        (CLIPS, [0, 1, 0.5, 1], "row 2 is not a name"),
        (CLIPS[:, 0].reshape(4, 51), [0, 1, 0, 1], "consecutive frames"),
    ],
)
def test_other_arrays_are_refused(tmp_path, x, y, cause):
    np.savez(tmp_path / "all.npz", X=x, y=y)
    with pytest.raises(UserError, match=cause):
        listed(tmp_path)


def test_folders_of_frames_and_text_files_are_clips(tmp_path):
    clips = CLIPS / np.float32([2000, 2000, 1])
    for frame in range(6):
        saved(tmp_path / f"kick/0/{frame}.npy", clips[0, frame].ravel())
        saved(tmp_path / f"kick/1/labels/a_{frame}.txt", yolo(CLIPS[1, frame : frame + 1]))
    saved(tmp_path / "wave/a.txt", csv_text(clips[2].reshape(6, 51)).replace(",", " "))
    saved(tmp_path / "wave/b.txt", wide(clips[3]))
    saved(tmp_path / "wave/notes.txt", "Filmed on 3 May, x and y in pixels.\n")
    entries = check(tmp_path, clips, dimensions=2)
    assert [entry.id for entry in entries] == ["kick/0", "kick/1", "wave/a.txt", "wave/b.txt"]


def test_one_table_of_any_kind_is_a_dataset(tmp_path):
    rows = [(take, frame, LABELS[take]) for take in range(4) for frame in range(6)]
    poses = CLIPS.reshape(24, 17, 3)

    def table(headings, cell):
        return wide(poses, frames=[cell.format(*row) for row in rows]).replace("frame", headings)

    path = saved(tmp_path / "a.csv", table("Aufnahme,Geste", "{0},{2}"))
    check(path, columns="Aufnahme=video,Geste=class")
    check(saved(tmp_path / "b.txt", table("filename,label", "v{0}_{1}.jpg,{2}")))
    flat = csv_text(
        [*row[:2], *pose.ravel(), row[2]] for row, pose in zip(rows, poses, strict=True)
    )
    check(saved(tmp_path / "c.csv", flat), columns="video,frame,17*xyc,class")
    headings = ["video", "frame", *(f"f{n}" for n in range(51)), "label"]
    check(saved(tmp_path / "c.csv", csv_text([headings]) + flat))
    saved(path, table("video,class", "{0},{2}"))
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(path), tmp_path / "d.parquet")
    check(tmp_path / "d.parquet")


def test_a_description_that_no_file_needs_is_refused(tmp_path):
    for place, label in enumerate(LABELS):
        saved(tmp_path / f"{label}/{place}.csv", wide(CLIPS[place]))
    with pytest.raises(UserError, match=r"reading\.columns .* does nothing here"):
        open_dataset("custom", tmp_path, Reading(columns="-,17*xyc"))


def test_a_tables_rows_keep_their_labels(tmp_path):
    cells = [f"{take},{10 + n},{'walk' * (n > 3)}" for take in "ab" for n in range(6)]
    text = wide(CLIPS[:2].reshape(12, 17, 3), frames=cells).replace("frame", "video,frame,label")
    first, second = labelled.labelled_rows(saved(tmp_path / "a.csv", text), Reading())
    assert (first.recording.take, second.recording.lines) == ("a", (8, 13))
    assert second.frames.tolist() == list(range(10, 16))
    assert second.labels.tolist() == [""] * 4 + ["walk"] * 2
