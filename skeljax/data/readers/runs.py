"""A table of poses with a class column, in which each run of rows is a clip."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skeljax.data.labels import name_key
from skeljax.data.readers.blocks import blocks
from skeljax.data.readers.columns import LABEL
from skeljax.data.readers.headers import PoseTable
from skeljax.data.readers.recording import frame_numbers
from skeljax.data.readers.timeline import time_in
from skeljax.errors import UserError


class Run(NamedTuple):
    cells: tuple[str, ...]  # what its rows have in common
    first: int  # lines of the file
    last: int


def runs(poses: PoseTable, columns: Sequence[int | None]) -> Iterator[Run]:
    """A run ends where one of these columns changes, or where frames or times start again."""
    table, (frame, time, image, _) = poses.table, poses.clocks
    clock = time if frame is None else frame
    numbers: dict[str, int] = {}
    recording = _recordings()

    def number(cell: str) -> int:
        return numbers.setdefault(name_key(cell), len(numbers))

    def moment(cell: str) -> float:
        with contextlib.suppress(UserError):  # it is reported when the run is read
            return time_in(table, cell, clock or 0)[0]
        return math.nan

    run, before = None, np.full((1, len(columns) + 2), -1.0)
    for block in blocks(table, [*columns, clock, image]):
        now = block.cells(clock).each(moment) if clock is not None else np.zeros(len(block.lines))
        own = [block.cells(column) for column in columns]
        keys = [cells.each(number) for cells in own]
        rows = np.column_stack([*keys, block.cells(image).each(recording), now])
        changes, before = np.diff(rows, axis=0, prepend=before), rows[-1:]
        starts = changes[:, :-1].any(1) | (changes[:, -1] < 0)
        bounds = [*np.flatnonzero(starts).tolist(), len(rows)]
        if run and bounds[0]:
            run = run._replace(last=int(block.lines[bounds[0] - 1]))
        for start, end in itertools.pairwise(bounds):
            if run:
                yield run
            cells = tuple(each.at(start) for each in own)
            run = Run(cells, int(block.lines[start]), int(block.lines[end - 1]))
    if run:
        yield run


def _recordings() -> Callable[[str], int]:
    """Numbers the recordings of images that come in turn, by their names."""
    count, previous = 0, ""

    def recording(name: str) -> int:
        nonlocal count, previous
        try:
            frame_numbers([previous or name, name])
        except UserError:
            count += 1
        previous = name
        return count

    return recording


def refuse_several(poses: PoseTable) -> None:
    """Refuses to take a table of several classes for one clip."""
    table = poses.table
    if (column := table.column(*LABEL)) is None:
        return
    labels = (
        cells.at(row)
        for block in blocks(table, [column])
        for cells in [block.cells(column)]
        for row in np.flatnonzero(np.diff(cells.codes, prepend=-1)).tolist()
    )
    classes = [next(run) for _, run in itertools.groupby(filter(None, labels), name_key)]
    if len(classes) > 1:
        raise UserError(
            f"holds {len(classes):,} clips, by its column {table.header[column]!r} "
            f"({classes[0]:.40}, {classes[1]:.40}, ...). Give it as --source to train or score on "
            "them, predict with --segments, or remove that column if it is one clip."
        )
