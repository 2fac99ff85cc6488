"""The real loop and step, on a linear classifier that compiles in no time."""

import functools
import signal

import numpy as np
import pytest

from skeljax.data.order import Order
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import part
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Schedule
from skeljax.settings.recipe import Run
from skeljax.settings.spec import digest
from skeljax.storage.run import RunDirectory
from skeljax.tasks import task_of
from skeljax.tasks.classification import Targets
from skeljax.training import loop
from skeljax.training.checkpoints import Checkpoints
from skeljax.training.step import TrainStep
from tests.inference import tiny
from tests.training import small

VECTORS = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
TARGETS = Targets(np.arange(16, dtype=np.int32) % 3, np.ones(16, np.float32))
ORDER = Order(np.arange(16), np.ones(16, int), 4, seed=0)
SCHEDULE = Schedule(epochs=2, batch_size=8, micro_batches=2, warmup_epochs=0, averaging=0.5)


@functools.cache
def program(schedule=SCHEDULE, steps=0):
    task = task_of(Run("linear", schedule=schedule, task="fisher"), Hardware.here())
    return TrainStep(Recogniser(tiny.trained().spec), task, steps or 4 * schedule.micro_batches, 0)


def initial(schedule=SCHEDULE):
    return program(schedule).initial(part(tiny.trained().weights, "head"))


def update(program, state, batch=slice(None)):
    targets = Targets(*(each[batch] for each in TARGETS))
    return program.update(state, np.uint32([0, 0]), VECTORS[batch], targets)


def train(path, spoilt_step=None):
    checkpoints = Checkpoints(RunDirectory(path), tiny.trained().spec)
    state = checkpoints.restore(initial()) or initial()

    def fetch(batches):
        for step, batch in enumerate(batches, state.step + 1):
            yield VECTORS[batch] * np.float32(np.nan if step == spoilt_step else 1)

    return digest(loop.train(program(), state, ORDER, fetch, TARGETS, checkpoints))


def stop(path, step, number=signal.SIGTERM, ending=SystemExit):
    with small.at_step(path.name, step, lambda: signal.raise_signal(number)), pytest.raises(ending):
        train(path)
