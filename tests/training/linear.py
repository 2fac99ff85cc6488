"""The real loop and step, on a linear classifier that compiles in no time."""

import functools
import signal

import numpy as np
import pytest

from skeljax.data.order import Order
from skeljax.models import scoring
from skeljax.models.recogniser import Recogniser
from skeljax.settings import Schedule
from skeljax.settings.spec import digest
from skeljax.storage.run import RunDirectory
from skeljax.training import loop
from skeljax.training.step import Descent
from tests.inference import tiny
from tests.training import small

VECTORS = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
LABELS = np.arange(16, dtype=np.int32) % 3
ORDER = Order(np.arange(16), np.ones(16, int), 4, seed=0)
SCHEDULE = Schedule(epochs=2, batch_size=8, micro_batches=2, warmup_epochs=0, averaging=0.5)


@functools.cache
def descent(schedule=SCHEDULE):
    model = Recogniser(tiny.trained().spec)
    return Descent(model, lambda model, x, _: model.head(x), schedule, 4 * schedule.micro_batches)


def initial(schedule=SCHEDULE):
    return descent(schedule).initial(scoring.part(tiny.trained().weights, "head"))


def train(path, spoilt_step=None):
    checkpoints = loop.Checkpoints(RunDirectory(path), tiny.trained().spec)
    state = checkpoints.restore(initial()) or initial()

    def fetch(batches):
        for step, batch in enumerate(batches, state.step + 1):
            yield VECTORS[batch] * np.float32(np.nan if step == spoilt_step else 1)

    return digest(loop.train(descent(), state, ORDER, fetch, LABELS, checkpoints))


def stop(path, step, number=signal.SIGTERM, ending=SystemExit):
    with small.at_step(path.name, step, lambda: signal.raise_signal(number)), pytest.raises(ending):
        train(path)
