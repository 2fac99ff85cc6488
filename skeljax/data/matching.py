"""Works out a retargeting: from a dataset's joints, axes, units and position to a network's."""

import dataclasses

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import conventions, postures
from skeljax.data.appearance import Appearance
from skeljax.data.mapping import mapped
from skeljax.data.presumed import appearance_of
from skeljax.settings.spec import Retargeting, Spec
from skeljax.skeleton import Skeleton


def match(own: Spec, origin: Spec) -> Retargeting:
    """The way from the poses of `own` to those that the network of `origin` takes."""
    ours, theirs, inputs = appearance_of(own), appearance_of(origin), origin.inputs
    joints = _joints(own.shape.skeleton, origin.shape.skeleton, theirs)
    axes = _axes(ours, theirs, joints, own.shape.dimensions, origin.shape.dimensions)
    if earlier := origin.retargeting:
        joints, axes = earlier.joints @ joints, earlier.axes @ axes
        return dataclasses.replace(earlier, joints=_rows(joints), axes=_rows(axes))
    size = theirs.size[1] if theirs.size and not inputs.scale else 1.0
    position = np.zeros(origin.shape.dimensions)
    if inputs.centre == "none" and theirs.position:
        position += np.divide(theirs.position, theirs.size[1] if inputs.scale else 1)
    return Retargeting(origin.shape, inputs, _rows(joints), _rows(axes), size, *_rows([position]))


def _rows(matrix: np.ndarray | list[np.ndarray]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, np.round(np.array(matrix, float), 6).tolist()))


def _joints(own: Skeleton, wanted: Skeleton, known: Appearance) -> np.ndarray:
    """Each wanted joint's weights. `mapped` is linear, so a frame for each joint reveals them."""
    probe = np.stack([np.eye(len(own)), np.ones((len(own), len(own)))], -1)[None]
    no_postures = np.zeros((0, len(wanted), 2))
    shapes = no_postures if known.postures is None else known.postures
    weights = mapped(Clip(probe, own), wanted, shapes)[0].joints[0, :, :, 0].T.copy()
    # What no posture tells is put on a neighbour.
    while not weights.any(1).all():
        for one, other in [*wanted.edges, *(edge[::-1] for edge in wanted.edges)]:
            if not weights[one].any():
                weights[one] = weights[other]
    return weights


def _axes(
    ours: Appearance, theirs: Appearance, joints: np.ndarray, old: int, new: int
) -> np.ndarray:
    """Of the ways to reorder and reverse axes that keep up up, the one whose postures fit best.

    Both sides are taken as 3-D, so a flat clip gets no depth and a flat network loses it.
    """

    def deep(values: np.ndarray) -> np.ndarray:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, 3 - values.shape[-1])])

    turns = postures.arrangements(3)
    turns = turns[abs(turns[:, :new, :old]).sum((1, 2)) == min(old, new)]
    has_postures = ours.postures is not None and theirs.postures is not None
    if (ours.up and theirs.up) or not has_postures:
        up, wanted = (
            conventions.direction(known.up or conventions.USUAL_UP[axes], 3)
            for known, axes in ((ours, old), (theirs, new))
        )
        kept = turns[turns @ up @ wanted > 0]
        turns = kept if len(kept) else turns
    if ours.postures is None or theirs.postures is None:
        misfit = -np.trace(turns, axis1=1, axis2=2) - np.linalg.det(turns) * 10
    else:
        seen = (joints != 0) @ ~ours.postures.any(-1, keepdims=True) == 0
        shapes = deep(joints @ ours.postures * seen)
        misfit = postures.angles(shapes, deep(theirs.postures), turns).min(2).mean(1)
    return turns[misfit.argmin(), :new, :old]
