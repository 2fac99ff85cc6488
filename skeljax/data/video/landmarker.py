"""MediaPipe's pose landmarker as an estimator."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.data.video.decoding import Picture, require
from skeljax.errors import UserError
from skeljax.skeleton import load_skeleton

WEIGHTS = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full/"
    "float16/1/pose_landmarker_full.task"
)
# The least confidence of the detector, which looks for a face, and of the landmark model after it.
# The lenient ones see people in shrubs and furniture too, so they are kept for a second look.
_USUAL, _LENIENT = (0.5, 0.5), (0.1, 0.02)
_CHANGE, _MOVING = 30, 0.005  # Something moves if this share of the pixels changes by so much.
_MILLISECONDS = 33  # between pictures, for its smoothing
_BLANK = np.zeros((8, 8, 3), np.uint8)
_LOADING = threading.Lock()


class Landmarker:
    """A joint's confidence is MediaPipe's `presence`: the chance that it is in the picture.

    Loading takes as long as five pictures, so one landmarker serves many videos. A blank picture
    makes it forget the last, but for `visibility` and the world landmarks, which it smooths on.
    """

    joints: Sequence[str] = load_skeleton("mediapipe33").joints
    version = "1"

    def __init__(self, weights: Path | None, people: int, dimensions: int) -> None:
        self._weights, self._people, self._dimensions = weights, people, dimensions
        self._mediapipe, self._time = _imported(), 0
        self._landmarker = self._loaded(_USUAL)

    def track(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        if self._time and (self._dimensions == 3 or len(self._poses(self._landmarker, _BLANK))):
            self._landmarker.close()
            self._landmarker = self._loaded(_USUAL)
        return (self._poses(self._landmarker, picture) for picture in pictures)

    def search(self, pictures: Iterable[Picture]) -> list[Any]:
        """Looks harder, for people who are small, dim or turned away, if anything moves."""
        pictures = list(pictures)
        change = np.ptp([picture[::4, ::4, 1] for picture in pictures], axis=0)
        if (change > _CHANGE).mean() < _MOVING:
            return [[] for _ in pictures]
        with self._loaded(_LENIENT) as landmarker:
            return [self._poses(landmarker, picture) for picture in pictures]

    def close(self) -> None:
        self._landmarker.close()

    def _poses(self, landmarker: Any, picture: Picture) -> np.ndarray:
        self._time += _MILLISECONDS
        image = self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, picture)
        found = landmarker.detect_for_video(image, self._time)
        if self._dimensions == 3:
            bodies = found.pose_world_landmarks
            poses = [[(j.x, j.y, j.z, j.presence) for j in body] for body in bodies]
            return np.array(poses)
        (height, width), bodies = picture.shape[:2], found.pose_landmarks
        return np.array([[(j.x * width, j.y * height, j.presence) for j in b] for b in bodies])

    def _loaded(self, least: tuple[float, float]) -> Any:
        tasks = self._mediapipe.tasks
        options = tasks.vision.PoseLandmarkerOptions(
            tasks.BaseOptions(str(self._weights)),
            tasks.vision.RunningMode.VIDEO,
            self._people,
            *least,
        )
        # Loading prints warnings that concern no user, and that no setting turns off.
        with _LOADING, Path(os.devnull).open("w") as nowhere:
            stderr = os.dup(2)
            os.dup2(nowhere.fileno(), 2)
            try:
                return tasks.vision.PoseLandmarker.create_from_options(options)
            except (OSError, RuntimeError, ValueError) as error:
                raise UserError(
                    f"{self._weights}: is not a .task file of MediaPipe's pose landmarker "
                    f"({str(error).splitlines()[0]:.200})."
                ) from error
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)


def _imported() -> Any:
    require("mediapipe")
    # For the sake of its own documentation it would import all of TensorFlow, which takes seconds.
    unwanted = "tensorflow.tools.docs"
    hidden = sys.modules.setdefault(unwanted, None) is None  # type: ignore[arg-type]
    try:
        import mediapipe

        mediapipe.Image(mediapipe.ImageFormat.SRGB, _BLANK)  # This loads its C++ library.
    except (ImportError, OSError) as error:
        raise UserError(
            f"MediaPipe lacks a library of the system ({error}). On Debian or Ubuntu, run: "
            "apt-get install libgl1 libegl1 libgles2 libglib2.0-0"
        ) from error
    finally:
        if hidden:
            del sys.modules[unwanted]
    return mediapipe
