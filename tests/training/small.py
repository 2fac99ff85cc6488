"""A whole TEFV recipe at the smallest size, its generated clips, and ways to watch it train."""

import contextlib
import dataclasses
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from skeljax.core.scores import Scores
from skeljax.data.arrays import clips_from_arrays
from skeljax.data.memory import in_memory
from skeljax.recipes.config import load_config
from skeljax.recipes.planning import plan
from skeljax.recipes.resolution import resolve
from skeljax.runtime import caches
from skeljax.settings import Reading
from skeljax.storage.metrics import read_metrics
from skeljax.storage.run import RunDirectory
from skeljax.training import monitor

ROOT = Path(__file__).parents[2]
CONFIG, RUNS = "configs/tefv.py:custom", ("gcn", "tefv")
TEST_CLIPS, TRAINING_CLIPS = 19, 32  # The first fills no batch on any number of devices.
HASTE = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}  # Compiling is most of the time.
SETTINGS = {
    "backbone": "stgcn",
    "reading.skeleton": "sbu15",
    "reading.bodies": "first",
    "inputs.frames": 8,
    "network.width": 8,
    "network.depths": "1,1",
    "network.dropout": 0.1,
    "schedule.optimiser": "sgd",  # Muon and Adam magnify rounding.
    "schedule.epochs": 3,
    "schedule.batch_size": 16,
    "schedule.warmup_epochs": 1,
    "fisher.hidden": 8,
    "head.epochs": 3,
    "head.batch_size": 16,
}


def labelled_arrays():
    """Test clips, then training clips, each by class. One in four has two bodies."""
    rng = np.random.default_rng(0)
    labels = [3 * i // count for count in (TEST_CLIPS, TRAINING_CLIPS) for i in range(count)]
    pose, arrays = rng.integers(-64, 64, (15, 3)), []
    for index, label in enumerate(labels):
        joints = pose + rng.integers(-8, 8, (1 + (index % 4 == 0), 8 + index % 5, 15, 3))
        joints[:, :, :5, label] += 8 * np.arange(joints.shape[1])[:, None]
        arrays.append(np.float32(joints + 0.5) / 64)  # exact, so the same on every machine
    return arrays, ["abc"[label] for label in labels]


def dataset():
    arrays, labels = labelled_arrays()
    clips = clips_from_arrays(arrays, "sbu15", Reading())
    return in_memory(clips, labels, Reading(), np.arange(len(clips)) < TEST_CLIPS)


def config(changes=None):
    settings = SETTINGS | (changes or {})
    return load_config(CONFIG, {key: v for key, v in settings.items() if v is not None})


def recipe(changes=None):
    return resolve(config(changes), TRAINING_CLIPS)


def trainer(workdir, changes=None, data=None, **options):
    caches.cache_compilations()
    return plan(config(changes), workdir, lambda _: data or dataset(), **options)


def train_watched(workdir, only=()):
    """Trains with a record for every step, and stores the first batches beside the runs."""
    data, asked = dataset(), []

    def fetch(batches):
        return data.fetch(asked.append(batch.tolist()) or batch for batch in batches)

    with mock.patch.object(monitor, "LOG_STEPS", 1):
        trainer(workdir, data=dataclasses.replace(data, fetch=fetch)).train(only)
    np.save(Path(workdir, "batches.npy"), asked[1:7])  # The very first finds the typical length.


@contextlib.contextmanager
def at_step(run, step, action):
    """Calls `action` in the training loop, just after that step of that run has been started."""
    add = monitor.Monitor.add

    def spy(self, now, *metrics):
        if (self.directory.path.name, now) == (run, step):
            action()
        add(self, now, *metrics)

    with mock.patch.object(monitor.Monitor, "add", spy):
        yield


def losses(run):
    return [record["loss"] for record in read_metrics(run / "metrics.jsonl")]


def assert_same_weights(workdir, other, tolerance=0.0, runs=RUNS):
    for run in runs:
        ours, theirs = (RunDirectory(each / run).load_model().weights for each in (workdir, other))
        assert ours.keys() == theirs.keys()
        for name, value in ours.items():
            np.testing.assert_allclose(value, theirs[name], tolerance, tolerance, err_msg=name)


def assert_same_scores(workdir, other, runs=RUNS):
    for run in runs:
        ours, theirs = (Scores.load(each / run / "scores.npz") for each in (workdir, other))
        assert len(set(ours.ids)) == len(ours.probabilities) == TEST_CLIPS
        np.testing.assert_array_equal(ours.labels, theirs.labels)
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-4)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def spawn(module, *arguments, **variables):
    """Runs a module in a new process, which sees no cluster and no proxy."""
    hidden = ("slurm_", "tpu_", "_proxy", "xla_flags")
    inherited = {k: v for k, v in os.environ.items() if not any(h in k.lower() for h in hidden)}
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=inherited | {"JAX_PLATFORMS": "cpu"} | {k: str(v) for k, v in variables.items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(*processes, status=0):
    """What the processes printed."""
    try:
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs
