"""Follows people through a pose estimator's frames, which list them in no particular order.

Detections in consecutive frames are linked into runs, runs are joined across gaps into people,
and the most prominent people get the slots. Distances are in body sizes, so units do not matter.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int

REACH = 0.5  # body sizes: two poses further apart than this are different people
GAP_COST = 0.05  # body sizes for each frame of a gap, so that the nearest in time is joined first
MOST_JOINED = 512  # only the most prominent runs are joined, since every pair is compared


def follow(frames: Iterable[np.ndarray], slots: int) -> Float[np.ndarray, "M T V C+1"]:
    """The most prominent people, each in one slot throughout, and the most prominent first.

    Each frame is [people, V, C+1], confidence last. Prominence is size times confidence, summed
    over time. People who are never there together may share a slot. 1 <= M <= slots.
    """
    frames = list(frames)
    time = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    return arrange(np.concatenate(frames), time, len(frames), slots)


def arrange(
    poses: Float[np.ndarray, "N V C+1"],
    time: Int[np.ndarray, " N"],
    length: int,
    slots: int,
    identity: Int[np.ndarray, " N"] | None = None,
) -> Float[np.ndarray, "M T V C+1"]:
    """`follow` for detections in order of time. An identity is in no frame twice."""
    poses = without_unseen(poses)
    present = np.flatnonzero(poses[..., -1].any(-1))
    poses, time = poses[present], time[present]
    slot = np.zeros(len(time), int)
    if (np.diff(time) == 0).any():
        size = _size(poses)
        weight = size * poses[..., -1].sum(-1)
        run = _link(poses, size, time) if identity is None else identity[present]
        person = _join(poses, size, time, weight, run)
        slot = _seat(person, time, weight, length, slots)
    bodies = np.zeros((slot.max(initial=0) + 1, length, *poses.shape[1:]), np.float32)
    seated = slot >= 0
    bodies[slot[seated], time[seated]] = poses[seated]
    return bodies


def continuing(
    last: Float[np.ndarray, "M V C+1"], first: Float[np.ndarray, "M V C+1"]
) -> Int[np.ndarray, " M"]:
    """For each slot as it was last seen, which of the next piece's first poses goes on in it."""
    distance = distances(last, first)
    order = np.full(len(last), -1)
    for before, after in _pairs(distance, distance < REACH):
        order[before] = after
    order[order < 0] = np.setdiff1d(np.arange(len(last)), order)
    return order


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[..., A, B] in body sizes, between poses [..., A, V, C+1] and [..., B, V, C+1]."""
    return _distance(a, _size(a), b, _size(b))


def without_unseen(poses: np.ndarray) -> np.ndarray:
    """Zeros for the joints that have no confidence, no position or a value that is not finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        poses = np.array(poses, np.float32)
        channels = np.moveaxis(poses, -1, 0).copy()  # reducing a short last axis is slow
        seen = (channels[-1] > 0) & channels[:-1].any(0) & np.isfinite(channels).all(0)
    poses[~seen] = 0
    return poses


def _size(poses: np.ndarray) -> np.ndarray:
    """Four times the seen joints' RMS distance from their mean: about a person's height."""
    seen = (poses[..., None, :, -1] > 0).astype(float)
    weights = seen / np.maximum(seen.sum(-1, keepdims=True), 1)
    joints = poses[..., :-1].astype(float)
    variance = (weights @ joints**2 - (weights @ joints) ** 2).sum((-2, -1))
    return 4 * np.sqrt(np.maximum(variance, 0))


def _distance(a: np.ndarray, a_size: np.ndarray, b: np.ndarray, b_size: np.ndarray) -> np.ndarray:
    """[..., A, B]: the RMS distance over joints seen in both, or infinity, in body sizes."""

    def terms(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        joints = poses[..., :-1].astype(float)
        squares = np.einsum("...c,...c->...", joints, joints)
        flat = joints.reshape(*joints.shape[:-2], joints.shape[-2] * joints.shape[-1])
        return (poses[..., -1] > 0).astype(float), squares, flat

    (a_seen, a_squares, a_flat), (b_seen, b_squares, b_flat) = terms(a), terms(b)
    total = a_squares @ b_seen.mT + a_seen @ b_squares.mT - 2 * a_flat @ b_flat.mT
    scale = (a_seen @ b_seen.mT) * np.maximum(a_size[..., None], b_size[..., None, :]) ** 2
    return np.sqrt(np.divide(abs(total), scale, np.full_like(total, np.inf), where=scale > 0))


def _link(poses: np.ndarray, size: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Names each detection's run. Those that are each other's nearest a frame apart share one."""
    index = np.arange(len(time))
    _, start, row = np.unique(time, return_index=True, return_inverse=True)
    column = index - start[row]
    table = np.full((len(start), column.max() + 1), -1)
    table[row, column] = index
    # Position -1 is padding: a pose with nothing seen.
    grid = np.concatenate([poses, np.zeros_like(poses[:1])])[table]
    sizes = np.append(size, 0)[table]
    distance = _distance(grid[:-1], sizes[:-1], grid[1:], sizes[1:])
    nearest = (distance == distance.min(1, keepdims=True)) & (distance < REACH)
    step, before, after = np.nonzero(nearest)
    mutual = (distance.argmin(2)[step, before] == after) & (
        distance.argmin(1)[step, after] == before
    )
    step, before, after = step[mutual], before[mutual], after[mutual]
    index[table[step + 1, after]] = table[step, before]
    return _origins(index)


def _join(
    poses: np.ndarray, size: np.ndarray, time: np.ndarray, weight: np.ndarray, run: np.ndarray
) -> np.ndarray:
    """Names each detection's person. A run that starts where an earlier one ended continues it."""
    run, first, last = _ends(run)
    best = np.argsort(-np.bincount(run, weight), kind="stable")[:MOST_JOINED]
    ends, starts = last[best], first[best]
    distance = _distance(poses[ends], size[ends], poses[starts], size[starts])
    gap = time[starts] - time[ends, None]
    previous = np.arange(len(first))
    for before, after in _pairs(distance + GAP_COST * gap, (gap > 0) & (distance < REACH)):
        previous[best[after]] = best[before]
    return _origins(previous)[run]


def _seat(
    person: np.ndarray, time: np.ndarray, weight: np.ndarray, length: int, slots: int
) -> np.ndarray:
    """Each detection's slot, or -1. People take the first slot free for their whole stay."""
    person, first, last = _ends(person)
    taken = np.zeros((slots, length), bool)
    slot = np.full(len(first), -1)
    for who in np.argsort(-np.bincount(person, weight), kind="stable"):
        stay = taken[:, time[first[who]] : time[last[who]] + 1]
        if not (busy := stay.any(1)).all():
            slot[who] = busy.argmin()
            stay[slot[who]] = True
    return slot[person]


def _ends(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Groups numbered from 0, and each one's first and last member."""
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    last = first.copy()
    np.maximum.at(last, group, np.arange(len(group)))
    return group, first, last


def _origins(previous: np.ndarray) -> np.ndarray:
    """The start of each item's chain, by pointer jumping."""
    while ((further := previous[previous]) != previous).any():
        previous = further
    return previous


def _pairs(cost: np.ndarray, allowed: np.ndarray) -> Iterable[tuple[int, int]]:
    """Matches rows with columns greedily, cheapest first."""
    matched: dict[int, int] = {}
    used = set()
    for row, column in np.argwhere(allowed)[np.argsort(cost[allowed], kind="stable")].tolist():
        if row not in matched and column not in used:
            matched[row] = column
            used.add(column)
    return matched.items()
