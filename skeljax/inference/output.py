"""Predictions as lines of a table, of JSON or of CSV."""

import csv
import io
import json
import sys
from collections.abc import Mapping
from typing import Any

Row = Mapping[str, Any]


def printable(text: str) -> str:
    """A name with its control characters spelt out, so that it cannot break a line or a page."""
    return "".join(
        c if c.isprintable() or c in "\xa0\u200c\u200d\u3000" else ascii(c)[1:-1] for c in text
    )


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


class Printer:
    """Prints rows as they come. `style` is table, json or csv; only JSON has nested values."""

    def __init__(self, style: str, heading: bool):
        self._style, self._heading = style, heading or style == "csv"
        self._columns: list[str] = []  # those of the first row
        if style == "csv" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")

    def print(self, row: Row) -> None:
        if self._style == "json":
            print(json.dumps(row), flush=True)
            return
        self._columns = self._columns or [
            k for k, v in row.items() if not isinstance(v, dict | list)
        ]
        flat = {key: row.get(key) for key in self._columns}
        lines = [self._columns] if self._heading else []
        self._heading = False
        if self._style == "csv":
            cells = [spreadsheet_text(v) if isinstance(v, str) else v for v in flat.values()]
            csv.writer(sys.stdout, lineterminator="\n").writerows([*lines, cells])
        else:
            doubt = ["unfamiliar"] if flat.pop("familiar", None) is False else []
            for line in [*lines, [_table_cell(key, value) for key, value in flat.items()] + doubt]:
                print("\t".join(line))
        sys.stdout.flush()


def remark(file: object, note: str) -> None:
    """Tells the user, and not the program that reads the rows."""
    print(printable(f"note: {file}: {note}"), file=sys.stderr)


def _table_cell(key: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.1%}" if key == "probability" else f"{value:.2f}"
    return printable(str(value))
