"""Finds the joints of a clip that cannot be right.

Motion alone is never a flaw, since limbs and falls are fast. What gives a wrong joint away is that
it stretches a bone. Lengths are in body sizes, so units do not matter; a body's size is the usual
length of its second-longest bone, which is about a person's thigh.

Nothing here branches on values, and `xp` is NumPy or `jax.numpy`, so that an exported graph runs
the same code.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from skeljax.skeleton import Skeleton

Mask = Bool[Any, "M T V"]
Points = list[Float[Any, "M T V"]]  # an array for each axis, since short last axes are slow

DOUBTFUL = 0.15  # of the clip's highest confidence
STRETCH = 1.5  # sizes by which a bone may exceed its usual length
REACH = 4.0  # the same for a joint's distance from the middle of its body
LEAP = 3.0  # sizes by which a whole body may leave its place and come back
DOUBTFUL_STRETCH = 0.5  # in place of STRETCH, where one end is doubtful
DOUBTFUL_STEP = 0.25  # sizes by which a doubtful joint may move in a frame
LASTING = 8  # frames for which somebody must stay
PASSING = 4  # the same, for somebody who is there as the clip starts or ends


class Flaws(NamedTuple):
    """No joint is in more than one of these."""

    placeholders: Mask
    doubtful: Mask  # of very low confidence, and misplaced
    stray: Mask
    false_people: Mask

    @property
    def all(self) -> Mask:
        return self.placeholders | self.doubtful | self.stray | self.false_people


def find_flaws(
    joints: Float[Any, "M T V C"],
    confidence: Any,
    skeleton: Skeleton,
    keep_hidden: bool = False,
    xp: Any = np,
) -> Flaws:
    """Marks the wrong joints of one clip.

    Args:
        joints: Finite, and zero where unseen.
        confidence: [M, T, V], or None. A position of confidence 0 is a labeller's estimate of a
            hidden joint, and is trusted like any other.
        skeleton: The joints' layout.
        keep_hidden: Never marks such an estimate.
        xp: The array library.
    """
    points = [joints[..., axis] for axis in range(joints.shape[-1])]
    seen = points[0] != 0
    for values in points[1:]:
        seen = seen | (values != 0)
    placeholders = _placeholders(points, seen, xp)
    seen = seen & ~placeholders
    trusted = seen
    if confidence is not None:
        trusted = seen & ((confidence <= 0) | (confidence > DOUBTFUL * confidence.max()))
    misplaced = _misplaced(points, seen, trusted, skeleton, xp)
    seen = seen & ~misplaced
    false_people = seen & _false_sightings((seen & trusted).any(2), xp)[..., None]
    flaws = Flaws(placeholders, misplaced & ~trusted, misplaced & trusted, false_people)
    if keep_hidden and confidence is not None:
        return Flaws(*(mask & (confidence != 0) for mask in flaws))
    return flaws


def _placeholders(points: Points, seen: Mask, xp: Any) -> Mask:
    """Points such as (-1, -1) or (9999, 9999), and bodies that have shrunk to a point."""
    level = seen & (points[0] == points[1])
    ordinary = seen & ~level
    outside, shrunk = points[0] == -1, seen.sum(2) > 2
    for values in points:
        low, high = _extent(values, seen, 2, xp)
        shrunk = shrunk & (low == high)
        low, high = _extent(values, ordinary, None, xp)
        outside = outside | (high > low) & (abs(2 * values - low - high) > 2 * (high - low))
    shrunk = shrunk & (seen.any(2) & ~shrunk).any()
    return level & outside | seen & shrunk[..., None]


def _misplaced(points: Points, seen: Mask, trusted: Mask, skeleton: Skeleton, xp: Any) -> Mask:
    parents = np.array(skeleton.parents)
    is_bone = parents != np.arange(len(parents))
    present = trusted.any(2)[..., None]
    bones = _length([values - values[:, :, parents] for values in points], xp)
    measured = trusted & trusted[:, :, parents] & is_bone
    usual_bones, known = _usual(bones, measured, present, xp)
    ranked = xp.sort(xp.where(known, usual_bones, 0), 2)
    size = xp.where(known.sum(2, keepdims=True) > 3, ranked[..., -2:-1], ranked[..., -1:])
    usual_bones = xp.where(known, usual_bones, size)
    comparable = measured & known & (usual_bones > 0)

    middle = [_median(values, trusted, 2, xp) for values in points]
    reach = _length([values - centre for values, centre in zip(points, middle, strict=True)], xp)
    usual_reach, known = _usual(reach, trusted, present, xp)
    # A body grows in the image as it comes nearer. One stray joint may stretch most of a few bones.
    zoom = xp.minimum(
        _growth(bones, usual_bones, comparable, xp),
        2 * _growth(reach, usual_reach, trusted & known & (usual_reach > 0), xp),
    )
    unit = zoom * size
    furthest = xp.where(known, usual_reach, 0).max(2, keepdims=True)
    beyond = reach - zoom * xp.where(known, usual_reach, furthest)

    # Of a stretched bone's ends, blame the less trusted, or else the one further out than usual.
    stretch = xp.where(seen & seen[:, :, parents] & is_bone, bones - zoom * usual_bones, 0)
    torn = stretch > unit * xp.where(measured, STRETCH, DOUBTFUL_STRETCH)
    child = xp.where(measured, beyond - beyond[:, :, parents], xp.where(trusted, -1.0, 1.0)) > 0
    children = (parents[:, None] == np.arange(len(parents))).astype(np.float32)
    wrong = torn & child | ((torn & ~child).astype(np.float32) @ children > 0)
    wrong = wrong | present & (beyond > REACH * unit) | _leaps(middle, present, unit, xp)
    if trusted is not seen:
        steps = _length([values - _shifted(values, 1, xp) for values in points], xp)
        jumps = seen & _shifted(seen, 1, xp) & (steps > DOUBTFUL_STEP * unit)
        wrong = wrong | ~trusted & (jumps | _shifted(jumps, -1, xp))
    return seen & wrong & (size > 0)


def _growth(lengths: Any, usual: Any, valid: Mask, xp: Any) -> Any:
    """The factor, of at least 1, by which most of a frame's lengths exceed their usual ones."""
    return xp.maximum(_median(lengths / xp.where(valid, usual, 1), valid, 2, xp), 1)


def _leaps(middle: Points, present: Mask, unit: Any, xp: Any) -> Mask:
    """Frames in which a body is far from where it is both two frames earlier and two later."""
    before, after = ([_shifted(values, by, xp) for values in middle] for by in (2, -2))
    out, back, across = (
        _length([a - b for a, b in zip(one, other, strict=True)], xp)
        for one, other in [(middle, before), (middle, after), (before, after)]
    )
    between = present & _shifted(present, 2, xp) & _shifted(present, -2, xp)
    return between & (xp.minimum(out, back) - across > LEAP * unit)


def _false_sightings(present: Bool[Any, "M T"], xp: Any) -> Bool[Any, "M T"]:
    """Bodies that never stay, and moments far from a body's others, if they are a small part."""
    nearby = _sightings_within(present, LASTING - 1, xp)
    anybody = xp.cumsum(present.any(0).astype(np.int32), 0)
    first, last = anybody <= PASSING, anybody > anybody.max() - PASSING
    passing = xp.maximum((present & first).sum(1), (present & last).sum(1)) >= PASSING
    stays = passing | (present & (nearby >= LASTING)).any(1)
    brief = ~stays[:, None] | (nearby <= 2)
    return brief & (4 * (brief & present).sum(1, keepdims=True) <= present.sum(1).max())


def _sightings_within(present: Bool[Any, "M T"], frames: int, xp: Any) -> Any:
    so_far = xp.cumsum(present.astype(np.int32), 1)
    to_come = so_far[:, -1:] - so_far
    return so_far[:, -1:] - _shifted(so_far, frames + 1, xp) - _shifted(to_come, -frames, xp)


def _shifted(values: Any, frames: int, xp: Any) -> Any:
    """The values of so many frames earlier, and zeros where there are none."""
    blank = xp.zeros((values.shape[0], abs(frames), *values.shape[2:]), values.dtype)
    if frames > 0:
        return xp.concatenate([blank, values], 1)[:, :-frames]
    return xp.concatenate([values, blank], 1)[:, -frames:]


def _usual(lengths: Any, measured: Mask, present: Mask, xp: Any) -> tuple[Any, Mask]:
    """The median over time, and whether it rests on a third of the body's frames."""
    known = 3 * measured.sum(1, keepdims=True) > present.sum(1, keepdims=True)
    return _median(lengths, measured, 1, xp), known


def _median(values: Any, valid: Mask, axis: int, xp: Any) -> Any:
    """The lower median of the valid values, or 0."""
    count = valid.sum(axis, keepdims=True)
    ranked = xp.sort(xp.where(valid, values, np.inf), axis)
    return xp.where(count > 0, xp.take_along_axis(ranked, xp.maximum(count - 1, 0) // 2, axis), 0)


def _extent(values: Any, valid: Mask, axis: int | None, xp: Any) -> tuple[Any, Any]:
    return xp.where(valid, values, np.inf).min(axis), xp.where(valid, values, -np.inf).max(axis)


def _length(vectors: Points, xp: Any) -> Any:
    return xp.sqrt(sum(values * values for values in vectors))
