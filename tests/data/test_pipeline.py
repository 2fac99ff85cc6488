import itertools
import subprocess
import sys

import numpy as np
import pytest

from skeljax.core.clip import Clip
from skeljax.data import builder, loaded, pipeline
from skeljax.data.catalogue import Catalogue, Entry, Listing
from skeljax.data.datasets import DATASETS
from skeljax.data.prepared import data_root, shard_paths
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests import dataset_files as files

COCO = load_skeleton("coco17")


def clip(filled, frames, confidence=True, skeleton=COCO):
    """`filled` says which slots have a body."""
    values = files.values(len(filled), frames, len(skeleton), 3, seed=frames)
    values[:, :, -1] = 0  # an unseen last joint ends the stored bytes with zeros
    values *= np.reshape(filled, (-1, 1, 1, 1))
    return Clip(values[..., :2], skeleton, values[..., 2] if confidence else None)


CLIPS = [
    clip([1], 1, confidence=False),
    clip([1, 1], 7),
    clip([0, 1], 3),
    clip([1, 0], 12),
    clip([1, 1, 1], 25),
    clip([1, 1], 4, confidence=False),
    clip([1], 9),
]


@pytest.fixture(params=[0, loaded.MOST_BYTES], ids=["tf.data", "in memory"])
def open_clips(tmp_path, monkeypatch, request):
    monkeypatch.setattr(loaded, "MOST_BYTES", request.param)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    for module in (builder, pipeline):
        monkeypatch.setattr(module, "SHARD_CLIPS", 3)

    def open_clips(clips, ids=None):
        entries = [
            Entry(name, 0, f"{n}.json", lambda n=n: clips[n], side="test" if n % 2 else "train")
            for n, name in enumerate(ids or [f"é{n}" for n in range(len(clips))])
        ]
        catalogue = Catalogue("made", [], lambda: Listing(["one"], entries))
        monkeypatch.setitem(DATASETS, "made", lambda *_: catalogue)
        return open_dataset("made", None, Reading(max_frames=12, repair=False))

    return open_clips


def test_batches_are_the_padded_clips_in_the_order_asked_for(open_clips):
    dataset = open_clips(CLIPS)
    assert dataset.bodies.tolist() == [1, 2, 1, 1, 2, 2, 1]
    order = [np.arange(7), np.array([0]), *np.random.default_rng(0).integers(0, 7, (20, 5))]
    for positions, batch in zip(order, dataset.fetch(order), strict=True):
        expected = dataset.shape.batch([CLIPS[position] for position in positions])
        for actual, wanted in zip(batch, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, strict=True)


def test_positions_skip_the_training_clips_that_were_dropped(open_clips):
    dataset = open_clips([clip([0], 5), clip([0], 6), clip([1], 7, confidence=False)])
    assert dataset.ids.tolist() == ["é1", "é2"]
    (batch,) = dataset.fetch([np.array([1, 0])])
    assert batch.length.tolist() == [7, 1]
    assert batch.joints.any((1, 2, 3, 4)).tolist() == [True, False]
    assert batch.confidence is None


def test_an_endless_order_is_read_only_a_little_ahead(open_clips):
    counter = itertools.count()
    batches = open_clips(CLIPS).fetch(np.array([step % 7]) for step in counter)
    assert [batch.length[0] for batch in itertools.islice(batches, 3)] == [1, 7, 3]
    batches.close()
    assert next(counter) < 16


def test_an_error_in_the_order_reaches_the_caller_after_the_good_batches(open_clips):
    batches = open_clips(CLIPS).fetch([np.array([1]), np.array([7])])
    assert next(batches).length.tolist() == [7]
    with pytest.raises(IndexError):
        next(batches)


def test_a_garbled_record_is_an_error_and_not_a_wrong_batch(open_clips):
    dataset = open_clips(CLIPS)
    shard = shard_paths(next(data_root().glob("made/*/index.json")).parent)[0]
    shard.write_bytes(shard.read_bytes().replace(CLIPS[1].joints.tobytes()[:16], bytes(16)))
    with pytest.raises(UserError, match="damaged"):
        list(dataset.fetch([np.array([1])]))


def test_a_clip_of_another_skeleton_is_refused_by_name(open_clips):
    with pytest.raises(UserError, match=r"1\.json: has 2-D joints of penn13.*coco17"):
        open_clips([CLIPS[0], clip([1], 2, skeleton=load_skeleton("penn13"))])


def test_two_clips_cannot_share_an_id(open_clips):
    with pytest.raises(UserError, match=r"0\.json and 1\.json are both same"):
        open_clips(CLIPS[:2], ["same", "same"])


def test_a_process_is_quiet_and_exits_with_batches_unread(tmp_path):
    script = """
import itertools, sys, jax, numpy
from skeljax.data import loaded
from skeljax.data.store import open_dataset
from skeljax.settings import Reading
list(open_dataset("utd_mhad", sys.argv[1], Reading()).fetch([numpy.arange(2)]))
loaded.MOST_BYTES = 0
dataset = open_dataset("utd_mhad", sys.argv[1], Reading())
assert "tensorflow" not in sys.modules
batches = dataset.fetch(itertools.repeat(dataset.train))
print(next(batches).length)
"""
    source = files.write(tmp_path, files.utd_mhad_files())
    command = [sys.executable, "-c", script, source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stdout) == (0, "[4 5]\n")
    assert all(
        line.startswith(("Preparing", "Reading")) for line in done.stderr.strip().split("\n")
    )
