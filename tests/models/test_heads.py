import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

from skeljax.core.clip import ClipShape
from skeljax.models.recogniser import Maps, Recogniser
from skeljax.models.weights import with_weights
from skeljax.settings import Fisher, Inputs, Network
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton
from tests.checkpoint_files import random_weights

VALUES = np.random.default_rng(0).normal(size=(2, 2, 13, 4, 12)).astype(np.float32)
PRESENT = jnp.array([[True, True], [True, False]])


def fisher_model(temporal):
    shape = ClipShape(load_skeleton("penn13"), 2, False, 2, 8)
    network, fisher = (
        Network("stgcn", options={"width": 6, "depths": (1, 1)}),
        Fisher(temporal, hidden=4),
    )
    spec = Spec(shape, ("a", "b"), inputs=Inputs(8), network=network, fisher=fisher)
    return with_weights(Recogniser(spec), random_weights(spec))


def test_tefv_takes_the_joints_of_present_bodies_in_real_steps():
    model = fisher_model(temporal=True)
    vectors = model.vectors(Maps(VALUES, PRESENT, jnp.array([8, 5])))
    mean, variance = model.head.means[...][:, 0], model.head.variances[...][:, 0]
    for clip, (bodies, steps) in enumerate([(2, 4), (1, 3)]):
        z = (VALUES[clip, :bodies] - mean) / np.sqrt(variance)
        blocks = np.stack([z.mean((0, 1)), (z**2 - 1).mean((0, 1)) / np.sqrt(2)], 1)
        blocks = blocks / np.sqrt(model.head.weights[...])[..., None]
        rooted = np.array(np.sign(blocks) * np.sqrt(np.abs(blocks)))
        rooted[steps:] = 0
        np.testing.assert_allclose(
            vectors[clip], rooted.ravel() / np.linalg.norm(rooted), atol=1e-4
        )


@pytest.mark.parametrize("temporal", [True, False])
def test_only_tefv_notices_a_reversal_in_time(temporal):
    model = fisher_model(temporal)
    forwards, backwards = (
        model.vectors(Maps(values, PRESENT, jnp.array([8, 8])))
        for values in (VALUES, VALUES[:, :, :, ::-1])
    )
    assert np.allclose(forwards, backwards, atol=1e-4) != temporal


def test_parts_are_encoded_apart_over_stretches_of_the_real_steps():
    spec = fisher_model(temporal=True).spec
    spec = dataclasses.replace(spec, fisher=Fisher(kind="parts", scales=(1, 2), components=1))
    model = with_weights(Recogniser(spec), random_weights(spec))
    vectors = model.vectors(Maps(VALUES, PRESENT, jnp.array([8, 5])))
    parts = [[0, 1, 2], [3, 5], [4, 6], [7, 9, 11], [8, 10, 12]]
    mean, variance, weight = model.head.gmm.means, model.head.gmm.variances, model.head.gmm.weights
    stretches = [[[0, 1, 2, 3], [0, 1], [2, 3]], [[0, 1, 2], [0, 0, 1], [1, 2, 2]]]
    for clip, bodies in enumerate([2, 1]):
        pooled = [
            [VALUES[clip, :bodies][:, part][:, :, steps].mean((0, 1, 2)) for part in parts]
            for steps in stretches[clip]
        ]
        gradients = np.ravel((np.array(pooled) - mean[:, 0]) / np.sqrt(variance[:, 0] * weight))
        rooted = np.sign(gradients) * np.sqrt(abs(gradients))
        np.testing.assert_allclose(vectors[clip], rooted / np.linalg.norm(rooted), atol=1e-4)
