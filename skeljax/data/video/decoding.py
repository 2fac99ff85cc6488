"""A video as a player shows it: upright, with square pixels, and at a steady rate."""

import contextlib
import dataclasses
import importlib.util
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from skeljax.errors import UserError

Picture = UInt8[np.ndarray, "height width 3"]

MAX_PIXELS = 8192 * 4320
MAX_REPEATS = 100  # of the average frame, where timestamps leave gaps
# FFmpeg goes by a file's content, and would follow a playlist to other files or to a server.
_CONTAINERS = "asf,avi,flv,matroska,mov,mpeg,mpegts,mpegvideo,ogg"


def require(*packages: str) -> None:
    for package in packages:
        if not importlib.util.find_spec(package):
            raise UserError(
                f"Videos need the package {package}. Install it with pip install "
                "'skeljax[video]', or '.[video]' in a clone."
            )


def pyav() -> Any:
    require("av")
    return importlib.import_module("av")


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """A decoded frame. Making a picture of it takes longer, and is left until one is wanted."""

    decoded: Any
    scaler: Any  # shared by a video's frames, since it is slow to set up
    stored_size: tuple[int, int]  # the width and height with square pixels, before any turn
    turn: tuple[int, int, int, int]  # a, b, c, d: (x, y) is shown at (ax + cy, bx + dy)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height at which it is shown."""
        width, height = self.stored_size
        return (height, width) if self.turn[1] else (width, height)

    def picture(self, longest_side: int) -> Picture:
        """In RGB, and shrunk if it is larger than that."""
        scale = min(longest_side / max(self.stored_size), 1)
        width, height = (max(round(side * scale), 1) for side in self.stored_size)
        with _as_damage():
            scaled = self.scaler.reformat(self.decoded, width, height, "rgb24", threads=1)
        picture = scaled.to_ndarray()
        a, b, c, d = self.turn
        return np.ascontiguousarray(picture.swapaxes(0, 1)[::b, ::c] if b else picture[::d, ::a])


@dataclasses.dataclass(frozen=True)
class Video:
    """A video file. Its frame `i` is the one shown `i / fps` seconds after the first."""

    path: Path
    fps: float
    length: int  # by its timestamps; a decoder may give a frame or two fewer

    @classmethod
    def open(cls, path: Path) -> "Video":
        """Goes through the timestamps without decoding. Errors leave out the file's name."""
        with opened(path) as stream:
            times, end = _timestamps(stream)
            fps = _rate(times, stated_rate(stream))
            _refuse_cut_short(stream, times, end, fps)
        length = round(np.ptp(times) * fps) + 1
        if length > MAX_REPEATS * len(times):
            raise UserError(
                f"is damaged: its {len(times):,} frames are spread over {np.ptp(times):,.0f} "
                "seconds, with long gaps. Save it again at a steady rate."
            )
        return cls(path, fps, length)

    def frames(self) -> Iterator[Frame]:
        with opened(self.path) as stream:
            yield from steady(timed(stream, self.fps), self.fps)


@contextlib.contextmanager
def opened(path: Path, device_format: str | None = None) -> Iterator[Any]:
    """The video stream of a file, or of a device if its format is given."""
    limit = {"max_pixels": str(MAX_PIXELS)}  # Opening a file already decodes some frames.
    options = {} if device_format else {"format_whitelist": _CONTAINERS, **limit}
    name = str(path.absolute())  # which FFmpeg cannot take for an address
    with _as_damage(), pyav().open(name, "r", device_format, options) as container:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise UserError("holds no video that can be decoded.")
        stream.codec_context.options = limit
        yield stream


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    av = pyav()
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}).") from error
    except av.FFmpegError as error:
        raise UserError(f"is damaged, or is not a video ({error.strerror}).") from error


def stated_rate(stream: Any) -> float:
    return float(stream.guessed_rate or 30)


def timed(stream: Any, fps: float) -> Iterator[tuple[float, Frame]]:
    """The frames with their times. All have the size and the turn of the first."""
    decoded = stream.container.decode(stream)
    if (first := next(decoded, None)) is None:
        raise UserError("is damaged: none of its frames can be decoded.")
    size = round(first.width * float(stream.sample_aspect_ratio or 1)), first.height
    turn, scaler = _turn(first), pyav().video.reformatter.VideoReformatter()
    # AVI has no times of showing. Those that FFmpeg makes up are out of order with B-frames.
    clock = "dts" if stream.container.format.name == "avi" else "pts"
    time = None
    for frame in itertools.chain([first], decoded):
        if (stamp := getattr(frame, clock)) is None:
            time = 0.0 if time is None else time + 1 / fps
        else:
            time = float(stamp * stream.time_base)
        if frame.is_corrupt:
            raise UserError(f"is damaged at {time:.1f} seconds.")
        yield time, Frame(frame, scaler, size, turn)


def steady(frames: Iterable[tuple[float, Frame]], fps: float) -> Iterator[Frame]:
    """A frame for each tick of a clock. A slow stretch repeats frames, and a fast one skips."""
    start, given, shown = 0.0, 0, None
    for time, frame in frames:
        start = time if shown is None else start
        while shown is not None and given < round((time - start) * fps):
            yield shown
            given += 1
        shown = frame
    if shown is not None:
        yield shown


def _timestamps(stream: Any) -> tuple[np.ndarray, float]:
    """The sorted times of the video's frames, and when the last of the file's streams ends."""
    times, end, before = [], 0.0, -np.inf
    for packet in stream.container.demux():
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or packet.is_discard:
            continue
        end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            times.append(float(stamp * packet.time_base))
            now = before if packet.dts is None else float(packet.dts * packet.time_base)
            if now < before - 1:
                raise UserError(
                    f"its clock starts again after {before - times[0]:.1f} seconds, as when files "
                    "are simply joined. Give the parts, or join them with a video editor."
                )
            before = now
    if not times:
        raise UserError("is damaged: it holds no frame.")
    return np.unique(times), end


def _rate(times: np.ndarray, stated: float) -> float:
    """The usual rate of the frames. The stated one is exact if it is near, since times are not."""
    if len(times) == 1:
        return stated
    steps = np.diff(times)
    usual = abs(steps / np.quantile(steps, 0.5, method="lower") - 1) < 0.4
    measured = float(1 / steps[usual].mean())
    return stated if abs(measured / stated - 1) < 0.01 else round(measured, 3) or measured


def _refuse_cut_short(stream: Any, times: np.ndarray, end: float, fps: float) -> None:
    """A copy that broke off decodes without any error, but ends before its header says."""
    container = stream.container
    if container.format.name == "avi":  # whose duration FFmpeg fits to the file's size
        promised = float(stream.frames * stream.time_base)
    else:
        promised = (container.duration or 0) / pyav().time_base
    if promised - end > max(4 / fps, 0.02 * promised):
        raise UserError(
            f"is damaged: it breaks off after {np.ptp(times):.1f} of its {promised:.1f} seconds."
        )


def _turn(decoded: Any) -> tuple[int, int, int, int]:
    """The quarter turn or mirroring that a phone notes beside the pictures."""
    note = decoded.side_data.get("DISPLAYMATRIX")
    if note is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(note, np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return 0, -1 if b < 0 else 1, -1 if c < 0 else 1, 0
    return -1 if a < 0 else 1, 0, 0, -1 if d < 0 else 1
