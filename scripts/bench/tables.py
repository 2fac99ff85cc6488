"""The benchmark's results, as rows of Markdown tables that keep the figures behind them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bench.race import Timing


class Row(NamedTuple):
    table: str  # its title
    cells: dict[str, str]  # by column; the first names the row
    figures: dict[str, Any]  # unrounded

    @property
    def key(self) -> tuple[str, str]:
        return self.table, next(iter(self.cells.values()))


def verdict(met: bool, target: object) -> str:
    """What follows a figure that has this target, if it has one."""
    return f", {'meets' if met else 'misses'} {target}" if target else ""


def ratio(ours: Timing, peer: Timing, target: float | None) -> str:
    """The peer's time over ours: the median of the rounds, and their range."""
    ratios = np.divide(peer.seconds, ours.seconds)
    median, spread = np.median(ratios), f"{ratios.min():.2f}–{ratios.max():.2f}"
    return f"**{median:.2f}** ({spread}){verdict(median >= (target or 0), target)}"


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.{int(seconds < 0.1)}f}"


def markdown(rows: Iterable[Row]) -> str:
    """A table for each title, in the order in which they first occur."""
    tables: dict[str, list[dict[str, str]]] = {}
    for row in rows:
        tables.setdefault(row.table, []).append(row.cells)
    lines = []
    for title, body in tables.items():
        columns = list(dict.fromkeys(column for cells in body for column in cells))
        lines += ["", f"### {title}", "", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
        lines += [f"| {' | '.join(cells.get(c, '') for c in columns)} |" for cells in body]
    return "\n".join(lines)
