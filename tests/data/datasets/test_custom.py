import dataclasses
import shutil

import numpy as np
import pytest

from skeljax.data.catalogue import Index
from skeljax.data.datasets import custom
from skeljax.data.store import open_dataset, open_for_scoring
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests.pose_files import COCO, csv_text, motion, saved, values, wide, write_openpose

READING = Reading(skeleton="coco17")


def folders(root, *names):
    for seed, name in enumerate(names):
        saved(root / name, motion(seed=seed))
    return root


def listed(source, reading=READING):
    return custom.catalogue(source, reading, 1).list_clips()


def split_of(source, fold=1, folds="", reading=READING):
    """The ids on the test side, and the notes."""
    catalogue = custom.catalogue(source, reading, fold, folds)
    listing = catalogue.list_clips()
    columns = [
        (e.id, e.label, e.group, e.side, e.read().joints.tobytes().hex(), 1)
        for e in listing.entries
    ]
    index = Index(tuple(listing.classes), *map(np.array, zip(*columns, strict=True)))
    split = catalogue.split(index)
    assert (split.train != split.test).all()
    return index.ids[split.test].tolist(), " ".join(split.notes)


def test_class_folders_become_a_dataset_that_follows_every_change(tmp_path):
    source = folders(tmp_path / "data", "train/a/1.npy", "train/b/1.npy", "test/a/1.npy")
    tree = saved(
        tmp_path / "tree.json",
        str(load_skeleton("coco17").tree).replace("'", '"').replace("None", "null"),
    )
    reading = Reading(skeleton=str(tree))
    first = open_dataset("custom", source, reading)
    assert (first.classes, first.ids[first.test].tolist()) == (("a", "b"), ["test/a/1.npy"])
    (batch,) = first.fetch([first.test])
    np.testing.assert_array_equal(batch.joints[0, 0], motion(seed=2)[..., :2])

    shutil.copy(source / "train/b/1.npy", source / "test/a/2.npy")
    added = open_dataset("custom", source, reading)
    assert "identical to a training clip" in " ".join(added.notes)
    saved(source / "test/a/2.npy", motion(seed=9))
    edited = open_dataset("custom", source, reading)
    assert not edited.subsets and "identical" not in " ".join(edited.notes)
    assert len({first.fingerprint, added.fingerprint, edited.fingerprint}) == 3
    saved(tree, tree.read_text().replace('"left_ear": "left_eye"', '"left_ear": "nose"'))
    assert open_dataset("custom", source, reading).shape.skeleton.tree["left_ear"] == "nose"


def test_folders_as_people_keep_them(tmp_path):
    folders(
        tmp_path, "Train/cafe\u0301/clip10.npy", "Train/cafe\u0301/clip9.npy", "TEST/Café/a.npy"
    )
    saved(tmp_path / "Train/跑/a.csv", wide(motion()))
    for stray in [".DS_Store", "Train/跑/._a.csv", "Train/跑/a.mp4", "Train/跑/a.h5", "notes.txt"]:
        saved(tmp_path / stray, b"\0")
    listing = listed(tmp_path)
    assert listing.classes == ["café", "跑"]
    assert [(entry.id, entry.label, entry.side) for entry in listing.entries] == [
        ("TEST/Café/a.npy", 0, "test"),
        ("Train/café/clip9.npy", 0, "train"),
        ("Train/café/clip10.npy", 0, "train"),
        ("Train/跑/a.csv", 1, "train"),
    ]
    assert set(listing.dropped) == {"Train/跑/a.h5", "Train/跑/a.mp4", "notes.txt"}


def test_an_openpose_folder_is_one_clip_whose_frames_are_watched(tmp_path):
    poses = motion(load_skeleton("body25"))
    for name in ("run/take1", "walk/take1"):
        write_openpose(tmp_path / name, poses[:, None])
    catalogue = custom.catalogue(tmp_path, Reading(), 1)
    run, walk = catalogue.list_clips().entries
    assert (run.id, walk.id, len(catalogue.files)) == ("run/take1", "walk/take1", 12)
    np.testing.assert_array_equal(values(walk.read())[0], poses)


def test_the_odd_clip_is_refused_even_if_it_comes_first(tmp_path):
    folders(tmp_path, "a/1.npy", "a/2.npy", "b/1.npy")
    saved(tmp_path / "a/0.npy", motion(dimensions=3))
    saved(tmp_path / "b/2.xlsx", b"\0")
    with pytest.raises(UserError) as refusal:
        open_dataset("custom", tmp_path, READING)
    odd, unread, _ = str(refusal.value).splitlines()
    assert "0.npy: has 17 joints (coco17) in 3-D, but other clips have 17 (coco17) in 2-D" in odd
    assert "2.xlsx: cannot be read as a workbook" in unread


def test_the_automatic_split_is_stratified_and_depends_on_the_fold_alone(tmp_path):
    source = folders(tmp_path / "a", *(f"{label}/{n}.npy" for label in "ab" for n in range(10)))
    test, notes = split_of(source)
    assert [name[0] for name in test] == list("aabb") and "No subjects were given" in notes
    moved = source.rename(tmp_path / "b")
    saved(moved / "a/3.npy", motion(seed=99))
    assert split_of(moved)[0] == test != split_of(moved, fold=2)[0]


def test_subject_folders_and_copies_stay_on_one_side(tmp_path):
    folders(
        tmp_path / "a", *(f"{c}/s{s}/{n}.npy" for c in "ab" for s in range(4) for n in range(2))
    )
    test, _ = split_of(tmp_path / "a")
    assert len(test) == 4 and len({name.split("/")[1] for name in test}) == 1
    for n in range(8):
        saved(tmp_path / f"b/{n // 4}/{n}.npy", motion(seed=n // 2))
    assert [int(name[2]) % 2 for name in split_of(tmp_path / "b")[0]] == [0, 1, 0, 1]


def test_validation_clips_are_the_test_split_only_if_there_is_no_other(tmp_path):
    folders(tmp_path, "train/a/1.npy", "train/b/1.npy", "val/a/1.npy")
    assert split_of(tmp_path) == (["val/a/1.npy"], "Classes without a test clip: 1, such as 'b'.")
    saved(tmp_path / "test/b/1.npy", motion(seed=7))
    test, notes = split_of(tmp_path)
    assert test == ["test/b/1.npy"] and "1 validation clips are training clips" in notes


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1.npy"], "1.npy: is not in a folder named after its class"),
        (["train/a/1.npy", "b/1.npy"], "1.npy: is not in train/CLASS/ or test/CLASS/"),
        (["a/1.npy", "a/2.npy"], "has only the class 'a'"),
        (["a/1.npy", "b/1.npy"], "cannot be split"),
        (["train/a/1.npy", "test/b/1.npy"], "'b' has test clips but no training clip"),
    ],
)
def test_other_layouts_are_refused(tmp_path, names, cause):
    with pytest.raises(UserError, match=cause):
        split_of(folders(tmp_path, *names))


def test_an_index_cuts_clips_from_recordings(tmp_path, monkeypatch):
    monkeypatch.setattr("skeljax.data.readers.arrays.PIECE_FRAMES", 10)
    poses = motion(frames=45)
    saved(tmp_path / "takes/é.npy", poses)
    spans = [(38, 45), (0, 10), (5, 33), (7, 9), (20, ""), (40, 46), (45, "")]
    rows = "".join(f"takes\\é.npy;Walk;{start};{end}\r\n" for start, end in spans)
    saved(
        tmp_path / "labels.csv", f"\ufeffMy clips\r\n\r\nPath;Class;Start frame;End frame\r\n{rows}"
    )
    entries = {entry.id: entry for entry in listed(tmp_path).entries}
    for start, end in [*sorted(spans[:5]), *spans[:5]]:
        clip = entries[f"takes/é.npy[{start}:{end}]"].read()
        np.testing.assert_array_equal(values(clip)[0], poses[start : end or None])
    for start, end in spans[5:]:
        with pytest.raises(UserError, match="past the end of the recording, of 45 frames"):
            entries[f"takes/é.npy[{start}:{end}]"].read()


def test_subjects_who_share_a_recording_are_one_group(tmp_path):
    folders(tmp_path, *(f"{n}.npy" for n in range(5)))
    clips = [
        (0, "ann", 0),
        (0, "bob", 1),
        (1, "Bob", 0),
        (2, "cy", 0),
        (3, "", 0),
        (3, "", 1),
        (4, "", 0),
    ]
    rows = [(f"{n}.npy", "a", subject, start) for n, subject, start in clips]
    index = saved(tmp_path / "index.csv", csv_text([("file", "label", "subject", "start"), *rows]))
    groups = [entry.group for entry in listed(index).entries]
    assert [groups.index(group) for group in groups] == [0, 0, 0, 3, 4, 4, 6] and not groups[6]
    assert index.name in [file.name for file in custom.catalogue(index, READING, 1).files]


def test_an_index_gives_the_split_in_a_column_or_by_its_name(tmp_path):
    folders(tmp_path, "1.npy", "2.npy", "3.npy")
    saved(tmp_path / "train.csv", "file,label\n1.npy,a\n2.npy,b\n")
    saved(tmp_path / "test.csv", "file,label\n3.npy,a\n")
    assert split_of(tmp_path)[0] == ["3.npy"]
    index = saved(
        tmp_path / "all.csv", "file,label,split\n1.npy,a,Test\n2.npy,b,train\n3.npy,a,train"
    )
    assert split_of(index)[0] == ["1.npy"]
    with pytest.raises(UserError, match="Give the one to use as --source"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,kind\n1.npy,a", "no header row with the columns file and label"),
        ("file,label", "lists no clip"),
        ("file,label\n1.npy,", "line 2: the label is empty"),
        ("file,label\n3.npy,a", "line 2: no file '3.npy'"),
        ("file,label\n1.npy,a\n./1.npy,b", "line 3: 1.npy is listed again, after line 2"),
        ("file,label,label\n1.npy,a,b", "two columns are called 'label'"),
        ("file,label,split\n1.npy,a,dev", "'dev' is not train, val or test"),
        ("file,label,split\n1.npy,a,train\n2.npy,a,", r"line 3 of index.csv\): has no split"),
        ("file,label,start,end\n1.npy,a,4,4", "no frames from 4 up to 4"),
        ("file,label,start,end\n1.npy,a,0.5,4", "'0.5' is not a frame number"),
    ],
)
def test_a_bad_index_is_refused_by_line(tmp_path, text, cause):
    saved(folders(tmp_path, "1.npy", "2.npy") / "index.csv", text)
    with pytest.raises(UserError, match=cause):
        listed(tmp_path)


@pytest.mark.parametrize("column", ["participant_id", "User", "Patient No.", "animal", None])
def test_a_person_stays_on_one_side_whatever_names_them(tmp_path, column):
    name = "{c}/{s}{n}.npy" if column else "{c}/subject0{s}_{n}.npy"
    rows = [(name.format(c=c, s=s, n=n), c, s) for c in "ab" for s in range(5) for n in range(2)]
    folders(tmp_path, *(row[0] for row in rows))
    if column:
        saved(tmp_path / "index.csv", csv_text([("file", "label", column), *rows]))
    people = {row[0]: row[2] for row in rows}
    test, _ = split_of(tmp_path)
    assert len(test) == 4 and len({people[clip] for clip in test}) == 1
    assert {people[clip] for clip in split_of(tmp_path, 3, "subjects")[0]} == {2}


def test_folds_partition_the_clips_and_keep_copies_together(tmp_path):
    names = [f"{c}/{c}{n}{m}.npy" for c in "ab" for n in range(6) for m in ("", "_flip", "_aug1")]
    folders(tmp_path, *names)
    tests = [split_of(tmp_path, fold, "3")[0] for fold in (1, 2, 3)]
    assert sorted(name for test in tests for name in test) == sorted(names)
    for test in [*tests, split_of(tmp_path)[0]]:
        assert len(test) == 3 * len({name[:4] for name in test})
    apart, _ = split_of(tmp_path, reading=dataclasses.replace(READING, keep_copies_together=False))
    assert len(apart) < 3 * len({name[:4] for name in apart})


def test_the_leaks_of_a_given_split_are_noted(tmp_path):
    rows = [
        ("file", "label", "split", "user", "start", "end"),
        ("1.npy", "a", "train", "ann", 0, 3),
        ("2.npy", "b", "train", "bob", 0, 3),
        ("1.npy", "a", "test", "cy", 2, 5),
        ("2.npy", "b", "test", "Bob", 3, 6),
    ]
    saved(folders(tmp_path, "1.npy", "2.npy") / "index.csv", csv_text(rows))
    _, notes = split_of(tmp_path)
    assert "given split: 1, such as bob. They are in 1 of 2 test clips" in notes
    assert "share frames with a training clip: 1 of 2, such as 1.npy[2:5]" in notes


def test_files_in_which_nobody_was_found_are_empty_clips(tmp_path):
    folders(tmp_path, "train/a/1.npy", "train/b/1.npy")
    saved(tmp_path / "train/a/0.json", "[]")
    saved(tmp_path / "test/a/1.csv", wide(motion() * np.nan))
    saved(tmp_path / "test/b/1.npy", 0 * motion())
    dataset = open_dataset("custom", tmp_path, READING)
    assert (len(dataset.train), dataset.bodies[dataset.test].tolist()) == (2, [0, 0])


def test_a_setting_that_the_files_contradict_is_refused(tmp_path):
    for seed, name in enumerate(["train/a/1.csv", "train/b/1.csv", "test/a/1.csv"]):
        saved(tmp_path / name, wide(motion(seed=seed)))
    with pytest.raises(UserError, match="dimensions is 3, but these clips are 2-D"):
        open_dataset("custom", tmp_path, Reading(dimensions=3))


def test_scoring_takes_every_clip_or_the_test_side(tmp_path):
    own = folders(tmp_path / "own", "train/a/1.npy", "train/b/1.npy", "test/b/1.npy")
    scored = open_for_scoring(own, Reading(), COCO)
    assert (scored.ids[scored.test].tolist(), scored.classes) == (["test/b/1.npy"], ("b",))
    assert scored.labels.tolist() == [0] and not len(scored.train)
    trained = open_dataset("custom", own, READING)
    for folder in ("b", "test/b"):
        source = tmp_path / f"only {folder[0]}"
        folders(source, *(f"{folder}/{n}.npy" for n in range(4)))
        scored = open_for_scoring(source, Reading(dimensions=2), COCO)
        known = np.isin(scored.digests[scored.test], trained.digests[trained.train])
        assert known.tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("class", ["a", "A", "a.", *"bbbaaabbb"]),
        ("label,frame", [f"{label},{frame}" for label in "aabb" for frame in range(3)]),
        ("Action,video", [f"{'aabb'[take]},v{take}" for take in range(4) for _ in range(3)]),
    ],
)
def test_each_run_of_a_class_column_is_a_clip(tmp_path, columns, cells):
    poses = motion(frames=12)
    table = saved(tmp_path / "all.csv", wide(poses, frames=cells).replace("frame", columns, 1))
    listing = listed(table)
    assert [listing.classes[e.label] for e in listing.entries] == [c[0] for c in cells[::3]]
    for take in (0, 1, 3, 2):
        clip = listing.entries[take].read()
        np.testing.assert_array_equal(values(clip)[0], poses[3 * take : 3 * take + 3])
    assert len(split_of(tmp_path)[0]) == 2


def test_a_table_of_still_poses_is_refused(tmp_path):
    table = saved(tmp_path / "all.csv", wide(motion(), frames="ababba").replace("frame", "class"))
    with pytest.raises(UserError, match="still poses"):
        listed(table)
