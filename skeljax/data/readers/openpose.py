"""OpenPose's `--write_json`: a folder with one file a frame."""

import re
from collections.abc import Iterator
from pathlib import Path

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording


def is_frame(path: Path) -> bool:
    return path.stat().st_size < 1 << 20 and bool(
        re.search(rb'(?i)"people"\s*:', path.read_bytes())
    )


def read(frames: list[tuple[int, Path]]) -> Recording:
    return Recording(_detections(frames), written=("body25", "body25b", "openpose18"))


def _detections(frames: list[tuple[int, Path]]) -> Iterator[Detection]:
    for number, path in frames:
        yield Detection(number)
        with documents.within(path.name):
            for person in documents.load(path)["people"]:
                if person.get("pose_keypoints_3d"):
                    pose = documents.flat_pose(person["pose_keypoints_3d"], 4)
                else:
                    key = "pose_keypoints" if "pose_keypoints" in person else "pose_keypoints_2d"
                    pose = documents.flat_pose(person[key])
                yield Detection(number, pose, documents.identity(person.get("person_id")))
