"""Recordings as a dataset. Its examples are stretches of frames around evenly spaced places."""

import dataclasses
import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool

from skeljax.core.clip import Batch, Clip
from skeljax.core.events import Event, as_mask, within
from skeljax.data.dataset import Dataset
from skeljax.data.untrimmed.store import BLOCK, Store, Track

IMPRECISION = 0.25  # of the shorter action: a smaller overlap is only an inexact boundary


class Stretches(NamedTuple):
    clips: Batch
    labels: Bool[Any, "B T classes"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recordings(Dataset):
    """`fetch` gives a block of frames at each place, and `stretches` longer ones with labels.

    In `labels`, an idle place has the number after the last class's.
    """

    unit: ClassVar = "stretches"

    store: Store
    tracks: tuple[Track, ...]
    places: np.ndarray  # int [N, 2]: a track, and a frame of it
    spacing: int  # frames from one place to the next
    fps: float  # the usual rate of the training frames, or 0

    def side(self, *names: str) -> list[Track]:
        return [track for track in self.tracks if track.side in names]

    @property
    def overlapping(self) -> bool:
        """Whether training recordings have several actions at once."""
        return any(_overlap(track.events) for track in self.side("train", "validation"))

    def stretches(self, batches: Iterable[np.ndarray], frames: int) -> Iterator[Stretches]:
        """So many frames around each place, at the usual rate."""
        shape = dataclasses.replace(self.shape, max_frames=frames)
        for batch in batches:
            clips, labels = zip(*(self._stretch(i, frames) for i in batch), strict=True)
            yield Stretches(shape.batch(clips), np.stack(labels))

    def _stretch(self, position: int, frames: int) -> tuple[Clip, np.ndarray]:
        number, middle = self.places[position]
        track = self.tracks[number]
        pace = track.rate / self.fps if track.rate and self.fps else 1
        index = (np.arange(frames) * pace).astype(int)
        start, length = middle - index[-1] // 2, index[-1] + 1
        clip = self.store.read(track, start, start + length).take(frames=index)
        labels = as_mask(within(track.events, start, start + length), length, len(self.classes))
        return focused(clip, track.person), labels[index]


def focused(clip: Clip, person: int | None) -> Clip:
    """The bodies that are there. One person comes first, and then the others from the nearest."""
    seen = np.asarray(clip.joints.any(-1))
    present = np.flatnonzero(seen.any((1, 2)))
    if person is None:
        return clip.take(present)
    if person not in present:
        return clip.take(present[:0])
    middles = clip.joints[present].sum((1, 2)) / seen[present].sum((1, 2))[:, None]
    distances = np.linalg.norm(middles - middles[present == person], axis=1)
    return clip.take(present[np.lexsort([distances, present != person])])


def recordings(
    name: str, store: Store, tracks: Sequence[Track], notes: Sequence[str], folds: int = 1
) -> Recordings:
    """The dataset of tracks that have their sides."""
    trained = [track for track in tracks if track.side == "train"]
    # An epoch grows with the square root of the data, until it sees each frame about once.
    spacing = int(np.clip(math.sqrt(sum(track.frames for track in trained)) / 3.5, 8, 4 * BLOCK))
    rates = sorted(track.rate for track in trained if track.rate)
    places = np.array(
        [
            (number, middle)
            for number, track in enumerate(tracks)
            for middle in range(min(spacing, track.frames) // 2, track.frames, spacing)
        ]
    )

    def block(number: int, middle: int) -> Clip:
        track = tracks[number]
        return focused(store.read(track, middle - BLOCK // 2, middle + BLOCK // 2), track.person)

    def label(number: int, middle: int) -> int:
        events = within(tracks[number].events, middle, middle + 1)
        return events[0].label if events else len(store.classes)

    about = np.array([(t.id, t.subject, t.side, t.digest) for t in tracks])
    ids, groups, sides, digests = about[places[:, 0]].T
    contents = [store.classes, [(t.id, t.side == "test", t.digest, t.events) for t in tracks]]
    return Recordings(
        name=name,
        shape=store.shape,
        classes=store.classes,
        ids=np.char.add(ids, np.char.mod(" at %d", places[:, 1])),
        labels=np.array([label(*place) for place in places], np.int32),
        bodies=np.array([len(block(*place).joints[: store.shape.slots]) for place in places]),
        groups=groups,
        digests=digests,
        train=np.flatnonzero(sides == "train"),
        test=np.flatnonzero(sides == "test"),
        validation=np.flatnonzero(sides == "validation"),
        fetch=lambda batches: (
            store.shape.batch([block(*places[i]) for i in batch]) for batch in batches
        ),
        fingerprint=hashlib.sha256(repr(contents).encode()).hexdigest(),
        notes=tuple(notes),
        folds=folds,
        up=store.up,
        estimator=store.estimator,
        store=store,
        tracks=tuple(tracks),
        places=places,
        spacing=spacing,
        fps=rates[len(rates) // 2] if rates else 0.0,
    )


def _overlap(events: Sequence[Event]) -> bool:
    """Whether an action lies inside another, or shares more than `IMPRECISION` with it."""
    earlier = Event(0, 0, 0)
    for event in events:
        shorter = min(earlier.end - earlier.start, event.end - event.start)
        shared, is_inside = min(earlier.end, event.end) - event.start, event.end <= earlier.end
        if is_inside or shared > max(IMPRECISION * shorter, 1):
            return True
        earlier = event
    return False
