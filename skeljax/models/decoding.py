"""From each frame's probabilities to its labels. A label depends only on frames within `reach`."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from skeljax.core import events
from skeljax.core.events import LOST, Event, Timeline

Probabilities = Float[np.ndarray, "*people T classes"]  # all zero where nobody is seen
Active = Bool[np.ndarray, "*people T classes"]
LONGEST = 24  # frames: the cap on a class's least duration, which bounds the delay
# The candidates. Where validation cannot tell them apart, the earlier one is kept.
_CHOICES = {
    "smoothing": (2, 0, 4, 7),
    "threshold": (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8),
    "share": (0.5, 0.75, 0.25, 0),
    "gap": (4, 0, 8),
}
_WORTHWHILE = 0.5  # actions by which a candidate has to be better


@dataclasses.dataclass(frozen=True)
class Decoding:
    """The rules that turn probabilities into labels. Lengths are in frames."""

    smoothing: int  # probabilities are averaged over so many frames on either side
    threshold: float  # the least probability of an action
    least: tuple[int, ...]  # for each class, the shortest action that is believed
    gap: int  # the longest pause within an action

    @classmethod
    def plain(cls, classes: int) -> "Decoding":
        """A threshold alone, without smoothing or least durations."""
        return cls(0, 0.5, (1,) * classes, 0)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.array(value, np.float32) for name, value in vars(self).items()}

    @classmethod
    def of(cls, weights: Mapping[str, Any], pace: float = 1) -> "Decoding":
        """A model's decoding, for a recording with `pace` times the frame rate of training."""
        smoothing, threshold, least, gap = (
            np.asarray(weights[f"head/decoding/{field.name}"]).tolist()
            for field in dataclasses.fields(cls)
        )
        least = tuple(max(round(pace * frames), 1) for frames in least)
        return cls(round(pace * smoothing), round(threshold, 6), least, round(pace * gap))

    @property
    def reach(self) -> int:
        """The frames on either side that a frame's label can depend on."""
        return max(self.smoothing, LOST) + max(self.least) - 1 + self.gap

    def __call__(self, probabilities: Probabilities, overlapping: bool) -> Active:
        seen = np.asarray(probabilities.any(-1, keepdims=True))
        smooth = _mean(probabilities, seen, self.smoothing)
        if not seen.all():
            bridged = _closed(seen, LOST) * _mean(probabilities, seen, LOST)
            smooth = np.where(seen, smooth, bridged)
        likely = smooth if overlapping else smooth.sum(-1, keepdims=True) * _greatest(smooth)
        active = (likely >= self.threshold) & (likely > 0)
        for frames in set(self.least):
            own = np.equal(self.least, frames)
            active[..., own] = ndimage.binary_opening(active[..., own], _line(frames, active))
        closed = _closed(active, self.gap)
        return closed if overlapping else closed & _greatest(closed * (1 + smooth + active))


def choose(
    validation: Sequence[tuple[Probabilities, Sequence[Event]]],
    training: Sequence[Event],
    classes: Sequence[str],
    overlapping: bool,
) -> Decoding:
    """The decoding with the best mean of frame accuracy and F1, found one setting at a time.

    Args:
        validation: Each held-out recording's probabilities, and its true actions.
        training: A class's least duration is a share of that of its short actions among these.
        classes: Their names.
        overlapping: Whether a frame may have several labels.
    """
    short = [
        np.quantile([e.end - e.start for e in training if e.label == label] or [1], 0.1)
        for label in range(len(classes))
    ]

    def decoding(smoothing: int, threshold: float, share: float, gap: int) -> Decoding:
        least = np.clip(share * np.array(short), 1, LONGEST).astype(int)
        return Decoding(smoothing, threshold, tuple(least.tolist()), gap)

    def merit(choice: Mapping[str, Any]) -> float:
        decode = decoding(**choice)
        timelines = [
            Timeline("", len(scores), truth, events.from_mask(decode(scores, overlapping)))
            for scores, truth in validation
        ]
        found = events.metrics(timelines, classes)
        return (found["frame_accuracy"] + found["f1_50"]) / 2

    best: dict[str, Any] = {name: values[0] for name, values in _CHOICES.items()}
    if actions := sum(len(truth) for _, truth in validation):
        record = merit(best)
        for _, (name, values) in itertools.product(range(2), _CHOICES.items()):
            for choice in [best | {name: value} for value in values if value != best[name]]:
                if (score := merit(choice)) > record + _WORTHWHILE / actions:
                    best, record = choice, score
    return decoding(**best)


def _line(frames: int, like: np.ndarray) -> np.ndarray:
    return np.ones((*[1] * (like.ndim - 2), frames, 1), bool)


def _mean(probabilities: Probabilities, seen: np.ndarray, reach: int) -> Probabilities:
    """Over the frames within reach that show somebody."""
    total, count = (
        ndimage.correlate1d(x, np.ones(2 * reach + 1), -2, np.float32, "constant")
        for x in (probabilities, seen.astype(np.float32))
    )
    return total / np.maximum(count, 1)


def _closed(mask: Active, gap: int) -> Active:
    """With the pauses of at most so many frames filled."""
    widths = [*[(0, 0)] * (mask.ndim - 2), (gap, gap), (0, 0)]
    closed = ndimage.binary_closing(np.pad(mask, widths), _line(gap + 1, mask))
    return closed[..., gap : gap + mask.shape[-2], :]


def _greatest(values: np.ndarray) -> Active:
    return np.arange(values.shape[-1]) == values.argmax(-1)[..., None]
