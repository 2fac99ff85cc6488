"""Slides a window over frames as they arrive. Files and live streams both go through this."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip, ClipShape
from skeljax.data.readers.recording import MAX_FRAMES, MAX_PEOPLE
from skeljax.errors import UserError
from skeljax.inference.inputs import clip_from_frame

NO_ACTION = "no action"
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


@dataclasses.dataclass(frozen=True)
class Window:
    """The scores of the frames from `start` up to `end`. With nobody there, they are all zero."""

    start: int
    end: int
    person: int | None  # from 0; None where everybody is scored together
    seen: range  # from the first frame that shows somebody to the last
    label: str
    probability: float  # of the likeliest class
    probabilities: Float[np.ndarray, " classes"] = dataclasses.field(repr=False)


def likeliest(probabilities: np.ndarray, classes: Sequence[str], threshold: float) -> str:
    best = probabilities.max()
    return classes[int(probabilities.argmax())] if best > 0 and best >= threshold else NO_ACTION


class Stream:
    """Takes a recording bit by bit, and gives each window as soon as its last frame is there."""

    def __init__(self, score: Score, shape: ClipShape, classes: Sequence[str], sliding: Sliding):
        self.sliding = sliding
        self._score, self._shape, self._classes = score, shape, classes
        self._restart()

    def push(self, joints: Any, confidence: Any = None) -> list[Window]:
        """Takes one frame: [V, C], [people, V, C] with each in their own row, or None if empty."""
        return self.extend(clip_from_frame(joints, confidence, self._shape))

    def extend(self, clip: Clip) -> list[Window]:
        """Takes consecutive frames that are on the model's skeleton."""
        self._pieces.append(clip.take(slice(self.sliding.people)))
        self._frames += len(clip)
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

    def _windows(self, ends: Sequence[int]) -> list[Window]:
        if not ends:
            return []
        kept = joined(self._pieces)
        cuts, windows = self._cuts(kept, ends), []
        while some := list(itertools.islice(cuts, _SCORED_TOGETHER)):
            rows = iter(self._score([clip for *_, clip in some if len(clip.joints)]))
            for start, person, clip in some:
                shown = start + np.flatnonzero(clip.joints.any((0, 2, 3)))
                row = next(rows) if shown.size else np.zeros(len(self._classes), np.float32)
                seen = range(shown[0], shown[-1] + 1) if shown.size else range(start, start)
                label = likeliest(row, self._classes, self.sliding.threshold)
                end = start + len(clip)
                windows.append(Window(start, end, person, seen, label, float(row.max()), row))
        self._covered = ends[-1]
        self._pieces = [kept.take(frames=np.arange(len(kept))[-self.sliding.window :])]
        return windows

    def _cuts(self, kept: Clip, ends: Sequence[int]) -> Iterator[tuple[int, int | None, Clip]]:
        """Each window's start, its person, and its bodies without empty slots, as in training."""
        offset = self._frames - len(kept)
        for end in ends:
            start = max(end - self.sliding.window, 0)
            clip = kept.take(frames=slice(start - offset, end - offset))
            present = np.flatnonzero(clip.joints.any((1, 2, 3)))
            if self.sliding.per_person:
                for person in range(len(clip.joints)):
                    yield start, person, clip.take(present[present == person])
            else:
                yield start, None, clip.take(present[: self._shape.slots])


def joined(pieces: Sequence[Clip]) -> Clip:
    """Consecutive clips as one. They may differ in their number of bodies, and in confidence."""
    skeleton, axes = pieces[0].skeleton, pieces[0].joints.shape[-1]
    bodies = max(len(piece.joints) for piece in pieces)
    joints, confidence = [], []
    for piece in pieces:
        padded = ClipShape(skeleton, axes, True, bodies, len(piece)).batch([piece])
        assert padded.confidence is not None
        joints.append(padded.joints[0])
        confidence.append(padded.confidence[0])
    return Clip(np.concatenate(joints, 1), skeleton, np.concatenate(confidence, 1))
