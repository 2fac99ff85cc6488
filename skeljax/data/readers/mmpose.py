"""MMPose's results for a video, from its demos (which name the joints) or its inferencer."""

from typing import Any

import numpy as np

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording
from skeljax.errors import UserError


def read(document: dict[str, Any] | list[Any]) -> Recording:
    names = []
    if isinstance(document, dict):
        with documents.within("meta_info"):
            known = document.get("meta_info", {}).get("keypoint_id2name", {})
            names = [str(known[str(joint)]) for joint in range(sum(map(str.isdigit, known)))]
        with documents.within("instance_info"):
            document = list(document["instance_info"])
    frames: dict[int, list[Detection]] = {}
    for place, entry in enumerate(document, 1):
        with documents.within(f"entry {place}"):
            if "keypoints" in entry:
                raise UserError("this is the result for one image. Run MMPose on a video.")
            number = int(entry["frame_id"])
            if number in frames:
                raise UserError(f"frame {number} is listed twice.")
            frames[number] = [Detection(number)] + [
                Detection(number, _pose(person), documents.identity(person.get("track_id")))
                for person in entry["instances"]
            ]
    detections = [each for number in sorted(frames) for each in frames[number]]
    return Recording(detections, names, up=("-y", "z"))


def _pose(person: dict[str, Any]) -> np.ndarray:
    joints = np.array(person["keypoints"], float)
    if joints.ndim != 2 or joints.shape[1] not in (2, 3):
        raise UserError(f"keypoints of shape {joints.shape} are not [joints, 2 or 3].")
    scores = np.array(person.get("keypoint_scores", [None] * len(joints)), float)
    return np.column_stack([joints, scores.reshape(len(joints))])
