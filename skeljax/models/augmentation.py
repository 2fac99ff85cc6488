"""Random views of training clips, drawn on the device as a pure function of a key."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from skeljax.core.clip import Batch, ClipShape
from skeljax.models.preprocessing import Joints, Poses, View, preprocess
from skeljax.settings import Augmentation, Inputs


def augment(
    batch: Batch, key: Array, augmentation: Augmentation, inputs: Inputs, shape: ClipShape
) -> Poses:
    """Preprocesses a random view of each clip, then moves it. Unseen joints stay at zero."""
    # One draw for everything, because each call of the generator is a kernel to compile.
    sizes = np.cumsum([1, 1, 1, 3, shape.dimensions, 8, len(shape.skeleton), inputs.frames])
    draws = jax.random.uniform(key, (len(batch.length), sizes[-1]), batch.joints.dtype)
    span, start, side, angles, stretch, camera, hidden, phase = jnp.split(draws, sizes[:-1], 1)
    view = View(
        span=1 - (1 - augmentation.crop) * span,
        start=start,
        phase=phase if augmentation.jitter else jnp.full_like(start, 0.5),
        mirror=side < 0.5 * augmentation.flip,
    )
    joints, seen, confidence = preprocess(batch, view, inputs, shape, augmentation.window)

    angles = (2 * angles - 1) * np.array(augmentation.rotate, np.float32)
    matrix = jnp.eye(shape.dimensions) * (1 + augmentation.scale * (2 * stretch - 1))[:, None]
    for axis in range(3) if shape.dimensions == 3 else [2]:
        matrix = _rotate(matrix, angles[:, axis, None], axis)
    joints = jnp.einsum("bmtvc,bcd->bmtvd", joints, matrix, precision="highest")
    if augmentation.drift:
        joints = _drift(joints, camera.reshape(-1, 4, 2))
    seen &= (hidden >= augmentation.drop_joints)[:, None, None, :, None]
    return Poses(joints * seen, seen, None if confidence is None else confidence * seen)


def _rotate(vectors: Float[Array, "... C"], angle: Array, axis: int) -> Float[Array, "... C"]:
    parts = list(jnp.unstack(vectors, axis=-1))
    one, other = parts[(axis + 1) % 3], parts[(axis + 2) % 3]
    parts[(axis + 1) % 3] = jnp.cos(angle) * one - jnp.sin(angle) * other
    parts[(axis + 2) % 3] = jnp.sin(angle) * one + jnp.cos(angle) * other
    return jnp.stack(parts, -1)


def _drift(joints: Joints, draws: Float[Array, "B 4 2"]) -> Joints:
    """A camera that turns, zooms and pans steadily between a first and a last setting."""
    choices = np.array([5, 3, 5, 5])[:, None]
    ends = jnp.floor(draws * choices) - choices // 2
    progress = jnp.linspace(0, 1, joints.shape[2])
    path = ends[..., :1] + (ends[..., 1:] - ends[..., :1]) * progress
    turn, zoom, right, down = jnp.unstack(path[:, :, None, :, None], axis=1)
    moved = _rotate(joints, jnp.deg2rad(5 * turn), 2) * (1 + 0.1 * zoom[..., None])
    return moved.at[..., :2].add(0.1 * jnp.stack([right, down], -1))
