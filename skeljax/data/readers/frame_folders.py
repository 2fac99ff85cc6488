"""A folder with a file for each frame: OpenPose's .json, NumPy's .npy or YOLO's .txt."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from skeljax.data import growth
from skeljax.data.readers import arrays, openpose, yolo
from skeljax.data.readers.recording import MAX_FRAMES, frame_numbers
from skeljax.errors import UserError, errors_at

_IS_FRAME = {
    ".json": openpose.is_frame,
    ".npy": lambda path: arrays.is_frame(arrays.mapped(path).shape),
    ".txt": yolo.is_frame,
}


def is_frame(path: Path) -> bool:
    """Whether a file holds one frame, and so is a part of a clip."""
    try:
        return path.suffix.lower() in _IS_FRAME and _IS_FRAME[path.suffix.lower()](path)
    except (UserError, OSError):
        return False  # Its fault is reported when it is read.


def frame_files(folder: Path) -> list[Path]:
    """Those with the commonest ending. Ultralytics keeps them in a folder called labels."""
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    paths = sorted(path for path in folder.iterdir() if path.name[0] != ".")
    kinds = ([path for path in paths if path.suffix.lower() == ending] for ending in _IS_FRAME)
    return max(kinds, key=len)


def numbered(folder: Path) -> list[tuple[int, Path]]:
    """The files in order of frame, with their frames' numbers."""
    if not (paths := frame_files(folder)):
        raise UserError(
            "is a folder without a .json, .npy or .txt file for each frame. Name the pose files "
            "in it."
        )
    frames = sorted(zip(frame_numbers([path.name for path in paths]), paths, strict=True))
    for (number, path), (following, other) in itertools.pairwise(frames):
        if number == following:
            raise UserError(f"{path.name} and {other.name} are both frame {number}. Keep one.")
    return frames


def stacked(frames: list[tuple[int, Path]]) -> tuple[np.ndarray, int, int]:
    """The arrays as one, in which missing frames are empty; its first frame's number; its step."""
    numbers = np.array([number for number, _ in frames])
    step = int(np.gcd.reduce(np.diff(numbers))) or 1
    places = (numbers - numbers[0]) // step
    if places[-1] >= MAX_FRAMES:
        raise UserError(f"its files' numbers span more than {MAX_FRAMES:,} frames, the limit.")
    whole = None
    for place, (path, array) in zip(places, _arrays(frames), strict=True):
        if array.size:
            if whole is None:
                size = 8 * array.size * int(places[-1] + 1)
                remedy = "Most of the frames between its files' numbers are missing."
                growth.refuse_growth(array.nbytes * len(frames), size, growth.SPARSE, remedy)
                whole = np.zeros((places[-1] + 1, *array.shape))
            if array.shape != whole.shape[1:]:
                raise UserError(
                    f"{path.name} has the shape {array.shape}, among frames of {whole.shape[1:]}."
                )
            whole[place] = array
    if whole is None:
        raise arrays.NobodyError
    return whole, int(numbers[0]), step


def _arrays(frames: list[tuple[int, Path]]) -> Iterator[tuple[Path, np.ndarray]]:
    for _, path in frames:
        with errors_at(path.name):
            array = arrays.mapped(path)
            if not arrays.is_frame(array.shape):
                raise UserError(
                    f"its shape, {array.shape}, is not that of one frame. Name the pose files in "
                    "the folder, if each is a clip."
                )
        yield path, array[0] if array.shape[:-1] == (1,) else array
