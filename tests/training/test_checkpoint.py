import contextlib
import json
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest

from skeljax.core import files
from skeljax.errors import UserError
from skeljax.storage import checkpoint
from tests.training import small

ARRAYS = {
    "b/kernel": np.random.default_rng(0).normal(size=(300, 50)).astype(np.float32).T,
    "step": np.int32(7),
    "a/empty": np.zeros((0, 3), np.float32),
    "a/bias": np.float32([1, -0.0, 1e-42]),
    "flag": np.array([True, False]),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoints") / "1"
    checkpoint.save(path, ARRAYS, {"note": "挥手"})
    return path


@pytest.fixture
def saved(original, tmp_path):
    return shutil.copytree(original, tmp_path / "1")


def assert_whole(path):
    arrays, header = checkpoint.load(path)
    assert header["note"] == "挥手" and arrays.keys() == ARRAYS.keys()
    for name, value in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], value, strict=True)
        assert arrays[name].tobytes() == value.tobytes()


def test_arrays_come_back_exactly_from_a_moved_folder(saved, original):
    assert_whole(saved)
    assert not any(bytes(original.parent) in data for data in small.contents(saved).values())


@pytest.mark.parametrize("damage", ["removed", "cut", "flipped"])
def test_damage_to_any_file_is_noticed(saved, damage):
    stored = {path: data for path, data in small.contents(saved).items() if data}
    assert len(stored) > 3
    for path, data in stored.items():
        place = data.index(b"300") if path.suffix == ".json" else len(data) // 2
        flipped = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        path.write_bytes(data[:place] if damage == "cut" else flipped)
        if damage == "removed":
            path.unlink()
        with pytest.raises(checkpoint.DamagedError):
            checkpoint.load(saved)
        path.write_bytes(data)
    (saved / "arrays" / ".DS_Store").write_text("a file browser's")
    assert_whole(saved)


def test_a_newer_format_is_not_taken_for_damage(saved):
    description = saved / checkpoint.DESCRIPTION
    description.write_text(json.dumps({"format": checkpoint.FORMAT + 1}))
    with pytest.raises(UserError, match="Upgrade") as refusal:
        checkpoint.load(saved)
    assert not isinstance(refusal.value, checkpoint.DamagedError)


@contextlib.contextmanager
def files_limited_to(size):
    """Makes the system refuse longer writes, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("size", "name"), [(20, "2"), (20_000, "2"), (20_000, "1")])
def test_a_failed_write_leaves_what_was_there(saved, size, name):
    message = r"could not be written \(File too large\)"
    with pytest.raises(UserError, match=message), files_limited_to(size):
        checkpoint.save(saved.with_name(name), ARRAYS, {})
    assert list(saved.parent.glob("[0-9]*")) == [saved]
    assert_whole(saved)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    files.write_json(tmp_path / "results.json", [1])
    with pytest.raises(UserError, match="could not be written"), files_limited_to(20):
        files.write_json(tmp_path / "results.json", list(range(99)))
    assert [files.read_json(path) for path in tmp_path.iterdir()] == [[1]]


def test_everything_is_on_the_disk_before_the_folder_appears(tmp_path, monkeypatch):
    path, early = tmp_path / "1", set()

    def fsync(descriptor):
        if not path.exists():
            early.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    checkpoint.save(path, ARRAYS, {})
    assert {Path(each).stat().st_ino for each in (path, *path.rglob("*"))} <= early
