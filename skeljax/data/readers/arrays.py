"""NumPy arrays: [frames, joints, values], with bodies before those, or as flat rows."""

import dataclasses
import tokenize
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skeljax.core.clip import Clip
from skeljax.data.readers import bodies, flat, layout, tracking
from skeljax.data.readers.recording import MAX_PEOPLE, PIECE_FRAMES, NobodyError
from skeljax.data.readers.recording import pieces as pieces_of
from skeljax.data.readers.values import dimensions_of
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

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
    values = _four_axes(numbers(array))
    if confidence is not None:
        scores = numbers(confidence)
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


def is_frame(shape: tuple[int, ...]) -> bool:
    """Whether an array of that shape is a flat row, or [joints, values]."""
    return len(shape) == 1 or (len(shape) == 2 and (shape[0] == 1 or shape[1] <= 4))


def mapped(path: Path, text: bool = False) -> np.ndarray:
    """A .npy file, not yet read. What is read stays in memory only as long as the array does.

    It must hold numbers, unless it may hold `text`.
    """
    try:
        array = np.lib.format.open_memmap(path, "r")
    except NPY_ERRORS as error:
        raise UserError(
            f"is not a whole .npy file of numbers ({error!s:.100}). Write it with numpy.save."
        ) from error
    return array if text and array.dtype.kind in "SU" else numbers(array)


def read(
    load: Callable[[], np.ndarray],
    reading: Reading,
    expected: Skeleton | None,
    individuals: Sequence[str] = (),
) -> Iterator[Clip]:
    """`load` gives the array anew for each piece, so that a mapped file does not fill memory.

    `individuals` are the numbers of the bodies that are wanted, if some are.
    """
    if (array := numbers(load())).ndim == 2 and not is_frame(array.shape):
        yield from pieces_of(flat.read(load, reading, expected), reading, expected, individuals)
        return
    people, frames, joints, width = _four_axes(array).shape
    if people == 3 and width == 2 and reading.dimensions != 2:
        choice = " If it holds three bodies in 2-D, say so with --config.reading.dimensions=2."
        raise UserError(
            f"its shape, {(people, frames, joints, width)}, could be [values, frames, joints, "
            "bodies]; if so, swap the first and last axes." + choice * (not reading.dimensions)
        )
    skeleton = layout.by_count(joints, reading, expected)

    def pieces() -> Iterator[np.ndarray]:
        for start in range(0, frames, PIECE_FRAMES):
            yield np.array(_four_axes(load())[:, start : start + PIECE_FRAMES])

    sample = next((piece for piece in pieces() if (abs(piece[..., :2]) > 0).any()), None)
    if sample is None:
        raise NobodyError
    dimensions = dimensions_of(sample, reading.dimensions)
    width = _width(sample, dimensions)
    spread = _four_axes(load())[:, :: 1 + frames // PIECE_FRAMES, :, :dimensions]
    kept = list(map(int, individuals)) or kept_bodies(spread, reading)
    for number, piece in enumerate(pieces()):
        clip = split_values(piece[kept, ..., :width], skeleton, dimensions)
        yield dataclasses.replace(clip, start=number * PIECE_FRAMES)


def _width(values: np.ndarray, dimensions: int) -> int:
    """The values in use, which leaves out a confidence that was never filled in."""
    return values.shape[-1] if (values[..., -1] > 0).any() else dimensions


def numbers(array: ArrayLike) -> np.ndarray:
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
        if is_frame(array.shape):
            raise UserError(
                f"its shape, {array.shape}, is that of one frame at most. Give [frames, joints, "
                "values], or the folder of a clip's frames."
            )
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
