"""What happens to a clip before a model, as functions that a graph can hold."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from skeljax.core.clip import Batch, Clip, ClipShape
from skeljax.data.conforming import Conformer, Conventions
from skeljax.data.flaws import find_flaws
from skeljax.settings.spec import Spec

_AS_TRAINED = Conventions()


def input_shape(spec: Spec) -> ClipShape:
    """That of raw clips, of whose three axes a 2-D model's settings may pick two."""
    deep = "z" in spec.reading.axes + spec.reading.up
    return dataclasses.replace(spec.shape, dimensions=3) if deep else spec.shape


def held_frames(conformer: Conformer) -> int:
    """The frames that the graph works on. Medians need a fixed number of them."""
    frames = conformer.spec.shape.max_frames
    return max(2 * frames, 300) if conformer.repairs(_AS_TRAINED) else frames


def held(conformer: Conformer, joints: Array, length: Array, confidence: Any = None) -> Batch:
    """A batch of one clip of `held_frames`, from any number. A longer clip is thinned now."""
    size, thinned = held_frames(conformer), conformer.spec.shape.max_frames
    first: Any = 0
    if conformer.repairs(_AS_TRAINED):
        seen = jnp.isfinite(joints).all(-1) & (joints != 0).any(-1)
        first, length = _span(seen.any((0, 2)), length)
    kept = jnp.where(length > size, thinned, length)
    return _thinned(joints, confidence, first, length, kept, size)


def conformed(conformer: Conformer, batch: Batch) -> Batch:
    """What the conformer and `ClipShape.batch` do to the clip that `held` gave."""
    shape = conformer.spec.shape
    if conformer.repairs(_AS_TRAINED):
        joints, confidence, length = jax.tree.map(lambda rows: rows[0], batch)
        flaws = find_flaws(joints, confidence, shape.skeleton, conformer.predates_repair, jnp)
        joints = jnp.where(flaws.all[..., None], 0.0, joints)
        emptied = flaws.all.any((1, 2)) & ~(joints != 0).any((1, 2, 3))
        # The later bodies move up, and the emptied slots come last.
        slots = np.arange(shape.slots, dtype=np.int32)
        order = jnp.sort(slots + shape.slots * emptied) % shape.slots
        joints, confidence = jax.tree.map(lambda bodies: bodies[order], (joints, confidence))
        first, length = _span((joints != 0).any((0, 2, 3)), length)
        kept = jnp.minimum(length, shape.max_frames)
        batch = _thinned(joints, confidence, first, length, kept, shape.max_frames)
    blank = np.zeros((1, 1, len(shape.skeleton), batch.joints.shape[-1]))
    matrix, scale, _ = conformer.axes(Clip(blank, shape.skeleton), _AS_TRAINED)
    if np.array_equal(scale * matrix, np.eye(matrix.shape[1])):
        return batch
    return batch._replace(joints=batch.joints @ (scale * matrix).T)


def _span(shown: Bool[Array, " T"], length: Array) -> tuple[Array, Array]:
    """The first frame that shows somebody, and the frames from there to the last."""
    frames = jax.lax.cumsum(jax.lax.max(shown.astype(np.int32), 1)) - 1
    shown = shown & (frames < length)
    first = jnp.where(shown, frames, length).min()
    return first, jax.lax.max(jnp.where(shown, frames + 1, 0).max() - first, 0)


def _thinned(
    joints: Array, confidence: Any, first: Any, length: Array, kept: Array, size: int
) -> Batch:
    """`kept` of the `length` frames from `first` on, padded to `size`, without lost joints."""
    frames, last = np.arange(size, dtype=np.int32), jax.lax.max(kept - 1, 1)
    steps = frames * jax.lax.max(length - 1, last)
    whole, rest = jax.lax.div(steps, last), jax.lax.rem(steps, last)
    index = whole + (2 * rest + jax.lax.rem(whole, 2) > last)  # ties round to even
    real = (frames < kept)[:, None]
    index = (first + index) * real[:, 0]
    joints = joints[:, index]
    joints = jnp.where((real & jnp.isfinite(joints).all(-1))[..., None], joints, 0.0)
    if confidence is not None:
        confidence = confidence[:, index]
        usable = jnp.isfinite(confidence) & (joints != 0).any(-1)
        confidence = jnp.where(usable, confidence, 0.0)[None]
    return Batch(joints[None], confidence, kept[None])
