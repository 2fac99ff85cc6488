"""A clip as an animated GIF."""

import io
import math

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from skeljax.core.clip import Clip
from skeljax.figures.body import Body, project, stage
from skeljax.figures.style import short, styled

PICTURES_PER_SECOND = 15
MOST_PICTURES = 300  # a longer clip plays faster
_COLOURS = 64


def gif(clip: Clip, title: str = "", fps: float = 30, pixels: int = 400) -> bytes:
    """The clip at its own speed, with its file's frame numbers."""
    step = math.ceil(fps / PICTURES_PER_SECOND)
    hundredths = min(round(100 * step / fps), 1000)  # a GIF's unit of time
    frames = np.arange(0, len(clip), max(step, math.ceil(len(clip) / MOST_PICTURES)))
    end = clip.start + len(clip) * clip.step
    scene = project(clip.take(frames=frames))
    with styled():
        drawn = Figure((4, 4), dpi=pixels / 4)
        canvas, axes = FigureCanvasAgg(drawn), drawn.add_axes((0, 0.04, 1, 0.86 if title else 0.96))
        stage(axes, scene)
        drawn.text(0.5, 0.94, short(title, 40), ha="center", fontsize=11)
        canvas.draw()
        background = canvas.copy_from_bbox(drawn.bbox)
        bodies = [Body(axes, clip.skeleton, person) for person in range(len(clip.joints))]
        counter = drawn.text(0.98, 0.02, "", ha="right", color="#5f6368", fontsize=8)
        pictures = []
        for frame, poses in zip(frames, scene.joints.swapaxes(0, 1), strict=True):
            canvas.restore_region(background)
            counter.set_text(f"frame {clip.start + frame * clip.step:.0f} of {end:.0f}")
            for body, pose in zip(bodies, poses, strict=True):
                body.pose(pose)
            for artist in (counter, *(artist for body in bodies for artist in body.artists)):
                drawn.draw_artist(artist)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            pictures.append(picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE))
    buffer = io.BytesIO()
    first, *rest = pictures
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=10 * hundredths, loop=0)
    return buffer.getvalue()
