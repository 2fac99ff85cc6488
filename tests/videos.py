"""Generated videos of moving squares, and an extension whose estimator finds them."""

import struct
from fractions import Fraction

import av
import numpy as np

from skeljax.skeleton import load_skeleton

WIDTH, HEIGHT = 160, 96
BODY = np.random.default_rng(0).uniform(-20, 20, (17, 2))
BODY -= BODY.mean(0)


def picture(*places, size=(WIDTH, HEIGHT)):
    """A red square around the first (x, y), and a green one around the second."""
    drawn = np.zeros((size[1], size[0], 3), np.uint8)
    for colour, place in enumerate(places):
        if place is not None:
            x, y = place
            drawn[y - 6 : y + 6, x - 6 : x + 6, colour] = 255
    return drawn


def walk(frames, y=40):
    """A square that starts at x = 20, and moves a pixel to the right in each frame."""
    return [picture((20 + frame, y)) for frame in range(frames)]


def write(path, pictures, fps=30, milliseconds=None, codec="h264", aspect=1, **options):
    """`milliseconds` are the frames' times, for a rate that varies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(codec, fps, width=width, height=height, pix_fmt="yuv420p")
        stream.codec_context.bit_rate, stream.codec_context.thread_count = 1_000_000, 1
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, each in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(each, "rgb24")
            frame.pts = number if milliseconds is None else int(milliseconds[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def note_turn(path, a, b, c, d):
    """Sets the matrix in an MP4's track header, as a phone does."""
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)


def centre(picture, colour=0):
    """The (x, y) of the square of that colour, or None."""
    rows, columns = np.nonzero(picture[..., colour] > 128)
    return (columns.mean() + 0.5, rows.mean() + 0.5) if rows.size else None


class Squares:
    """Puts a body on each square."""

    joints = load_skeleton("coco17").joints
    pictures = []  # noqa: RUF012 (an entry for each that any instance was given)

    def __init__(self, weights, people, dimensions):
        self.people = people

    def track(self, pictures):
        for each in pictures:
            self.pictures.append(each.shape)
            places = [place for colour in (0, 1) if (place := centre(each, colour))]
            yield [np.c_[BODY + place, np.full(17, 0.9)] for place in places[: self.people]]


ESTIMATORS = {"squares": Squares}
