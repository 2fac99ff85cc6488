"""What every estimator's format comes down to, and how that becomes consecutive clips."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.data.readers import layout, tracking
from skeljax.data.readers.bodies import by_most_energy
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

PIECE_FRAMES = 1000
MAX_FRAMES = 100_000  # of a clip that is read whole, and of a jump in the frame numbers
MAX_PEOPLE = 100  # in one frame
_JITTER = 0.75  # steps: a frame that is less early or late than this is simply the next


class NobodyError(UserError):
    """A sound file in which nobody was found. A dataset keeps it as an empty clip."""

    def __init__(self) -> None:
        super().__init__("holds no pose in any frame.")


class Detection(NamedTuple):
    """One body in one frame, or no pose to mark a frame in which nobody was found."""

    frame: float  # whole, unless it was worked out from a time
    pose: Float[np.ndarray, "V C+1"] | None = None  # confidence last, NaN if there is none
    identity: Hashable = None


@dataclasses.dataclass(frozen=True)
class Recording:
    detections: Iterable[Detection]  # in order of frame
    names: Sequence[str] = ()  # of the joints, if the file gives them
    written: Sequence[str] = ()  # otherwise, the built-in skeletons that the format can hold
    one_body: bool = False
    up: tuple[str, str] = ("-y", "")  # in 2-D and in 3-D, as in `Clip`; an image has y down
    step: float = 0  # between frame numbers; 0 leaves it to be measured
    fps: float = 0


def pieces(recording: Recording, reading: Reading, expected: Skeleton | None) -> Iterator[Clip]:
    """Clips of `PIECE_FRAMES` frames, the last one shorter, in which a body keeps its slot."""
    detections = iter(recording.detections)
    opening = _opening(detections)
    poses = [pose for _, pose, _ in opening if pose is not None]
    if not poses:
        raise NobodyError
    shape = statistics.mode(pose.shape for pose in poses)
    poses = [pose for pose in poses if pose.shape == shape]  # the others are refused by frame
    if recording.names:
        if len(recording.names) != shape[0]:
            raise UserError(f"names {len(recording.names)} joints, but a pose has {shape[0]}.")
        skeleton, order = layout.by_name(recording.names, reading, expected)
    else:
        written = layout.plausible(recording.written, np.array(poses)[..., :-1])
        skeleton = layout.by_count(shape[0], reading, expected, written)
        order = list(range(shape[0]))
    # Some estimators have a confidence column and never fill it in.
    scored = any((pose[:, -1] > 0).any() for pose in poses)
    slots = 1 if recording.one_body else reading.slots
    start: float = round(opening[0].frame)
    step = recording.step or _stride(opening)
    up = "-y" if skeleton.name == "mediapipe33" else recording.up[shape[1] - 3]
    last = np.zeros((slots, len(skeleton), shape[1]), np.float32)
    for length, found in _timed(itertools.chain(opening, detections), start, step, shape):
        stacked = np.array([each.pose for each in found]).reshape(-1, *shape)[:, order]
        confidence = stacked[..., -1]
        confidence[np.isnan(confidence) | (not scored)] = 1
        bodies = _bodies(stacked, found, length, slots, reading.bodies)
        if slots > 1 and reading.bodies != "first":
            bodies = _in_slots_of(last, bodies)
        scores = bodies[..., -1] if scored else None
        yield Clip(bodies[..., :-1], skeleton, scores, up, recording.fps, start, step)
        start += length * step


def spacing(numbers: np.ndarray) -> float:
    """The mean distance from one frame to the next, where some frames may be missing."""
    steps = np.diff(np.unique(numbers))
    if not len(steps):
        return 1
    frames = np.floor(steps / np.quantile(steps, 0.5, method="lower") + 0.49)
    return float(steps.sum() / np.maximum(frames, 1).sum())


def frame_numbers(names: Sequence[str]) -> list[int]:
    """The one number in which the names of a recording's frames differ."""
    first = re.split(r"(\d{1,18})", names[0].casefold())
    varying, fields = set(), []
    for name in names:
        parts = re.split(r"(\d{1,18})", name.casefold())
        varying |= {place for place, part in enumerate(parts[: len(first)]) if part != first[place]}
        if len(parts) != len(first) or len(varying) > 1 or any(p % 2 == 0 for p in varying):
            raise UserError(
                f"{names[0]:.80} and {name:.80} are not named as frames of one recording, which "
                "differ in one number. Keep each recording by itself."
            )
        fields.append(parts[min(varying)] if varying else None)
    return [int(field or first[min(varying)]) if varying else 0 for field in fields]


def _opening(detections: Iterator[Detection]) -> list[Detection]:
    """Enough of a recording's start to tell its layout and frame rate."""
    opening, poses = [], 0
    for detection in detections:
        # The maximum of a joint that lacks a coordinate is NaN, which fails the comparison.
        seen = detection.pose is not None and (abs(detection.pose[:, :-1]).max(1) > 0).any()
        opening.append(detection if seen else Detection(detection.frame))
        poses += bool(seen)
        if poses == PIECE_FRAMES:
            break
    return opening


def _stride(opening: list[Detection]) -> float:
    """5 for the frames 0, 5, 15, 20, and 2.5 for 0, 2, 5, 7, 10."""
    jumps = (b.frame - a.frame for a, b in itertools.pairwise(opening))
    steps = [jump for jump in jumps if 0 < jump <= MAX_FRAMES]
    least = min(steps, default=1)
    if all(step % least == 0 for step in steps):
        return least
    return spacing(np.cumsum([0, *steps], dtype=float))


def _timed(
    detections: Iterator[Detection], start: float, step: float, shape: tuple[int, ...]
) -> Iterator[tuple[int, list[Detection]]]:
    """Each piece's length and poses, with frames counted from its start.

    Frames stay within a step of their own numbers: skipped ones are empty, and those that come
    faster than the steps are left out.
    """
    found: list[Detection] = []
    time, before, people, previous, early = 0, 0, 0, None, False
    for frame, pose, identity in detections:
        if previous is not None and frame != previous:
            if frame - previous > MAX_FRAMES:
                raise UserError(
                    f"jumps from frame {round(previous)} to {round(frame)}; the limit is "
                    f"{MAX_FRAMES:,} frames."
                )
            ahead = (frame - start) / step - before - time
            early, people = ahead < 1 - _JITTER, 0
            time += 0 if early else 1 if ahead < 1 + _JITTER else round(ahead)
        previous = frame
        while time >= PIECE_FRAMES:
            yield PIECE_FRAMES, found
            time, before, found = time - PIECE_FRAMES, before + PIECE_FRAMES, []
        if pose is None or early:
            continue
        if pose.shape != shape:
            raise UserError(
                f"frame {round(frame)} has a pose of {len(pose)} joints in {pose.shape[1] - 1}-D, "
                f"among poses of {shape[0]} in {shape[1] - 1}-D."
            )
        if (people := people + 1) > MAX_PEOPLE:
            raise UserError(f"frame {round(frame)} has more than {MAX_PEOPLE} people, the limit.")
        found.append(Detection(time, pose, identity))
    yield time + 1, found


def _bodies(
    poses: np.ndarray, found: list[Detection], length: int, slots: int, choice: str
) -> np.ndarray:
    """[slots, T, V, C+1]. Identities count only if all have one, and no frame has one twice."""
    time = np.array([each.frame for each in found], int)
    bodies = np.zeros((slots, length, *poses.shape[1:]), np.float32)
    if choice == "first":
        slot = np.arange(len(time)) - np.searchsorted(time, time)
        kept = slot < slots
        bodies[slot[kept], time[kept]] = tracking.without_unseen(poses[kept])
        return bodies
    known = {(each.frame, each.identity) for each in found if each.identity is not None}
    identity = np.array([str(each.identity) for each in found])
    places = max(slots, 4) if choice == "energy" else slots
    chosen = tracking.arrange(
        poses, time, length, places, identity if len(known) == len(found) else None
    )
    if len(chosen) > slots:
        chosen = chosen[np.sort(by_most_energy(chosen[..., :-1], slots))]
    bodies[: len(chosen)] = chosen
    return bodies


def _in_slots_of(last: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """Orders a piece's bodies to go on from each slot's last pose, which it brings up to date."""
    slots = np.arange(len(bodies))
    present = bodies[..., -1].max(-1) > 0
    first = bodies[slots, present.argmax(1)]
    final = bodies[slots, -1 - present[:, ::-1].argmax(1)]
    order = tracking.continuing(last, first)
    seen = present.any(1)[order]
    last[seen] = final[order][seen]
    return bodies[order]
