"""Finds a table's header, and describes its columns by that, by a setting, or by their number."""

import itertools
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skeljax.data.readers import columns, deeplabcut, description
from skeljax.data.readers.blocks import is_footer
from skeljax.data.readers.columns import Columns, Value
from skeljax.data.readers.recording import NobodyError
from skeljax.data.readers.table import MISSING, NoHeaderError, Table, column_key
from skeljax.data.readers.timeline import IMAGE, UNITS, Clocks
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, joint_key, load_skeleton

_WANTED = "the columns of poses, such as nose_x, nose_y, ... or frame, landmark, x, y"
_REMEDY = (
    f"Rename its headings with {description.SETTING}=OLD=NEW,..., or read it yourself and save "
    "the poses with numpy.save, as [frames, joints, values]."
)
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|[-+]?inf(inity)?", re.IGNORECASE)
_UNIT = re.compile(rf"[(\[].*[)\]]|px|pixels?|[cm]?m|%|-|units?|{'|'.join(UNITS)}", re.IGNORECASE)
_SAMPLED = 200  # rows that decide what unnamed columns are


class PoseTable(NamedTuple):
    """A table of poses whose columns are known, and whose rows are yet to be read."""

    table: Table  # whose header has a heading for each column
    columns: Columns
    clocks: Clocks
    stated: bool = False  # whether the setting `columns` had a part in this
    up: tuple[str, str] = ("", "")  # as in `Recording`
    fps: float = 0

    def part(self, first: int, last: int) -> "PoseTable":
        """The rows on those lines."""
        return self._replace(table=self.table.part(first, last))


def open_poses(path: Path, reading: Reading, expected: Skeleton | None = None) -> PoseTable:
    """Raises a `NoHeaderError` if the file has neither headings of poses nor rows of numbers."""
    try:
        table = Table(path, lambda cells: _is_header(cells, reading), _WANTED)
    except NoHeaderError as error:
        try:
            table = Table(path, _is_numbers, _WANTED)
        except NoHeaderError:
            raise NoHeaderError(f"{error} {_REMEDY}") from error
        is_stated = _give_headings(table, reading, expected)
    else:
        if _is_trc(table.header):
            return _trc(table)
        if deeplabcut.is_header(table.header):
            described = deeplabcut.read_header(table)
            clocks = deeplabcut.clocks(table, _first_row(table))
            return PoseTable(table, described, clocks, up=("-y", ""))
        own, table.header = table.header, description.renamed(table.header, reading.columns)
        is_stated = own != table.header
    given = expected or (load_skeleton(reading.skeleton) if reading.skeleton else None)
    described = Columns.of(table.header, given.joints if given else ())
    below, next_below = table.row_at(table.top + 1), table.row_at(table.top + 2)
    if table.top and below != next_below and _is_units(below, table.header):
        table.top += 1
    first_row, table.line = _first_row(table), table.top
    return PoseTable(table, described, Clocks.of(table, first_row), is_stated)


def _is_header(cells: list[str], reading: Reading) -> bool:
    named = description.renamed(cells, reading.columns)
    return _is_trc(cells) or deeplabcut.is_header(cells) or columns.is_header(named)


def _is_numbers(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers >= 4 and numbers > 2 * sum(map(_is_text, cells))


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _NUMBER.fullmatch(cell)


def _is_units(row: list[str], header: list[str]) -> bool:
    """Whether a row under the header gives units. A class or a note alone is a lost frame."""
    cells = [
        (cell, column_key(heading)) for cell, heading in zip(row, header, strict=False) if cell
    ]
    has_unit = any(_UNIT.fullmatch(cell) and key not in columns.LABEL for cell, key in cells)
    return has_unit and not any(_NUMBER.fullmatch(cell) for cell, _ in cells)


def _first_row(table: Table) -> list[str]:
    """The first that holds anything, among the lines that the search for the header has read."""
    rows = map(table.row_at, range(table.top + 1, table.top + 20))
    return next((row for row in rows if any(row[1:])), [])[: len(table.header)]


def _give_headings(table: Table, reading: Reading, expected: Skeleton | None) -> bool:
    """For a table whose header is so far its first row of numbers. True if a setting gave them."""
    first = table.header
    own = _counting_headings(first)
    if not own:
        above = ((line, table.row_at(line)) for line in range(table.top - 1, 0, -1))
        above = ((line, row) for line, row in above if any(row))
        title = table.top - 1
        table.top, own = next(above, (0, []))
        if _is_units(own, own):
            own = next(above, (0, []))[1]
        if own and 2 * sum(map(bool, own)) <= len(first):
            table.top, own = title, []  # Empty rows below a title are no frames.
    rows = (row for row in _rows(table, own) if not is_footer(row))
    sample = list(itertools.islice(filter(_is_numbers, rows), _SAMPLED))
    if not sample:
        raise NobodyError
    least, most = _filled(own) or max(map(_filled, sample)), len(own or first)
    width = description.likely_width(least, most, reading, expected)
    if header := description.stated(width, reading, expected):
        table.header = list(header)
        return True
    own = own[:width] or [_heading_for([table.cell(r, n) for r in sample]) for n in range(width)]
    table.header = description.renamed(own, reading.columns)
    is_renamed, unnamed = table.header != own, numbered(table.header)
    if len(unnamed) < 4:
        raise NoHeaderError(
            f"has no header row with {_WANTED}. Its headings are {', '.join(own)[:80]!r}. List "
            f"what they are, as in '{description.SETTING}=frame,17*xyc'. {_REMEDY}"
        )
    values = np.array([[_number(table.cell(row, column)) for column in unnamed] for row in sample])
    for column, heading in zip(
        unnamed, description.by_width(values, reading, expected), strict=True
    ):
        table.header[column] = heading
    return is_renamed


def _rows(table: Table, header: list[str]) -> Table:
    table.header = header or [""] * description.MAX_COLUMNS  # so that no row is too long yet
    return table


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else np.nan


def _filled(row: list[str]) -> int:
    """Its length without the empty cells at its end."""
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _counting_headings(row: list[str]) -> list[str]:
    """The row, if it has the headings 0, 1, 2 and so on, as pandas writes them. Else nothing."""
    numbers = [_number(cell) for cell in row]
    finite = list(filter(math.isfinite, numbers))
    if len(set(finite) & set(range(len(row) + 1))) < max(len(finite), 1):
        return []
    return [f"{n:.0f}" if math.isfinite(n) else cell for n, cell in zip(numbers, row, strict=True)]


def _heading_for(cells: list[str]) -> str:
    """Text in a table without headings is an image's name, a time, or else a class."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    if 2 * sum(map(_is_text, filled)) <= len(filled):
        return "0"
    return "image" if IMAGE.fullmatch(filled[0]) else "time" if ":" in filled[0] else "class"


def numbered(header: list[str]) -> list[int]:
    """The columns of the commonest heading that is numbered, such as 7 or f7, in that order."""
    groups: dict[str, list[tuple[int, int]]] = {}
    for column, cell in enumerate(header):
        if match := re.fullmatch(r"(\D*)(\d+)", joint_key(cell[:200])):
            groups.setdefault(match[1], []).append((int(match[2]), column))
    commonest: list[tuple[int, int]] = max(groups.values(), key=len, default=[])
    return [column for _, column in sorted(commonest)]


def _is_trc(cells: list[str]) -> bool:
    return [cell.lower() for cell in cells[:2]] == ["frame#", "time"] and not any(cells[3:5])


def _trc(table: Table) -> PoseTable:
    """Each marker's name stands above its X, Y and Z, and the rate above the first heading."""
    names, rate = table.header[2::3], _number("".join(table.row_at(table.top - 1)[:1]))
    table.top += 1
    axes = table.row_at(table.top)[2:]
    names, axes = names[: _filled(names)], [axis[:1].lower() for axis in axes[: _filled(axes)]]
    if axes != [*"xyz"] * len(names):
        raise table.error("expected X, Y and Z below the name of each marker, as TRC has them.")
    values = [Value(name.rpartition(":")[2], axis) for name in names for axis in "xyz"]
    table.header = ["frame", "time", *(f"{value.joint}_{value.axis}" for value in values)]
    fps = rate if 0 < rate < 1e6 else 0
    return PoseTable(table, Columns([None, None, *values]), Clocks(0, 1, None, None), fps=fps)
