"""From padded clips to poses of a fixed length. Training, prediction and export all use this."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from skeljax.core.clip import Batch, ClipShape
from skeljax.models.normalisation import Joints, Seen, normalise, seen_in
from skeljax.settings import Inputs

VIEW_SPAN = 0.85  # the share of a clip that test views after the first look at


class View(NamedTuple):
    """How to look at each clip: drawn at random in training, and fixed for testing."""

    span: Float[Array, "#B 1"]  # the share of the clip
    start: Float[Array, "#B 1"]  # from 0, at the clip's start, to 1, as late as the span allows
    phase: Float[Array, "#B #F"]  # the moment within each frame's segment
    mirror: Bool[Array, "#B 1"]
    order: Int[Array, "#B F+1"] | None = None  # for `sample`: a shuffle of the gaps between frames


class Poses(NamedTuple):
    joints: Joints  # zero where not seen
    seen: Seen
    confidence: Float[Array, "B M T V 1"] | None

    def by_body(self, paired: bool = False) -> Float[Array, "B M V T channels"]:
        """As an encoder takes them: joints before frames, and confidence as a last channel.

        `paired` frames become one, with the channels of both.
        """
        parts = [self.joints] if self.confidence is None else [self.joints, self.confidence]
        values = jnp.concatenate(parts, -1).swapaxes(2, 3)
        return values.reshape(*values.shape[:3], -1, values.shape[4] * (1 + paired))


def fixed_views(inputs: Inputs) -> list[View]:
    """The test views. Each is followed by its mirror image, if `inputs` asks for those."""
    count, sides = _unmirrored_views(inputs), range(1 + inputs.mirror_views)
    views = _samples(count, inputs.frames) if inputs.timing == "sample" else _crops(count)
    return [view._replace(mirror=_cell(side, bool)) for view in views for side in sides][
        : inputs.views
    ]


def _unmirrored_views(inputs: Inputs) -> int:
    return -(-inputs.views // (1 + inputs.mirror_views))


def _crops(count: int) -> list[View]:
    """The whole clip, then evenly spaced crops."""
    starts = np.linspace(0, 1, count - 1) if count > 2 else [0.5] * (count - 1)
    return [
        View(_cell(span), _cell(start), _cell(0.5), _cell(False, bool))
        for span, start in [(1, 0), *((VIEW_SPAN, start) for start in starts)]
    ]


def _samples(count: int, frames: int) -> list[View]:
    """Evenly spaced starts, and draws that are the same for every clip and on every machine."""
    draws = np.random.RandomState(255)  # NumPy promises never to change this generator.
    views = []
    for start in np.arange(count) / count:
        phase: Any = draws.rand(1, frames).astype(np.float32)
        order: Any = draws.permutation(frames + 1)[None].astype(np.int32)
        views.append(View(_cell(1), _cell(start), phase, _cell(False, bool), order))
    return views


def _cell(value: Any, dtype: Any = np.float32) -> Any:
    return np.full((1, 1), value, dtype)


def presence(batch: Batch, slots: int) -> Bool[Array, "B M"]:
    """Which slots hold a body, decided on the raw clip."""
    return _with_slots((batch.joints != 0).any((2, 3, 4)), slots)


def real_frames(batch: Batch, inputs: Inputs) -> Int[Array, " B"]:
    """How many of a pose's frames are not padding."""
    if inputs.timing in ("pad", "hold"):
        return jnp.minimum(batch.length, inputs.frames)
    return jnp.full_like(batch.length, inputs.frames)


def preprocess(
    batch: Batch,
    view: View,
    inputs: Inputs,
    shape: ClipShape,
    frames: int = 0,
    paired: bool = False,
) -> Poses:
    """Poses of `inputs.frames` frames, or of `frames` for a window of them.

    `paired` has each frame that `sample` chooses followed by the clip's next one.
    """
    values = batch.joints
    if shape.has_confidence:
        given = (values != 0).any(-1) if batch.confidence is None else batch.confidence
        values = jnp.concatenate([values, given[..., None].astype(values.dtype)], -1)
    axes, length = shape.dimensions, batch.length[:, None]
    real = None
    if inputs.timing == "resample":
        values = _resample(values, length, view, inputs, axes)
    elif inputs.timing == "sample":
        index = _sample(length, view, inputs)
        if paired:
            index = jnp.stack([index, jnp.minimum(index + 1, length - 1)], 2).reshape(
                len(index), -1
            )
        values = _frames_at(values, index[:, None])
    else:
        frames = frames or inputs.frames
        index = jnp.round(view.start * (inputs.frames - frames)).astype(jnp.int32) + np.arange(
            frames
        )
        if inputs.timing == "loop":
            values = _loop(values, index[:, None])
        else:
            real = (index < length)[:, None, :, None, None]
            values = _frames_at(values, jnp.minimum(index, length - 1)[:, None])
    values = _mirror(_with_slots(values, shape.slots), view, shape)
    joints, confidence = values[..., :axes], values[..., axes:]
    if inputs.fill_gaps:
        joints = _fill_gaps(joints)
    if real is not None:
        confidence *= real
        joints = joints * real if inputs.timing == "pad" else joints
    normalised = normalise(joints, _mirror(batch.joints, view, shape), inputs, shape.skeleton)
    return Poses(normalised, seen_in(joints), confidence if shape.has_confidence else None)


def _mirror(values: Joints, view: View, shape: ClipShape) -> Joints:
    other_side = jnp.take(values, np.array(shape.skeleton.mirror), axis=3)
    reflection = np.array([-1] + [1] * (values.shape[-1] - 1), np.float32)
    return jnp.where(view.mirror[:, :, None, None, None], other_side * reflection, values)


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
    trim = jnp.floor(length * inputs.trim)
    whole = length - 2 * trim
    span = jnp.maximum(whole * view.span, 1)
    offset = (np.arange(inputs.frames) + view.phase) * (span / inputs.frames) - 0.5
    moment = (trim + (whole - span) * view.start + jnp.clip(offset, 0, span - 1))[:, None]
    index = jnp.floor(moment).astype(jnp.int32)
    before = _frames_at(values, index)
    after = _frames_at(values, jnp.minimum(index + 1, length[:, None] - 1))
    share = (moment - index)[..., None, None].astype(values.dtype)
    share = jnp.where(seen_in(before[..., :axes]), share * seen_in(after[..., :axes]), share > 0)
    return before + share * (after - before)


def _sample(length: Array, view: View, inputs: Inputs) -> Int[Array, "B F"]:
    """pyskl's choice of frames. A short clip loops, and a longer one skips frames at random."""
    assert view.order is not None
    frames, views = inputs.frames, _unmirrored_views(inputs)
    steps = np.arange(frames, dtype=np.int32)
    # Test view i starts at ⌊i · length / views⌋, and the half keeps rounding from lowering that.
    first = jnp.floor(view.start * jnp.maximum(length, views) + 0.5 / views).astype(jnp.int32)
    looped = (first + steps) % jnp.maximum(length, 1)
    skipped = steps + jnp.cumsum((view.order < length - frames).astype(jnp.int32), 1)[:, :-1]
    begin, end = steps * length // frames, (steps + 1) * length // frames
    by_segment = begin + jnp.floor(view.phase * (end - begin)).astype(jnp.int32)
    return jnp.where(length < frames, looped, jnp.where(length < 2 * frames, skipped, by_segment))


def _loop(values: Joints, index: Int[Array, "#B 1 F"]) -> Joints:
    """Consecutive frames, in which each body starts again when it has ended."""
    filled = (values != 0).any((3, 4))
    later = jnp.cumsum(filled[..., ::-1].astype(jnp.int32), -1)[..., ::-1]
    # As in 2s-AGCN, a body that is absent at first loses all its gaps, and any other keeps them.
    kept = jnp.cumsum(jnp.where(filled[..., :1], later > 0, filled).astype(jnp.int32), -1)
    place = index % jnp.maximum(kept[..., -1:], 1)
    return _frames_at(values, (kept[:, :, None] <= place[..., None]).sum(-1))


def _fill_gaps(joints: Joints) -> Joints:
    """Each unseen joint takes its last position, or else its first, in doubling strides."""
    frames = np.arange(joints.shape[2])
    known = jnp.where(seen_in(joints)[..., 0], frames[:, None], -1)
    first = jnp.where(known < 0, frames[-1], known).min(2, keepdims=True)
    for stride in 2 ** np.arange(int(frames[-1]).bit_length()):
        known = jnp.maximum(
            known, jnp.concatenate([known[:, :, :stride], known[:, :, :-stride]], 2)
        )
    index = jnp.maximum(known, first)[..., None]
    return jnp.take_along_axis(joints, index, axis=2, mode="promise_in_bounds")
