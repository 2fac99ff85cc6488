"""CSV as spreadsheets save it: any usual separator, decimal commas, titles and blank rows."""

import copy
import csv
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from skeljax.errors import UserError
from skeljax.skeleton import joint_key

HEADER_LINES = 50  # the header is looked for among this many lines
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be above a thousand or below two
_Row = tuple[int, list[str]]  # a line's number and its cells


class Table:
    """The rows below a header, read one at a time, and from the top whenever they are asked for.

    Errors name the line but not the file.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        """`wanted` describes the header to a user whose file has none."""
        self.empty_rows = 0  # just above the current one
        self._path = path
        self._held: list[_Row] | None = None
        self._ahead: Iterator[_Row] = iter(())
        self._passed = math.inf  # the last line that `part` has read
        self._decimal_marks: set[str] = set()
        self._doubtful: dict[str, str] = {}  # by mark, a cell in which it may group thousands
        self._hundreds: set[int] = set()  # the axes that have had a value from 100 to 999
        self._thousands: dict[int, str] = {}  # by axis, a value that may be from 1,000 to 9,999
        for number, line in enumerate(itertools.islice(_lines(path), HEADER_LINES), 1):
            for delimiter in sorted(",;\t|", key=line.count, reverse=True):
                self.line, self._delimiter = number, delimiter
                _, self.header = next(self._split(iter([line]), number - 1), (0, []))
                if is_header(self.header):
                    self.top = number  # the last line of the header
                    return
        raise UserError(f"has no header row with {wanted}.")

    def __iter__(self) -> Iterator[list[str]]:
        empty = blank = 0
        for line, row in self._rows() if self._held is None else self._held:
            self.line = line
            if any(row[len(self.header) :]):
                raise self.error(f"{len(row)} cells, but the header has {len(self.header)}.")
            if not any(row) and len(row) < 2:
                blank += 1
                # A blank line by itself is spacing, which Windows can put after every row.
                empty += 0 if blank == 1 else 2 if blank == 2 else 1
                continue
            blank = 0
            if not any(row):
                empty += 1
            elif not row[0].startswith("#") or any(row[1:]):
                self.empty_rows, empty = empty, 0
                yield row

    def part(self, first: int, last: int) -> "Table":
        """The rows on those lines. Parts that are asked for in order take one pass in all."""
        if first <= self._passed:
            self._ahead = self._rows()
        part = copy.copy(self)
        part._held = []
        for line, row in self._ahead:
            self._passed = line
            if line >= first:
                part._held.append((line, row))
            if line >= last:
                break
        return part

    def column(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        keys = [column_key(cell) for cell in self.header]
        name = next((name for name in names if name in keys), None)
        if keys.count(name or "?") > 1:
            raise self.error(f"two columns are called {name!r}. Remove one.")
        return None if name is None else keys.index(name)

    def cell(self, row: list[str], column: int | None) -> str:
        return row[column] if column is not None and column < len(row) else ""

    def numbers(self, row: list[str], columns: Sequence[int], axes: int = 1) -> list[float]:
        """Those cells, with NaN for the empty ones. A row may stop before the first of them.

        The columns go through a joint's `axes` values in turn.
        """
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
        return [self._number(row[column], column) for column in columns]

    def frame(self, row: list[str], column: int) -> int:
        """A cell that must be a frame number."""
        cell = self.cell(row, column)
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        number = math.nan if _GROUPED.fullmatch(cell) else self._number(cell, column)
        if not number.is_integer():
            raise self.error(f"{cell!r:.40} is not a frame number. Write it in digits alone.")
        return int(number)

    def error(self, message: str) -> UserError:
        return UserError(f"line {self.line}: {message}")

    def _rows(self) -> Iterator[_Row]:
        return self._split(itertools.islice(_lines(self._path), self.top, None), self.top)

    def _split(self, lines: Iterator[str], before: int) -> Iterator[_Row]:
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for row in reader:
                yield before + reader.line_num, [cell.strip() for cell in row]
        except csv.Error as error:
            self.line = before + reader.line_num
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
            if both or doubt == self._delimiter:
                raise self._ambiguous(cell)

    def _check_thousands(self, cells: list[str], axes: int) -> None:
        """Refuses an axis that has both 997 and 1,004, while no number has shown decimals."""
        for place, cell in enumerate(cells):
            axis, digits = place % axes, cell.removeprefix("-")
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

    def _number(self, cell: str, column: int) -> float:
        try:
            plain = cell.replace(",", ".").replace("−", "-").replace("_", "?")
            return math.nan if cell.lower() in _MISSING else float(plain)
        except ValueError:
            raise self.error(
                f"{cell!r:.40} in column {column + 1} is not a number. Correct or empty it."
            ) from None


def column_key(cell: str) -> str:
    """A heading without case, punctuation or unit: `Start frame (n)` is `startframe`."""
    return joint_key(without_unit(cell)).replace("_", "")


def without_unit(cell: str) -> str:
    return re.sub(r"[(\[][a-zA-Z]{1,10}[)\]]$", "", cell)


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise UserError('is not UTF-8 text. Save it as "CSV UTF-8".') from error
