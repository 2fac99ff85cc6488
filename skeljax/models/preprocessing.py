"""From padded clips to poses of a fixed length. Training, prediction and export all use this."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from skeljax.core.clip import Batch, ClipShape
from skeljax.errors import UserError
from skeljax.models import streams
from skeljax.settings import Inputs
from skeljax.skeleton import Skeleton

Joints = Float[Array, "B M T V C"]
Seen = Bool[Array, "B M T V 1"]
VIEW_SPAN = 0.85  # the share of a clip that test views after the first look at


class View(NamedTuple):
    """How to look at each clip: drawn at random in training, and fixed for testing."""

    span: Float[Array, "#B 1"]  # the share of the clip
    start: Float[Array, "#B 1"]  # from 0, at the clip's start, to 1, as late as the span allows
    phase: Float[Array, "#B #F"]  # the moment within each frame's segment
    mirror: Bool[Array, "#B 1"]


class Poses(NamedTuple):
    joints: Joints  # zero where not seen
    seen: Seen
    confidence: Float[Array, "B M T V 1"] | None

    def by_body(self) -> Float[Array, "B M V T channels"]:
        """As an encoder takes them: joints before frames, and confidence as a last channel."""
        parts = [self.joints] if self.confidence is None else [self.joints, self.confidence]
        return jnp.concatenate(parts, -1).swapaxes(2, 3)


def fixed_views(inputs: Inputs) -> list[View]:
    """The whole clip, then evenly spaced crops; each is followed by its mirror image if asked."""
    sides = 1 + inputs.mirror_views
    crops = -(-inputs.views // sides) - 1
    starts = np.linspace(0, 1, crops) if crops > 1 else [0.5] * crops
    return [
        View(_cell(span), _cell(start), _cell(0.5), _cell(side, bool))
        for span, start in [(1, 0), *((VIEW_SPAN, start) for start in starts)]
        for side in range(sides)
    ][: inputs.views]


def _cell(value: Any, dtype: Any = np.float32) -> Any:
    return np.full((1, 1), value, dtype)


def presence(batch: Batch, slots: int) -> Bool[Array, "B M"]:
    """Which slots hold a body, decided on the raw clip."""
    return _with_slots((batch.joints != 0).any((2, 3, 4)), slots)


def real_frames(batch: Batch, inputs: Inputs) -> Int[Array, " B"]:
    """How many of a pose's frames are not padding."""
    if inputs.timing == "pad":
        return jnp.minimum(batch.length, inputs.frames)
    return jnp.full_like(batch.length, inputs.frames)


def preprocess(
    batch: Batch, view: View, inputs: Inputs, shape: ClipShape, frames: int = 0
) -> Poses:
    """Poses of `inputs.frames` frames, or of `frames` for a window of them."""
    values = batch.joints
    if shape.has_confidence:
        given = (values != 0).any(-1) if batch.confidence is None else batch.confidence
        values = jnp.concatenate([values, given[..., None].astype(values.dtype)], -1)
    axes = shape.dimensions
    if inputs.timing == "resample":
        values = _resample(values, batch.length, view, inputs, axes)
    else:
        values = _window(values, batch.length, view, inputs, frames or inputs.frames)
    values = _with_slots(values, shape.slots)
    other_side = jnp.take(values, np.array(shape.skeleton.mirror), axis=3)
    reflection = np.array([-1] + [1] * (values.shape[-1] - 1), np.float32)
    values = jnp.where(view.mirror[:, :, None, None, None], other_side * reflection, values)
    joints = _fill_gaps(values[..., :axes]) if inputs.fill_gaps else values[..., :axes]
    seen = _seen(joints)
    joints = _normalise(joints, seen, inputs, shape.skeleton)
    return Poses(joints, seen, values[..., axes:] if shape.has_confidence else None)


def _seen(joints: Joints) -> Seen:
    return (joints != 0).any(-1, keepdims=True)


def _with_slots(x: Array, slots: int) -> Array:
    missing = max(0, slots - x.shape[1])
    return jnp.pad(x[:, :slots], [(0, missing * (axis == 1)) for axis in range(x.ndim)])


def _frames_at(values: Joints, index: Int[Array, "#B #M F"]) -> Joints:
    clips, slots, frames = values.shape[:3]
    index = jnp.clip(jnp.broadcast_to(index, (clips, slots, index.shape[-1])), 0, frames - 1)
    flat = values.reshape(clips, slots, frames, -1)
    taken = jnp.take_along_axis(flat, index[..., None], axis=2, mode="promise_in_bounds")
    return taken.reshape(clips, slots, -1, *values.shape[3:])


def _resample(values: Joints, length: Array, view: View, inputs: Inputs, axes: int) -> Joints:
    """Linear interpolation that never pulls a joint towards the zeros of an unseen neighbour."""
    trim = jnp.floor(length[:, None] * inputs.trim)
    whole = length[:, None] - 2 * trim
    span = jnp.maximum(whole * view.span, 1)
    offset = (np.arange(inputs.frames) + view.phase) * (span / inputs.frames) - 0.5
    moment = (trim + (whole - span) * view.start + jnp.clip(offset, 0, span - 1))[:, None]
    index = jnp.floor(moment).astype(jnp.int32)
    before = _frames_at(values, index)
    after = _frames_at(values, jnp.minimum(index + 1, length[:, None, None] - 1))
    share = (moment - index)[..., None, None].astype(values.dtype)
    share = jnp.where(_seen(before[..., :axes]), share * _seen(after[..., :axes]), share > 0)
    return before + share * (after - before)


def _window(values: Joints, length: Array, view: View, inputs: Inputs, frames: int) -> Joints:
    """Consecutive frames of the clip, continued with zeros or by repeating each body."""
    first = jnp.round(view.start * (inputs.frames - frames)).astype(jnp.int32)
    index = (first + np.arange(frames))[:, None]
    if inputs.timing == "pad":
        return _frames_at(values, index) * (index < length[:, None, None])[..., None, None]
    filled = (values != 0).any((3, 4))
    later = jnp.cumsum(filled[..., ::-1].astype(jnp.int32), -1)[..., ::-1]
    # As in 2s-AGCN, a body that is absent at first loses all its gaps, and any other keeps them.
    kept = jnp.cumsum(jnp.where(filled[..., :1], later > 0, filled).astype(jnp.int32), -1)
    place = index % jnp.maximum(kept[..., -1:], 1)
    return _frames_at(values, (kept[:, :, None] <= place[..., None]).sum(-1))


def _fill_gaps(joints: Joints) -> Joints:
    """Each unseen joint takes its last position, or else its first, in doubling strides."""
    frames = np.arange(joints.shape[2])
    known = jnp.where(_seen(joints)[..., 0], frames[:, None], -1)
    first = jnp.where(known < 0, frames[-1], known).min(2, keepdims=True)
    for stride in 2 ** np.arange(int(frames[-1]).bit_length()):
        known = jnp.maximum(
            known, jnp.concatenate([known[:, :, :stride], known[:, :, :-stride]], 2)
        )
    index = jnp.maximum(known, first)[..., None]
    return jnp.take_along_axis(joints, index, axis=2, mode="promise_in_bounds")


def _mean(x: Array, seen: Seen, axes: tuple[int, ...]) -> Array:
    return (x * seen).sum(axes, keepdims=True) / jnp.maximum(seen.sum(axes, keepdims=True), 1)


def _normalise(joints: Joints, seen: Seen, inputs: Inputs, skeleton: Skeleton) -> Joints:
    spine = streams.spine(skeleton)
    if inputs.centre == "clip":
        joints -= _mean(joints, seen, (1, 2, 3))
    elif inputs.centre == "every_frame":
        joints -= joints[:, :1, :, spine, None]
    elif inputs.centre == "first_frame":
        visible = seen[:, :1, :, spine, None]
        first = visible & (jnp.cumsum(visible.astype(jnp.int32), 2) == 1)
        joints -= _mean(joints[:, :1, :, spine, None], first, (2,))
    if inputs.align:
        joints = _turn(joints, skeleton, "spine_base", "spine_mid", onto=2)
        joints = _turn(joints, skeleton, "left_shoulder", "right_shoulder", onto=0)
    if inputs.scale:
        size = _radius(joints, seen) if inputs.size == "radius" else _bone(joints, seen, skeleton)
        joints /= jnp.where(size > 0, size, 1)
    return jnp.where(seen, joints, 0)


def _radius(joints: Joints, seen: Seen) -> Array:
    spread = jnp.square(joints - _mean(joints, seen, (3,))).sum(-1, keepdims=True)
    return jnp.sqrt(_mean(spread, seen, (1, 2, 3)))


def _bone(joints: Joints, seen: Seen, skeleton: Skeleton) -> Array:
    """The mean length of the bones that have both ends in view, or else the radius."""
    parents = np.array(skeleton.parents)
    of_parent = functools.partial(jnp.take, indices=parents, axis=3, mode="clip")
    whole = seen & of_parent(seen) & (parents != np.arange(len(parents)))[:, None]
    size = _mean(streams.length(joints - of_parent(joints)), whole, (1, 2, 3))
    return jnp.where(size > 0, size, _radius(joints, seen))


def _turn(joints: Joints, skeleton: Skeleton, tail: str, head: str, onto: int) -> Joints:
    """Turns each clip so that the first body's first vector from tail to head lies on an axis."""
    if joints.shape[-1] != 3 or not {tail, head} <= set(skeleton.joints):
        raise UserError(f"inputs.align needs 3-D data with the joints {tail} and {head}.")
    first = joints[:, :1, :1]
    vector = first[..., skeleton.joints.index(head), :] - first[..., skeleton.joints.index(tail), :]
    vector = (vector / jnp.maximum(streams.length(vector), 1e-12))[..., None, :]
    normal = jnp.cross(vector, np.eye(3, dtype=np.float32)[onto])
    sine, cosine = streams.length(normal), vector[..., onto, None]
    axis = normal / jnp.maximum(sine, 1e-6)
    along = axis * (axis * joints).sum(-1, keepdims=True)
    turned = along + (joints - along) * cosine + jnp.cross(normal, joints)
    return jnp.where(sine > 1e-6, turned, joints)
