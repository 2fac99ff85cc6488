"""When each row of a table of poses happens: by its frame number, its time, or its place."""

import datetime
import itertools
import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from skeljax.data.readers.recording import spacing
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
_ROW_NUMBER = ("", "unnamed0", "index", "idx")  # the first heading that pandas writes
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_WALL_CLOCK = 1e7  # frames: a recording that starts later than this is timed by the calendar


class Timeline(NamedTuple):
    rows: Iterator[tuple[float, list[str]]]  # with their frame numbers, which never fall
    step: float = 0  # between frame numbers; 0 leaves it to be measured
    fps: float = 0
    counted: bool = False  # whether each row is taken for a frame, for want of a column


def timeline(table: Table, frames: int | None, row_a_frame: bool) -> Timeline:
    """`frames` is the column of frame numbers. Without `row_a_frame`, rows may share a frame."""
    times = time_column(table)
    if frames is not None:
        fps = 0 if times is None else _rate(table, frames, times)
        return Timeline(numbered_rows(table, frames), fps=fps)
    if times is not None:
        return _timed(table, times, row_a_frame)
    if row_a_frame and column_key(table.header[0]) in _ROW_NUMBER and _rises(table):
        return Timeline(numbered_rows(table, 0))
    return Timeline(_counted(table), 1, counted=True)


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
    cell = table.cell(row, column)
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


def rows_of(table: Table) -> Iterator[list[str]]:
    """The rows but for totals and remarks."""
    return itertools.filterfalse(_is_footer, table)


def _is_footer(row: list[str]) -> bool:
    """A spreadsheet's totals, or a remark by itself."""
    remark = not any(row[1:]) and not re.fullmatch(r"[\d.,:]+", row[0])
    return remark or row[0].lower().rstrip(":") in ("total", "totals", "sum")


def numbered_rows(table: Table, column: int) -> Iterator[tuple[float, list[str]]]:
    """The rows with the frame numbers in a column."""
    previous = -math.inf
    for row in rows_of(table):
        if (frame := table.frame(row, column)) < previous:
            raise _out_of_order(table, f"frame {frame} comes after frame {previous}", "frame")
        previous = frame
        yield frame, row


def _counted(table: Table) -> Iterator[tuple[float, list[str]]]:
    """Rows without a pose keep their places, since somebody was lost there."""
    frame = 0
    for row in table:
        frame += table.empty_rows
        if _is_footer(row):
            frame += len(row) > 1  # such as a class and nothing else
        else:
            yield frame, row
            frame += 1


def _rises(table: Table) -> bool:
    previous = -1
    for row in rows_of(table):
        if not row[0].isdecimal() or len(row[0]) > 18 or int(row[0]) <= previous:
            return False
        previous = int(row[0])
    return True


def _stamps(table: Table, column: int) -> tuple[np.ndarray, float]:
    """Each row's time, and the unit of those in seconds, or 0 if it is unknown."""
    stamps: list[float] = []
    unit = unit_of(joint_key(table.header[column]).split("_"))
    for row in rows_of(table):
        stamp, is_clock = time_of(table, row, column)
        if stamps and stamp < stamps[-1]:
            raise _out_of_order(table, f"the time {row[column]:.40} is before the last", "time")
        stamps.append(stamp)
        unit = 1 if is_clock else unit
    # No other unit is so coarse that frames are a fraction of it apart.
    if not unit and len(steps := np.diff(np.unique(stamps))) and np.median(steps) < 0.9:
        unit = 1
    return np.array(stamps), unit


def _timed(table: Table, column: int, row_a_frame: bool) -> Timeline:
    stamps, unit = _stamps(table, column)
    changes = np.flatnonzero(np.diff(stamps)) + 1
    if row_a_frame and 2 * len(changes) < len(stamps):
        # The clock is too coarse to place a row, but it may give the rate.
        seconds = unit * np.ptp(stamps[changes]) if len(changes) else 0
        fps = _rounded(np.ptp(changes) / seconds, seconds) if seconds else 0
        return Timeline(_counted(table), 1, fps, counted=True)
    period, fps = spacing(stamps), 0.0
    if unit and len(changes):
        fps = _rounded(1 / (period * unit), np.ptp(stamps) * unit)
        period = 1 / (fps * unit)
    if len(stamps) and abs(stamps[0]) > _WALL_CLOCK * period:
        stamps = stamps - stamps[0]
    # A repeated time is still a row of its own.
    numbers = stamps / period + row_a_frame * 1e-7 * np.arange(len(stamps))
    return Timeline(zip(map(float, numbers), rows_of(table), strict=False), 1, fps)


def _rate(table: Table, frames: int, times: int) -> float:
    """The rate that turns frame numbers into the times beside them, or 0 if none does."""
    try:
        stamps, unit = _stamps(table, times)
    except UserError:
        return 0  # The frame numbers place the rows, and seconds will need a rate to be given.
    numbers = np.array([frame for frame, _ in numbered_rows(table, frames)])
    if not (unit and len(stamps) and np.ptp(stamps) and np.ptp(numbers)):
        return 0
    seconds = np.ptp(stamps) * unit
    fps = _rounded(np.ptp(numbers) / seconds, seconds)
    offset = abs(stamps[0] * unit * fps - numbers[0])
    return fps if offset <= 2 or offset > _WALL_CLOCK else 0


def _rounded(fps: float, seconds: float) -> float:
    """A whole rate, if it differs by under a tenth of a frame in that many seconds."""
    return float(round(fps) if abs(fps - round(fps)) * seconds < 0.1 and fps > 0.5 else fps)


def _out_of_order(table: Table, what: str, key: str) -> UserError:
    return table.error(
        f"{what}. Sort the rows by {key}, and keep each recording in a file of its own."
    )
