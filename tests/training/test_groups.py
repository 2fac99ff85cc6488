"""Normalisation in groups, against the same groups as batches of their own."""

import dataclasses

import jax
import numpy as np
import pytest

from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Network, Schedule
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec
from skeljax.tasks import task_of
from skeljax.training.step import TrainStep
from tests.training import small


@pytest.mark.parametrize(
    ("batch", "parts", "least", "groups"),
    [(16, 1, 8, 2), (16, 1, 0, 1), (4, 1, 8, 1), (20, 1, 8, 2), (17, 1, 8, 1), (128, 4, 16, 2)],
)
def test_groups_are_equal_and_never_smaller_than_asked(batch, parts, least, groups):
    assert Schedule(batch_size=batch, micro_batches=parts, norm_group=least).groups == groups


def test_a_step_is_the_mean_of_its_groups_steps():
    data, network = small.dataset(), Network("stgcn", options={"width": 6, "depths": (1,)})
    model = Recogniser(
        Spec(data.shape, data.classes, inputs=small.recipe().runs[0].inputs, network=network)
    )
    plain = Schedule(epochs=1, batch_size=4, warmup_epochs=0)

    def program(schedule):
        task = task_of(Run("gcn", schedule=schedule, precision="float32"), Hardware.here())
        return TrainStep(model, task, steps=10, bodies=5)

    def weights_after(program, update, clips):
        targets = jax.tree.map(lambda x: x[clips], program.task.targets(data))
        start, key = program.initial(weights_of(model)), np.uint32([0, 0])
        return update(start, key, next(data.fetch([clips])), targets)[0].weights

    clips = np.array([0, 1, 9, 18, 20, 30, 41, 50])
    alone, grouped = program(plain), program(dataclasses.replace(plain, batch_size=8, norm_group=4))
    first, second = (weights_after(alone, alone.update, half) for half in np.split(clips, 2))
    assert max(abs(first[name] - second[name]).max() for name in first) > 1e-2
    for update in (
        grouped.update,
        jax.jit(grouped._update),
    ):  # by cores, and as an accelerator does
        for name, value in weights_after(grouped, update, clips).items():
            np.testing.assert_allclose(
                value, (first[name] + second[name]) / 2, atol=1e-5, err_msg=name
            )
