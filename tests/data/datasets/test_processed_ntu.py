"""The built-in protocols, from files that other libraries have processed."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

from skeljax.data.datasets import ntu, processed
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.ntu_files import person
from tests.pose_files import saved

NAMES = ["S001C001P001R001A002", "S001C002P003R001A060", "S018C003P008R001A061"]
PAPER = Reading(bodies="energy", repair=False)


def pickled(path, names=NAMES, labels=(1, 59, 60)):
    annotations = [
        {"frame_dir": name, "label": label, "keypoint": np.float16(person(14, seed)[None])}
        for seed, (name, label) in enumerate(zip(names, labels, strict=True))
    ]
    split = {"xsub_train": names[:1], "xsub_val": names[1:], "xview_train": [], "xview_val": names}
    return saved(path, pickle.dumps({"split": split, "annotations": annotations[::-1]}))


def zipped(path):
    x = np.zeros((3, 300, 2, 25, 3), np.float32)
    x[:, :14, 0] = [person(14, seed) for seed in range(3)]
    x, y = x.reshape(3, 300, 150), np.eye(60)[[9, 59, 9]]
    np.savez(path, x_train=x[:2], y_train=y[:2], x_test=x[2:], y_test=y[2:])
    return path


def sides(dataset):
    return [dataset.ids[side].tolist() for side in (dataset.train, dataset.test)]


def test_a_pickle_is_split_by_each_protocol(tmp_path):
    source = pickled(tmp_path / "ntu120_3danno.pkl")
    a, b, c = NAMES
    assert sides(open_dataset("ntu60_xview", source, PAPER)) == [[b], [a]]
    assert sides(open_dataset("ntu120_xset", source, PAPER)) == [[c], [a, b]]
    dataset = open_dataset("ntu60_xsub", tmp_path, PAPER)
    assert sides(dataset) == [[a], [b]] and dataset.groups.tolist() == ["P001", "P003"]
    assert (len(dataset.classes), dataset.labels.tolist()) == (60, [1, 59])
    assert (dataset.shape.skeleton.name, dataset.up) == ("ntu25", "y")
    assert "whose maker chose their bodies" in dataset.notes[0]
    (batch,) = dataset.fetch([dataset.test])
    np.testing.assert_array_equal(batch.joints[0, 0, :14], np.float16(person(14, 1)))


def test_ctr_gcns_file_must_be_of_the_protocol(tmp_path):
    zipped(tmp_path / "NTU60_CS.npz")
    other = zipped(tmp_path / "NTU60_CV.npz")
    dataset = open_dataset("ntu60_xsub", tmp_path, Reading())
    assert sides(dataset) == [["train_0", "train_1"], ["test_0"]]
    assert [dataset.classes[label] for label in dataset.labels[dataset.test]] == ["clapping"]
    assert "NTU60_CS.npz" in dataset.notes[0] and dataset.lengths.tolist() == [14] * 3
    with pytest.raises(UserError, match="holds the split ntu60_xview"):
        open_dataset("ntu60_xsub", other, Reading())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"names": ["a", "b", "c"]}, "not the name of an NTU clip"),
        ({"labels": (2, 60, 61)}, "A061 has the label 61, not 60"),
    ],
)
def test_a_pickle_of_other_data_is_refused(tmp_path, changes, cause):
    with pytest.raises(UserError, match=cause):
        open_dataset("ntu60_xsub", pickled(tmp_path / "a.pkl", **changes), Reading())


def test_kinetics_takes_st_gcns_arrays(tmp_path):
    data = np.random.default_rng(0).uniform(0.1, 0.5, (2, 1, 3, 8, 18, 2))
    for side, clips, label in zip(["train", "val"], data, [399, 0], strict=True):
        saved(tmp_path / f"{side}_data.npy", clips)
        saved(tmp_path / f"{side}_label.pkl", pickle.dumps(([f"{side}.json"], [label])))
    dataset = open_dataset("kinetics", tmp_path, PAPER)
    assert sides(dataset) == [["train"], ["val"]] and dataset.shape.has_confidence
    assert [dataset.classes[label] for label in dataset.labels] == ["zumba", "abseiling"]
    assert (dataset.shape.skeleton.name, dataset.shape.dimensions) == ("openpose18", 2)


@pytest.mark.reference
def test_a_whole_file_of_ctr_gcn_gets_its_names_back(shared):
    names = gzip.decompress((shared / "reference/data/ntu120_usable_names.txt.gz").read_bytes())
    names = names.decode().split()
    assert ntu.usable_clips(120) == names
    ordered = [name for camera in "231" for name in names if name[7] == camera and name < "S018"]
    path = Path("renamed.npz")
    rows = [
        processed.Row("", int(name[-3:]) - 1, "test" if name[7] == "1" else "train", path, list)
        for name in ordered
    ]
    assert [row.name for row in ntu.PROTOCOLS["ntu60_xview"]._named(rows)] == ordered
    with pytest.raises(UserError, match="holds the split ntu60_xview"):
        ntu.PROTOCOLS["ntu60_xsub"]._named(rows)
