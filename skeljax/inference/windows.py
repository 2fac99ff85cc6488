"""Slides a window over frames as they arrive. Files and live streams both go through this."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip, ClipShape, joined
from skeljax.core.events import NO_ACTION
from skeljax.data import cleaning
from skeljax.data.conforming import Conformed, Conformer, Conventions
from skeljax.data.misfits import MisfitError
from skeljax.data.readers.recording import MAX_FRAMES, MAX_PEOPLE
from skeljax.errors import UserError, errors_at
from skeljax.inference.inputs import clip_from_frame

MISFIT = "does not fit"
USUAL_WINDOW = 64  # two seconds of video, for a model that does not know its clips' length
_SCORED_TOGETHER = 128

Score = Callable[[Sequence[Clip]], Float[np.ndarray, "clips classes"]]


@dataclasses.dataclass(frozen=True)
class Sliding:
    """How a long recording is cut and labelled. Lengths are in frames."""

    window: int
    stride: int
    smoothing: int  # windows whose middles lie within such a stretch are averaged
    threshold: float  # a class that is less likely than this is no action
    per_person: bool
    people: int  # the most that are followed at once

    @classmethod
    def choose(
        cls,
        typical_frames: int,
        window: int | None = None,
        stride: int | None = None,
        smoothing: int | None = None,
        threshold: float = 0.3,
        per_person: bool = False,
        people: int = 8,
    ) -> "Sliding":
        """Fills in what is not given, from the length of the clips that a model was trained on."""
        window = (typical_frames or USUAL_WINDOW) if window is None else window
        _require_count("window", window, 1, MAX_FRAMES)
        stride = max(window // 8, 1) if stride is None else stride
        _require_count("stride", stride, 1, window)
        smoothing = window if smoothing is None else smoothing
        _require_count("smoothing", smoothing, 0, MAX_FRAMES)
        _require_count("people", people, 1, MAX_PEOPLE)
        if not 0 <= threshold <= 1:
            raise UserError(f"The threshold is a probability, from 0 to 1, not {threshold}.")
        return cls(window, stride, smoothing, threshold, per_person, people)


def _require_count(name: str, value: Any, least: int, most: int) -> None:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise UserError(f"`{name}` must be a whole number from {least} to {most:,}, not {value}.")


class Timed:
    """Seconds for whatever has a `start` and an `end` in frames, and a frame rate."""

    start: int
    end: int
    fps: float

    @property
    def start_seconds(self) -> float | None:
        return self.start / self.fps if self.fps else None

    @property
    def end_seconds(self) -> float | None:
        return self.end / self.fps if self.fps else None


@dataclasses.dataclass(frozen=True)
class Window(Timed):
    """The scores of the frames from `start` up to `end`, in the recording's own numbers.

    They are all zero if nobody is there, or if the window does not fit the model.
    """

    start: int
    end: int
    person: int | None  # from 0; None where everybody is scored together
    seen: range  # from the first frame that shows somebody to the last
    label: str
    probability: float  # of the likeliest class
    probabilities: Float[np.ndarray, " classes"] = dataclasses.field(repr=False)
    fps: float = 0.0  # 0 if it is not known
    misfit: str = ""  # why it does not fit the model, and what would cure that
    repairs: dict[str, int] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """Its notes and kinds of repair, as a segment has them. Counts could not be added up."""
        kinds = (kind for kind in self.repairs if kind != cleaning.PADDING)
        return [*self.notes, *(f"Repair removed {kind}." for kind in kinds)]


def likeliest(probabilities: np.ndarray, classes: Sequence[str], threshold: float) -> str:
    best = probabilities.max()
    return classes[int(probabilities.argmax())] if best > 0 and best >= threshold else NO_ACTION


class Stream:
    """Takes a recording bit by bit, and gives each window as soon as its last frame is there.

    Each window is repaired, converted and checked as a clip is. `shape` is that of pushed frames.
    """

    def __init__(
        self,
        score: Score,
        conformer: Conformer,
        shape: ClipShape,
        sliding: Sliding,
        stated: Conventions,
        fps: float | None = None,
    ):
        if fps is not None and not 0 < fps < math.inf:
            raise UserError(f"`fps` must be a positive number, not {fps}.")
        self.sliding = sliding
        self._score, self._conformer, self._shape = score, conformer, shape
        self._stated, self._given_fps = stated, fps
        self._notes: tuple[str, ...]
        self._restart()

    def push(self, joints: Any, confidence: Any = None) -> list[Window]:
        """Takes one frame: [V, C], [people, V, C] with each in their own row, or None if empty.

        A `Clip` is taken for consecutive frames.
        """
        if isinstance(joints, Clip):
            return self.extend(joints)
        return self.extend(clip_from_frame(joints, confidence, self._shape), "The frame")

    def extend(self, clip: Clip, origin: str = "The recording") -> list[Window]:
        """Takes consecutive frames. The first of all say how frames are numbered."""
        with errors_at(origin):
            flat = self._conformer.flattened(clip, self._stated)
            if flat is not clip:
                self._notes = (cleaning.IMAGE_DEPTH,)
            if not self._frames:
                self._first, self._step = clip.start, clip.step
                self._fps = self._given_fps or clip.fps
            self._keep(flat.take(slice(self.sliding.people)))
            window, stride = self.sliding.window, self.sliding.stride
            first = self._covered + stride if self._covered else window
            return self._windows(range(first, self._frames + 1, stride))

    def finish(self) -> list[Window]:
        """Gives a last window for the frames that none has covered, and starts afresh."""
        windows = self._windows([self._frames] if self._frames > self._covered else [])
        self._restart()
        return windows

    def _restart(self) -> None:
        self._pieces: list[Clip] = []
        self._frames = self._covered = 0
        self._first, self._step, self._fps = 0.0, 1.0, 0.0
        self._notes = ()
        self._upright = False  # once that is clear, whoever lies down later is not a misfit

    def _keep(self, piece: Clip) -> None:
        """Empty frames take the layout of those that show somebody."""
        if self._pieces and self._pieces[0].joints.shape[2:] != piece.joints.shape[2:]:
            kept = joined(self._pieces)
            if not piece.joints.any():
                piece = _blank(kept, len(piece))
            elif not kept.joints.any():
                self._pieces = [_blank(piece, len(kept))]
            else:
                raise UserError("its joints or axes are not those of the earlier frames.")
        self._pieces.append(piece)
        self._frames += len(piece)

    def _windows(self, ends: Sequence[int]) -> list[Window]:
        if not ends:
            return []
        kept = joined(self._pieces)
        kept = dataclasses.replace(kept, start=self._frames - len(kept), step=1)
        cuts, windows = self._cuts(kept, ends), []
        while some := [self._unscored(*cut) for cut in itertools.islice(cuts, _SCORED_TOGETHER)]:
            rows = iter(self._score([clip for _, clip in some if clip is not None]))
            windows += [w if clip is None else self._scored(w, next(rows)) for w, clip in some]
        self._covered = ends[-1]
        self._pieces = [kept.take(frames=np.arange(len(kept))[-self.sliding.window :])]
        return windows

    def _cuts(self, kept: Clip, ends: Sequence[int]) -> Iterator[tuple[int | None, Clip]]:
        """Each window's person, and its bodies without empty slots, as in training."""
        offset = int(kept.start)
        for end in ends:
            clip = kept.take(frames=slice(max(end - self.sliding.window, 0) - offset, end - offset))
            present = np.flatnonzero(clip.joints.any((1, 2, 3)))
            if not self.sliding.per_person:
                yield None, clip.take(present)
                continue
            if len(present) > 1 and self._conformer.repairs(self._stated):
                present = cleaning.real_bodies(clip)
            for person in range(len(clip.joints)):
                yield person, clip.take(present[present == person])

    def _unscored(self, person: int | None, cut: Clip) -> tuple[Window, Clip | None]:
        """A window, and the clip to score for it if there is one."""
        found, misfit = Conformed(cut, {}, ()), ""
        if len(cut.joints):
            try:
                found = self._conformer(cut, self._stated, self._upright)
                self._upright = found.upright
            except MisfitError as error:
                misfit = str(error)
        shown = found.clip.start + np.flatnonzero(found.clip.joints.any((0, 2, 3)))
        start, end = self._number(cut.start), self._number(cut.start + len(cut))
        seen = range(start, start)
        if shown.size:
            seen = range(self._number(shown[0]), self._number(shown[-1] + 1))
        zeros = np.zeros(len(self._conformer.spec.classes), np.float32)
        scores = MISFIT if misfit else NO_ACTION, 0.0, zeros
        remarks = misfit, found.repairs, (*self._notes, *found.notes)
        window = Window(start, end, person, seen, *scores, self._fps, *remarks)
        return window, found.clip if shown.size and not misfit else None

    def _scored(self, window: Window, row: np.ndarray) -> Window:
        label = likeliest(row, self._conformer.spec.classes, self.sliding.threshold)
        return dataclasses.replace(
            window, label=label, probability=float(row.max()), probabilities=row
        )

    def _number(self, frame: float) -> int:
        return round(self._first + frame * self._step)


def _blank(like: Clip, frames: int) -> Clip:
    joints = np.zeros((1, frames, *like.joints.shape[2:]))
    return dataclasses.replace(like, joints=joints, confidence=None)
