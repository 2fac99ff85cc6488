"""Kinetics-skeleton's JSON clips: OpenPose's 18 joints, for people who have no identity.

Coordinates are fractions of the image, measured from its centre, with y down.
"""

from typing import Any

import numpy as np

from skeljax.clip import Clip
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
    return Clip(chosen[..., :2], load_skeleton("openpose18"), chosen[..., 2])


def _people_by_frame(frames: Any) -> dict[int, list[dict]]:
    if not isinstance(frames, list):
        raise UserError("expected a list of frames under 'data'.")
    by_frame = {}
    for place, frame in enumerate(frames, 1):
        match frame:
            case {"frame_index": int(index), "skeleton": list(people)} if all(
                isinstance(person, dict) for person in people
            ):
                if not 0 <= index <= MAX_FRAME_INDEX:
                    problem = f"frame_index is {index}, not between 0 and {MAX_FRAME_INDEX:,}"
                elif index in by_frame:
                    problem = f"frame_index {index} is repeated"
                elif len(people) > MAX_PEOPLE:
                    problem = f"it has {len(people):,} people, and the limit is {MAX_PEOPLE}"
                else:
                    by_frame[index] = people
                    continue
            case _:
                problem = "expected a whole number 'frame_index' and a list of people 'skeleton'"
        raise UserError(f"entry {place} of 'data': {problem}.")
    return by_frame


def _poses(people: list[dict]) -> np.ndarray:
    """[N, V, 3]: x, y and score, all zero for a joint that was not detected."""
    if not people:
        return np.zeros((0, _JOINTS, 3))
    positions = numbers([person.get("pose") for person in people], (2 * _JOINTS,), "'pose'")
    scores = numbers([person.get("score") for person in people], (_JOINTS,), "'score'")
    poses = np.dstack([positions.reshape(-1, _JOINTS, 2) - 0.5, scores])
    poses[(scores <= 0) | ~(abs(poses) < np.finfo(np.float32).max).all(-1)] = 0
    return poses
