"""NumPy arrays of [frames, joints, values] or [bodies, frames, joints, values]."""

import dataclasses
import tokenize
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skeljax.core.clip import Clip
from skeljax.data.readers import bodies, layout, tracking
from skeljax.data.readers.recording import MAX_PEOPLE, PIECE_FRAMES, NobodyError
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

PIXELS = 20  # coordinates beyond this are pixels or millimetres, not metres or image fractions
MAX_CONFIDENCE = 1.25  # heat-map peaks overshoot 1 a little
_CROWD = 8  # more bodies than this in an array are taken for clips
_SAME_PLACE = 0.3  # body sizes
NPY_ERRORS = (ValueError, EOFError, OverflowError, SyntaxError, TypeError, tokenize.TokenError)


def clip_from_array(
    array: ArrayLike,
    skeleton: Skeleton,
    confidence: ArrayLike | None = None,
    dimensions: int | None = None,
) -> Clip:
    """A clip from [T, V, C] or [M, T, V, C].

    A joint's values are (x, y), (x, y, z), (x, y, confidence) or (x, y, z, confidence).
    `dimensions` tells the middle two apart where the data does not. `confidence` may instead be
    given by itself, as [T, V] or [M, T, V]. A joint of confidence 0 is unseen.
    """
    values = _four_axes(_numbers(array))
    if confidence is not None:
        scores = _numbers(confidence)
        return _clip(values, skeleton, scores[None] if scores.ndim == 2 else scores)
    dimensions = dimensions_of(values, dimensions)
    return split_values(values[..., : _width(values, dimensions)], skeleton, dimensions)


def chosen_bodies(clip: Clip, reading: Reading) -> Clip:
    """An array's clip with at most `reading.slots` bodies: the first, or those of most energy."""
    return clip.take(kept_bodies(clip.joints, reading))


def kept_bodies(joints: np.ndarray, reading: Reading) -> np.ndarray | slice:
    """Which rows of [M, T, V, 2 or 3] are kept. It refuses several clips passed off as bodies."""
    if len(joints) <= reading.slots or reading.bodies == "first":
        return slice(reading.slots)
    joints = np.nan_to_num(joints, posinf=0, neginf=0)
    filled = np.flatnonzero(joints.any((1, 2, 3)))
    if len(filled) > max(reading.slots, 2) and _look_like_clips(joints[filled]):
        raise UserError(
            f"its first axis has {len(filled)} entries that look like separate clips, not like "
            "people in one scene. Give each clip by itself, as [frames, joints, values]. If they "
            f"are people, give the {reading.slots} that matter, or train with "
            f"reading.slots={len(filled)}."
        )
    if reading.bodies == "energy" and len(filled) > reading.slots:
        return bodies.by_most_energy(joints, reading.slots)
    return filled[: reading.slots] if filled.size else slice(reading.slots)


def _look_like_clips(joints: np.ndarray) -> bool:
    """Whether there is a crowd, or two bodies spend most of their time in one place."""
    if len(joints) > _CROWD:
        return True
    present = np.asarray(joints.any(-1), np.float32)
    poses = np.concatenate([joints, present[..., None]], -1).swapaxes(0, 1)
    first, second = np.triu_indices(len(joints), 1)
    apart = tracking.distances(poses, poses)[:, first, second]
    return bool((2 * (apart < _SAME_PLACE).sum(0) > np.isfinite(apart).sum(0)).any())


def split_values(values: np.ndarray, skeleton: Skeleton, dimensions: int) -> Clip:
    """A clip from [M, T, V, C], of which the first `dimensions` values are coordinates."""
    confidence = values[..., -1] if values.shape[-1] > dimensions else None
    return _clip(values[..., :dimensions], skeleton, confidence)


def dimensions_of(values: np.ndarray, stated: int | None) -> int:
    """How many of the values on the last axis are coordinates. An evident z always counts."""
    if stated not in (None, 0, 2, 3):
        raise UserError(f"--config.reading.dimensions is 2 or 3, not {stated}.")
    if values.shape[-1] != 3:
        return min(values.shape[-1], 3)
    x, y, third = np.ascontiguousarray(np.moveaxis(values, -1, 0))
    reach = np.maximum(abs(x), abs(y))
    seen = (reach > 0) & np.isfinite(reach) & np.isfinite(third)
    if not seen.any():
        return stated or 3
    third = third[seen]
    scores = third[third != -1]  # some estimators mark lost joints so
    flags = ((scores == 0) | (scores == 1) | (scores == 2)).all()
    like_confidence = flags or (scores.min() >= 0 and scores.max() <= MAX_CONFIDENCE)
    if reach[seen].max() <= PIXELS:
        evident = None if like_confidence else 3
    elif like_confidence:
        evident = 2 if third.any() else None
    else:
        evident = 3 if abs(third).max() > PIXELS else None
    span = f"each joint's third value, from {third.min():.3g} to {third.max():.3g},"
    if (stated, evident) == (3, 2):
        raise UserError(f"{span} is a confidence, so the poses are 2-D and not 3-D.")
    if dimensions := evident or stated:
        return dimensions
    raise UserError(
        f"{span} could be a confidence or z. Say which with --config.reading.dimensions=2 (x, y, "
        "confidence) or --config.reading.dimensions=3 (x, y, z); in Python, with `dimensions`."
    )


def mapped(path: Path) -> np.ndarray:
    """A .npy file, not yet read. What is read stays in memory only as long as the array does."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except NPY_ERRORS as error:
        raise UserError(
            f"is not a whole .npy file of numbers ({error!s:.100}). Write it with numpy.save."
        ) from error
    return _numbers(array)


def read(path: Path, reading: Reading, expected: Skeleton | None) -> Iterator[Clip]:
    people, frames, joints, width = _four_axes(mapped(path)).shape
    if people == 3 and width == 2 and reading.dimensions != 2:
        choice = " If it holds three bodies in 2-D, say so with --config.reading.dimensions=2."
        raise UserError(
            f"its shape, {(people, frames, joints, width)}, could be [values, frames, joints, "
            "bodies]; if so, swap the first and last axes." + choice * (not reading.dimensions)
        )
    skeleton = layout.by_count(joints, reading, expected)

    def pieces() -> Iterator[np.ndarray]:
        for start in range(0, frames, PIECE_FRAMES):
            yield np.array(_four_axes(mapped(path))[:, start : start + PIECE_FRAMES])

    sample = next((piece for piece in pieces() if (abs(piece[..., :2]) > 0).any()), None)
    if sample is None:
        raise NobodyError
    dimensions = dimensions_of(sample, reading.dimensions)
    width = _width(sample, dimensions)
    spread = _four_axes(mapped(path))[:, :: 1 + frames // PIECE_FRAMES, :, :dimensions]
    kept = kept_bodies(spread, reading)
    for number, piece in enumerate(pieces()):
        clip = split_values(piece[kept, ..., :width], skeleton, dimensions)
        yield dataclasses.replace(clip, start=number * PIECE_FRAMES)


def _width(values: np.ndarray, dimensions: int) -> int:
    """The values in use, which leaves out a confidence that was never filled in."""
    return values.shape[-1] if (values[..., -1] > 0).any() else dimensions


def _numbers(array: ArrayLike) -> np.ndarray:
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise UserError("is ragged: every frame needs the same number of joints.") from error
    if values.dtype.kind not in "biuf":
        raise UserError(f"holds values of type {values.dtype}, not numbers.")
    return values


def _four_axes(array: np.ndarray) -> np.ndarray:
    values = array[None] if array.ndim == 3 else array
    if values.ndim != 4 or values.shape[-1] not in (2, 3, 4) or not values.size:
        raise UserError(
            f"its shape, {array.shape}, is not [frames, joints, values] or [bodies, frames, "
            "joints, values], with 2 to 4 values a joint."
        )
    if len(values) > min(max(values.shape[1], 4), MAX_PEOPLE):
        raise UserError(
            f"its shape, {array.shape}, gives {len(values)} bodies in {values.shape[1]} frames. "
            "The axes are [bodies, frames, joints, values], for one clip."
        )
    return values


def _clip(joints: np.ndarray, skeleton: Skeleton, confidence: np.ndarray | None) -> Clip:
    if confidence is not None and confidence.shape == joints.shape[:3]:
        joints = np.where(confidence[..., None] > 0, joints, 0)
    return Clip(joints, skeleton, confidence)
