"""When each row of a table of poses happens: by its frame number, time, image or place."""

import contextlib
import datetime
import itertools
import math
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from skeljax.data.readers.blocks import Block, blocks
from skeljax.data.readers.recording import frame_numbers, spacing
from skeljax.data.readers.table import Table, column_key
from skeljax.errors import UserError
from skeljax.skeleton import joint_key

FRAME = (
    "frame", "frameid", "frameindex", "frameidx", "framenumber", "framenum", "frameno", "framenr",
    "framecount",
)  # fmt: skip
UNITS = {  # in seconds
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
TIME_WORDS = {"time", "timestamp", "timestamps", "datetime", "t", "ts", "elapsed"}
_OTHER_WORDS = {"stamp", "video", "frame", "pos", "in", "relative", "rel", "unix", "epoch"}
IMAGE = re.compile(r".+\.(jpe?g|png|bmp|tiff?|webp)", re.IGNORECASE)
_ROW_NUMBER = ("", "unnamed0", "index", "idx")  # the first heading that pandas writes
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_WALL_CLOCK = 1e7  # frames: a recording that starts later than this is timed by the calendar


class Timeline(NamedTuple):
    frames: Callable[[Block], np.ndarray]  # the frame numbers of each block's rows, in turn
    step: float = 0  # between frame numbers; 0 leaves it to be measured
    fps: float = 0
    counted: bool = False  # whether each row is taken for a frame, for want of a column
    shared: bool = False  # whether some of the first rows share a frame
    unsorted: bool = False  # whether the rows must be put in order of frame


_COUNTED = Timeline(lambda block: block.places.astype(float), 1, counted=True)


class Clocks(NamedTuple):
    """The columns that can place a table's rows."""

    frame: int | None
    time: int | None
    image: int | None  # the names of the frames' files
    row: int | None  # the numbers that pandas gave the rows

    @classmethod
    def of(cls, table: Table, first_row: list[str]) -> "Clocks":
        frame, time = table.column(*FRAME), time_column(table)
        images = [column for column, cell in enumerate(first_row) if IMAGE.fullmatch(cell)]
        if frame in images:
            return cls(None, time, frame, None)
        row = 0 if column_key(table.header[0]) in _ROW_NUMBER else None
        if frame is not None or time is not None:
            return cls(frame, time, None, None)
        return cls(None, None, images[0], None) if images else cls(None, None, None, row)


def timeline(table: Table, clocks: Clocks, opening: Block, row_a_frame: bool) -> Timeline:
    """`opening` has the clocks of the first rows. Without `row_a_frame`, times may be shared."""
    if clocks.frame is not None:
        numbers = _numbered(table, clocks.frame)(opening)
        fps = 0 if clocks.time is None else _rate(table, opening, numbers, clocks.time)
        return Timeline(_numbered(table, clocks.frame), fps=fps, shared=not np.diff(numbers).all())
    if clocks.image is not None:
        return _by_image(table, clocks.image)
    if clocks.time is not None:
        return _timed(table, opening, clocks.time, row_a_frame)
    if row_a_frame and clocks.row is not None:
        cells = opening.cells(clocks.row)
        is_count = all(text.isdecimal() and len(text) < 19 for text in cells.texts)
        if is_count and (np.diff(cells.each(int)) > 0).all():
            return Timeline(_numbered(table, clocks.row))
    return _COUNTED


def time_column(table: Table) -> int | None:
    """The column with a heading such as time, timestamp_ms or Time (s)."""
    named = TIME_WORDS | UNITS.keys() - {"s", "min"}
    for column, cell in enumerate(table.header):
        words = set(joint_key(cell[:200]).split("_"))
        if words & named and words <= TIME_WORDS | UNITS.keys() | _OTHER_WORDS:
            return column
    return None


def unit_of(words: Collection[str]) -> float:
    """The unit of time that a heading's words name, in seconds, or 0."""
    return next((UNITS[word] for word in words if word in UNITS), 0)


def time_of(table: Table, row: list[str], column: int) -> tuple[float, bool]:
    """A cell's number, or the seconds of 1:05.5 or of an ISO date, and whether it is the latter."""
    return time_in(table, table.cell(row, column), column)


def time_in(table: Table, cell: str, column: int) -> tuple[float, bool]:
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds, True
    try:
        if ":" in cell:
            return datetime.datetime.fromisoformat(cell).timestamp(), True
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number, False
    except (ValueError, OverflowError):
        pass
    raise table.error(
        f"{cell!r:.40} in the column {table.header[column]!r:.40} is not a time. Write a number, "
        "or a time such as 1:05.5."
    )


def _rising(
    table: Table, column: int, parse: Callable[[str], float], is_time: bool
) -> Callable[[Block], np.ndarray]:
    """Gives the numbers in a column of one block after another, and refuses any that fall."""
    previous = -math.inf

    def numbers(block: Block) -> np.ndarray:
        nonlocal previous
        cells = block.cells(column)
        digits = "".join(cells.texts)
        digits = digits.replace(".", "") if is_time else digits
        found = None
        if digits.isdecimal() and max(map(len, cells.texts)) < 30:
            with contextlib.suppress(ValueError):
                found = np.array(cells.texts, float)
        if found is None:
            found = np.zeros(len(cells.texts))
            for code, row in zip(*np.unique(cells.codes, return_index=True), strict=True):
                table.line = block.lines[row]
                found[code] = parse(cells.texts[code])
        found = np.append(previous, found[cells.codes])
        if (falls := np.flatnonzero(np.diff(found) < 0)).size:
            row, table.line = falls[0], block.lines[falls[0]]
            fault = f"frame {found[row + 1]:.0f} comes after frame {found[row]:.0f}"
            raise table.error(
                f"{f'the time {cells.at(row):.40} is before the last' if is_time else fault}. Sort "
                f"the rows by {'time' if is_time else 'frame'}, and keep each recording in a file "
                "of its own."
            )
        previous = found[-1]
        return found[1:]

    return numbers


def _numbered(table: Table, column: int) -> Callable[[Block], np.ndarray]:
    return _rising(table, column, lambda cell: table.frame_in(cell, column), is_time=False)


def _stamped(table: Table, column: int) -> Callable[[Block], np.ndarray]:
    return _rising(table, column, lambda cell: time_in(table, cell, column)[0], is_time=True)


def _by_image(table: Table, column: int) -> Timeline:
    """Images have the number in which their names differ, or else count as they come."""
    names = [
        name
        for block in blocks(table, [column])
        for name in block.cells(column).each(str, object).tolist()
    ]
    distinct = list(dict.fromkeys(names))
    try:
        numbers = dict(zip(distinct, frame_numbers(distinct), strict=True))
    except UserError:
        numbers = {name: number for number, name in enumerate(distinct)}
    return Timeline(
        lambda block: block.cells(column).each(numbers.__getitem__, float),
        shared=len(distinct) < len(names),
        unsorted=any(numbers[a] > numbers[b] for a, b in itertools.pairwise(names)),
    )


def _stamps(table: Table, opening: Block, column: int) -> tuple[np.ndarray, float]:
    """The first rows' times, and the unit of those in seconds, or 0 if it is unknown."""
    stamps = _stamped(table, column)(opening)
    unit = unit_of(joint_key(table.header[column]).split("_"))
    unit = 1 if ":" in "".join(opening.cells(column).texts) else unit
    # No other unit is so coarse that frames are a fraction of it apart.
    if not unit and len(steps := np.diff(np.unique(stamps))) and np.median(steps) < 0.9:
        unit = 1
    return stamps, unit


def _timed(table: Table, opening: Block, column: int, row_a_frame: bool) -> Timeline:
    stamps, unit = _stamps(table, opening, column)
    changes = np.flatnonzero(np.diff(stamps)) + 1
    if row_a_frame and 2 * len(changes) < len(stamps):
        # The clock is too coarse to place a row, but it may give the rate.
        seconds = unit * np.ptp(stamps[changes]) if len(changes) else 0
        return _COUNTED._replace(fps=_rounded(np.ptp(changes) / seconds, seconds) if seconds else 0)
    period, fps = spacing(stamps), 0.0
    if unit and len(changes):
        fps = _rounded(1 / (period * unit), np.ptp(stamps) * unit)
        period = 1 / (fps * unit)
    origin = stamps[0] if abs(stamps[0]) > _WALL_CLOCK * period else 0
    times = _stamped(table, column)

    def frames(block: Block) -> np.ndarray:
        # A repeated time is still a row of its own.
        return (times(block) - origin) / period + row_a_frame * 1e-8 * block.places

    return Timeline(frames, 1, fps, shared=not row_a_frame)


def _rate(table: Table, opening: Block, numbers: np.ndarray, times: int) -> float:
    """The rate that turns frame numbers into the times beside them, or 0 if none does."""
    try:
        stamps, unit = _stamps(table, opening, times)
    except UserError:
        return 0  # The frame numbers place the rows, and seconds will need a rate to be given.
    if not (unit and np.ptp(stamps) and np.ptp(numbers)):
        return 0
    seconds = np.ptp(stamps) * unit
    fps = _rounded(np.ptp(numbers) / seconds, seconds)
    offset = abs(stamps[0] * unit * fps - numbers[0])
    return fps if offset <= 2 or offset > _WALL_CLOCK else 0


def _rounded(fps: float, seconds: float) -> float:
    """A whole rate, if it differs by under a tenth of a frame in that many seconds."""
    return float(round(fps) if abs(fps - round(fps)) * seconds < 0.1 and fps > 0.5 else fps)
