"""A frame-wise model on frames as they arrive, and the segments that its labels form."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip, ClipShape, joined
from skeljax.core.events import NO_ACTION
from skeljax.data import cleaning
from skeljax.data.conforming import Conformer, Conventions
from skeljax.data.misfits import MisfitError
from skeljax.data.untrimmed.store import BLOCK
from skeljax.inference.segments import Segment
from skeljax.inference.windows import MISFIT, Sliding, Stream, Window
from skeljax.models.labelling import Labeller, Labels, WindowScorer

CONVINCING = 8  # blocks in a row that fit the model, after which the rest is taken to fit


@dataclasses.dataclass(frozen=True)
class Frame(Window):
    """A window of one frame. Its `label` is the likeliest of its `labels`, or no action."""

    labels: dict[str, float] = dataclasses.field(default_factory=dict)  # with their probabilities


class _Remarks(NamedTuple):
    misfit: str
    repairs: dict[str, int]
    notes: tuple[str, ...]


class FrameStream(Stream):
    """Gives each frame with its final labels, at most `delay` frames after it was pushed.

    Frames are repaired, converted and checked in blocks. A `threshold` replaces the model's own.
    """

    def __init__(
        self,
        score: WindowScorer,
        conformer: Conformer,
        shape: ClipShape,
        sliding: Sliding,
        stated: Conventions,
        fps: float | None,
        threshold: float | None,
    ):
        self._scorer, self._threshold = score, threshold
        self._people = [*range(sliding.people)] if sliding.per_person else [None]
        super().__init__(score, conformer, shape, sliding, stated, fps)

    @property
    def delay(self) -> int:
        """The most frames that are pushed after a frame before it is given."""
        return self._labeller.delay

    def finish(self) -> list[Window]:
        """Gives the remaining frames, and starts afresh."""
        frames = self._windows([self._frames] if self._frames > self._covered else [])
        frames += self._described(self._labeller.finish())
        self._restart()
        return frames

    def _restart(self) -> None:
        super()._restart()
        self._begin(self._given_fps or 0)
        self._remarks: dict[int, _Remarks] = {}  # by block, until its frames have been given
        self._fitting = 0
        self._appeared = np.arange(len(self._people)) == 0

    def _begin(self, rate: float) -> None:
        self._labeller = Labeller(self._scorer, rate, self._people, self._threshold)

    def _windows(self, ends: Sequence[int]) -> list[Window]:
        if not ends:
            return []
        if not self._covered:
            self._begin(self._fps / self._step)
        kept, count = joined(self._pieces), ends[-1] - self._covered
        blocks = [
            self._conformed(kept.take(frames=slice(at, at + BLOCK)), (self._covered + at) // BLOCK)
            for at in range(0, count, BLOCK)
        ]
        self._pieces, self._covered = [kept.take(frames=slice(count, None))], ends[-1]
        return self._described(self._labeller.extend(blocks))

    def _conformed(self, block: Clip, index: int) -> Clip:
        """The block as the model takes it, with every body and frame in its place."""
        clip, notes, misfit = self._labeller.nobody(len(block)), self._notes, ""
        repairs: dict[str, int] = {}
        if self._conformer.repairs(self._stated):
            block, repairs = cleaning.repair(block, in_place=True)
        if block.joints.any():
            check = self._stated.check and self._fitting < CONVINCING
            stated = dataclasses.replace(self._stated, repair=False, check=check)
            try:
                clip, _, more, self._upright = self._conformer(block, stated, self._upright)
                notes, self._fitting = (*notes, *more), self._fitting + 1
            except MisfitError as error:
                misfit, self._fitting = str(error), 0
        self._remarks[index] = _Remarks(misfit, repairs, notes)
        return clip

    def _described(self, found: Labels) -> list[Window]:
        """The first row has every frame, and any other those from its first sight of somebody."""
        classes, frames = self._conformer.spec.classes, list[Window]()
        shown, acting = (np.asarray(each.any(2)) for each in (found.probabilities, found.active))
        for place in range(shown.shape[1]):
            number = found.start + place
            start, end = self._number(number), self._number(number + 1)
            remarks = self._remarks[number // BLOCK]
            self._remarks.pop(number // BLOCK - 1, None)
            self._appeared |= shown[:, place]
            for row in self._appeared.nonzero()[0].tolist():
                scores, labels = found.probabilities[row, place], {}
                label = MISFIT if remarks.misfit else NO_ACTION
                if acting[row, place] and not remarks.misfit:
                    active = found.active[row, place].nonzero()[0]
                    labels = {classes[index]: float(scores[index]) for index in active}
                    label = max(labels, key=labels.__getitem__)
                where = (
                    start,
                    end,
                    self._people[row],
                    range(start, end if shown[row, place] else start),
                )
                answer = label, labels.get(label, float(scores.max())), scores
                frames.append(Frame(*where, *answer, self._fps, *remarks, labels))
        return frames


@dataclasses.dataclass
class _Run:
    """A segment that has not ended."""

    start: int
    latest: Frame
    total: float = 0  # of its label's probability in the frames that show somebody
    shown: int = 0
    notes: dict[str, None] = dataclasses.field(default_factory=dict)

    def add(self, frame: Frame, label: str) -> None:
        if not self.notes or frame.repairs is not self.latest.repairs:  # as once in each block
            self.notes |= dict.fromkeys(frame.remarks)
        self.latest = frame
        self.total += frame.labels.get(label, 0)
        self.shown += label in frame.labels and bool(frame.seen)

    def segment(self, label: str) -> Segment:
        last, mean = self.latest, self.total / self.shown if self.shown else None
        about = last.fps, last.misfit, tuple(self.notes)
        return Segment(self.start, last.end, last.person, label, mean, *about)


def frame_segments(frames: Iterable[Frame]) -> Iterator[Segment]:
    """Gives each segment when it has ended. They overlap only where the model's actions may."""
    runs: dict[int | None, dict[str, _Run]] = {}
    appeared: set[int | None] = {None}
    start = 0
    for frame in frames:
        start = start if runs else frame.start
        if frame.person not in runs and frame.start > start:
            absent = dataclasses.replace(frame, end=frame.start, misfit="")
            runs[frame.person] = {NO_ACTION: _Run(start, absent)}
        own, labels = runs.setdefault(frame.person, {}), frame.labels or [frame.label]
        if frame.seen or frame.misfit:
            appeared.add(frame.person)
        for label in [label for label in own if label not in labels]:
            yield own.pop(label).segment(label)
        for label in labels:
            if label not in own:
                own[label] = _Run(frame.start, frame)
            own[label].add(frame, label)
    for person, own in runs.items():
        if person in appeared:
            yield from (run.segment(label) for label, run in own.items())
