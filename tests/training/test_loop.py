import signal
import struct
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
from tensorboardX.proto import event_pb2

from skeljax.core.flat import Flat
from skeljax.errors import UserError
from skeljax.storage import checkpoint
from skeljax.storage.metrics import read_metrics
from skeljax.storage.run import RunDirectory
from skeljax.training import loop
from skeljax.training.checkpoints import Checkpoints
from tests.inference import tiny
from tests.training import small
from tests.training.linear import initial, stop, train


def saved_steps(path):
    return sorted(int(each.name) for each in (path / "checkpoints").iterdir())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken")
    return train(path), small.losses(path)


def test_signals_save_at_once_and_nothing_changes(tmp_path, unbroken):
    handler = signal.getsignal(signal.SIGTERM)
    stop(tmp_path, 1)  # between two micro-batches
    stop(tmp_path, 4, signal.SIGINT, KeyboardInterrupt)
    stop(tmp_path, 5)
    assert saved_steps(tmp_path) == [4, 5]
    assert train(tmp_path) == unbroken[0]
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_signal_after_the_last_step_is_not_swallowed():
    with pytest.raises(KeyboardInterrupt), loop._caught(signal.SIGINT):
        signal.raise_signal(signal.SIGINT)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, unbroken, capsys):
    stop(tmp_path, 4)
    train(tmp_path)
    for path in (tmp_path / "checkpoints/8/arrays").rglob("d/*"):
        path.write_bytes(b"")
    with (tmp_path / "metrics.jsonl").open("ab") as metrics:
        metrics.write(b'\0\0\xff\n{"step": 9')
    assert (train(tmp_path), small.losses(tmp_path)) == unbroken
    said = capsys.readouterr().err
    assert "8: this checkpoint is damaged" in said and "resuming at step 4" in said
    assert checkpoint.load(tmp_path / "checkpoints/8")[1]["step"] == 8


def test_a_loss_that_is_not_finite_keeps_the_last_good_state(tmp_path, unbroken, monkeypatch):
    monkeypatch.setenv("SKELJAX_CHECKPOINT_SECONDS", "0")
    with pytest.raises(UserError, match="loss is not finite at step 3"):
        train(tmp_path, spoilt_step=3)
    assert saved_steps(tmp_path) == [1, 2]
    monkeypatch.delenv("SKELJAX_CHECKPOINT_SECONDS")
    assert train(tmp_path) == unbroken[0]


def test_weights_that_are_not_finite_are_never_saved(tmp_path):
    state = initial()
    state.parameters.vectors["float32"][0] = np.inf
    with pytest.raises(UserError, match="weights are not finite"):
        Checkpoints(RunDirectory(tmp_path), tiny.trained().spec).save(state)
    assert not any(tmp_path.iterdir())


def test_checkpoints_of_other_arrays_are_refused(tmp_path):
    stop(tmp_path, 1)
    checkpoints = Checkpoints(RunDirectory(tmp_path), tiny.trained().spec)
    with pytest.raises(UserError, match=r"other arrays \(average/head"):
        checkpoints.restore(initial()._replace(average=Flat.of({})))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("pattern", ["metrics.jsonl", "events.*"])
def test_a_full_disk_under_the_metrics_stops_the_run_safely(tmp_path, unbroken, pattern):
    def fill():
        for path in list(tmp_path.glob(pattern)):
            path.unlink()
            path.symlink_to("/dev/full")

    stop(tmp_path, 2)
    with small.at_step(tmp_path.name, 3, fill), pytest.raises(UserError, match="No space left"):
        train(tmp_path)
    for path in list(tmp_path.glob(pattern)):
        path.unlink()
    assert train(tmp_path) == unbroken[0]


def test_tensorboard_gets_the_same_records(tmp_path):
    train(tmp_path)
    (path,) = tmp_path.glob("events.out.tfevents.*")
    events = []
    with path.open("rb") as file:

        def checked(size):
            data = file.read(size)
            crc = google_crc32c.value(data)
            assert file.read(4) == struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
            return data

        while file.peek():
            events.append(event_pb2.Event.FromString(checked(*struct.unpack("<Q", checked(8)))))
    assert events[0].file_version == "brain.Event:2"
    assert (events[1].step, events[1].session_log.status) == (1, event_pb2.SessionLog.START)
    found = [
        {"step": e.step} | {v.tag: v.simple_value for v in e.summary.value} for e in events[2:]
    ]
    assert found == [pytest.approx(record) for record in read_metrics(tmp_path / "metrics.jsonl")]
    assert [record["epoch"] for record in found] == [1, 2]
