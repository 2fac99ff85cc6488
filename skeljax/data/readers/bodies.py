"""Three ways to choose among the bodies that a Kinect reports, ghosts and furniture included."""

import collections
import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np
from jaxtyping import Float, Int

SHORTEST_TRACK = 12  # frames
WIDE_FRAME = 0.8  # a body's width over its height
WIDE_TRACK = 0.69754  # the share of wide frames that marks furniture


@dataclasses.dataclass(frozen=True)
class Detections:
    """Every body of every frame, in the order of the file."""

    poses: Float[np.ndarray, "N V 3"]
    frames: Int[np.ndarray, " N"]
    ids: Sequence[Hashable]
    length: int


def first(detections: Detections, slots: int) -> Float[np.ndarray, "M T V 3"]:
    """The bodies that each frame lists first, as in ST-GCN."""
    frames = detections.frames
    place = np.arange(len(frames)) - np.searchsorted(frames, frames)
    kept = place < slots
    shape = (place[kept].max(initial=0) + 1, detections.length, *detections.poses.shape[1:])
    bodies = np.zeros(shape, detections.poses.dtype)
    bodies[place[kept], frames[kept]] = detections.poses[kept]
    return bodies


def by_energy(detections: Detections, slots: int) -> Float[np.ndarray, "M T V 3"]:
    """Of the first four places, those whose coordinates vary most, as in 2s-AGCN."""
    bodies = first(detections, max(slots, 4))
    return bodies[by_most_energy(bodies, slots)]


def by_most_energy(bodies: Float[np.ndarray, "M T V C"], slots: int) -> np.ndarray:
    """The rows whose coordinates vary most, in that order."""
    present = (body[body.any((1, 2))] for body in bodies)
    energy = [poses.std((0, 1), float).sum() if len(poses) else -1 for poses in present]
    return np.argsort(np.negative(energy), kind="stable")[:slots]


def tracked(
    detections: Detections, slots: int, in_time: bool = False
) -> tuple[Float[np.ndarray, "M T V 3"], list[str]]:
    """Bodies followed by id, as in SGN and CTR-GCN, and a phrase for each repair that was made.

    Frames without a body are dropped. So are brief tracks and wide ones, while another remains.
    Tracks that do not overlap share a slot, which mends an id that changes. With `in_time`, no
    frame is dropped or moved.
    """
    tracks = _tracks(detections, in_time)
    if not tracks:
        return first(detections, slots)[:, : None if in_time else 1], []
    lasting = [track for track in tracks if len(track.poses) >= SHORTEST_TRACK]
    # The published rule lets tracks share a frame, which in a short clip may be all of a ghost.
    shared = 1 if lasting else 0
    lasting = lasting or _without_glimpses(tracks)
    people = _without_furniture(lasting)
    bodies, seated = _seat(people, slots, detections.length, shared)
    if not in_time:
        bodies = bodies[:, bodies.any((0, 2, 3)) if bodies.any() else slice(1)]
    counts = {
        "frames without a body dropped": detections.length - bodies.shape[1],
        "brief ghosts removed": len(tracks) - len(lasting),
        "wide ghosts removed": len(lasting) - len(people),
        "changes of id joined": seated - len(bodies),
        "further bodies left out": len(people) - seated,
    }
    return bodies, [f"{what}: {count}" for what, count in counts.items() if count > 0]


@dataclasses.dataclass
class _Track:
    times: Int[np.ndarray, " T"]
    poses: Float[np.ndarray, "T V 3"]


def _tracks(detections: Detections, in_time: bool) -> list[_Track]:
    """Unless `in_time`, only frames that have a body count, and a track is taken to have no gap."""
    times = np.unique(detections.frames, return_inverse=True)[1].tolist()
    rows = collections.defaultdict(list)
    repeats: collections.Counter = collections.Counter()
    for row, (time, body) in enumerate(zip(times, detections.ids, strict=True)):
        repeats[time, body] += 1  # two bodies in one frame are two, even under one id
        rows[body, repeats[time, body]].append(row)
    return [
        _Track(
            detections.frames[own] if in_time else times[own[0]] + np.arange(len(own)),
            detections.poses[own],
        )
        for own in rows.values()
    ]


def _without_glimpses(tracks: list[_Track]) -> list[_Track]:
    """Of a short clip's tracks, those beside the longest go if they last under half as long."""
    longest = max(tracks, key=lambda track: len(track.times)).times
    return [
        track
        for track in tracks
        if 2 * len(track.times) >= len(longest) or not np.isin(track.times, longest).all()
    ]


def _without_furniture(tracks: list[_Track]) -> list[_Track]:
    """The tracks that are not mostly wide, those that move most first."""
    if len(tracks) == 1:
        return tracks
    motions: dict[int, float] = {}
    for number, track in enumerate(tracks):
        motion = _motion(track.poses)
        if len(motions) + len(tracks) - number > 1:
            wide = _is_wide(track.poses)
            if wide.mean() >= WIDE_TRACK:
                continue
            motion = min(motion, _motion(track.poses[~wide])) if wide.any() else motion
        motions[number] = motion
    return [tracks[number] for number in sorted(motions, key=lambda number: -motions[number])]


def _motion(poses: np.ndarray) -> float:
    seen = poses[poses.any(-1)]
    return seen.var(0, float).sum() if len(seen) else 0.0


def _is_wide(poses: np.ndarray) -> np.ndarray:
    seen = poses.any(-1)
    width, height = (
        np.where(seen, axis, -np.inf).max(1) - np.where(seen, axis, np.inf).min(1)
        for axis in (poses[..., 0].astype(float), poses[..., 1].astype(float))
    )
    return width > WIDE_FRAME * height


def _seat(tracks: list[_Track], slots: int, length: int, shared: int) -> tuple[np.ndarray, int]:
    """Each track takes the first slot whose span has at most `shared` frames in common with it."""
    like = tracks[0].poses
    bodies = np.zeros((min(slots, len(tracks)), length, *like.shape[1:]), like.dtype)
    spans = [(tracks[0].times[0], tracks[0].times[0])] + [(0, 0)] * (len(bodies) - 1)
    used: list[int] = []
    for track in tracks:
        start, last = track.times[0], track.times[-1]
        for slot, (low, high) in enumerate(spans):
            if slot not in used or min(high, last) - max(low, start) < shared:
                bodies[slot, track.times] = track.poses
                spans[slot] = min(low, start), max(high, last)
                used.append(slot)
                break
    return bodies[: max(used) + 1], len(used)
