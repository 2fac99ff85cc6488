"""Which classes are taken for which."""

import numpy as np
from jaxtyping import Int
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from skeljax.core.scores import NOBODY, Scores
from skeljax.figures.charts import bars
from skeljax.figures.style import figure, short

MOST_NAMED = 60  # a matrix of more classes is numbered, and a part of it is shown with names
MOST_COUNTED = 30  # up to here, cells have room for their counts
MOST_PAIRS = 15

# One more column, the last, counts the clips in which nobody was found.
Counts = Int[np.ndarray, "true predicted"]


def count(scores: Scores) -> Counts:
    counts = np.zeros((len(scores.classes), len(scores.classes) + 1), int)
    np.add.at(counts, (scores.labels, scores.answers), 1)
    return counts


def confused_pairs(counts: Counts) -> list[tuple[int, int]]:
    """Each (true, predicted) that was mistaken, the most frequent first."""
    wrong = counts[:, :NOBODY] - np.diag(np.diag(counts))
    order = np.argsort(-wrong[wrong > 0], kind="stable")
    return [(true, predicted) for true, predicted in np.argwhere(wrong)[order].tolist()]


def most_confused(counts: Counts) -> list[int]:
    """The classes of the most confused pairs, with partners side by side where they can be."""
    return list(dict.fromkeys(np.ravel(confused_pairs(counts)).tolist()))[:MOST_COUNTED]


def matrix(counts: Counts, classes: tuple[str, ...], only: list[int] | None = None) -> Figure:
    """Each row as shares of its class's clips, for all classes or only for some."""
    shown = only or list(range(len(classes)))
    columns = [*shown, NOBODY] if counts[shown, NOBODY].any() else shown
    cells = np.ix_(shown, columns)
    shares = (100 * counts / np.maximum(counts.sum(1, keepdims=True), 1))[cells]
    size = len(shown)
    side = min(5 + 0.16 * size, 11)
    drawn = figure(side + 0.6, side)
    axes = drawn.subplots()
    # The root scale keeps a few mistakes visible beside a full diagonal.
    norm, edges = PowerNorm(0.5, 0, 100), (0.5, len(columns) + 0.5, size + 0.5, 0.5)
    image = axes.imshow(shares, cmap="Blues", norm=norm, extent=edges, interpolation="none")
    drawn.colorbar(image, shrink=0.5, label="share of the true class's clips (%)")
    last = "; in the last column, nobody was found" if NOBODY in columns else ""
    axes.set(xlabel=f"predicted class{last}", ylabel="true class")
    if size <= MOST_NAMED:
        names, points = [short(classes[i], 30) for i in shown], 8.5 if size <= 40 else 7.5
        answers = [*names, "(nobody)"][: len(columns)]
        axes.set_xticks(range(1, len(columns) + 1), answers, fontsize=points, rotation=90)
        axes.set_yticks(range(1, size + 1), names, fontsize=points)
    if size <= MOST_COUNTED:
        centred = {"ha": "center", "va": "center", "fontsize": 7}
        for row, column in np.argwhere(shares):
            colour = "white" if shares[row, column] > 40 else "black"
            axes.text(column + 1, row + 1, str(counts[cells][row, column]), centred, color=colour)
    return drawn


def pairs(counts: Counts, classes: tuple[str, ...]) -> Figure:
    worst = confused_pairs(counts)[:MOST_PAIRS]
    names = [" → ".join(short(classes[label], 32) for label in pair) for pair in worst]
    marks = [f"{counts[pair]} of {counts[pair[0]].sum()}" for pair in worst]
    return bars(names, [counts[pair] for pair in worst], marks, "clips (true → predicted)")
