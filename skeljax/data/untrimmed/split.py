"""Which recordings are tested, and which choose the decoding. A lone one is split in time."""

from collections.abc import Sequence

import numpy as np

from skeljax.core.events import NO_ACTION
from skeljax.data import groups
from skeljax.data.catalogue import Index
from skeljax.data.labels import name_key
from skeljax.data.own_split import TEST_SHARE, own_split
from skeljax.data.split import hold_out
from skeljax.data.untrimmed.store import Store, Track
from skeljax.errors import UserError
from skeljax.settings import Reading

_IN_TIME = (
    "No subject or recording can be held out whole, so the end of each recording is tested. New "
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
        if fold != 1:
            raise UserError(f"is split in time, so there is no fold {fold}. Leave fold at 1.")
        return with_ends(store, tracks, TEST_SHARE, "test"), [_IN_TIME], 1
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

    That is whole subjects or recordings, or else the end of each recording.
    """
    index, owners = _segments(tracks, store.classes)
    held = hold_out(index.labels, index.groups if by_subject else index.ids, share, 0)
    if not held.any() or (not by_subject and held.mean() > 1.5 * share):
        return with_ends(store, tracks, share, side)
    chosen = set(owners[held].tolist())
    return [track._replace(side=side) if i in chosen else track for i, track in enumerate(tracks)]


def with_ends(store: Store, tracks: Sequence[Track], share: float, side: str) -> list[Track]:
    """Cuts about `share` off the end of each recording, but never a class's first action.

    A cut that falls in an action moves to its end, if that is near.
    """
    cuts = {track.recording: round((1 - share) * track.frames) for track in tracks}
    known = {e.label for t in tracks for e in t.events if e.start < cuts[t.recording]}
    for track in tracks:
        for start, end, label in track.events:
            is_cut = start < cuts[track.recording] and end < (1 - share / 2) * track.frames
            if is_cut or label not in known:
                known.add(label)
                cuts[track.recording] = max(cuts[track.recording], end)
    parts = []
    for track in tracks:
        if 0 < (cut := cuts[track.recording]) < track.frames:
            rest = store.part(track, cut, track.frames)
            parts += [store.part(track, 0, cut), rest._replace(side=side)]
        else:
            parts.append(track)
    return parts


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
