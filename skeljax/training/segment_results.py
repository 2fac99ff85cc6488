"""The results of finding actions in untrimmed recordings, as files and as text."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skeljax.core import events, files, tables
from skeljax.core.events import Event, Timeline
from skeljax.errors import UserError

FILE = "segments.json"
MEASURES = {
    "frame_accuracy": "frame accuracy",
    "edit": "edit",
    **{f"f1_{least}": f"F1@{least / 100:g}" for least in events.OVERLAPS},
}


class Timelines(NamedTuple):
    """What a model found in each scored recording, beside the truth. Frames count from 0."""

    model: str  # the checksum of its weights
    classes: Sequence[str]
    timelines: Sequence[Timeline]

    def save(self, folder: Path) -> None:
        rows = [timeline._asdict() for timeline in self.timelines]
        files.write_json(folder / FILE, self._asdict() | {"timelines": rows})

    @classmethod
    def load(cls, folder: Path) -> "Timelines | None":
        """None where there are none that can be read."""
        with contextlib.suppress(UserError, OSError, KeyError, TypeError):
            stored = files.read_json(folder / FILE)
            timelines = [
                Timeline(**row | {key: [Event(*e) for e in row[key]] for key in ("truth", "found")})
                for row in stored["timelines"]
            ]
            return cls(stored["model"], tuple(stored["classes"]), timelines)
        return None

    def results(self, run: str) -> dict[str, Any]:
        """The part of results.json that holds the scores."""
        scores = events.metrics(self.timelines, self.classes)
        return {
            "recordings": len(self.timelines),
            "frames": sum(timeline.frames for timeline in self.timelines),
            "segments": scores,
            "runs": {run: {name: scores[name] for name in MEASURES}},
        }


def score_cells(scores: Mapping[str, Any]) -> list[list[str]]:
    """The headings, and the scores in per cent."""
    return [[*MEASURES.values()], [_percent(scores[name]) for name in MEASURES]]


def class_cells(scores: Mapping[str, Any]) -> list[list[str]]:
    """The headings, and a line for each class."""
    counts, shares = (
        ("actions", "found"),
        ("precision", "recall", "frame_precision", "frame_recall"),
    )
    return [["class", *(key.replace("_", " ") for key in (*counts, *shares))]] + [
        [name, *(f"{row[key]:,}" for key in counts), *(_percent(row[key]) for key in shares)]
        for name, row in scores["per_class"].items()
    ]


def describe(scores: Mapping[str, Any], per_class: bool) -> list[str]:
    headings, values = score_cells(scores)
    lines = [tables.aligned([["", *headings], ["%", *values]])]
    return [*lines, tables.aligned(class_cells(scores))] if per_class else lines


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}"
