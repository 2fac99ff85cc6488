"""A table of poses with a class column, in which each run of rows is a clip."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skeljax.data.labels import name_key
from skeljax.data.readers import timeline
from skeljax.data.readers.table import Table
from skeljax.errors import UserError

LABEL = ("label", "class", "classname", "action", "category")


class Run(NamedTuple):
    cells: tuple[str, ...]  # what its rows have in common
    first: int  # lines of the file
    last: int


def runs(table: Table, columns: Sequence[int | None]) -> Iterator[Run]:
    """A run ends where one of these columns changes, or where frames or times start again."""
    clock = table.column(*timeline.FRAME)
    clock = timeline.time_column(table) if clock is None else clock
    run, before = None, -math.inf
    for row in timeline.rows_of(table):
        cells, now = tuple(table.cell(row, column) for column in columns), before
        if clock is not None:
            with contextlib.suppress(UserError):  # it is reported when the run is read
                now, _ = timeline.time_of(table, row, clock)
        if run and (list(map(name_key, cells)) != list(map(name_key, run.cells)) or now < before):
            yield run
            run = None
        run, before = (run or Run(cells, table.line, 0))._replace(last=table.line), now
    if run:
        yield run


def refuse_several(table: Table) -> None:
    """Refuses to take a table of several classes for one clip."""
    if (column := table.column(*LABEL)) is None:
        return
    labels = filter(None, (table.cell(row, column) for row in timeline.rows_of(table)))
    classes = [next(run) for _, run in itertools.groupby(labels, name_key)]
    if len(classes) > 1:
        raise UserError(
            f"holds {len(classes):,} clips, by its column {table.header[column]!r} "
            f"({classes[0]:.40}, {classes[1]:.40}, ...). Give it as --source to train or score on "
            "them, predict with --segments, or remove that column if it is one clip."
        )
