import gzip
import json

import numpy as np
import pytest

from skeljax.data import demo
from skeljax.data.catalogue import Index
from skeljax.data.datasets import ntu
from skeljax.data.datasets.published import facts
from skeljax.data.prepared import data_root
from skeljax.data.sources import SourceFile
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import dataset_files as files
from tests import ntu_files

NTU_NAMES = [
    "S001C001P001R001A001",
    "S002C002P003R001A050",
    "S018C003P045R001A120",
    "S019C001P006R002A061",
]


@pytest.fixture(autouse=True)
def _own_data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / ".tfds"))


def sides(dataset):
    return dataset.ids[dataset.train].tolist(), dataset.ids[dataset.test].tolist()


def class_names(dataset):
    return [dataset.classes[label] for label in dataset.labels]


def report():
    (path,) = data_root().glob("*/*/report.txt")
    return dict(line.split("\t", 1) for line in path.read_text().splitlines()[1:])


def test_demo_says_that_it_is_generated_and_tests_on_unseen_bodies(monkeypatch):
    monkeypatch.setattr(demo, "TAKES", 1)
    dataset = open_dataset("demo", None, Reading())
    assert len(dataset.test) == len(demo.CLASSES) * len(demo.TEST_SUBJECTS)
    assert not set(dataset.groups[dataset.train]) & set(dataset.groups[dataset.test])
    (note,) = dataset.notes
    assert "generated" in note
    assert "--source" in note


def test_one_parse_serves_the_four_ntu_protocols(tmp_path, capsys):
    ntu_files.write_tree(tmp_path / "first", NTU_NAMES[:2])
    second = {
        f"{name}.skeleton": ntu_files.clip_file(seed=int(name[1:4])) for name in NTU_NAMES[2:]
    }
    files.write(tmp_path, {"second.zip": files.zipped(second)})
    for name, train, test, groups in [
        ("ntu60_xsub", [0], [1], ["P001", "P003"]),
        ("ntu60_xview", [1], [0], ["C001", "C002"]),
        ("ntu120_xsub", [0, 2], [1, 3], ["P001", "P003", "P045", "P006"]),
        ("ntu120_xset", [1, 2], [0, 3], ["S001", "S002", "S018", "S019"]),
    ]:
        dataset = open_dataset(name, tmp_path, Reading())
        assert (dataset.train.tolist(), dataset.test.tolist()) == (train, test)
        assert dataset.groups.tolist() == groups
        assert dataset.labels.tolist() == [0, 49, 119, 60][: len(groups)]
        assert len(dataset.classes) == 30 * len(groups)
        assert (dataset.shape.slots, dataset.shape.max_frames) == (2, 300)
        assert "partial copy" in dataset.notes[0]
    assert capsys.readouterr().err.count("Preparing") == 1


def test_ntu_reports_each_clip_and_keeps_its_test_split_whole(tmp_path, capsys):
    content = {
        "S001C001P001R001A001": ntu_files.clip_file(),
        "S001C001P001R001A001 (1)": ntu_files.clip_file(),
        "S001C001P001R001A002": b"0\n",
        "S001C001P003R001A001": ntu_files.clip_file(seed=1, flaw="ghost"),
        "S001C001P003R001A002": b"",
        "S001C002P005R002A008": b"excluded, and so never read",
    }
    files.write(tmp_path, {f"{name}.skeleton": data for name, data in content.items()})
    dataset = open_dataset("ntu60_xsub", tmp_path, Reading())
    names = list(content)
    assert sides(dataset) == (names[:1], names[3:5])
    assert dataset.bodies.tolist() == [1, 1, 0]
    lines = report()
    assert {name: line.split("\t")[0] for name, line in lines.items()} == {
        f"{names[1]}.skeleton": "dropped",
        names[2]: "empty",
        names[3]: "repaired",
        names[4]: "empty",
        names[5]: "dropped",
    }
    assert "ghosts" in lines[names[3]]
    assert "report.txt" in capsys.readouterr().err
    for phrase in ("for their names: 1", "left out of training", "kept in the test split"):
        assert phrase in " ".join(dataset.notes)


@pytest.mark.reference
def test_ntu_splits_have_their_published_sizes(shared):
    folder = shared / "reference/data"
    usable = gzip.decompress((folder / "ntu120_usable_names.txt.gz").read_bytes()).decode().split()
    names = usable + (folder / "ntu120_missing.txt").read_text().split()
    listing = ntu.list_files([SourceFile("", "", f"{n}.skeleton", 0, 0) for n in names], Reading())
    assert [entry.id for entry in listing.entries] == usable
    assert listing.classes == (folder / "ntu120_classes.txt").read_text().splitlines()
    labels = np.array([entry.label for entry in listing.entries])
    index = Index((), np.array(usable), labels, *[None] * 4)
    splits = [protocol.split(index) for protocol in ntu.PROTOCOLS.values()]
    assert [(split.train.sum(), split.test.sum()) for split in splits] == [
        (40_091, 16_487),
        (37_646, 18_932),
        (63_026, 50_919),
        (54_468, 59_477),
    ]
    assert not any(split.notes for split in splits)


def test_the_lists_of_ntu_and_kinetics_are_whole():
    excluded = ntu.excluded_clips()
    assert (len(excluded), sum(name < "S018" for name in excluded)) == (535, 302)
    assert sum(performer <= 40 for performer in ntu.TRAINING_PERFORMERS) == 20
    assert len(set(ntu.TRAINING_PERFORMERS)) == 53
    assert len(set(facts("ntu.json")["classes"])) == 120
    assert len(set(facts("kinetics.json")["classes"])) == 400


def test_nw_ucla_finds_test_clips_that_repeat_training_clips(tmp_path):
    content = {
        "a01_s01_e00_v01.json": files.nw_ucla(1, seed=1),
        "a01_s01_e00_v03.json": files.nw_ucla(1, seed=1),
        "a12_s01_e00_v03.json": files.nw_ucla("10", seed=2),
    }
    dataset = open_dataset("nw_ucla", files.write(tmp_path, content), Reading())
    assert class_names(dataset)[1:] == ["pick up with one hand", "carry"]
    assert (dataset.test.tolist(), dataset.subsets["clean"].tolist()) == ([1, 2], [2])
    assert "1 of 2, such as a01_s01_e00_v03" in dataset.notes[-1]
    files.write(tmp_path, {"a02_s01_e00_v01.json": files.nw_ucla(11), "a03_s01_e00_v01.json": b"{"})
    with pytest.raises(UserError, match=r"a02.*'label' is 11.*\n.*a03.*not valid JSON"):
        open_dataset("nw_ucla", tmp_path, Reading())


def test_penn_action_takes_class_and_side_from_each_file(tmp_path):
    content = {"0001.mat": files.penn_action("bowl", -1), "0002.mat": files.penn_action(seed=1)}
    dataset = open_dataset("penn_action", files.write(tmp_path, content), Reading())
    assert (sides(dataset), class_names(dataset)) == ((["0002"], ["0001"]), ["bowl", "squat"])
    files.write(tmp_path, {"0003.mat": files.penn_action(train=0)})
    with pytest.raises(UserError, match=r"0003\.mat: .*'train' 1 or -1"):
        open_dataset("penn_action", tmp_path, Reading())


def test_sbu_holds_out_pairs_from_an_archive_each(tmp_path):
    content = {
        "s01s02.zip": files.zipped({"s01s02/08/001/skeleton_pos.txt": files.sbu(seed=1)}),
        "s02s03.zip": files.zipped({"01/002/skeleton_pos.txt": files.sbu(seed=2)}),
    }
    one, two = (open_dataset("sbu", files.write(tmp_path, content), Reading(), n) for n in (1, 2))
    assert sides(one) == sides(two)[::-1] == (["s02s03_01_002"], ["s01s02_08_001"])
    assert class_names(one) == ["punch", "approach"]
    assert one.fingerprint != two.fingerprint


def test_kinetics_counts_empty_clips_whatever_the_index_claims(tmp_path):
    def row(**changes):
        return {"has_skeleton": True, "label": "abseiling", "label_index": 0} | changes

    train = {"a": row(label="zumba"), "b": row(), "absent": row()}
    val = {"c": {"label_index": 1}, "d": row(), "e": row(has_skeleton=False)}
    content = {"kinetics_train_label.json": json.dumps(train).encode()}
    for seed, name in enumerate(["train/a", "train/b", "val/c", "val/d", "val/e", "val/f"]):
        people = [] if name[-1] in "bde" else [files.kinetics_person(0.3, seed=seed)]
        content[f"kinetics_{name}.json"] = files.kinetics([people] * 2)
    with pytest.raises(UserError, match=r"kinetics_val_label\.json is missing"):
        open_dataset("kinetics", files.write(tmp_path, content), Reading())
    files.write(tmp_path, {"kinetics_val_label.json": json.dumps(val).encode()})
    dataset = open_dataset("kinetics", tmp_path, Reading(repair=False))
    assert sides(dataset) == (["a"], ["c", "d"])
    assert class_names(dataset) == ["zumba", "air drumming", "abseiling"]
    assert (dataset.shape.slots, dataset.shape.max_frames) == (2, 300)
    assert sorted(report()) == ["a", "b", "d", "e", "f"]
    assert len(dataset.notes) == 5
    files.write(tmp_path, {"kinetics_val_label.json": json.dumps({"c": row(label="x")}).encode()})
    with pytest.raises(UserError, match="c has no class of Kinetics-400"):
        open_dataset("kinetics", tmp_path, Reading())


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "sizes", "classes", "shape"),
    [
        ("utd_mhad", (431, 430), 27, (3, 1, 125)),
        ("penn_action", (1258, 1068), 15, (2, 1, 300)),
        ("sbu", (227, 55), 8, (3, 2, 46)),
    ],
)
def test_real_datasets_are_whole(shared, name, sizes, classes, shape):
    dataset = open_dataset(name, shared / "datasets" / name, Reading())
    assert (len(dataset.train), len(dataset.test)) == sizes
    assert len(dataset.classes) == len(set(dataset.labels[dataset.test])) == classes
    assert (dataset.shape.dimensions, dataset.shape.slots, dataset.shape.max_frames) == shape
    assert all(note.startswith("Repair") for note in dataset.notes)


@pytest.mark.reference
def test_real_sbu_folds_test_each_clip_once(shared):
    folds = [open_dataset("sbu", shared / "datasets/sbu", Reading(), n) for n in range(1, 6)]
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(282))
    assert all(note.startswith("Repair") for fold in folds for note in fold.notes)
    assert {fold.folds for fold in folds} == {5}


@pytest.mark.reference
def test_real_nw_ucla_has_369_clean_test_clips(shared):
    folder = shared / "datasets/nw_ucla"
    dataset = open_dataset("nw_ucla", folder, Reading())
    assert (len(dataset.train), len(dataset.test), len(dataset.subsets["clean"])) == (
        1020,
        464,
        369,
    )
    repeated = dataset.ids[np.setdiff1d(dataset.test, dataset.subsets["clean"])]
    assert set(repeated) < set((folder / "duplicate_train_test_pairs.txt").read_text().split())


@pytest.mark.reference
def test_real_kinetics_clips_are_labelled_by_name(shared):
    folder = shared / "formats/kinetics_skeleton"
    dataset = open_dataset("kinetics", folder, Reading())
    assert (len(dataset.train), len(dataset.test)) == (5, 7)
    assert list(dataset.classes) == (folder / "label_name.txt").read_text().splitlines()
    paths = [next(folder.glob(f"*/{clip_id}.json")) for clip_id in dataset.ids]
    assert class_names(dataset) == [json.loads(path.read_bytes())["label"] for path in paths]
