"""Videos as clips: decoding, pose estimation and its cache. See docs/video.md."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from skeljax.data.readers.recording import Detection, Recording
from skeljax.data.video import estimators, extraction
from skeljax.data.video.estimators import Poses, identity
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

SETTINGS = ("estimator", "pose_model", "pose_people")  # those of `Reading` that are for videos
ENDINGS = (
    ".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv",
    ".flv", ".3gp", ".ogv",
)  # fmt: skip
_VIDEO_FOLDER = re.compile(r"((raw|original|source)[-_ ]?)?videos?", re.IGNORECASE)
_ADDED = re.compile(
    r"(DLC.*|[-_. ](keypoints|landmarks|poses?|skeleton|json|predictions|analysis|labell?ed|drawn"
    r"|rendered|annotated|mp4|mov|avi))+$"
)


def is_video(path: str | PurePath) -> bool:
    return PurePath(path).suffix.lower() in ENDINGS


def overridden(reading: Reading, **settings: Any) -> Reading:
    """A model's settings with the user's. Another estimator does not get the first's weights."""
    if settings.get("estimator", reading.estimator) != reading.estimator:
        settings = {"pose_model": ""} | settings
    return dataclasses.replace(reading, **settings)


def usual_skeleton(paths: Iterable[Path], reading: Reading) -> Skeleton | None:
    """The joints that a dataset of nothing but videos keeps, unless the settings choose them.

    Two in three of MediaPipe's 33 are of the head, hands and feet. A model learns better and
    sooner from fewer of those.
    """
    is_open = reading.estimator == "mediapipe" and not (reading.skeleton or reading.joints)
    return load_skeleton("coco17") if is_open and all(map(is_video, paths)) else None


def extract(paths: Iterable[str | Path], reading: Reading) -> None:
    """Finds the poses of all the videos among these files at once, so that `read` need not.

    A damaged video stops no other. Its error comes when it is read.
    """
    extraction.extract([*dict.fromkeys(map(Path, filter(is_video, paths)))], reading)


def read(path: Path, reading: Reading) -> Recording:
    """A video's poses. Errors leave out the file's name."""
    stored = extraction.extract([path], reading)[path]
    if isinstance(stored, UserError):
        raise stored
    return recording(stored.poses(), stored.fps, reading)


def recording(frames: Iterable[Poses], fps: float, reading: Reading) -> Recording:
    """An estimator's poses in each frame, as the readers of pose files give theirs."""

    def detections() -> Iterator[Detection]:
        for frame, poses in enumerate(frames):
            yield Detection(frame)
            yield from (Detection(frame, pose) for pose in poses)

    return Recording(
        detections(),
        estimators.chosen(reading).joints,
        one_body=reading.pose_people == 1,
        up=("-y", "-y"),
        step=1,
        fps=fps,
        estimator=identity(reading),
    )


def beside_poses(videos: Collection[str], poses: Collection[str]) -> set[str]:
    """The videos whose poses are there as well. Both are given as paths with slashes.

    They have one name, but for what tools add to it, and one folder, but for any called videos.
    Videos directly in such a folder may belong to poses anywhere.
    """
    known = {_clip_name(name) for name in poses}
    known |= {((), stem) for _, stem in known}
    return {name for name in videos if _clip_name(name) in known}


def _clip_name(name: str) -> tuple[tuple[str, ...], str]:
    path = PurePosixPath(name)
    folders = tuple(part for part in path.parent.parts if not _VIDEO_FOLDER.fullmatch(part))
    return folders, _ADDED.sub("", path.stem)
