"""The connectivity paper's modules and streams against their equations in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from skeljax.core.clip import ClipShape
from skeljax.models import streams
from skeljax.models.connectivity import Connectivity, Front, LongRangeDifference
from skeljax.models.encoder import Encoder
from skeljax.models.weights import weights_of, with_weights
from skeljax.settings import Network
from skeljax.skeleton import load_skeleton

SKELETON = load_skeleton("openpose18")
X = np.random.default_rng(0).normal(size=(2, 18, 9, 3)).astype(np.float32)


def relu(x):
    return np.maximum(x, 0)


def with_mixed_signs(module):
    rng = np.random.default_rng(1)
    weights = {
        k: rng.normal(size=v.shape) for k, v in weights_of(module).items() if k != "adjacency"
    }
    return with_weights(module, jax.tree.map(np.float32, weights)), weights


def test_connectivity_features():
    module, w = with_mixed_signs(Connectivity(SKELETON, 3, 4, 6, np.random.default_rng(0)))
    linked = np.eye(18)
    for joint, parent in SKELETON.edges:
        linked[joint, parent] = linked[parent, joint] = 1
    root = np.diag(linked.sum(1) ** -0.5)
    frame = X[1, :, 4]
    implicit = softmax((frame @ w["query"]) @ (frame @ w["key"]).T / np.sqrt(4), axis=1)
    hidden = relu(root @ linked @ root @ w["natural"]) + 0.5 * relu(implicit @ w["implicit"])
    np.testing.assert_allclose(module.implicit_adjacency(X)[1, 4], implicit, atol=1e-5)
    np.testing.assert_allclose(module(X)[1, :, 4], frame + relu(hidden @ w["output"]), atol=1e-4)


def test_long_range_difference():
    module, w = with_mixed_signs(LongRangeDifference(3, 3, 6, 5, np.random.default_rng(0)))
    for t, earlier in [(0, 0), (3, 0), (5, 0), (8, 3)]:
        expected = relu(relu((X[:, :, earlier] - X[:, :, t]) @ w["hidden"]) @ w["output"])
        np.testing.assert_allclose(module(X)[:, :, t], expected, atol=1e-4)


@given(st.integers(0, 10_000))
def test_no_last_relu_starts_dead(seed):
    network = Network(connectivity=True, difference=True)
    front = Front(network, SKELETON, 3, np.random.default_rng(seed))
    assert (front.connectivity(X) > X).all()
    assert (front.difference(X)[:, :, 1:] > 0).all()


def test_modules_can_be_switched_off_or_widened():
    rng = np.random.default_rng(0)
    off = Front(Network(), SKELETON, 3, rng)
    assert off(X, X) is X and not weights_of(off)
    wide = Front(Network(connectivity=True, difference=True, embedding=8), SKELETON, 3, rng)
    assert wide(X, X).shape == (2, 18, 9, 8)


def test_spherical_coordinates_convert_back():
    r, theta, psi = np.moveaxis(streams.spherical(X), -1, 0)
    back = [np.sin(theta) * np.cos(psi), np.sin(theta) * np.sin(psi), np.cos(theta)]
    np.testing.assert_allclose(r[..., None] * np.stack(back, -1), X, atol=1e-5)
    np.testing.assert_allclose(theta, np.arccos(X[..., 2] / r), atol=1e-4)
    r, psi = np.moveaxis(streams.spherical(X[..., :2]), -1, 0)
    np.testing.assert_allclose(r * np.exp(1j * psi), X[..., :2] @ [1, 1j], atol=1e-5)


def test_rounding_errors_have_no_direction():
    np.testing.assert_allclose(streams.spherical(jnp.array([-1e-8, 2e-8, -1e-8])), 0, atol=1e-7)


def test_the_origin_and_poles_are_finite():
    points = jnp.array([[0, 0, 0], [0, 0, 2], [0, 0, -2], [-1, -0.0, 0], [1e-30, 0, 0]])
    expected = [[0, 0, 0], [2, 0, 0], [2, np.pi, 0], [1, np.pi / 2, np.pi], [0, 0, 0]]
    np.testing.assert_allclose(streams.spherical(points), expected, atol=1e-6)
    assert np.isfinite(jax.jacrev(streams.spherical)(points)).all()


@pytest.mark.parametrize("backbone", ["stgcn", "efficientgcn_b0"])
@pytest.mark.parametrize("stream", ["joint_spherical", "bone_motion_spherical"])
def test_confidence_is_no_coordinate_and_absent_bodies_are_finite(backbone, stream):
    shape = ClipShape(SKELETON, 2, True, 2, 9)
    encoder = Encoder(Network(backbone, stream), shape, nnx.Rngs(0))
    values = jax.jit(lambda pose: jnp.concatenate(encoder.inputs(pose)[0], -1))
    np.testing.assert_array_equal(values(X), values(X * np.float32([1, 1, 0.5])))
    assert np.isfinite(jax.grad(lambda pose: values(pose).sum())(0 * X)).all()


def test_streams():
    shape, parents = ClipShape(SKELETON, 2, True, 2, 9), list(SKELETON.parents)

    def inputs(stream):
        encoder = Encoder(Network("stgcn", stream, {"width": 6}), shape, nnx.Rngs(0))
        (values,), (cartesian,), confidence = encoder.inputs(X)
        return values, cartesian, confidence

    points, bones = X[..., :2], (X - X[:, parents])[..., :2]
    values, _, confidence = inputs("bone")
    np.testing.assert_array_equal(values, bones)
    np.testing.assert_allclose(confidence, (X + X[:, parents])[..., 2:] / 2)
    motion = np.diff(bones, axis=2, append=bones[:, :, -1:])
    np.testing.assert_array_equal(inputs("bone_motion")[0], motion)
    values, cartesian, _ = inputs("joint_spherical")
    np.testing.assert_allclose(
        values[..., 0], np.linalg.norm(points - points[:, 1:2], axis=-1), 1e-5
    )
    np.testing.assert_array_equal(cartesian, points)  # which is where differences come from
