"""Why this answer: how much the answer loses when one part of the body rests for a while.

It asks only for probabilities, so it serves any backbone, head and fusion alike.
"""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.skeleton.limbs import parts_of

MOMENTS = 4  # the stretches of a clip that are tried apart
NEGLIGIBLE = 0.1  # log-odds


class Reason(NamedTuple):
    """One part of the body during one stretch of a clip."""

    part: str  # such as "left_shoulder to left_hand", or "trunk"
    joints: list[int]
    frames: range  # positions in the clip
    weight: float  # the fall in the answer's log-odds without this movement


def reasons(clip: Clip, probabilities: Callable[[Sequence[Clip]], np.ndarray]) -> list[Reason]:
    """Every part in every stretch, with the one that the answer depends on most first.

    Args:
        clip: On the model's skeleton and axes.
        probabilities: The model's, for some clips.
    """
    cells, resting = list(_cells(clip)), _resting(clip)

    def stilled(cell: Reason) -> Clip:
        joints, (frames, part) = clip.joints.copy(), np.ix_(cell.frames, cell.joints)
        joints[:, frames, part] = resting[:, frames, part]
        return dataclasses.replace(clip, joints=joints)

    rows = probabilities([clip, *map(stilled, cells)]).astype(float) + 1e-30
    answer = rows[0].argmax()
    odds = np.log(rows[:, answer] / np.delete(rows, answer, 1).sum(1))
    falls = (odds[0] - odds[1:]).tolist()
    weighed = (cell._replace(weight=fall) for cell, fall in zip(cells, falls, strict=True))
    return sorted(weighed, key=lambda reason: -reason.weight)


def emphasis(clip: Clip, found: Sequence[Reason]) -> Float[np.ndarray, "T V"]:
    """From 0 for joints and frames that do not help, up to 1 for those of a strong first reason."""
    weights = np.zeros(clip.joints.shape[1:3])
    for reason in found:
        weights[np.ix_(reason.frames, reason.joints)] = max(reason.weight, 0)
    return weights / max(weights.max(), 1)


def describe(clip: Clip, found: Sequence[Reason], count: int = 3) -> str:
    """A line for each of the first reasons, with the file's frame numbers."""
    lines = []
    for part, _, frames, weight in (r for r in found[:count] if r.weight >= NEGLIGIBLE):
        start, end = (clip.start + frame * clip.step for frame in (frames.start, frames.stop))
        lines.append(f"  {part}, frames {start:.0f} to {end:.0f}: log-odds {weight:+.1f}")
    return "\n".join(lines) or "  The answer depends on no single movement."


def _cells(clip: Clip) -> Iterator[Reason]:
    names, count = clip.skeleton.joints, min(MOMENTS, len(clip))
    for index, part in enumerate(parts_of(clip.skeleton)):
        ends = dict.fromkeys([names[part[0]], names[part[-1]]])
        for moment in range(count):
            frames = range(moment * len(clip) // count, (moment + 1) * len(clip) // count)
            yield Reason(" to ".join(ends) if index else "trunk", part, frames, 0.0)


def _resting(clip: Clip) -> Float[np.ndarray, "M T V C"]:
    """Each body in its first pose, carried along with its centre. Unseen joints stay so."""
    seen = clip.joints.any(-1, keepdims=True)
    joints = np.where(seen, clip.joints, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of unseen joints
        centre = np.nanmedian(joints, 2, keepdims=True)
    first = np.take_along_axis(joints - centre, seen.argmax(1, keepdims=True), 1)
    return np.where(seen, centre + first, 0)
