"""Puts a clip's joints on the page, upright, and draws bodies there."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from skeljax.core.clip import Clip
from skeljax.data import conventions
from skeljax.data.appearance import torso
from skeljax.figures.style import COLOURS
from skeljax.skeleton import Skeleton

_FLOOR_LINES = 7


class Scene(NamedTuple):
    """Positions on the page, with y up. A joint that is not seen is NaN."""

    joints: Float[np.ndarray, "M T V 2"]
    floor: Float[np.ndarray, "lines 2 2"]


def project(clip: Clip, turn: float = 25, tilt: float = 14) -> Scene:
    """A 2-D clip as in its image. A 3-D one over a floor, seen from so many degrees aside."""
    joints = np.where(clip.joints.any(-1, keepdims=True), clip.joints.astype(float), np.nan)
    if joints.shape[-1] == 2:
        return Scene(joints @ conventions.turn(clip.up or "-y", "y", 2).T, np.zeros((0, 2, 2)))
    # A depth camera's x points to the viewer's left.
    joints = joints @ conventions.turn(clip.up or _likely_up(clip), "y", 3).T * (-1, 1, 1)
    low, high = _extent(joints)
    middle, reach = (low + high) / 2, 0.55 * max((high - low) * (1, 0.55, 1))
    ticks = np.linspace(-reach, reach, _FLOOR_LINES)
    lines = np.array([[(x, 0, -reach), (x, 0, reach)] for x in ticks])
    floor = np.concatenate([lines, lines[..., ::-1]]) + np.array([middle[0], low[1], middle[2]])
    a, b = np.radians([turn, tilt])
    right = np.array([np.cos(a), 0, np.sin(a)])
    up = np.array([-np.sin(a) * np.sin(b), np.cos(b), np.cos(a) * np.sin(b)])
    page = np.stack([right, up], 1)
    return Scene(joints @ page, floor @ page)


def _likely_up(clip: Clip) -> str:
    """The usual axis under which shoulders are above hips, where a file does not say."""
    _, y, z = torso(clip.joints, clip.skeleton)
    return "z" if z > 2 * abs(y) else "y" if y >= 0 else "-y"


def _extent(joints: np.ndarray) -> np.ndarray:
    """The low and high corners, which a few stray joints do not move."""
    points = joints.reshape(-1, joints.shape[-1])
    points = points[~np.isnan(points[:, 0])]
    if not len(points):
        return np.zeros((2, joints.shape[-1]))
    return np.quantile(points, [0.002, 0.998], axis=0)


def stage(axes: Axes, scene: Scene) -> None:
    """Fits bare axes to the whole scene at one scale, and draws its floor."""
    corners = np.concatenate([_extent(scene.joints), scene.floor.reshape(-1, 2)])
    low, high = corners.min(0), corners.max(0)
    margin = 0.06 * (max(high - low) or 1)
    axes.set_xlim(low[0] - margin, high[0] + margin)
    axes.set_ylim(low[1] - margin, high[1] + margin)
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.add_collection(LineCollection(list(scene.floor), colors="#dadce0", linewidths=0.7))


class Body:
    """One person's bones and joints. Their left side is paler."""

    def __init__(self, axes: Axes, skeleton: Skeleton, person: int = 0, colour: str = ""):
        full = np.array(to_rgb(colour or COLOURS[person % len(COLOURS)]))
        self._edges = np.array(skeleton.edges)
        left = [any("left" in skeleton.joints[j].split("_") for j in edge) for edge in self._edges]
        colours = [0.45 + 0.55 * full if pale else full for pale in left]
        self._bones = LineCollection([], colors=colours, linewidths=2.5, capstyle="round")
        self._bones.set_clip_on(False)
        axes.add_collection(self._bones, autolim=False)
        (self._joints,) = axes.plot([], [], "o", color=0.7 * full, markersize=2.5, clip_on=False)
        self.artists = (self._bones, self._joints)

    def pose(self, joints: Float[np.ndarray, "V 2"]) -> None:
        self._bones.set_segments(list(joints[self._edges]))
        self._joints.set_data(*joints.T)
