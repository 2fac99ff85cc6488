"""Prepared recordings: one file of all their frames, from which any stretch can be read."""

import dataclasses
import hashlib
import json
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from skeljax.core.clip import Clip, ClipShape, joined
from skeljax.core.events import Event, within
from skeljax.data import cleaning, conventions
from skeljax.data.labels import name_key, number_classes
from skeljax.data.locking import locked
from skeljax.data.prepared import FORMAT_VERSION, data_root
from skeljax.data.untrimmed.sources import Corpus, Pass, Source
from skeljax.data.unused import refuse_unused
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

BLOCK = 32  # frames that are repaired together, and labelled together, in training and in use
_FRAMES, _INDEX = "frames.bin", "index.json"


class Track(NamedTuple):
    """A recording or a part of it, with the labels of the scene or of one person."""

    id: str
    recording: str
    subject: str
    side: str
    digest: str  # equal for recordings with equal values
    offset: int  # of its first frame in the store, in bytes
    frames: int
    bodies: int  # the rows of each stored frame; 0 if nobody is ever seen
    person: int | None  # the row that the labels belong to
    events: Sequence[Event]
    first: float  # the file's number of the first frame
    step: float
    fps: float

    @property
    def rate(self) -> float:
        """Stored frames a second, or 0."""
        return self.fps / self.step


@dataclasses.dataclass(frozen=True)
class Store:
    """Frames lie one after another, each as float32 [bodies, joints, coordinates + confidence]."""

    folder: Path
    shape: ClipShape
    classes: tuple[str, ...]
    tracks: tuple[Track, ...]
    notes: tuple[str, ...]
    up: str
    estimator: str  # what found the poses, if some recordings are videos

    def read(self, track: Track, start: int, end: int) -> Clip:
        """Those frames of a track. Any that lie outside it are empty."""
        layout = (track.bodies, len(self.shape.skeleton), self.shape.dimensions + 1)
        values = np.zeros((end - start, *layout), np.float32)
        inside = values[max(-start, 0) : max(track.frames - start, 0)]
        with (self.folder / _FRAMES).open("rb") as file:
            file.seek(track.offset + max(start, 0) * values[0].nbytes)
            file.readinto(inside.reshape(-1).data)
        values = values.swapaxes(0, 1)
        confidence = values[..., -1] if self.shape.has_confidence else None
        first = track.first + start * track.step
        return Clip(
            values[..., :-1], self.shape.skeleton, confidence, self.up, track.fps, first, track.step
        )

    def part(self, track: Track, start: int, end: int) -> Track:
        """Those frames of a track, as a track of their own."""
        if end - start == track.frames:
            return track
        first, last = (round(track.first + frame * track.step) for frame in (start, end))
        return track._replace(
            id=f"{track.id}[{first}:{last}]",
            offset=track.offset + start * _frame_bytes(track.bodies, self.shape),
            frames=end - start,
            events=within(track.events, start, end),
            first=track.first + start * track.step,
        )

    def save(self) -> None:
        skeleton = self.shape.skeleton
        shape = vars(self.shape) | {"skeleton": [skeleton.name, skeleton.tree]}
        fields = vars(self) | {"shape": shape, "bytes": (self.folder / _FRAMES).stat().st_size}
        del fields["folder"]
        (self.folder / _INDEX).write_text(json.dumps(fields))

    @classmethod
    def load(cls, folder: Path) -> "Store | None":
        """None if the folder is absent, or is no longer whole."""
        try:
            fields = json.loads((folder / _INDEX).read_bytes())
            if fields.pop("bytes") != (folder / _FRAMES).stat().st_size:
                return None
        except (FileNotFoundError, NotADirectoryError, KeyError, ValueError):
            return None
        skeleton = Skeleton.from_tree(*fields["shape"]["skeleton"])
        tracks = (Track(*row) for row in fields["tracks"])
        typed = {
            "shape": ClipShape(**fields["shape"] | {"skeleton": skeleton}),
            "classes": tuple(fields["classes"]),
            "notes": tuple(fields["notes"]),
            "tracks": tuple(t._replace(events=[Event(*e) for e in t.events]) for t in tracks),
        }
        return cls(folder, **fields | typed)


def open_store(corpus: Corpus, reading: Reading, background: Collection[str]) -> Store:
    """The corpus, prepared under TFDS_DATA_DIR on first use. `background` labels are no class."""
    files = [(file.name, file.size, file.stamp) for file in corpus.files]
    key = repr([FORMAT_VERSION, BLOCK, corpus.version, reading, sorted(background), files])
    name = hashlib.sha256(key.encode()).hexdigest()[:20]
    folder = data_root() / f"{corpus.name}_recordings" / name
    if not Store.load(folder):
        with locked(folder.parent, f"preparing {corpus.name}"):
            if not Store.load(folder):
                print(f"Preparing {corpus.name} in {folder}", file=sys.stderr)
                folder.mkdir(exist_ok=True)
                try:
                    _prepare(corpus, reading, background, folder).save()
                except BaseException:
                    shutil.rmtree(folder)
                    raise
    store = Store.load(folder)
    assert store is not None
    return store


def blocks(pieces: Iterable[Clip]) -> Iterator[Clip]:
    """The same frames in clips of `BLOCK`, of which the last may be shorter."""
    rest: list[Clip] = []
    for piece in pieces:
        clip = joined([*rest, piece])
        rest = [clip.take(frames=slice(at, at + BLOCK)) for at in range(0, len(clip), BLOCK)]
        yield from rest[:-1]
        del rest[:-1]
    yield from rest


def _frame_bytes(bodies: int, shape: ClipShape) -> int:
    return 4 * bodies * len(shape.skeleton) * (shape.dimensions + 1)


def _prepare(corpus: Corpus, reading: Reading, background: Collection[str], folder: Path) -> Store:
    sources = corpus.list_sources()
    classes, _ = number_classes([each.name for s in sources for each in s.actions(background)])
    if not classes:
        raise UserError(f"The recordings have no label but {', '.join(background)}.")
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    tracks = []
    with (folder / _FRAMES).open("wb") as file:
        writer = _Writer(file, reading, corpus.uses)
        for source in sources:
            with errors_at(source.origin):
                tracks += writer.add(source, numbers)
    if not writer.shape:
        raise UserError("Nobody is seen in any recording of the source.")
    notes = list(corpus.notes)
    if empty := [track.id for track in tracks if not track.bodies]:
        notes.append(
            f"Recordings in which nobody is seen: {len(empty):,}, such as {empty[0]}. Where they "
            "are tested, their actions count as missed."
        )
    if writer.repairs:
        notes.append(f"Repair removed {cleaning.listed(writer.repairs)}.")
    notes += writer.notes
    stated = writer.up, writer.estimator
    return Store(folder, writer.shape, tuple(classes), tuple(tracks), tuple(notes), *stated)


class _Writer:
    """Appends recordings to the store, block by block. The first decides layout and axes."""

    def __init__(self, file: IO[bytes], reading: Reading, uses: Collection[str]):
        self._file, self._reading, self._uses = file, reading, uses
        self.shape: ClipShape | None = None
        self.up, self.repairs, self.notes = "", dict[str, int](), dict[str, None]()
        self.estimator = ""

    def add(self, source: Source, classes: dict[str, int]) -> list[Track]:
        pieces, offset = Pass(source), self._file.tell()
        first, bodies = pieces.first, len(pieces.first.joints)
        self.estimator = self.estimator or first.estimator
        for index, block in enumerate(blocks(pieces)):
            if block.joints.any():  # The file keeps zeros wherever nothing is written.
                values = self._values(block, bodies)
                self._file.seek(offset + index * BLOCK * values[0].nbytes)
                self._file.write(values.tobytes())
        frames, bodies = pieces.frames, bodies * (self._file.tell() > offset)
        if self.shape:
            self._file.truncate(self._file.seek(offset + frames * _frame_bytes(bodies, self.shape)))
        about = source.id, source.subject, source.side, pieces.digest
        return [
            Track(
                source.track_id(person),
                *about,
                *(offset, frames, bodies, person),
                source.events(person, pieces, classes),
                *(first.start, first.step, first.fps or self._reading.fps),
            )
            for person in source.labelled_slots
        ]

    def _values(self, block: Clip, bodies: int) -> np.ndarray:
        """The block as it is stored."""
        clip, phrases = cleaning.clean(block, self._reading, in_place=True)
        counts, notes = cleaning.counted(phrases)
        self.repairs |= {kind: self.repairs.get(kind, 0) + count for kind, count in counts.items()}
        self.notes |= dict.fromkeys(notes)
        own = ClipShape(clip.skeleton, clip.joints.shape[-1], True, bodies, len(clip))
        if not self.shape:
            refuse_unused(self._reading, clip, self._uses)
            self.shape, self.up = ClipShape(own.skeleton, own.dimensions, False, 1, BLOCK), clip.up
        shape = self.shape
        if (own.skeleton, own.dimensions) != (shape.skeleton, shape.dimensions):
            raise UserError(
                f"has {own.dimensions}-D joints of {own.skeleton.name}, but the recordings before "
                f"it have {shape.dimensions}-D joints of {shape.skeleton.name}."
            )
        if clip.up and self.up and clip.up != self.up:
            turn = conventions.turn(clip.up, self.up, own.dimensions)
            clip = conventions.transformed(clip, turn, self.up)
        present = min(int(clip.joints.any((1, 2, 3)).sum()), self._reading.slots)
        self.shape = dataclasses.replace(
            shape,
            has_confidence=shape.has_confidence or clip.confidence is not None,
            slots=max(shape.slots, present),
        )
        joints, confidence, _ = own.batch([clip])
        assert confidence is not None
        return np.concatenate([joints[0], confidence[0, ..., None]], -1).swapaxes(0, 1)
