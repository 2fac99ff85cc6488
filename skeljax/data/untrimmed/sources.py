"""Labelled recordings before they are read, and how their labels become events."""

import dataclasses
import hashlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skeljax.core.clip import Clip
from skeljax.core.events import Event, merged
from skeljax.data.labels import name_key
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError, errors_at

if TYPE_CHECKING:  # The datasets import this module.
    from skeljax.data.datasets.spans import Span


class Label(NamedTuple):
    name: str
    span: "Span"
    person: str = ""  # whose action it is; "" for the whole scene's
    row: str = ""  # where it is written


@dataclasses.dataclass(frozen=True)
class Source:
    """A recording that has not been read yet."""

    id: str
    origin: str  # the file, which goes before the message of a UserError from `read`
    read: Callable[[], Iterator[Clip]]  # consecutive pieces, with the same slots
    labels: Sequence[Label]
    subject: str = ""
    side: str = ""  # "train", "validation" or "test", where the source says so
    # Who is in each slot, if labels belong to one body each. A bystander has no name.
    people: Sequence[str] = ()

    def track_id(self, person: int | None) -> str:
        return self.id if person is None else f"{self.id} ({self.people[person]})"

    @property
    def labelled_slots(self) -> list[int | None]:
        """None stands for the whole scene."""
        return [slot for slot, name in enumerate(self.people) if name] or [None]

    def actions(self, background: Collection[str]) -> list[Label]:
        idle = set(map(name_key, background))
        return [label for label in self.labels if name_key(label.name) not in idle]

    def events(self, person: int | None, done: "Pass", classes: Mapping[str, int]) -> list[Event]:
        """One slot's labels, as places among the recording's frames.

        Args:
            person: One of `labelled_slots`.
            done: A finished pass over the recording.
            classes: The number for each `name_key` of a class. Other labels are left out.
        """
        first, frames = done.first, done.frames
        events, who = [], "" if person is None else self.people[person]
        for label in self.labels:
            if name_key(label.name) in classes and name_key(label.person) in ("", name_key(who)):
                with errors_at(label.row or label.name):
                    start, end = label.span.places(first)
                    if start >= frames:
                        last = first.start + (frames - 1) * first.step
                        raise UserError(
                            f"{label.span} starts after the recording's last frame, {last:.0f}. "
                            "Check the units of the labels, or remove this one."
                        )
                events.append(
                    Event(start, min(end or frames, frames), classes[name_key(label.name)])
                )
        return merged(events)


class Pass:
    """Goes through a recording's pieces once, and notes what is known only after that."""

    def __init__(self, source: Source):
        self._rest = source.read()
        self.first, self.frames, self._hash = next(self._rest), 0, hashlib.sha256()

    def __iter__(self) -> Iterator[Clip]:
        for piece in itertools.chain([self.first], self._rest):
            self._hash.update(abs(piece.joints).max(0).tobytes())
            self.frames += len(piece)
            yield piece

    @property
    def digest(self) -> str:
        """Equal for recordings with equal poses, whichever slots their bodies have."""
        return self._hash.hexdigest()[:24]


@dataclasses.dataclass(frozen=True)
class Corpus:
    """A dataset's recordings, which are to untrimmed data what a `Catalogue` is to clips.

    Prepared recordings are reused while `name`, `files`, `version` and the settings stay.
    """

    name: str
    files: Sequence[SourceFile]  # everything that the recordings and their labels depend on
    list_sources: Callable[[], Sequence[Source]]
    version: str = "1"
    notes: Sequence[str] = ()
    uses: Collection[str] = ()  # as in `Catalogue`
