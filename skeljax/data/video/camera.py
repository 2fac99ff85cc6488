"""Poses from a camera, as they happen."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from skeljax.core.clip import Clip
from skeljax.data import video
from skeljax.data.readers.recording import pieces
from skeljax.data.video import decoding, estimators
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

PIECE_FRAMES = 4


class Camera(str):
    """The name of a live source: a camera's number, its device, or a video in its place.

    It goes wherever the path of a long recording does. Nothing of it is stored.
    """

    def chunks(self, reading: Reading, expected: Skeleton | None) -> Iterator[Clip]:
        """A few frames at a time. One that the camera drops has the pose of the one before."""
        path = Path(f"/dev/video{self}" if self.isdecimal() else self)
        if not path.exists():
            raise UserError(f"{self}: there is no camera or video at {path}.")
        is_device = path.is_char_device()
        with (
            estimators.started(reading) as estimator,
            errors_at(self),
            decoding.opened(path, "v4l2" if is_device else None) as stream,
        ):
            fps = decoding.stated_rate(stream) if is_device else decoding.Video.open(path).fps
            frames = decoding.steady(decoding.timed(stream, fps), fps)
            poses = estimators.estimated(estimator.track, estimators.shots(frames), reading)
            found = dataclasses.replace(video.recording(poses, fps, reading), piece=PIECE_FRAMES)
            yield from pieces(found, reading, expected)
