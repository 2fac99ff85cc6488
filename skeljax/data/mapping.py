"""Puts a clip on another skeleton, and estimates the joints that its own lacks."""

import dataclasses

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import postures
from skeljax.data.postures import Postures
from skeljax.skeleton import Skeleton

# Joints that layouts put in nearly the same place.
_ALIKE = (
    ("head", "nose"),
    ("neck", "spine_shoulder"),
    *(
        tuple(f"{side}_{part}" for part in parts)
        for side in ("left", "right")
        for parts in [("wrist", "hand", "index"), ("ankle", "foot", "foot_index")]
    ),
)


def mapped(clip: Clip, skeleton: Skeleton, known: Postures | None) -> tuple[Clip, list[str]]:
    """The clip in that layout, and a sentence on what was done if its own is another.

    Joints map by name. Given `known` postures of the layout, a missing joint is taken from one that
    is nearly the same, or else from those around it. Otherwise it is unseen.
    """
    own = clip.skeleton
    if own.joints == skeleton.joints:
        return clip.on(skeleton), []
    missing = [joint for joint in skeleton.joints if joint not in own.joints]
    note = f"Its layout, {own.name}, was mapped onto {skeleton.name} by the joints' names."
    if known is None or not missing:
        return clip.on(skeleton), [f"{note} {_sentence('Missing', missing)}".strip()]
    names = list(own.joints)
    for joint in missing:
        alike = (name for group in _ALIKE if joint in group for name in group)
        if spare := [name for name in alike if name in names and name not in skeleton.joints]:
            names[names.index(spare[0])] = joint
    renamed = dataclasses.replace(own, joints=tuple(names))
    clip = dataclasses.replace(clip, skeleton=renamed).on(skeleton)
    joints, seen = clip.joints.copy(), np.asarray(clip.joints.any(-1))
    confidence = None if clip.confidence is None else clip.confidence.copy()
    sources = np.flatnonzero(seen.any((0, 1)))
    for place in np.flatnonzero([joint not in names for joint in skeleton.joints]).tolist():
        around, weights = postures.estimate(known, place, sources)
        if len(around):
            whole = seen[:, :, around].all(2, keepdims=True)
            joints[:, :, place] = whole * (weights @ clip.joints[:, :, around])
            if confidence is not None:
                confidence[:, :, place] = confidence[:, :, around].mean(2)
    found = {joint: joints[:, :, skeleton.joints.index(joint)].any() for joint in missing}
    parts = [
        note,
        _sentence("Missing, and estimated from others", [j for j in missing if found[j]]),
        _sentence("Missing", [joint for joint in missing if not found[joint]]),
    ]
    clip = dataclasses.replace(clip, joints=joints, confidence=confidence)
    return clip, [" ".join(filter(None, parts))]


def _sentence(what: str, joints: list[str]) -> str:
    return f"{what}: {', '.join(joints)}." if joints else ""
