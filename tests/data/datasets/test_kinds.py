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


def test_a_description_of_no_clip_of_an_index_is_refused(tmp_path):
    for place in range(4):
        saved(tmp_path / f"clips/{place}.csv", wide(CLIPS[place]))
    rows = [(f"clips/{place}.csv", label, place % 2) for place, label in enumerate(LABELS)]
    index = saved(tmp_path / "index.csv", csv_text([("file", "Geste", "Proband"), *rows]))
    entries = check(index, columns="Geste=class,Proband=subject")
    assert entries[0].group == entries[2].group != entries[1].group
    with pytest.raises(UserError, match="renames 'probant', but no table has"):
        listed(index, columns="Geste=class,Probant=subject")
    saved(index, index.read_text().replace("Geste", "class"))
    assert not custom.catalogue(index, Reading(columns="-,17*xyc"), 1).uses


@pytest.mark.parametrize(
    ("headings", "cells"), [("person", "{who}"), ("person,user", "0,{who}"), ("user", "{who}")]
)
def test_a_tables_subjects_are_kept_together(tmp_path, headings, cells):
    rows = [
        f"{cells.format(who=['ann', 'bob'][take % 2])},{LABELS[take]},{frame}"
        for take in range(4)
        for frame in range(6)
    ]
    text = wide(CLIPS.reshape(24, 17, 3), frames=rows).replace("frame", f"{headings},class,frame")
    first, second, third, fourth = (e.group for e in check(saved(tmp_path / "a.csv", text)))
    assert first == third != second == fourth


def test_people_who_share_a_clip_are_not_its_subjects(tmp_path):
    pairs = np.stack([CLIPS, CLIPS + np.float32([600, 0, 0])], 2).reshape(48, 17, 3)
    rows = [f"{label},{frame},{who}" for label in LABELS for frame in range(6) for who in (0, 1)]
    text = wide(pairs, frames=rows).replace("frame", "class,frame,person")
    entries, labels = listed(saved(tmp_path / "a.csv", text))
    assert labels == LABELS and all(len(e.read().joints) == 2 and not e.group for e in entries)


def test_no_array_of_a_dataset_is_passed_over(tmp_path):
    path = tmp_path / "all.npz"
    np.savez(path, X=CLIPS, y=LABELS, labels=list("abcd"), subjects=[1, 1, 2, 3], groups=[*"abbc"])
    first, second, third, fourth = (entry.group for entry in check(path))
    assert first == second == third != fourth
    np.savez(path, X=CLIPS, y=LABELS, X_test=CLIPS, y_test=LABELS)
    with pytest.raises(UserError, match="Call the training clips X_train"):
        listed(path)


def test_the_takes_of_one_video_are_clips_that_stay_together(tmp_path):
    rows = [f"v{n // 12},{n // 6},{n},{LABELS[n // 6]}" for n in range(24)]
    text = wide(CLIPS.reshape(24, 17, 3), frames=rows).replace("frame", "video,take,sample,class")
    first, second, third, fourth = (e.group for e in check(saved(tmp_path / "a.csv", text)))
    assert first == second != third == fourth
