"""How often and for how long each action happens in a recording."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from skeljax.inference.segments import Segment, whose


@dataclasses.dataclass(frozen=True)
class Tally:
    """One action of one person. Lengths are in the recording's own frame numbers."""

    person: int | None
    label: str
    count: int = 0
    total: int = 0
    first: int | None = None  # where it first starts
    fps: float = 0.0  # 0 if it is not known
    name: str = ""  # the file's own for the person, if it has one

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    def row(self) -> dict[str, Any]:
        """What `predict --summary` prints. With a frame rate, it has seconds too."""
        row = whose(self.person, self.name)
        frames = {"total": self.total, "mean": self.mean, "first": self.first}
        seconds = {
            f"{key}_seconds": None if value is None else round(value / self.fps, 3)
            for key, value in frames.items()
            if self.fps
        }
        return row | {"label": self.label, "count": self.count} | frames | seconds


def summary(segments: Iterable[Segment], classes: Sequence[str]) -> list[Tally]:
    """A tally for every class and person, also of the actions that never happen."""
    people: dict[int | None, dict[str, Tally]] = {}
    for segment in segments:
        person, label = segment.person, segment.label
        if person not in people:
            people[person] = {
                each: Tally(person, each, fps=segment.fps, name=segment.name) for each in classes
            }
        if segment.probability is not None:
            tally = people[person][label]
            people[person][label] = dataclasses.replace(
                tally,
                count=tally.count + 1,
                total=tally.total + segment.end - segment.start,
                first=segment.start if tally.first is None else tally.first,
            )
    return [
        tally
        for person in sorted(people, key=lambda p: p or 0)
        for tally in people[person].values()
    ]
