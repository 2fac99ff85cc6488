"""Splits recordings for training, validation and the test. A lone one is split in time."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np

from skeljax.core.events import NO_ACTION, Event
from skeljax.data import groups
from skeljax.data.catalogue import Index
from skeljax.data.labels import name_key
from skeljax.data.own_split import TEST_SHARE, own_split
from skeljax.data.split import hold_out
from skeljax.data.untrimmed.store import Store, Track
from skeljax.errors import UserError
from skeljax.settings import Reading

PARTS = 20  # into which recordings are cut at least, where none can be held out whole
_IN_TIME = (
    "No subject or recording can be held out whole, so parts of the recordings are tested. New "
    "people may score lower."
)


def with_sides(
    store: Store, reading: Reading, fold: int, folds: str
) -> tuple[list[Track], list[str], int]:
    """The tracks with their sides, notes on the split, and the number of its folds.

    They are split as a user's clips are, with each action and each pause for a clip. Tracks that
    must stay together get one `subject`.
    """
    index, owners = _segments(store.tracks, store.classes)
    subjects = index.groups
    if reading.keep_copies_together and not any(subjects):
        subjects = groups.people_in_names(index)
    links = [subjects, index.ids, groups.twins(index)]
    links += [np.array(groups.originals(index.ids.tolist(), ()))] * reading.keep_copies_together
    together = groups.connected(*links)
    first = np.unique(owners, return_index=True)[1]
    tracks = [
        track._replace(subject=str(group), side="train")
        for track, group in zip(store.tracks, together[first], strict=True)
    ]
    is_open = not folds and set(index.sides) <= {"", "train"}
    if is_open and not hold_out(index.labels, together, TEST_SHARE, fold).any():
        return _by_parts(store, tracks, TEST_SHARE, "test", fold), [_IN_TIME], 0
    try:
        split = own_split(index, together, subjects, reading, fold, folds, fold)
    except UserError as error:
        raise UserError(str(error).replace("clip", "segment")) from error
    assert split.validation is not None
    sides = np.select([split.test, split.validation], ["test", "validation"], "train")[first]
    tracks = [track._replace(side=str(side)) for track, side in zip(tracks, sides, strict=True)]
    notes = [note.replace("clip", "segment") for note in split.notes if "validation" not in note]
    trained = {track.digest for track in tracks if track.side != "test" and track.bodies}
    if copies := [track.id for track in tracks if track.side == "test" and track.digest in trained]:
        notes.append(
            f"Test recordings identical to a training one: {len(copies):,}, such as {copies[0]}."
        )
    return tracks, notes, split.folds


def held_out(
    store: Store, tracks: Sequence[Track], share: float, side: str, by_subject: bool
) -> list[Track]:
    """The training tracks, of which about `share` has moved to another side.

    That is whole subjects or recordings, or else parts of the recordings.
    """
    index, owners = _segments(tracks, store.classes)
    held = hold_out(index.labels, index.groups if by_subject else index.ids, share, 0)
    if not held.any() or (not by_subject and held.mean() > 1.5 * share):
        return _by_parts(store, tracks, share, side)
    chosen = set(owners[held].tolist())
    return [track._replace(side=side) if i in chosen else track for i, track in enumerate(tracks)]


def _by_parts(
    store: Store, tracks: Sequence[Track], share: float, side: str, seed: int = 0
) -> list[Track]:
    """Moves parts of the recordings to another side, with about `share` of each class's actions.

    The ends alone would not do, since people often record one class after another.
    """
    together = collections.defaultdict(list)  # the tracks of each person in the same frames
    for track in tracks:
        together[track.recording, track.first].append(track)
    length = sum(own[0].frames for own in together.values()) / max(PARTS, 5 * len(store.classes))
    edges = {key: _cuts(own, length) for key, own in together.items()}
    pieces = [
        (track, *frames)
        for track in tracks
        for frames in itertools.pairwise(edges[track.recording, track.first])
    ]
    parts = [store.part(*piece) for piece in pieces]
    index, owners = _segments(parts, store.classes)
    names = np.array([f"{part.recording} {part.first}" for part in parts])
    held = np.isin(
        np.arange(len(parts)), owners[hold_out(index.labels, names[owners], share, seed)]
    )
    moved: list[tuple[Track, int, int]] = []
    for (track, start, end), is_held in zip(pieces, held, strict=True):
        new = side if is_held else track.side
        if start and moved[-1][0].side == new:  # It goes on from the part before.
            start = moved.pop()[1]
        moved.append((track._replace(side=new), start, end))
    return [store.part(*each) for each in moved]


def _cuts(tracks: Sequence[Track], length: float) -> list[int]:
    """Frames about `length` apart that cut no action, with the first and the end."""
    frames, reached, free = tracks[0].frames, 0, []
    for start, end, _ in sorted([*(e for t in tracks for e in t.events), Event(frames, frames, 0)]):
        if reached <= start:
            count = max(round((start - reached) / length), 1)
            free += np.linspace(reached, start, 2 * count + 1)[1::2].astype(int).tolist()
        reached = max(reached, end)
    cuts = [0]
    for frame in free:
        if cuts[-1] + 0.75 * length <= frame <= frames - length / 2:
            cuts.append(frame)
    return [*cuts, frames]


def _segments(tracks: Sequence[Track], classes: Sequence[str]) -> tuple[Index, np.ndarray]:
    """An index of every action and pause, named after its recording, and each one's track."""
    rows = []
    for owner, track in enumerate(tracks):
        reached = 0
        for start, end, label in [*track.events, (track.frames, track.frames, None)]:
            rows += [(owner, len(classes))] * (start > reached) + [(owner, label)] * (end > start)
            reached = max(reached, end)
    owners, labels = np.array(rows).T
    about = np.array([(t.recording, name_key(t.subject), t.side, t.digest) for t in tracks])
    ids, subjects, sides, digests = about[owners].T
    bodies = np.array([track.bodies for track in tracks])[owners]
    return Index((*classes, NO_ACTION), ids, labels, subjects, sides, digests, bodies), owners
