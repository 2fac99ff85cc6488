"""The part of a recording that a row of an index marks, in frames or in seconds."""

import math
import re
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.core.events import LOST
from skeljax.data.labels import is_missing
from skeljax.data.readers import timeline
from skeljax.data.readers.recording import spacing
from skeljax.data.readers.table import Table
from skeljax.errors import UserError
from skeljax.skeleton import joint_key

_ROLES = {
    "start": {"start", "starts", "begin", "begins", "beginning", "onset", "t0", "tstart"},
    "end": {"end", "ends", "stop", "offset", "finish", "tend", "tstop"},
    "duration": {"duration", "dur", "length"},
}
# These have other uses too, so they count only alone, or beside a unit.
_WEAK_ROLES = {"from": "start", "first": "start", "to": "end", "until": "end", "last": "end"}
_FRAME_WORDS = {"frame", "frames", "f", "index", "idx"}
_UNIT_WORDS = _FRAME_WORDS | timeline.TIME_WORDS | timeline.UNITS.keys()
_PLACING = (timeline.TIME_WORDS - {"datetime"}) | {"frame", "second", "sec"}
_RATE = ("fps", "framerate", "framespersecond", "fpsframes")
_SHIFT = "timeoffset"  # BORIS's, which is not an end


class Span(NamedTuple):
    """From `start` up to but not including `end`, in the recording's own frame numbers or times.

    A moment has its start as its end, and is one frame.
    """

    start: float = 0
    end: float | None = None
    in_seconds: bool = False
    fps: float = 0  # if the index gives it
    is_open: bool = False  # whether it gives one end, and leaves the other to the recording

    def __str__(self) -> str:
        start, end = (
            "" if value is None else f"{value:.15g}{'s' * self.in_seconds}" for value in self[:2]
        )
        return f"[{start}:{end}]" if self.start or end else ""

    def places(self, recording: Clip) -> tuple[int, int | None]:
        """The same as positions in a recording, of which the first piece is enough."""
        fps = (self.fps or recording.fps) if self.in_seconds else 1
        if not fps:
            raise UserError(
                "the index gives seconds, but the recording does not state its frame rate. Give "
                "--config.reading.fps=RATE, or a column fps in the index."
            )

        def place(value: float) -> int:
            return math.ceil((round(value * fps) - recording.start) / recording.step - 1e-6)

        start, end = max(place(self.start), 0), None if self.end is None else place(self.end)
        if self.end == self.start and end == start:
            return start, start + 1
        if end is not None and end <= start:
            raise UserError(
                f"{self} holds no frame of the recording, whose frame numbers start at "
                f"{recording.start:.15g} and rise by {recording.step:.3g}."
            )
        return start, end


def runs_of(frames: np.ndarray, marked: np.ndarray) -> list[Span]:
    """The runs of marked rows, from the frame number of every row. A long gap ends a run."""
    step = spacing(frames)
    linked = marked[:-1] & marked[1:] & (np.diff(frames) <= (LOST + 1) * step)
    starts, ends = frames[marked & ~np.r_[False, linked]], frames[marked & ~np.r_[linked, False]]
    return [*map(Span, starts.tolist(), (ends + step).tolist())]


class _Column(NamedTuple):
    place: int
    unit: float | None  # in seconds; 0 for frames, and None if the heading does not say
    wordy: bool  # whether the heading has other words too, as action_start has


class SpanColumns:
    """An index's columns for a start, and an end or a duration. Frames are preferred to times."""

    def __init__(self, table: Table) -> None:
        self._table, self._rate = table, table.column(*_RATE)
        self._kind = table.column("behaviortype", "behaviourtype")
        self._shift = None if self._kind is None else table.column(_SHIFT)
        found: dict[str, list[_Column]] = {role: [] for role in _ROLES}
        unclear = []
        for place, cell in enumerate(table.header):
            words = _words(cell)
            if place == self._shift:
                continue
            if role := _role(words):
                found[role].append(_Column(place, _unit(words), len(words - _UNIT_WORDS) > 1))
            elif words and words <= _UNIT_WORDS | {"0", "1", "2"} and words & _PLACING:
                unclear.append(cell)
        if not found["start"] or found["end"]:
            del found["duration"]  # it only describes the clip
        self._columns = {role: self._chosen(role, own) for role, own in found.items() if own}
        if unclear and len(self._columns) < 2:
            raise table.error(
                f"the column {unclear[0]!r} looks like a time, but is not named as a start or an "
                "end. Call it start_time, end_time, start_frame or end_frame, or remove it."
            )
        units = [column.unit for column in self._columns.values() if column.unit is not None]
        if len(set(map(bool, units))) > 1:
            raise table.error("one end of the clips is in frames and the other a time. Use either.")
        self._unit = units[0] if units else None

    def span(self, row: list[str]) -> Span:
        table = self._table
        is_moment = table.cell(row, self._kind).lower() == "point"
        if self._shift is not None and abs(table.numbers(row, [self._shift])[0]) > 0:
            raise table.error(
                "the observation has a time offset, so its times may not be the recording's. Set "
                "it to 0 in BORIS, and export the events again."
            )
        given = {
            role: self._value(row, column)
            for role, column in self._columns.items()
            if table.cell(row, column.place) and (role == "start" or not is_moment)
        }
        in_seconds = any(timed for _, timed in given.values())
        if any(value and timed != in_seconds for value, timed in given.values()):
            raise table.error("one end of the clip is a time and the other a number. Use either.")
        values = {role: value for role, (value, _) in given.items()}
        start = values.get("start", 0)
        end = start + values["duration"] if "duration" in values else values.get("end")
        if start < 0 or (end is not None and end <= start):
            raise table.error(f"no frames from {start} up to {end}. They count from 0.")
        end, fps, rate = start if is_moment else end, 0.0, table.cell(row, self._rate)
        if in_seconds and self._rate is not None and not (is_missing(rate) or rate == "NA"):
            (fps,) = table.numbers(row, [self._rate])
            if not 0 < fps < 1e6:
                raise table.error(f"{row[self._rate]!r:.40} is not a frame rate.")
        return Span(start, end, in_seconds, fps, is_open=len(given) == 1 and not is_moment)

    def _chosen(self, role: str, columns: list[_Column]) -> _Column:
        ranks = [(column.wordy, column.unit is None, column.unit != 0) for column in columns]
        best = [column for column, rank in zip(columns, ranks, strict=True) if rank == min(ranks)]
        if len(best) > 1:
            first, second = (self._table.header[column.place] for column in best[:2])
            raise self._table.error(f"both {first!r} and {second!r} give the {role}. Remove one.")
        return best[0]

    def _value(self, row: list[str], column: _Column) -> tuple[float, bool]:
        """A frame number or seconds, and whether it is the latter."""
        table, unit = self._table, self._unit if column.unit is None else column.unit
        cell = table.cell(row, column.place)
        if unit or (unit is None and ":" in cell):
            value, is_clock = timeline.time_of(table, row, column.place)
            if not is_clock and unit and unit < 1:
                value = table.frame(row, column.place) if "," in cell else value  # 1,500 ms
            if abs(value) > 1e15:
                raise table.error(f"{cell!r:.40} is not a time in a recording.")
            return value * (1 if is_clock else unit or 1), True
        try:
            return table.frame(row, column.place), False
        except UserError as error:
            heading = table.header[column.place]
            raise UserError(f"{error} For seconds, call the column '{heading} (s)'.") from error


def _words(heading: str) -> set[str]:
    """`Start (s)` is start and s. Words run together, as in STARTFRAME, are parted."""
    key = joint_key(heading[:200])
    key = re.sub(r"(?<![a-z])(start|begin|end|stop|first|last)(?=frame|time|sec)", r"\1_", key)
    key = re.sub(r"(?<![a-z])(frame|time)(?=start|begin|end|stop)", r"\1_", key)
    return set(re.sub(r"^t(?=[1-9]$)", "t_", key).split("_")) - {""}


def _role(words: set[str]) -> str:
    if words & {"date", "x", "y", "z"}:
        return ""
    for role, names in _ROLES.items():
        loose = role != "duration" and "offset" not in words  # as in action_start, not arm_length
        if words & names and (loose or words <= names | _UNIT_WORDS):
            return role
    others = words - _UNIT_WORDS
    return _WEAK_ROLES.get(others.pop(), "") if len(others) == 1 else ""


def _unit(words: set[str]) -> float | None:
    if unit := timeline.unit_of(words):
        return unit
    if words & _FRAME_WORDS:
        return 0
    return 1 if words & (timeline.TIME_WORDS | {"t0", "tstart", "tend", "tstop"}) else None
