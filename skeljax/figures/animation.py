"""A clip as an animated GIF."""

import io
import math
from collections.abc import Callable

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from skeljax.core.clip import Clip
from skeljax.figures import timeline
from skeljax.figures.body import Body, project, stage
from skeljax.figures.style import short, styled

PICTURES_PER_SECOND = 15
MOST_PICTURES = 300  # a longer clip plays faster
_COLOURS = 64
_HALO = 400  # the largest, in square points


def gif(
    clip: Clip,
    title: str | Callable[[float], str] = "",
    fps: float = 30,
    pixels: int = 400,
    bars: timeline.Bars | None = None,
    marks: np.ndarray | None = None,
) -> bytes:
    """The clip at its own speed, with its file's frame numbers, and perhaps a timeline under it.

    The title may be a function of the frame's number. `marks` has a value from 0 to 1 for each
    frame and joint, which is drawn as a halo of that area.
    """
    step = math.ceil(fps / PICTURES_PER_SECOND)
    hundredths = min(round(100 * step / fps), 1000)  # a GIF's unit of time
    frames = np.arange(0, len(clip), max(step, math.ceil(len(clip) / MOST_PICTURES)))
    end = clip.start + len(clip) * clip.step
    scene = project(clip.take(frames=frames))
    with styled():
        below = 0.3 + 0.25 * len(bars.rows) if bars else 0  # inches
        drawn = Figure((4, 4 + below), dpi=pixels / 4)
        canvas, height = FigureCanvasAgg(drawn), 4 + below
        axes = drawn.add_axes((0, (below + 0.16) / height, 1, (3.44 if title else 3.84) / height))
        stage(axes, scene)
        heading = drawn.text(0.5, 1 - 0.24 / height, "", ha="center", fontsize=11)
        if bars:
            strip = drawn.add_axes((0.13, 0.3 / height, 0.82, (below - 0.3) / height))
            timeline.draw(strip, bars, inches=3.2)
        canvas.draw()
        background = canvas.copy_from_bbox(drawn.bbox)
        bodies = [Body(axes, clip.skeleton, person) for person in range(len(clip.joints))]
        counter = drawn.text(0.98, (below + 0.08) / height, "", ha="right", color="#5f6368", size=8)
        cursors = [strip.axvline(clip.start, color="black")] if bars else []
        moving = [heading, counter, *cursors, *(each for body in bodies for each in body.artists)]
        halos = axes.scatter([], [], color="#f9ab00", alpha=0.5, linewidths=0, clip_on=False)
        pictures = []
        for frame, poses in zip(frames, scene.joints.swapaxes(0, 1), strict=True):
            canvas.restore_region(background)
            now = clip.start + frame * clip.step
            counter.set_text(f"frame {now:.0f} of {end:.0f}")
            heading.set_text(short(title(now) if callable(title) else title, 40))
            for cursor in cursors:
                cursor.set_xdata([now, now])
            for body, pose in zip(bodies, poses, strict=True):
                body.pose(pose)
            if marks is not None:
                halos.set_offsets(poses.reshape(-1, 2))
                halos.set_sizes(_HALO * np.tile(marks[frame], len(poses)))
            for artist in (halos, *moving):
                drawn.draw_artist(artist)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            pictures.append(picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE))
    buffer = io.BytesIO()
    first, *rest = pictures
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=10 * hundredths, loop=0)
    return buffer.getvalue()
