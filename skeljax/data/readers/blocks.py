"""A table's rows as arrays, many at a time.

Arrow parses a chunk of plain rows at once. A chunk with anything else in it, such as a remark, a
blank line or a mistake, is read row by row, with the same result or an error that names the line.
"""

import contextlib
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from skeljax.data.readers.table import MISSING, Chunk, Table
from skeljax.errors import UserError

AT_ONCE = 1 << 15  # characters: a shorter chunk is read before Arrow has started
_TOTALS = ("total", "totals", "sum")
_NULLS = sorted({spelt for word in MISSING for spelt in (word, word.upper(), word.title())})


class Cells(NamedTuple):
    """A column of text, in which row `i` has `texts[codes[i]]`."""

    texts: list[str]
    codes: Int[np.ndarray, " N"]

    def each(self, function: Callable[[str], Any], dtype: Any = None) -> np.ndarray:
        """The function of every row's cell."""
        return np.array([function(text) for text in self.texts], dtype)[self.codes]

    def at(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def take(self, rows: Any) -> "Cells":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Cells([self.texts[code] for code in used.tolist()], codes)


class Block(NamedTuple):
    """Consecutive rows, with their columns of numbers in `values` and those of text in `keys`."""

    lines: Int[np.ndarray, " N"]
    places: Int[np.ndarray, " N"]  # among the table's rows, the empty ones too
    values: Float[np.ndarray, "N K"]  # NaN for an empty cell
    keys: dict[int, Cells]  # by column

    def cells(self, column: int | None) -> Cells:
        """A column that the table lacks is empty."""
        return Cells([""], np.zeros(len(self.lines), int)) if column is None else self.keys[column]

    def take(self, rows: Any) -> "Block":
        keys = {column: cells.take(rows) for column, cells in self.keys.items()}
        return Block(self.lines[rows], self.places[rows], self.values[rows], keys)


def joined(parts: Sequence[Block]) -> Block:
    if len(parts) == 1:
        return parts[0]
    keys = {}
    for column in parts[0].keys:
        own = [part.keys[column] for part in parts]
        starts = itertools.accumulate((len(cells.texts) for cells in own), initial=0)
        codes = [cells.codes + start for cells, start in zip(own, starts, strict=False)]
        keys[column] = Cells([text for cells in own for text in cells.texts], np.concatenate(codes))
    lines, places, values = (np.concatenate([part[axis] for part in parts]) for axis in range(3))
    return Block(lines, places, values, keys)


def blocks(
    table: Table,
    keys: Sequence[int | None],
    values: Sequence[int] = (),
    axes: Sequence[int] = (),
    spare: Sequence[int] = (),
) -> Iterator[Block]:
    """The rows that are not empty, remarks or totals.

    Args:
        table: Its header has been read.
        keys: The columns that are wanted as text.
        values: Those that are wanted as numbers.
        axes: Which of a joint's values each of those is.
        spare: Further columns of numbers, in which a cell that is no number counts as empty.
    """
    reader = _Reader(table, [key for key in dict.fromkeys(keys) if key is not None], values, axes)
    for chunk in table.chunks():
        block = reader.at_once(chunk, spare) if len(chunk.text) >= AT_ONCE else None
        block = block or reader.row_by_row(chunk, spare)
        if len(block.lines):
            yield block


def is_footer(row: list[str]) -> bool:
    """A spreadsheet's totals, a remark by itself, or nothing."""
    remark = not any(row[1:]) and not re.fullmatch(r"[\d.,:]+", row[0])
    return remark or _is_total(row[0])


def _is_total(cell: str) -> bool:
    return cell.lower().rstrip(":") in _TOTALS


class _Reader:
    def __init__(
        self, table: Table, keys: list[int], values: Sequence[int], axes: Sequence[int]
    ) -> None:
        self._table, self._keys, self._values, self._axes = table, keys, values, axes
        self._place = self._blank = 0  # of the next row, and the blank lines just before it

    def row_by_row(self, chunk: Chunk, spare: Sequence[int]) -> Block:
        table = self._table
        lines, places, values, cells = [], [], [], []
        for row in table.rows_in(chunk.before, chunk.text):
            if len(row) < 2 and not any(row):
                self._blank += 1
                # A blank line by itself is spacing, which Windows can put after every row.
                self._place += 0 if self._blank == 1 else 2 if self._blank == 2 else 1
                continue
            self._blank = 0
            if is_footer(row):
                # A row with a class and nothing else is a frame in which somebody was lost.
                self._place += len(row) > 1 and not row[0].startswith("#")
                continue
            lines.append(table.line)
            places.append(self._place)
            self._place += 1
            values.append(table.numbers(row, self._values, self._axes))
            values[-1] += [self._if_number(row, column) for column in spare]
            cells.append([table.cell(row, column) for column in self._keys])
        keys = {key: _coded([row[n] for row in cells]) for n, key in enumerate(self._keys)}
        with np.errstate(over="ignore"):
            array = np.array(values, np.float32).reshape(len(lines), len(self._values) + len(spare))
        return Block(np.array(lines, int), np.array(places, int), array, keys)

    def _if_number(self, row: list[str], column: int) -> float:
        with contextlib.suppress(UserError):
            return self._table.number(self._table.cell(row, column), column)
        return math.nan

    def at_once(self, chunk: Chunk, spare: Sequence[int]) -> Block | None:
        """None unless every line is a whole row, whose numbers can mean only one thing."""
        table, columns = self._table, [*self._values, *spare]
        before, _, text, _ = chunk
        if (mark := self._decimal_mark(before, text)) is None:
            return None
        middle = len(table.header) // 2
        if (batch := _parsed(chunk, table, columns, mark, self._keys, middle)) is None:
            return None
        count = batch.num_rows
        values = np.zeros((count, 0), np.float32)
        if columns:
            numbers = batch.select([str(column) for column in columns])
            values = np.asarray(numbers.to_tensor(null_to_nan=True).to_numpy(), np.float32)
        if not mark:
            table.saw_whole_numbers(values[:, : len(self._values)], self._axes)
        keys = {key: _cells(batch[str(key)]) for key in self._keys}
        # Few rows can be footers, and only those are looked at.
        if middle in columns:
            doubtful = np.isnan(values[:, columns.index(middle)])
        else:
            doubtful = (
                keys[middle].each(operator.not_) if middle in keys else _is_empty(batch, middle)
            )
        if 0 not in columns:
            first = keys[0] if 0 in keys else _cells(batch["0"])
            if not "".join(first.texts).replace(".", "").isdecimal():
                doubtful |= first.each(_is_total)
        kept = np.ones(count, bool)
        if doubtful.any():
            lines = text.split("\n")
            for row in np.flatnonzero(doubtful).tolist():
                if lines[row].startswith("#"):
                    return None
                kept[row] = not is_footer(next(table.rows_in(before + row, lines[row])))
        rows = np.arange(count)
        block = Block(before + 1 + rows, self._place + rows, values, keys)
        self._place, self._blank = self._place + count, 0
        return block if kept.all() else block.take(kept)

    def _decimal_mark(self, before: int, text: str) -> str | None:
        """As `Table.decimal_mark`, once the first rows have had the chance to show it."""
        table = self._table
        if not self._values:
            return table.decimal_mark or "."
        if not table.decimal_mark:
            for row in itertools.islice(table.rows_in(before, text), 20):
                if len(row) > 1 and not is_footer(row):
                    table.numbers(row, self._values, self._axes)
        return table.decimal_mark


def _parsed(
    chunk: Chunk, table: Table, numbers: list[int], mark: str, words: list[int], middle: int
) -> Any:
    """An Arrow batch with a row for each line, and columns named by number, or None."""
    import pyarrow
    import pyarrow.csv

    types = {str(middle): pyarrow.binary()}
    types |= dict.fromkeys(
        map(str, [0, *words]), pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    )
    types |= dict.fromkeys(map(str, numbers), pyarrow.float32() if mark else pyarrow.int32())
    names, data = list(map(str, range(len(table.header)))), chunk.data
    try:
        parsed = pyarrow.csv.read_csv(
            pyarrow.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=table.delimiter),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                decimal_point=mark or ".",
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    return parsed.combine_chunks().to_batches()[0] if parsed.num_rows == chunk.lines else None


def _is_empty(batch: Any, column: int) -> np.ndarray:
    import pyarrow.compute

    return pyarrow.compute.binary_length(batch[str(column)]).to_numpy() == 0


def _coded(texts: list[str]) -> Cells:
    codes: dict[str, int] = {}
    rows = np.array([codes.setdefault(text, len(codes)) for text in texts], int)
    return Cells(list(codes), rows)


def _cells(coded: Any) -> Cells:
    return Cells(list(map(str.strip, coded.dictionary.to_pylist())), coded.indices.to_numpy())
