"""Charts of a run's progress and of its accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from skeljax.core.scores import Scores
from skeljax.figures.style import BLUE, RED, figure, short

MOST_CHANGES = 15  # gains that are named, and losses


def learning_curves(metrics: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    """A line for each run. Validation has a row of its own, if any run was validated."""
    panels = [
        (prefix + measure, f"{side} {measure}{unit}", scale)
        for prefix, side in (("", "Training"), ("validation_", "Validation"))
        for measure, unit, scale in (("loss", "", 1), ("accuracy", " (%)", 100))
        if any(prefix + measure in each for records in metrics.values() for each in records)
    ]
    rows = -(-len(panels) // 2)
    drawn = figure(9, 3 * rows)
    for place, (key, title, scale) in enumerate(panels, 1):
        axes = drawn.add_subplot(rows, 2, place)
        for records in metrics.values():  # A run without this metric still takes its colour.
            points = [(each["epoch"], scale * each[key]) for each in records if key in each]
            axes.plot(*np.reshape(points, (-1, 2)).T, marker="." if len(points) < 20 else "")
        axes.set(title=title, xlabel="epoch", ylim=(0, 102 if scale == 100 else None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
    drawn.legend(axes.lines, map(short, metrics), loc="outside right upper")
    return drawn


def bars(
    names: Sequence[str], values: Sequence[float], marks: Sequence[str], measure: str
) -> Figure:
    """A named bar for each value, from the top down, with its mark at the end."""
    drawn = figure(9, 0.7 + 0.23 * len(names))
    axes, rows = drawn.subplots(), range(len(names))
    axes.bar_label(
        axes.barh(rows, values, color=[RED if v < 0 else BLUE for v in values]), marks, padding=3
    )
    axes.set_yticks(rows, names)
    axes.set(xlabel=measure, ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.margins(x=0.12)
    return drawn


def accuracies(rows: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Each run's top-1 as a point, on the line of its interval."""
    top1 = 100 * np.array([row["top1"] for row in rows.values()])
    low, high = 100 * np.transpose([row["top1_interval"] for row in rows.values()])
    drawn = figure(9, 0.8 + 0.25 * len(rows))
    axes, places = drawn.subplots(), range(len(rows))
    axes.hlines(places, low, high, color=BLUE)
    axes.plot(top1, places, "o", color=BLUE, clip_on=False)
    axes.set_yticks(places, [*map(short, rows)])
    axes.set(xlabel="top-1 (%), with its 95 % interval", ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x", alpha=0.25)
    return drawn


def class_gains(before: Scores, after: Scores) -> dict[str, float]:
    """The points of top-1 by which each class changed, if it did; the greatest gain comes first."""
    old, new = before.metrics()["per_class"], after.metrics()["per_class"]
    changes = {name: 100 * (new[name] - old[name]) for name in new if new[name] != old[name]}
    return dict(sorted(changes.items(), key=lambda change: -change[1]))


def gains(changes: Mapping[str, float]) -> Figure:
    rose = [name for name in changes if changes[name] > 0][:MOST_CHANGES]
    fell = [name for name in changes if changes[name] < 0][-MOST_CHANGES:]
    values = [changes[name] for name in rose + fell]
    marks = [f"{value:+.1f}" for value in values]
    return bars([*map(short, rose + fell)], values, marks, "change in top-1 (points)")


def fisher_histograms(values: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """For each run, its Fisher values without power normalisation and with it."""
    drawn = figure(9, 2.8 * len(values))
    grid = drawn.subplots(len(values), 2, squeeze=False, sharex="row", sharey="row")
    for row, (name, pair) in zip(grid, values.items(), strict=True):
        reach = max(float(np.quantile(abs(each), 0.995)) for each in pair)
        for axes, each, word in zip(row, pair, ("without", "with"), strict=True):
            counts, edges = np.histogram(each, 101, (-reach, reach))
            axes.stairs(100 * counts / each.size, edges, fill=True)
            axes.set(title=f"{short(name)}: {word} power normalisation", xlabel="value")
            axes.xaxis.set_major_locator(MaxNLocator(6))
        row[0].set_ylabel("share of values (%)")
    return drawn
