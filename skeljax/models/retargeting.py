"""Turns a model's own poses into those that a network from other data was trained on."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from skeljax.models.normalisation import normalise
from skeljax.models.preprocessing import Poses
from skeljax.settings.spec import Retargeting


def retarget(poses: Poses, to: Retargeting) -> Poses:
    """Preprocessed poses with the network's joints, axes, units and position.

    A joint is unseen if any that it is made of is. It is then put at the origin of the
    normalised clip, so that it stays with its body even where the network takes raw positions.
    """
    weights, axes = np.array(to.joints, np.float32), np.array(to.axes, np.float32)

    def mixed(matrix: np.ndarray, values: jnp.ndarray) -> jnp.ndarray:
        return jnp.einsum("wv,bmtvc->bmtwc", matrix, values, precision="highest")

    shares = abs(weights) / abs(weights).sum(1, keepdims=True)
    seen = mixed(shares, 1 - poses.seen.astype(np.float32)) == 0
    joints = jnp.matmul(mixed(weights, poses.joints), axes.T, precision="highest")
    # The shift keeps a joint at the very centre from counting as unseen.
    joints = (joints + 1e-6) * seen
    inputs = to.inputs
    if not inputs.scale:
        inputs = dataclasses.replace(inputs, scale=True, size="bone")
    joints = to.size * normalise(joints, joints, inputs, to.shape.skeleton)
    joints += np.array(to.position, np.float32) * seen.any(3, keepdims=True)
    if not to.shape.has_confidence:
        return Poses(joints, seen, None)
    given = 1.0 if poses.confidence is None else mixed(shares, poses.confidence)
    return Poses(joints, seen, given * seen.astype(joints.dtype))
