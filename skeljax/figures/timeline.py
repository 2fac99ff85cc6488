"""Actions as coloured bars along time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from skeljax.core.events import NO_ACTION, Event
from skeljax.figures.style import COLOURS, figure, short
from skeljax.inference.segments import Segment

_MORE = matplotlib.colormaps["tab20b"]  # five hues in four shades each
_PALETTE = [
    *map(to_rgb, COLOURS[:6]),
    *(_MORE(4 * hue + shade)[:3] for shade in (0, 3, 1) for hue in range(5)),
]
_LETTER = 0.062  # inches, of the names in the bars


class Bars(NamedTuple):
    """Named rows of actions, in a recording's own frame numbers."""

    rows: Mapping[str, Sequence[Event]]
    classes: Sequence[str]
    start: float
    end: float

    @classmethod
    def of(cls, segments: Sequence[Segment], classes: Sequence[str]) -> "Bars":
        """A row for each person that a model's segments tell apart."""
        rows: dict[str, list[Event]] = {}
        for each in sorted(segments, key=lambda each: (each.person or 0, each.start)):
            row = rows.setdefault("" if each.person is None else f"person {each.person}", [])
            if each.probability is not None:
                row.append(Event(each.start, each.end, classes.index(each.label)))
        return cls(rows, classes, min(s.start for s in segments), max(s.end for s in segments))

    def at(self, frame: float) -> str:
        """The actions that are under way."""
        now = (e.label for row in self.rows.values() for e in row if e.start <= frame < e.end)
        return ", ".join(self.classes[label] for label in dict.fromkeys(now)) or NO_ACTION


def colour(label: int) -> tuple[float, float, float]:
    return _PALETTE[label % len(_PALETTE)]


def draw(axes: Axes, bars: Bars, inches: float) -> None:
    """A bar has its class's name where that fits, in axes that are about so many inches wide."""
    for row, events in enumerate(bars.rows.values()):
        axes.barh(row, bars.end - bars.start, 0.86, bars.start, color="#f1f3f4")
        shown = [event for event in events if event.end > bars.start and event.start < bars.end]
        lanes = _lanes(shown)
        height = 0.86 / (max(lanes, default=0) + 1)
        for (start, end, label), lane in zip(shown, lanes, strict=True):
            left, right = max(start, bars.start), min(end, bars.end)
            top, name = row - 0.43 + lane * height, short(bars.classes[label], 24)
            axes.broken_barh([(left, right - left)], (top, height), color=colour(label), lw=0)
            if (right - left) / (bars.end - bars.start) * inches > _LETTER * len(
                name
            ) and height > 0.4:
                ink = "black" if sum(colour(label)) > 1.6 else "white"
                middle = (left + right) / 2, top + height / 2
                axes.text(*middle, name, ha="center", va="center_baseline", size=7, color=ink)
    axes.set(xlim=(bars.start, bars.end), ylim=(len(bars.rows) - 0.5, -0.5))
    axes.set_yticks(range(len(bars.rows)), bars.rows)
    axes.tick_params(labelsize=7, left=False)
    axes.spines[["left", "bottom"]].set_visible(False)


def timelines(named: Mapping[str, Bars]) -> Figure:
    """One under another, with a legend of the classes that they have."""
    classes = next(iter(named.values())).classes
    labels = sorted({e.label for bars in named.values() for row in bars.rows.values() for e in row})
    drawn = figure(10, 0.95 * len(named) + 0.4 + 0.19 * -(-len(labels) // 5))
    grid = drawn.subplots(len(named), squeeze=False)[:, 0]
    for axes, (name, bars) in zip(grid, named.items(), strict=True):
        draw(axes, bars, inches=9.4)
        axes.set_title(short(name, 90), loc="left", fontsize=9, pad=3)
    axes.set_xlabel("frame")
    patches = [Patch(color=colour(label)) for label in labels]
    names = [short(classes[label], 24) for label in labels]
    drawn.legend(patches, names, loc="outside upper center", ncols=5)
    return drawn


def _lanes(events: Sequence[Event]) -> list[int]:
    """Each action takes the first lane that is free when it starts."""
    free: dict[int, int] = {}
    lanes = []
    for start, end, _ in events:
        lanes.append(next((lane for lane in free if free[lane] <= start), len(free)))
        free[lanes[-1]] = end
    return lanes
