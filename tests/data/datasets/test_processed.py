import pickle
import tracemalloc

import numpy as np
import pytest

from skeljax.data.datasets import custom
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import COCO, motion, saved, values

NAMES = [f"S001C001P00{n + 1}R001A00{n % 2 + 1}" for n in range(4)]
LABELS, LENGTHS = [0, 1, 0, 1], [5, 8, 3, 6]


def padded(clips=4, frames=8):
    """NTU's [N, M, T, V, C], in which only clip 1 has a second body."""
    data = np.random.default_rng(0).normal(size=(clips, 2, frames, 25, 3)).astype(np.float32)
    for row, length in enumerate(LENGTHS):
        data[row, :, length:] = data[row, 2 if row == 1 else 1 :] = 0
    return data


def listed(source, **reading):
    return custom.catalogue(source, Reading(**reading), 1).list_clips()


def pyskl(path, split=None, **changes):
    """Four clips in 2-D. `changes` apply to the last."""
    annotations = [
        {
            "frame_dir": f"c{n}",
            "label": 5 * label,
            "keypoint": poses[..., :2] / 1000,
            "keypoint_score": poses[..., 2],
        }
        for n, label in enumerate(LABELS)
        for poses in [motion(seed=n)[None]]
    ]
    annotations[-1].update(changes)
    return saved(path / "data.pkl", pickle.dumps({"split": split, "annotations": annotations}))


def write_st_gcn(folder, data, held_out="val"):
    for side, rows in [("train", slice(3)), (held_out, slice(3, None))]:
        saved(folder / f"{side}_data.npy", data[rows].transpose(0, 4, 2, 3, 1).copy())
        names = [f"/data/{name}.skeleton" for name in NAMES[rows]]
        saved(folder / f"{side}_label.pkl", pickle.dumps((names, LABELS[rows], LENGTHS[rows]), 2))
    return folder


def write_ctr_gcn(folder, data, save=np.savez):
    x = data.swapaxes(1, 2).reshape(len(data), -1, 150)
    y = np.eye(2)[np.arange(len(data)) % 2]
    save(folder / "data.npz", x_train=x[:3], y_train=y[:3], x_test=x[3:], y_test=y[3:])
    return folder / "data.npz"


def assert_holds(listing, data):
    entries = sorted(listing.entries, key=lambda entry: entry.side != "train")
    assert [entry.label for entry in entries] == LABELS
    assert [entry.side == "train" for entry in entries] == [True, True, True, False]
    for entry, clip, length in zip(entries, data, LENGTHS, strict=True):
        read = entry.read()
        assert read.skeleton.name == "ntu25" and read.confidence is None
        np.testing.assert_allclose(read.joints, clip[: len(read.joints), :length], atol=1e-8)
        assert not clip[len(read.joints) :].any()


def test_pyskl_gives_the_chosen_split(tmp_path):
    split = {"xsub_train": ["c0", "c1"], "xsub_val": ["c3"], "train1": ["c3"], "test1": ["c0"]}
    path = pyskl(tmp_path, split)
    with pytest.raises(UserError, match=r"split=xsub or --config\.reading\.split=1"):
        listed(path)
    listing = listed(tmp_path, split="xsub")
    assert listing.classes == ["0", "5"]
    assert [(entry.id, entry.label, entry.side) for entry in listing.entries] == [
        ("c0", 0, "train"),
        ("c1", 1, "train"),
        ("c3", 1, "validation"),
    ]
    clip = listing.entries[2].read()
    assert clip.skeleton.name == "coco17"
    np.testing.assert_allclose(values(clip)[0], motion(seed=3) / [1000, 1000, 1], 1e-6)


def test_a_hidden_joint_keeps_its_position_unless_it_is_a_placeholder(tmp_path):
    joints, visible = motion()[None, ..., :2], np.ones((1, 6, 17))
    joints[0, 0, 1], visible[0, 0, :2] = 1, 0
    clip = listed(pyskl(tmp_path, keypoint=joints, keypoint_score=visible)).entries[3].read()
    assert np.argwhere(~clip.joints.any(-1)).tolist() == [[0, 0, 1]]
    np.testing.assert_array_equal(clip.confidence, visible)


@pytest.mark.parametrize(
    ("split", "changes", "cause"),
    [
        ({"train": ["c0", "c9"]}, {}, "names 1 clips that it lacks, such as c9"),
        ({"train": ["c0"], "test": ["c0"]}, {}, "c0 is both a training clip and held out"),
        (None, {"frame_dir": "c0"}, "several clips are called c0"),
        (None, {"label": -1}, "annotation 4: the label -1"),
        (None, {"label": [1, 2]}, "annotation 4 is malformed"),
        (None, {"label": print}, r"would run code \(builtins.print\)"),
        (None, {"keypoint": np.ones((6, 17, 2))}, r"clip c3\): its keypoint: the shape"),
        (
            None,
            {"keypoint": np.ones((1, 6, 17, 3))},
            "17 joints in 3-D, but other clips have 17 in 2-D",
        ),
        (
            None,
            {"keypoint": np.full((1, 6, 17, 3), 99), "keypoint_score": None},
            "in 3-D, but other",
        ),
    ],
)
def test_a_bad_pyskl_file_is_refused(tmp_path, split, changes, cause):
    with pytest.raises(UserError, match=cause):
        listed(pyskl(tmp_path, split, **changes)).entries[-1].read()


@pytest.mark.parametrize(("held_out", "source"), [("val", ""), ("eval", "train_data.npy")])
def test_st_gcn_clips_lose_their_padding_and_gain_ntu_names(tmp_path, held_out, source):
    listing = listed(write_st_gcn(tmp_path, padded(), held_out) / source)
    assert_holds(listing, padded())
    assert listing.classes[0] == "drink water"
    assert sorted((e.id, e.group) for e in listing.entries) == [(n, n[8:12]) for n in NAMES]


def test_the_third_value_of_kinetics_is_a_confidence(tmp_path):
    data = np.random.default_rng(0).uniform([-0.5, -0.5, 0.1], [0.5, 0.5, 1], (4, 2, 8, 18, 3))
    entry = next(e for e in listed(write_st_gcn(tmp_path, data)).entries if e.id == NAMES[0])
    np.testing.assert_array_equal(values(entry.read()), data[0].astype(np.float32))


def test_st_gcn_labels_must_match_the_data(tmp_path):
    saved(write_st_gcn(tmp_path, padded()) / "val_label.pkl", pickle.dumps((["a", "b"], [0, 1])))
    with pytest.raises(UserError, match=r"val_data\.npy: .* for the 2 clips of val_label\.pkl"):
        listed(tmp_path)
    (tmp_path / "val_label.pkl").unlink()
    with pytest.raises(UserError, match=r"val_label\.pkl: cannot be read"):
        listed(tmp_path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_ctr_gcn_loses_its_copied_body_but_not_its_centre(tmp_path, save):
    data = padded()
    data[0, 0, 0, 1] = 0
    copied = data.copy()
    copied[0, 1] = copied[0, 0]
    listing = listed(write_ctr_gcn(tmp_path, copied, save))
    assert_holds(listing, data)
    assert listing.entries[0].read().joints.any(-1).all()


def test_other_npz_files_are_refused(tmp_path):
    np.savez(tmp_path / "data.npz", poses=np.ones(3))
    with pytest.raises(UserError, match=r"data\.npz: a dataset needs arrays X and y"):
        listed(tmp_path)
    whole = write_ctr_gcn(tmp_path, padded()).read_bytes()
    for damaged in (
        whole[:-100],
        whole.replace(b"(3, 8, 150), }         ", b"(3, 1000000000, 150), }"),
    ):
        with pytest.raises(UserError, match=r"data\.npz: (is not a whole|x_train claims)"):
            listed(saved(tmp_path / "data.npz", damaged))


def test_a_large_npz_is_not_read_whole(tmp_path):
    path = write_ctr_gcn(tmp_path, padded(600, 40))
    tracemalloc.start()
    frames = sum(len(entry.read()) for entry in listed(path).entries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 596 * 40 + sum(LENGTHS) and peak < path.stat().st_size / 3


def test_scoring_takes_the_held_out_side_whatever_split_the_model_was_trained_on(tmp_path):
    path = pyskl(tmp_path, {"train": ["c0", "c1"], "val": ["c3"]})
    with pytest.raises(UserError, match="no named splits"):
        listed(path, split="xsub")
    listing = custom.for_scoring(path, Reading(split="xsub"), COCO).list_clips()
    assert [(e.id, listing.classes[e.label]) for e in listing.entries] == [("c3", "5")]
