"""Actions as stretches of frames, and how well those that were found match the true ones.

The scores are those of Lea and others ("Temporal convolutional networks for action segmentation
and detection", CVPR 2017). Time without an action counts only in frame accuracy.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

NO_ACTION = "no action"
LOST = 8  # frames for which an action goes on while nobody is seen
OVERLAPS = (10, 25, 50)  # per cent, of a found and a true action's union


class Event(NamedTuple):
    """An action, from the frame `start` up to but not including `end`."""

    start: int
    end: int
    label: int


class Timeline(NamedTuple):
    """The actions of one recording, or of one person in it. Both lists are `merged`."""

    id: str
    frames: int
    truth: Sequence[Event]
    found: Sequence[Event]
    # Where its frames are, as in a `Clip`.
    recording: str = ""
    first: float = 0
    step: float = 1
    fps: float = 0

    def number(self, place: int) -> int:
        """The file's own number of a frame."""
        return round(self.first + place * self.step)


def merged(events: Iterable[Event]) -> list[Event]:
    """The events in order of time. Those of one class that touch or overlap become one."""
    joined: list[Event] = []
    for event in sorted(events, key=lambda event: (event.label, event.start)):
        if joined and joined[-1].label == event.label and event.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(event.end, joined[-1].end))
        else:
            joined.append(event)
    return sorted(joined)


def within(events: Iterable[Event], start: int, end: int) -> list[Event]:
    """What lies in those frames, counted from the first of them."""
    return [
        Event(max(event.start, start) - start, min(event.end, end) - start, event.label)
        for event in events
        if event.start < end and event.end > start
    ]


def as_mask(events: Iterable[Event], frames: int, classes: int) -> Bool[np.ndarray, "T classes"]:
    mask = np.zeros((frames, classes), bool)
    for start, end, label in events:
        mask[start:end, label] = True
    return mask


def from_mask(mask: Bool[np.ndarray, "T classes"], first: int = 0) -> list[Event]:
    """The runs of each class, where the mask begins at the frame `first`."""
    labels, edges = np.nonzero(np.diff(mask.T, axis=1, prepend=False, append=False))
    columns = (first + edges[::2], first + edges[1::2], labels[::2])
    return sorted(map(Event, *(column.tolist() for column in columns)))


def stretches(timeline: Timeline, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames at which anything changes, and the true and the found classes between them."""
    both = (timeline.truth, timeline.found)
    edges = np.unique([0, timeline.frames, *(f for side in both for e in side for f in e[:2])])
    place = {frame: index for index, frame in enumerate(edges.tolist())}
    truth, found = (
        as_mask((Event(place[s], place[e], label) for s, e, label in side), len(edges) - 1, classes)
        for side in both
    )
    return edges, truth, found


def edit_score(truth: Sequence[Event], found: Sequence[Event]) -> float:
    """1 minus the Levenshtein distance of the two orders of actions, over the longer's length."""
    labels, steps = np.array([event.label for event in found]), np.arange(len(found) + 1)
    distances = steps
    for row, event in enumerate(truth, 1):
        kept = np.minimum(distances[1:] + 1, distances[:-1] + (labels != event.label))
        distances = np.minimum.accumulate(np.append(row, kept) - steps) + steps
    return float(1 - distances[-1] / max(len(truth), len(found), 1))


def best_overlaps(truth: Sequence[Event], found: Sequence[Event]) -> np.ndarray:
    """For each true action, the greatest overlap of a found one that matches no other better."""
    starts, ends, labels = np.array(truth, int).reshape(-1, 3).T
    best = np.zeros(len(truth))
    for start, end, label in found if truth else ():
        shared = np.minimum(end, ends) - np.maximum(start, starts)
        overlaps = (labels == label) * shared / (np.maximum(end, ends) - np.minimum(start, starts))
        nearest = overlaps.argmax()
        best[nearest] = max(best[nearest], overlaps[nearest])
    return best


def metrics(timelines: Sequence[Timeline], classes: Sequence[str]) -> dict[str, Any]:
    """Shares from 0 to 1. A share of nothing is None, but F1 is 1 where nothing is there or found.

    A frame is right if it has exactly its true labels. The edit score is the mean over the
    timelines, and everything else is counted over all of them together.
    """
    count, right, frames = len(classes), 0, np.zeros((3, len(classes)), int)
    for timeline in timelines:
        edges, truth, found = stretches(timeline, count)
        right += np.diff(edges) @ (truth == found).all(1)
        frames += np.diff(edges) @ np.stack([truth & found, truth, found])
    labels = np.array([event.label for each in timelines for event in each.truth], int)
    guesses = np.array([event.label for each in timelines for event in each.found], int)
    overlaps = np.concatenate([best_overlaps(each.truth, each.found) for each in timelines])
    events = [np.bincount(x, minlength=count) for x in (labels[overlaps >= 0.5], labels, guesses)]
    total = len(labels) + len(guesses)
    return {
        "frame_accuracy": float(right / sum(each.frames for each in timelines)),
        "edit": float(np.mean([edit_score(each.truth, each.found) for each in timelines])),
        **{
            f"f1_{least}": 2 * int((overlaps >= least / 100).sum()) / total if total else 1.0
            for least in OVERLAPS
        },
        "per_class": {
            name: {"actions": int(events[1][label]), "found": int(events[2][label])}
            | _shares("", *(column[label] for column in events))
            | _shares("frame_", *frames[:, label])
            for label, name in enumerate(classes)
        },
    }


def _shares(prefix: str, hits: int, true: int, found: int) -> dict[str, float | None]:
    return {
        f"{prefix}precision": float(hits / found) if found else None,
        f"{prefix}recall": float(hits / true) if true else None,
    }
