"""Kinetics-skeleton's JSON clips: OpenPose's 18 joints, for people who have no identity.

Coordinates are fractions of the image, measured from its centre, with y down.
"""

from collections.abc import Container
from typing import Any

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.readers import bodies
from skeljax.data.readers.json_values import json_object, numbers
from skeljax.data.readers.tracking import follow
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

MAX_FRAME_INDEX = 20_000
MAX_PEOPLE = 64  # in one frame
_JOINTS = 18


def read(data: bytes, reading: Reading) -> Clip:
    """As in ST-GCN, `frame_index` is the row, so a clip that counts from 1 starts empty."""
    by_frame = _people_by_frame(json_object(data).get("data"))
    length = max(by_frame, default=0) + 1
    counts = [len(by_frame.get(frame, ())) for frame in range(length)]
    frames = np.repeat(np.arange(length), counts)
    poses = _poses([person for frame in sorted(by_frame) for person in by_frame[frame]])
    if reading.bodies == "tracked":
        chosen = follow(np.split(poses, np.cumsum(counts)[:-1]), reading.slots)
    else:
        if reading.bodies == "energy":
            poses = poses[np.lexsort([-poses[..., 2].sum(1), frames])]
        chosen = bodies.first(bodies.Detections(poses, frames, (), length), reading.slots)
    return Clip(chosen[..., :2], load_skeleton("openpose18"), chosen[..., 2], up="-y")


def _people_by_frame(frames: Any) -> dict[int, list[dict]]:
    if not isinstance(frames, list):
        raise UserError("expected a list of frames under 'data'.")
    by_frame: dict[int, list[dict]] = {}
    for place, frame in enumerate(frames, 1):
        match frame:
            case {"frame_index": int(index) | float(index), "skeleton": list(people)}:
                problem = _problem(index, people, by_frame)
            case _:
                problem = "expected a number 'frame_index' and a list 'skeleton'"
        if problem:
            raise UserError(f"entry {place} of 'data': {problem}.")
        by_frame[int(index)] = people
    return by_frame


def _problem(index: float, people: list, earlier: Container[float]) -> str:
    if not 0 <= index <= MAX_FRAME_INDEX or index % 1:
        return f"frame_index is {index}, not a whole number from 0 to {MAX_FRAME_INDEX:,}"
    if index in earlier:
        return f"frame_index {index} is repeated"
    if len(people) > MAX_PEOPLE:
        return f"it has {len(people):,} people, and the limit is {MAX_PEOPLE}"
    if not all(isinstance(person, dict) for person in people):
        return "each person must be an object with a 'pose' and a 'score'"
    return ""


def _poses(people: list[dict]) -> np.ndarray:
    """[N, V, 3]: x, y and score, all zero for a joint that was not detected."""
    if not people:
        return np.zeros((0, _JOINTS, 3))
    positions, scores = (
        numbers([person.get(key) for person in people], (size,), f"the {key} of detection")
        for key, size in [("pose", 2 * _JOINTS), ("score", _JOINTS)]
    )
    poses = np.dstack([positions.reshape(-1, _JOINTS, 2) - 0.5, scores])
    poses[(scores <= 0) | ~(abs(poses) < np.finfo(np.float32).max).all(-1)] = 0
    return poses
