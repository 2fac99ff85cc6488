"""Accuracies as a table, for a terminal or a page."""

from collections.abc import Mapping, Sequence
from typing import Any

Rows = Mapping[str, Mapping[str, Any]]  # what `Scores.metrics` gives, by the run's name


def cells(rows: Rows) -> list[list[str]]:
    """The headings, and then a line in per cent for each name."""
    subsets = next(iter(rows.values())).get("subsets", ())
    lines = [["", "top-1", "95 % interval", "top-5", "mean class", "mean F1"]]
    lines[0] += [f"{name} top-1" for name in subsets]
    for name, row in rows.items():
        shares = [row[key] for key in ("top1", "top5", "mean_class", "mean_f1")]
        shares += [row["subsets"][subset] for subset in subsets]
        top1, *others = (f"{100 * share:.1f}" for share in shares)
        interval = " to ".join(f"{100 * end:.1f}" for end in row["top1_interval"])
        lines.append([name, top1, interval, *others])
    return lines


def accuracies(rows: Rows) -> str:
    return aligned(cells(rows))


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """The first column on the left, and the others on the right."""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "   ".join([name.ljust(first), *map(str.rjust, values, widths)]) for name, *values in lines
    )
