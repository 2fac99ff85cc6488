"""Tables as spreadsheets save them: any usual separator, decimal commas, titles and blank rows."""

import copy
import csv
import functools
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skeljax.data.readers import sheets
from skeljax.errors import UserError
from skeljax.skeleton import joint_key

HEADER_LINES = 50  # the header is looked for among this many lines
CHUNK = 1 << 21  # characters that are read at a time
MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_HELD_LINES = 5000  # a longer part is not kept in memory
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be above a thousand or below two


class NoHeaderError(UserError):
    """A table that is not of the kind that was looked for."""


class Chunk(NamedTuple):
    before: int  # lines of the file
    lines: int
    text: str
    data: bytes  # the same in UTF-8

    @classmethod
    def of(cls, before: int, text: str) -> "Chunk":
        data = text.encode()
        lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))  # str.count is slower
        return cls(before, int(lines), text, data)


class Table:
    """The rows below a header, read a chunk at a time, and from the top whenever they are wanted.

    Errors name the line but not the file.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        """`wanted` describes the header to a user whose file has none."""
        self._path = path
        self._bottom = math.inf  # the last line
        self._held: str | None = None
        self._ahead: Iterator[str] = iter(())
        self._passed = math.inf  # the last line that `part` has read
        self._decimal_marks = {"."} if path.suffix.lower() in sheets.TYPED else set()
        self._doubtful: dict[str, str] = {}  # by mark, a cell in which it may group thousands
        self._hundreds: set[int] = set()  # the axes that have had a value from 100 to 999
        self._thousands: dict[int, str] = {}  # by axis, a value that may be from 1,000 to 9,999
        self._opening = list(itertools.islice(self._lines(), HEADER_LINES))
        for delimiters in (",;\t|", " "):
            for number, line in enumerate(self._opening, 1):
                for delimiter in sorted(
                    filter(line.count, delimiters), key=line.count, reverse=True
                ):
                    self.delimiter, self.top = delimiter, number  # the last line of the header
                    self.header = self.row_at(number)
                    if is_header(self.header) and (delimiter != " " or self._heads_rows()):
                        return
        first = next(filter(str.strip, self._opening), "").strip()
        raise NoHeaderError(f"has no header row with {wanted}. It begins with {first[:60]!r}.")

    def __iter__(self) -> Iterator[list[str]]:
        """The rows that are neither empty nor comments."""
        for chunk in self.chunks():
            for row in self.rows_in(chunk.before, chunk.text):
                if any(row[1:]) or (any(row) and not row[0].startswith("#")):
                    yield row

    def chunks(self) -> Iterator[Chunk]:
        """The text below the header, in whole rows."""
        if self._held is not None:
            yield Chunk.of(self.top, self._held)
            return
        after = 0
        for text in sheets.chunks(self._path, CHUNK):
            chunk = Chunk.of(after, text)
            after += chunk.lines
            if after <= self.top:
                continue
            if chunk.before < self.top:
                chunk = Chunk.of(self.top, text.split("\n", self.top - chunk.before)[-1])
            if after >= self._bottom:
                rows = _first_rows(io.StringIO(chunk.text), int(self._bottom - chunk.before))
                yield Chunk.of(chunk.before, rows)
                return
            yield chunk

    def rows_in(self, before: int, text: str) -> Iterator[list[str]]:
        """All the rows of a chunk."""
        for row in self._split(before, text):
            if any(row[len(self.header) :]):
                raise self.error(
                    f"{len(row)} cells, but the header has {len(self.header)}. Give every column "
                    "a heading, or save the poses with numpy.save, as [frames, joints, values]."
                )
            yield row

    def row_at(self, line: int) -> list[str]:
        """The cells on one of the first lines."""
        text = "".join(self._opening[line - 1 : line])
        # numpy.savetxt makes its header a comment.
        return next(self._split(line - 1, text.removeprefix("# ")), [])

    def part(self, first: int, last: int) -> "Table":
        """The rows on those lines. Short parts that are asked for in order take one pass in all."""
        part = copy.copy(self)
        part.top, part._bottom = first - 1, last
        if last - first < _HELD_LINES:
            if first <= self._passed:
                self._ahead, self._passed = self._lines(), 0
            lines = itertools.islice(self._ahead, int(first - 1 - self._passed), None)
            part._held = _first_rows(lines, last - first + 1)
            self._passed = first - 1 + part._held.count("\n")
        return part

    @property
    def decimal_mark(self) -> str | None:
        """The one that the numbers so far have used: "" if none has, and None if it is unclear."""
        unclear = self._doubtful or len(self._decimal_marks) > 1
        return None if unclear else "".join(self._decimal_marks)

    def column(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        keys = [column_key(cell) for cell in self.header]
        name = next((name for name in names if name in keys), None)
        if keys.count(name or "?") > 1:
            raise self.error(f"two columns are called {name!r}. Remove one.")
        return None if name is None else keys.index(name)

    def cell(self, row: list[str], column: int | None) -> str:
        return row[column] if column is not None and column < len(row) else ""

    def numbers(
        self, row: list[str], columns: Sequence[int], axes: Sequence[int] = (0,)
    ) -> list[float]:
        """Those cells, with NaN for the empty ones. A row may stop before the first of them.

        `axes` says which of a joint's values each column is.
        """
        if not columns:
            return []
        if len(row) <= max(columns):
            if len(row) > min(columns):
                raise self.error(f"{len(row)} cells, but the header has {len(self.header)}.")
            return [math.nan] * len(columns)
        cells = [row[column] for column in columns]
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self._decimal_marks:
                self._check_mark(mark, [cell for cell in cells if mark in cell])
        if self._doubtful or not self._decimal_marks:
            self._check_thousands(cells, axes)
        if "," not in text and "_" not in text:
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        return [self.number(row[column], column) for column in columns]

    def number(self, cell: str, column: int) -> float:
        try:
            plain = cell.replace(",", ".").replace("−", "-").replace("_", "?")
            return math.nan if cell.lower() in MISSING else float(plain)
        except ValueError:
            raise self.error(
                f"{cell!r:.40} in column {column + 1} is not a number. Correct or empty it."
            ) from None

    def frame(self, row: list[str], column: int) -> int:
        """A cell that must be a frame number."""
        return self.frame_in(self.cell(row, column), column)

    def frame_in(self, cell: str, column: int) -> int:
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        number = math.nan if _GROUPED.fullmatch(cell) else self.number(cell, column)
        if not number.is_integer() or abs(number) > 1e19:
            raise self.error(f"{cell!r:.40} is not a frame number. Write it in digits alone.")
        return int(number)

    def saw_whole_numbers(self, values: np.ndarray, axes: Sequence[int]) -> None:
        """Takes note of rows that were parsed without `numbers`."""
        hundreds = ((abs(values) >= 100) & (abs(values) < 1000)).any(0)
        self._hundreds.update(itertools.compress(axes, np.ravel(hundreds)))

    def error(self, message: str) -> UserError:
        return UserError(f"line {self.line}: {message}")

    def _heads_rows(self) -> bool:
        """Whether a later line has as many words as the header, which may else be a sentence."""
        words = len(list(filter(None, self.header)))
        return any(len(line.split()) == words for line in self._opening[self.top :])

    def _lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(
            map(io.StringIO, sheets.chunks(self._path, CHUNK // 64))
        )

    def _split(self, before: int, text: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=self.delimiter, skipinitialspace=True)
        line = before + 1
        try:
            for row in reader:
                self.line, line = line, before + reader.line_num + 1
                yield [cell.strip() for cell in row]
        except csv.Error as error:
            self.line = line
            raise self.error(f"not valid CSV ({error}).") from error

    def _check_mark(self, mark: str, cells: list[str]) -> None:
        """A mark that may group thousands passes only if the file uses it for nothing else."""
        if all(map(_GROUPED.fullmatch, cells)):
            self._doubtful[mark] = cells[0]
        else:
            self._decimal_marks.add(mark)
            self._doubtful.pop(mark, None)
        both = len(self._decimal_marks | self._doubtful.keys()) > 1
        for doubt, cell in self._doubtful.items():
            if both or doubt == self.delimiter:
                raise self._ambiguous(cell)

    def _check_thousands(self, cells: list[str], axes: Sequence[int]) -> None:
        """Refuses an axis that has both 997 and 1,004, while no number has shown decimals."""
        for axis, cell in zip(axes, cells, strict=True):
            digits = cell.removeprefix("-")
            if len(digits) == 3 and digits.isdecimal():
                self._hundreds.add(axis)
            elif len(digits) == 5 and _GROUPED.fullmatch(digits):
                self._thousands[axis] = cell
        if self._doubtful and (both := self._hundreds & self._thousands.keys()):
            raise self._ambiguous(self._thousands[min(both)])

    def _ambiguous(self, cell: str) -> UserError:
        return self.error(
            f"the {cell[-4]!r} in {cell!r} may mark thousands or decimals. Write numbers without "
            "thousands separators."
        )


@functools.lru_cache(maxsize=4096)
def column_key(cell: str) -> str:
    """A heading without case, punctuation or unit: `Start frame (n)` is `startframe`."""
    return joint_key(without_unit(cell)).replace("_", "")


def without_unit(cell: str) -> str:
    return re.sub(r"[(\[][a-zA-Z]{1,10}[)\]]$", "", cell)


def _first_rows(lines: Iterator[str], count: int) -> str:
    """So many lines, and those in which a quoted cell goes on."""
    text = "".join(itertools.islice(lines, count))
    for _ in range(100):
        if text.count('"') % 2 == 0:
            break
        text += next(lines, '"')
    return text
