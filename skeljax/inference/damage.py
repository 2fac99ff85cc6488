"""Ways in which real input differs from clean clips: flaws, and other conventions."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import conventions

PADDED_FRAMES = 300
Damage = Callable[[Clip, np.random.Generator], Clip]


class Case(NamedTuple):
    name: str
    damage: Damage


def cases(dimensions: int, up: str) -> list[Case]:
    """The flaws and then the conventions, for clips with that axis up."""
    vertical = conventions.direction(up, dimensions)
    rise = int(abs(vertical).argmax())
    # In 3-D the up axis trades places with depth, and in 2-D with the other one.
    other = 1 - rise if dimensions == 2 else 1 if rise == 2 else 2
    swap = np.eye(dimensions, dtype=np.float32)
    swap[[rise, other]] = swap[[other, rise]]
    first, second = sorted(["xyz"[rise], "xyz"[other]])
    return [
        Case("Clean", lambda clip, _: clip),
        Case(f"Padded with zeros to {PADDED_FRAMES} frames", _zeros_after),
        Case("As many NaN frames before the start", _nan_before),
        Case("One joint far away for two frames", _stray_joint),
        Case("8 % of joints written as -1", _placeholders),
        Case("A false second person in two frames", _false_person),
        Case("10 % of joints misplaced, with confidence 0.01", _misplaced),
        Case("Units 1,000 times smaller", _times(1000 * np.eye(dimensions))),
        Case(f"{up[-1]} reversed", _times(np.diag(1 - 2 * abs(vertical)))),
        Case(f"{first} and {second} swapped", _times(swap)),
        Case("Joints in a random order", _shuffled),
    ]


def _padded(clip: Clip, before: int, after: int, value: float) -> Clip:
    widths = [(0, 0), (before, after), (0, 0)]
    joints = np.pad(clip.joints, [*widths, (0, 0)], constant_values=value)
    confidence = None if clip.confidence is None else np.pad(clip.confidence, widths)
    return Clip(joints, clip.skeleton, confidence)


def _zeros_after(clip: Clip, _: np.random.Generator) -> Clip:
    return _padded(clip, 0, max(PADDED_FRAMES - len(clip), 0), 0)


def _nan_before(clip: Clip, _: np.random.Generator) -> Clip:
    return _padded(clip, len(clip), 0, np.nan)


def _corners(clip: Clip) -> tuple[np.ndarray, np.ndarray]:
    points = clip.joints[clip.joints.any(-1)]
    return points.min(0), points.max(0)


def _offset(clip: Clip, rng: np.random.Generator, least: float, most: float) -> np.ndarray:
    """A random vector, whose length is between so many times the clip's extent."""
    low, high = _corners(clip)
    vector = rng.normal(size=len(low))
    return vector / np.linalg.norm(vector) * rng.uniform(least, most) * (high - low).max()


def _two_frames(clip: Clip, rng: np.random.Generator) -> slice:
    first = rng.integers(max(len(clip) - 1, 1))
    return slice(first, first + 2)


def _stray_joint(clip: Clip, rng: np.random.Generator) -> Clip:
    joints = clip.joints.copy()
    joint = rng.choice(np.flatnonzero(joints.any((0, 1, 3))))
    moved = joints[0, _two_frames(clip, rng), joint]
    moved += _offset(clip, rng, 1, 20) * moved.any(-1, keepdims=True)
    return dataclasses.replace(clip, joints=joints)


def _share(clip: Clip, rng: np.random.Generator, share: float) -> np.ndarray:
    return (rng.random(clip.joints.shape[:3]) < share) & clip.joints.any(-1)


def _placeholders(clip: Clip, rng: np.random.Generator) -> Clip:
    wrong = _share(clip, rng, 0.08)[..., None]
    return dataclasses.replace(clip, joints=np.where(wrong, -1, clip.joints))


def _false_person(clip: Clip, rng: np.random.Generator) -> Clip:
    ghost, frames = np.zeros_like(clip.joints[:1]), _two_frames(clip, rng)
    poses = clip.joints[:1, frames]
    ghost[:, frames] = (poses + _offset(clip, rng, 0.5, 1)) * poses.any(-1, keepdims=True)
    return dataclasses.replace(
        clip.take([*range(len(clip.joints)), 0]), joints=np.concatenate([clip.joints, ghost])
    )


def _misplaced(clip: Clip, rng: np.random.Generator) -> Clip:
    """Anywhere within twice the clip's extent."""
    (low, high), wrong = _corners(clip), _share(clip, rng, 0.1)
    places = (low + high) / 2 + rng.uniform(-1, 1, clip.joints.shape) * (high - low).max()
    confidence = np.where(wrong, 0.01, 1 if clip.confidence is None else clip.confidence)
    return Clip(np.where(wrong[..., None], places, clip.joints), clip.skeleton, confidence)


def _times(matrix: np.ndarray) -> Damage:
    return lambda clip, _: conventions.transformed(clip, matrix, "")


def _shuffled(clip: Clip, rng: np.random.Generator) -> Clip:
    order = rng.permutation(len(clip.skeleton))
    confidence = None if clip.confidence is None else clip.confidence[:, :, order]
    return Clip(clip.joints[:, :, order], clip.skeleton, confidence)
