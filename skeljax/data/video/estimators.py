"""The interface of a pose estimator, and how one is chosen and run."""

import collections
import contextlib
import functools
import hashlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from skeljax.core import extensions
from skeljax.data.download import download
from skeljax.data.sources import SourceFile
from skeljax.data.video.decoding import Frame, Picture, require
from skeljax.data.video.landmarker import WEIGHTS, Landmarker
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading

LONGEST_SIDE = 960  # pixels; estimators shrink a picture to far less

# A joint is x and y in pixels, or x, y and z in space with y down, and then a confidence.
Poses = Float[np.ndarray, "people V C+1"]
Track = Callable[[Iterator[Picture]], Iterable[Poses]]


class Estimator(Protocol):
    """Finds poses in pictures. Each thread has an instance of its own.

    A class may also have `close()`; `search(pictures)`, which is like `track` but looks harder; and
    a `version`. Without a version, any change to its file has the poses extracted anew.
    """

    joints: Sequence[str]

    def __init__(self, weights: Path | None, people: int, dimensions: int) -> None: ...

    def track(self, pictures: Iterator[Picture]) -> Iterable[Poses]:
        """The poses in each of some consecutive pictures, whatever came in earlier calls."""


class Shot(NamedTuple):
    """A picture for an estimator."""

    picture: Picture
    size: tuple[int, int]  # the video's own width and height
    frames: int  # more than 1 where the video holds it for longer


def chosen(reading: Reading) -> type[Estimator]:
    """The class that the setting `estimator` names."""
    return extensions.find("estimator", reading.estimator, {"mediapipe": Landmarker})


def dimensions(reading: Reading) -> int:
    return reading.dimensions or 2


def identity(reading: Reading) -> str:
    """Names the estimator, with its version and its weights, as a model records it."""
    kind, weights = chosen(reading), _weights(reading)
    version = getattr(kind, "version", None) or digest(Path(inspect.getfile(kind)))[:8]
    name = f"{reading.estimator} (version {version}"
    with errors_at(weights):
        return f"{name}, weights {digest(weights)[:12]})" if weights else f"{name})"


@contextlib.contextmanager
def started(reading: Reading) -> Iterator[Estimator]:
    """A new instance of the chosen estimator, which is closed afterwards."""
    estimator = chosen(reading)(_weights(reading), reading.pose_people, dimensions(reading))
    try:
        yield estimator
    finally:
        if hasattr(estimator, "close"):
            estimator.close()


def shots(frames: Iterable[Frame]) -> Iterator[Shot]:
    """The frames as pictures. A frame that is repeated to keep the rate is given only once."""
    for frame, same in itertools.groupby(frames):
        yield Shot(frame.picture(LONGEST_SIDE), frame.size, sum(1 for _ in same))


def estimated(track: Track, shots: Iterable[Shot], reading: Reading) -> Iterator[Poses]:
    """The poses that an estimator's method gives for each frame, in the video's own pixels."""
    waiting: collections.deque[Shot] = collections.deque()

    def pictures() -> Iterator[Picture]:
        for shot in shots:
            waiting.append(shot)
            yield shot.picture

    joints, axes, given = len(chosen(reading).joints), dimensions(reading), pictures()
    rule = (
        f"In {axes}-D, the estimator {reading.estimator} must give one array "
        f"[people, {joints}, {axes + 1}] for each picture"
    )
    for found in track(given):
        poses = np.array(found if len(found) else np.zeros((0, joints, axes + 1)), np.float32)
        if not waiting or poses.shape[1:] != (joints, axes + 1):
            raise UserError(f"{rule}, and gave {poses.shape if waiting else 'too many'}.")
        picture, size, frames = waiting.popleft()
        if axes == 2:
            poses[..., :2] *= np.divide(size, picture.shape[1::-1])
        yield from itertools.repeat(poses, frames)
    if waiting or next(given, None) is not None:
        raise UserError(f"{rule}, and gave too few.")


def digest(path: Path) -> str:
    """The SHA-256 of a file, which is read only once while it stays the same."""
    return _digest(SourceFile.on_disk(path, ""))


@functools.cache
def _digest(file: SourceFile) -> str:
    try:
        with Path(file.path).open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}).") from error


def _weights(reading: Reading) -> Path | None:
    if not reading.pose_model:
        if chosen(reading) is not Landmarker:
            return None
        require("av", "mediapipe")  # before anything is downloaded for them
        return download(WEIGHTS, "--config.reading.pose_model=FILE")
    if not Path(reading.pose_model).is_file():
        raise UserError(
            f"{reading.pose_model}: there is no such file of pose weights. Give their place as "
            "--config.reading.pose_model=FILE, or nothing after the = to download them."
        )
    return Path(reading.pose_model)
