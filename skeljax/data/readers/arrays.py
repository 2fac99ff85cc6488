"""NumPy arrays of [frames, joints, values] or [bodies, frames, joints, values]."""

import tokenize
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skeljax.core.clip import Clip
from skeljax.data.readers import layout
from skeljax.data.readers.recording import MAX_PEOPLE, PIECE_FRAMES
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

PIXELS = 20  # coordinates beyond this are pixels or millimetres, not metres or image fractions
MAX_CONFIDENCE = 1.25  # heat-map peaks overshoot 1 a little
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


def split_values(values: np.ndarray, skeleton: Skeleton, dimensions: int) -> Clip:
    """A clip from [M, T, V, C], of which the first `dimensions` values are coordinates."""
    confidence = values[..., -1] if values.shape[-1] > dimensions else None
    return _clip(values[..., :dimensions], skeleton, confidence)


def dimensions_of(values: np.ndarray, stated: int | None) -> int:
    """How many of the values on the last axis are coordinates."""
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
    if stated and evident and stated != evident:
        meaning = "a confidence" if evident == 2 else "a coordinate"
        raise UserError(f"{span} is {meaning}, so the poses are {evident}-D and not {stated}-D.")
    if dimensions := stated or evident:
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
    bodies, frames, joints, width = _four_axes(mapped(path)).shape
    if bodies == 3 and width == 2 and reading.dimensions != 2:
        choice = " If it holds three bodies in 2-D, say so with --config.reading.dimensions=2."
        raise UserError(
            f"its shape, {(bodies, frames, joints, width)}, could be [values, frames, joints, "
            "bodies]; if so, swap the first and last axes." + choice * (not reading.dimensions)
        )
    skeleton = layout.by_count(joints, reading, expected)

    def pieces() -> Iterator[np.ndarray]:
        for start in range(0, frames, PIECE_FRAMES):
            yield np.array(_four_axes(mapped(path))[:, start : start + PIECE_FRAMES])

    sample = next((piece for piece in pieces() if (abs(piece[..., :2]) > 0).any()), None)
    if sample is None:
        raise UserError("holds no pose in any frame.")
    dimensions = dimensions_of(sample, reading.dimensions)
    width = _width(sample, dimensions)
    for piece in pieces():
        yield split_values(piece[: reading.slots, ..., :width], skeleton, dimensions)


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
