"""What a model is given: files, cameras and single frames."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core.clip import Clip, ClipShape
from skeljax.data import video
from skeljax.data.readers import read_chunks, read_clip
from skeljax.data.readers.arrays import dimensions_of, split_values
from skeljax.data.video.camera import Camera
from skeljax.errors import UserError, as_options
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton


@dataclasses.dataclass(frozen=True)
class Reader:
    """The readers, with remedies that name the options of `predict` and `show`."""

    reading: Reading
    expected: Skeleton | None = None  # a model's

    def with_skeleton(self, skeleton: str | Path | None) -> "Reader":
        """The layout that a user names counts for more than the one that a model expects."""
        if not skeleton:
            return self
        return Reader(dataclasses.replace(self.reading, skeleton=str(skeleton)))

    def extract(self, inputs: Iterable[Any]) -> None:
        """Finds the poses of the videos among a model's inputs, side by side."""
        with as_options():
            video.extract((each for each in inputs if isinstance(each, str | Path)), self.reading)

    def clip(self, path: str | Path) -> Clip:
        with as_options():
            return read_clip(path, self.reading, self.expected)

    def chunks(self, path: str | Path) -> Iterator[Clip]:
        with as_options():
            if isinstance(path, Camera):
                yield from path.chunks(self.reading, self.expected)
            else:
                yield from read_chunks(path, self.reading, self.expected)


def clip_from_frame(joints: Any, confidence: Any, shape: ClipShape) -> Clip:
    """A clip of one frame, from [V, C] or [people, V, C]. A joint of confidence 0 is unseen."""
    count = len(shape.skeleton)
    try:
        with np.errstate(over="ignore"):
            values = np.asarray([] if joints is None else joints, np.float32)
            scores = None if confidence is None else np.asarray(confidence, np.float32)
    except (ValueError, TypeError) as error:
        raise UserError(f"A frame must be an array of numbers ({error!s:.100}).") from error
    if not values.size:
        return Clip(np.zeros((1, 1, count, shape.dimensions)), shape.skeleton)
    if values.ndim > 3 or values.shape[-2:] not in [(count, width) for width in (2, 3, 4)]:
        raise UserError(
            f"A frame of shape {values.shape} is not [{count}, values] or [people, {count}, "
            f"values], as the model's skeleton, {shape.skeleton.name}, needs."
        )
    if scores is None:
        axes = dimensions_of(values, shape.dimensions)
    elif scores.shape == values.shape[:-1]:
        axes, values = values.shape[-1], np.concatenate([values, scores[..., None]], -1)
    else:
        raise UserError(f"A confidence of shape {scores.shape} does not fit {values.shape}.")
    return split_values(values.reshape(-1, 1, *values.shape[-2:]), shape.skeleton, axes)
