import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from skeljax.data import builder, preparation
from skeljax.data.catalogue import Catalogue
from skeljax.data.prepared import Prepared, data_root, shard_paths
from skeljax.data.sources import SourceFile
from skeljax.data.store import _identity, open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.settings.spec import FORMAT_1
from tests import dataset_files as files
from tests import ntu_files

OPEN = """
import sys
from skeljax.data.store import open_dataset
from skeljax.settings import Reading
print(open_dataset("utd_mhad", sys.argv[1], Reading()).fingerprint)
"""


@pytest.fixture(autouse=True)
def _own_data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))


@pytest.fixture
def source(tmp_path):
    return files.write(tmp_path / "source", files.utd_mhad_files())


def utd(source, **settings):
    return open_dataset("utd_mhad", source, Reading(**settings))


def folders():
    return sorted(path for path in data_root().glob("*/*") if path.is_dir())


def test_a_source_is_prepared_once(source, capsys):
    first = utd(source)
    assert "Preparing" in capsys.readouterr().err
    assert utd(str(source)).fingerprint == first.fingerprint
    assert capsys.readouterr() == ("", "")


def test_the_fingerprint_follows_content_and_not_place(source, tmp_path):
    nested = {f"deep/{name}": data for name, data in files.utd_mhad_files().items()}
    files.write(tmp_path, {"copy.zip": files.zipped(nested)})
    fingerprint = utd(source).fingerprint
    assert utd(tmp_path / "copy.zip").fingerprint == fingerprint
    assert utd(source, max_frames=4).fingerprint != fingerprint
    (source / "a2_s2_t1_skeleton.mat").rename(source / "a2_s3_t1_skeleton.mat")
    assert utd(source).fingerprint != fingerprint


def test_a_change_that_keeps_size_and_date_is_noticed(source):
    path = source / "a1_s1_t1_skeleton.mat"
    fingerprints = set()
    for value in (1.0, 2.0):
        path.write_bytes(files.matlab(False, d_skel=np.full((20, 3, 4), value)))
        os.utime(path, (0, 0))
        fingerprints.add(utd(source).fingerprint)
    assert len(fingerprints) == 2


def test_the_shape_is_no_larger_than_the_data_or_the_settings(source):
    assert (utd(source).shape.slots, utd(source).shape.max_frames) == (1, 5)
    assert utd(source, max_frames=2).shape.max_frames == 2


def test_all_bad_files_are_named_and_earlier_data_is_kept(source):
    utd(source)
    before = folders()
    files.write(source, {f"a{action}_s2_t2_skeleton.mat": b"junk" for action in range(1, 12)})
    with pytest.raises(
        UserError, match=r"^11 clips have the same fault, such as .*mat: not a MATLAB"
    ) as error:
        utd(source)
    listed = data_root() / "utd_mhad/damaged.txt"
    assert str(listed) in str(error.value)
    assert len(listed.read_text().splitlines()) == 11
    assert folders() == before


def test_a_bad_file_after_a_whole_shard_is_still_an_error(source, monkeypatch):
    monkeypatch.setattr(builder, "SHARD_CLIPS", 2)
    files.write(source, {"a9_s1_t1_skeleton.mat": b""})
    with pytest.raises(UserError, match="a9_s1_t1"):
        utd(source)
    assert not folders()


@pytest.mark.parametrize("victim", ["index.json", "index.npz", "*.array_record-*"])
def test_truncated_prepared_data_is_prepared_again(source, victim):
    fingerprint = utd(source).fingerprint
    (path,) = folders()[0].glob(victim)
    size = path.stat().st_size
    os.truncate(path, size // 2)
    assert utd(source).fingerprint == fingerprint
    assert path.stat().st_size == size


def test_a_full_disk_is_reported_and_leaves_nothing(source, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Prepared, "save", full)
    with pytest.raises(UserError, match=r"No space left.*TFDS_DATA_DIR"):
        utd(source)
    assert not folders()


def test_after_a_kill_two_jobs_prepare_once_between_them(source):
    kill = """
import os
from skeljax.data.prepared import Prepared
Prepared.save = lambda *_: os.kill(os.getpid(), 9)
"""
    killed = subprocess.run([sys.executable, "-c", kill + OPEN, source], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert [folder.name for folder in folders()] == ["incomplete"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", OPEN, source], **pipes) for _ in range(2)]
    outputs, messages = zip(*(job.communicate(timeout=120) for job in jobs), strict=True)
    assert "".join(messages).count("Preparing") == 1
    assert [len(shard_paths(folder)) for folder in folders()] == [1]
    assert set(outputs) == {f"{utd(source).fingerprint}\n"}


def test_several_processes_prepare_the_same_as_one(tmp_path, monkeypatch):
    names = [f"S001C00{camera}P001R001A0{action}" for camera in (1, 2) for action in (10, 50, 51)]
    one, two = (ntu_files.write_tree(tmp_path / name, names, frames=14) for name in "ab")
    expected = open_dataset("ntu60_xview", one, Reading()).fingerprint
    monkeypatch.setattr(preparation, "PARALLEL_BYTES", 0)
    monkeypatch.setattr(preparation, "SHARD_CLIPS", 4)
    monkeypatch.setattr(preparation, "_MOST_PROCESSES", 2)
    monkeypatch.delattr(preparation, "_read_here")
    assert open_dataset("ntu60_xview", two, Reading()).fingerprint == expected
    (two / f"{names[-1]}.skeleton").write_text("1\n1\n")
    with pytest.raises(UserError, match=f"{names[-1]}.skeleton: the file is truncated"):
        open_dataset("ntu60_xview", two, Reading())


def test_prepared_data_is_a_dataset_of_tfds(source):
    dataset = utd(source)
    clips = builder.tfds.builder_from_directory(folders()[0]).as_data_source("clips")
    assert [clip["id"].decode() for clip in clips] == dataset.ids.tolist()
    assert [clip["label"] for clip in clips] == dataset.labels.tolist()


def test_tfds_never_asks_the_cloud(source, monkeypatch):
    monkeypatch.setattr(builder.gcs_utils, "exists", lambda path: pytest.fail(f"asked for {path}"))
    assert len(utd(source).ids) == 4


@pytest.mark.parametrize(
    ("name", "where", "options", "message"),
    [
        ("utd", "source", {}, "no dataset 'utd'.*utd_mhad"),
        ("utd_mhad", "absent", {}, "absent: no such file or folder"),
        ("nw_ucla", "source", {}, "source: holds no file of NW-UCLA"),
        ("utd_mhad", "source/a1_s1_t1_skeleton.mat", {}, "no test clip"),
        ("demo", "source", {}, "generated and reads no files"),
        ("ntu60_xsub", None, {}, "Request it at"),
        ("kinetics", None, {}, "--source"),
        ("penn_action", None, {}, "--source"),
        ("sbu", None, {}, "--source"),
        ("sbu", "source", {"fold": 6}, "no fold 6"),
        ("utd_mhad", "source", {"fold": 2}, "no fold 2"),
        ("utd_mhad", "source", {"reading": Reading(bodies="traked")}, "'traked'.*tracked"),
        ("utd_mhad", "source", {"folds": "5"}, "folds is for custom data"),
        ("utd_mhad", "source", {"reading": Reading(split="xsub")}, "reading.split=xsub"),
        ("utd_mhad", "source", {"reading": Reading(skeleton="ntu25")}, "have the skeleton kinect"),
        ("utd_mhad", "source", {"reading": Reading(slots=0)}, "at least 1"),
    ],
)
def test_mistakes_are_named(source, name, where, options, message):
    path = where and Path(source.parent, where)
    with pytest.raises(UserError, match=message):
        open_dataset(name, path, **{"reading": Reading(), **options})


def test_data_that_the_first_release_prepared_keeps_its_folder():
    files = [SourceFile("anywhere.zip", "a1.mat", "all.zip/a1.mat", 1200, 77)]
    catalogue = Catalogue("utd_mhad", files, list)
    released = "d0b147576dc853975771"
    assert _identity(catalogue, Reading("first", **FORMAT_1[Reading])) == released
    assert _identity(catalogue, Reading(bodies="first")) != released
