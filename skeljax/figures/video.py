"""Skeletons and captions, drawn on a video's own frames."""

import dataclasses
import functools
import io
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from skeljax.core import files
from skeljax.core.clip import Clip
from skeljax.data.catalogue import Repaired
from skeljax.data.datasets import custom
from skeljax.data.video import is_video
from skeljax.data.video.decoding import Frame, Video, pyav
from skeljax.figures.style import short, styled
from skeljax.settings import Reading

# Okabe and Ito's brighter colours, which stand out on a picture.
_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2")
_UNSURE = 0.5  # a joint of less confidence is mostly the estimator's guess, and is drawn thin
MP4_SIDE = 1920
GIF_SIDE, GIF_PICTURES_PER_SECOND, GIF_PICTURES = 400, 15, 150  # a longer clip plays faster

Caption = Callable[[int], str]  # for a frame's number


def no_caption(frame: int, /) -> str:
    return ""


def mp4(path: Path, pieces: Iterable[Clip], caption: Caption, output: Path) -> None:
    """Writes the video at `path`, without sound, with its poses and a caption on each frame.

    `pieces` are consecutive clips in the video's pixels, from its first frame on.
    """
    video = Video.open(path)
    with files.replacing(output) as file, pyav().open(file, "w", "mp4") as container:
        rate = Fraction(video.fps).limit_denominator(1001) or Fraction(1, 1001)
        stream = container.add_stream("h264", rate, {"preset": "veryfast"}, pix_fmt="yuv420p")
        codec = stream.codec_context
        for number, frame, clip, place in _posed(video, pieces):
            picture = _drawn(frame, MP4_SIDE, clip, place, caption(number))
            if not number:  # H.264 needs even sides.
                codec.width, codec.height = (side + side % 2 for side in picture.size)
            even = picture.crop((0, 0, codec.width, codec.height))
            container.mux(stream.encode(pyav().VideoFrame.from_image(even)))
        container.mux(stream.encode())


def gif(path: Path, clip: Clip, caption: Caption = no_caption, pixels: int = GIF_SIDE) -> bytes:
    """The part of the video at `path` that a clip in its pixels covers."""
    video = Video.open(path)
    step = math.ceil(video.fps / GIF_PICTURES_PER_SECOND)
    every = max(step, math.ceil(len(clip) / GIF_PICTURES))
    first, *rest = (
        _drawn(frame, pixels, clip, place, caption(number))
        for number, frame, _, place in _posed(video, [clip])
        if place % every == 0
    )
    buffer, hundredths = io.BytesIO(), min(round(100 * step / video.fps), 1000)
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=10 * hundredths, loop=0)
    return buffer.getvalue()


def dataset_gifs(source: Path, reading: Reading, ids: Collection[str]) -> dict[str, bytes]:
    """`gif` for those of these clips of a user's dataset that are videos."""
    in_pixels = dataclasses.replace(reading, dimensions=2)
    catalogue = custom.catalogue(source, in_pixels, fold=1)
    paths = [file.path for file in catalogue.files if is_video(file.path)]
    gifs = {}
    for entry in catalogue.list_clips().entries if paths else ():
        # An origin is a file, and perhaps the line of an index that lists it.
        if entry.id in ids and (found := [*filter(entry.origin.startswith, paths)]):
            read = entry.read()
            clip = read.clip if isinstance(read, Repaired) else read
            gifs[entry.id] = gif(Path(max(found, key=len)), clip, pixels=320)
    return gifs


def _posed(video: Video, pieces: Iterable[Clip]) -> Iterator[tuple[int, Frame, Clip, int]]:
    """Each frame's number, the frame, and where in which piece its poses are."""
    frames = enumerate(video.frames())
    for clip in pieces:
        within = (pair for pair in frames if pair[0] >= clip.start)
        for place, (number, frame) in zip(range(len(clip)), within, strict=False):
            yield number, frame, clip, place


def _drawn(frame: Frame, longest_side: int, clip: Clip, place: int, caption: str) -> Image.Image:
    picture = Image.fromarray(frame.picture(longest_side))
    pen, line = ImageDraw.Draw(picture), max(round(max(picture.size) / 200), 2)
    seen: Any = clip.joints[:, place].any(-1)
    sure: Any = seen if clip.confidence is None else clip.confidence[:, place] >= _UNSURE
    bodies = clip.joints[:, place] * np.divide(picture.size, frame.size)
    for person, joints in enumerate(bodies.tolist()):
        colour = _COLOURS[person % len(_COLOURS)]
        for ends in clip.skeleton.edges:
            if seen[person, ends].all():
                width = line if sure[person, ends].all() else line // 2
                pen.line([tuple(joints[joint]) for joint in ends], colour, width)
        for joint in np.flatnonzero(sure[person]):
            x, y = joints[joint]
            pen.ellipse((x - line / 2, y - line / 2, x + line / 2, y + line / 2), "white")
    if caption:
        text = short(caption, 40)
        font = _font(text, max(picture.width // 26, 10))
        pen.text((2 * line, line), text, "white", font, stroke_width=line, stroke_fill="black")
    return picture


@functools.lru_cache
def _font(text: str, size: int) -> ImageFont.FreeTypeFont:
    """Of the figures' fonts, the one with most of the text's letters."""
    with styled():
        families = font_manager.FontProperties().get_family()
        paths = [
            font_manager.findfont(font_manager.FontProperties(family=[name])) for name in families
        ]
    letters = set(map(ord, text))
    best = max(paths, key=lambda p: len(letters & font_manager.get_font(p).get_charmap().keys()))
    return ImageFont.truetype(best, size)
