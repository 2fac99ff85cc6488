"""From the scores of overlapping windows to stretches of time with one label each.

Each frame takes the label of the window whose middle is nearest, from the mean of that window's
and its neighbours' probabilities. Consecutive frames with one label are a segment.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from skeljax.inference.windows import MISFIT, NO_ACTION, Sliding, Timed, Window, likeliest


@dataclasses.dataclass(frozen=True)
class Segment(Timed):
    """The frames from `start` up to `end`, in the recording's own numbers."""

    start: int
    end: int
    person: int | None
    label: str
    probability: float | None  # the label's mean over those frames; None where it is not a class
    fps: float = 0.0  # 0 if it is not known
    misfit: str = ""  # why it does not fit the model, and what would cure that
    notes: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    name: str = ""  # the file's own for the person, if it has one

    def row(self) -> dict[str, Any]:
        """What `predict --segments` prints."""
        row = whose(self.person, self.name) | {"start": self.start, "end": self.end}
        if self.fps:
            row |= {f"{key}_seconds": round(row[key] / self.fps, 3) for key in ("start", "end")}
        return row | {"label": self.label, "probability": self.probability}


def whose(person: int | None, name: str) -> dict[str, Any]:
    """The columns that say whom a row is about."""
    return {} if person is None else {"person": person} | ({"name": name} if name else {})


def segments(
    windows: Iterable[Window], classes: Sequence[str], sliding: Sliding
) -> Iterator[Segment]:
    """Gives each segment once the next has begun. A person's segments cover every frame once."""
    timelines: dict[int | None, _Timeline] = {}
    start = 0
    for window in windows:
        if window.person not in timelines:
            start = start if timelines else window.start
            opening = Segment(start, start, window.person, NO_ACTION, None, window.fps)
            timelines[window.person] = _Timeline(opening, classes, sliding)
        yield from timelines[window.person].add(window)
    for timeline in timelines.values():
        yield from timeline.finish()


class _Timeline:
    """One person's segments. It keeps only the windows that smoothing still needs."""

    def __init__(self, opening: Segment, classes: Sequence[str], sliding: Sliding):
        self._classes, self._threshold = classes, sliding.threshold
        self._reach = sliding.smoothing // (2 * sliding.stride)
        self._windows: list[Window] = []
        self._next = 0  # the first of them whose frames have no label yet
        self._open = opening
        self._appeared = opening.person is None

    def add(self, window: Window) -> Iterator[Segment]:
        self._windows.append(window)
        self._appeared |= bool(window.seen)
        if len(self._windows) - self._next > max(self._reach, 1):
            yield from self._label_next()

    def finish(self) -> Iterator[Segment]:
        while self._next < len(self._windows):
            yield from self._label_next()
        if self._appeared:
            yield self._open

    def _label_next(self) -> Iterator[Segment]:
        window, *later = self._windows[self._next : self._next + 2]
        end = window.end
        if later:
            end = (window.start + window.end + later[0].start + later[0].end) // 4
        near = self._windows[: self._next + self._reach + 1]
        if window.seen:
            label, probability = MISFIT, None
            if not window.misfit:
                mean = np.mean([w.probabilities for w in near if w.seen and not w.misfit], 0)
                label = likeliest(mean, self._classes, self._threshold)
                probability = None if label == NO_ACTION else float(mean.max())
            yield from self._extend(min(window.seen.start, end), NO_ACTION, None)
            yield from self._extend(min(window.seen.stop, end), label, probability)
            self._remark(window)
        yield from self._extend(end, NO_ACTION, None)
        if self._next < self._reach:
            self._next += 1
        else:
            del self._windows[0]

    def _remark(self, window: Window) -> None:
        last = self._open
        notes = tuple(dict.fromkeys([*last.notes, *window.remarks]))
        misfit = last.misfit or window.misfit if last.label == MISFIT else ""
        self._open = dataclasses.replace(last, misfit=misfit, notes=notes)

    def _extend(self, end: int, label: str, probability: float | None) -> Iterator[Segment]:
        """Labels the frames from the last labelled one up to `end`, if there are any."""
        last = self._open
        if end <= last.end:
            return
        if label != last.label:
            if last.end > last.start:
                yield last
            self._open = Segment(last.end, end, last.person, label, probability, last.fps)
            return
        if probability is not None and last.probability is not None:
            share = (end - last.end) / (end - last.start)
            probability = share * probability + (1 - share) * last.probability
        self._open = dataclasses.replace(last, end=end, probability=probability)
