"""Many clips at a glance: a strip of frames for each."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skeljax.core.clip import Clip
from skeljax.data.inspection import Example
from skeljax.figures.body import Body, project
from skeljax.figures.style import short, styled

FRAMES = 6
_CELL = 1.15  # inches
_ROW = 1.3  # cells, with the title


def contact_sheet(examples: Sequence[Example]) -> bytes:
    """A PNG. Each frame is centred in its cell, and a strip has one scale throughout."""
    columns = 1 + (len(examples) > 6) + (len(examples) > 24)
    rows = -(-len(examples) // columns)
    width, height = columns * (FRAMES + 0.4), rows * _ROW + 0.1
    with styled():
        figure = Figure((width * _CELL, height * _CELL))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(-height, 0))
        axes.set_axis_off()
        for place, (label, name, clip) in enumerate(examples):
            left, top = place // rows * (FRAMES + 0.4) + 0.2, -(place % rows) * _ROW - 0.25
            axes.text(left, top + 0.04, short(label, 40), weight="bold")
            axes.text(left + FRAMES, top + 0.04, short(name, 48), color="#5f6368", ha="right")
            cells = [(left + cell + 0.02, 0.96) for cell in range(FRAMES)]
            axes.broken_barh(cells, (top - 1, 0.98), color="#f1f3f4", linewidth=0)
            _strip(axes, clip, left, top)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def _strip(axes: Axes, clip: Clip, left: float, top: float) -> None:
    shown = np.flatnonzero(clip.joints.any((0, 2, 3)))
    if not shown.size:
        return
    frames = shown[np.unique(np.linspace(0, len(shown) - 1, FRAMES).round().astype(int))]
    joints = project(clip).joints[:, frames]
    low, high = np.nanmin(joints, (0, 2), keepdims=True), np.nanmax(joints, (0, 2), keepdims=True)
    joints = 0.88 * (joints - (low + high) / 2) / ((high - low).max() or 1)
    for person, cell in np.ndindex(joints.shape[:2]):
        body = Body(axes, clip.skeleton, person)
        body.pose(joints[person, cell] + (left + cell + 0.5, top - 0.5))
        body.artists[0].set_linewidth(1.4)
        body.artists[1].set_markersize(1.2)
