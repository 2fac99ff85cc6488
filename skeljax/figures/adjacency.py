"""The learned implicit adjacency, on the body and as a matrix."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from skeljax.core.clip import Clip
from skeljax.figures.body import Body, project, stage
from skeljax.figures.style import GREY, RED, figure, short

LINKS = 12
_MOST_NAMED = 40

Adjacency = Float[np.ndarray, "V V"]


def strongest(adjacency: Adjacency) -> list[tuple[int, int]]:
    """The (joint, joint that it draws on) of the heaviest links between two joints."""
    links = np.argwhere(~np.eye(len(adjacency), dtype=bool))
    order = np.argsort(-adjacency[tuple(links.T)], kind="stable")[:LINKS]
    return [(row, column) for row, column in links[order].tolist()]


def plain_pose(clips: list[Clip]) -> Clip:
    """The most ordinary of the clips' opening poses, among those that lack the fewest joints."""
    poses = [clip.take([0], [clip.joints[0].any(-1).sum(-1).argmax()]) for clip in clips]
    joints = np.ma.masked_invalid([project(pose, 0, 0).joints[0, 0] for pose in poses])
    joints -= joints.mean(1, keepdims=True)
    joints /= joints.std((1, 2), keepdims=True)
    oddness = abs(joints - np.ma.median(joints, 0)).mean((1, 2)).filled(np.inf)
    return poses[np.lexsort([oddness, -joints.count((1, 2))])[0]]


def on_body(adjacencies: Mapping[str, Adjacency], pose: Clip) -> Figure:
    """A row for each run."""
    drawn = figure(9, 4.6 * len(adjacencies))
    grid = drawn.subplots(len(adjacencies), 2, squeeze=False, width_ratios=(2, 3))
    names = [short(joint.replace("_", " "), 24) for joint in pose.skeleton.joints]
    for (left, right), (name, adjacency) in zip(grid, adjacencies.items(), strict=True):
        _draw_links(left, adjacency, pose)
        left.set_title(short(name))
        image = right.imshow(adjacency, cmap="Oranges", vmin=0, interpolation="none")
        drawn.colorbar(image, shrink=0.6, label="mean weight; each row sums to 1")
        if len(names) <= _MOST_NAMED:
            right.set_xticks(range(len(names)), names, fontsize=7, rotation=90)
            right.set_yticks(range(len(names)), names, fontsize=7)
    return drawn


def _draw_links(axes: Axes, adjacency: Adjacency, pose: Clip) -> None:
    scene = project(pose, 0, 0)
    stage(axes, scene._replace(floor=scene.floor[:0]))
    points, links = scene.joints[0, 0], strongest(adjacency)
    Body(axes, pose.skeleton, colour=GREY).pose(points)
    for link in links:
        tail, head = points[list(link)]
        if np.isfinite([tail, head]).all():
            arrow = FancyArrowPatch(
                tail, head, arrowstyle="-|>", connectionstyle="arc3,rad=0.2", mutation_scale=9
            )
            width = 2 * adjacency[link] / (adjacency[links[0]] or 1)
            arrow.set(color=RED, alpha=0.75, linewidth=width, zorder=3, clip_on=False)
            axes.add_patch(arrow)
