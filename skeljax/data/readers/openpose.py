"""OpenPose's `--write_json`: a folder with one file a frame."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording, frame_numbers
from skeljax.errors import UserError


def read(folder: Path) -> Recording:
    names = frame_files(folder)
    if not names:
        raise UserError("is a folder without OpenPose's .json files. Name the pose files in it.")
    frames = sorted(zip(frame_numbers(names), names, strict=True))
    for (number, name), (following, other) in itertools.pairwise(frames):
        if number == following:
            raise UserError(f"{name} and {other} are both frame {number}. Remove one.")
    return Recording(_detections(folder, frames), written=("body25", "body25b", "openpose18"))


def frame_files(folder: Path) -> list[str]:
    names = (path.name for path in folder.iterdir())
    return sorted(name for name in names if name.lower().endswith(".json") and name[0] != ".")


def _detections(folder: Path, frames: list[tuple[int, str]]) -> Iterator[Detection]:
    for number, name in frames:
        yield Detection(number)
        with documents.within(name):
            for person in documents.load(folder / name)["people"]:
                if person.get("pose_keypoints_3d"):
                    pose = documents.flat_pose(person["pose_keypoints_3d"], 4)
                else:
                    key = "pose_keypoints" if "pose_keypoints" in person else "pose_keypoints_2d"
                    pose = documents.flat_pose(person[key])
                yield Detection(number, pose, documents.identity(person.get("person_id")))
