"""The text of a table. Parquet files and workbooks are turned into CSV, so one parser reads all."""

import csv
import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skeljax.data.readers.libraries import reading_as
from skeljax.errors import UserError

TEXT = (".csv", ".tsv", ".txt", ".trc")
TYPED = (".parquet", ".xlsx", ".xls", ".ods")  # whose numbers are stored as numbers
ENDINGS = TEXT + TYPED
MAX_LINE = 1 << 24  # characters


def chunks(path: Path, size: int) -> Iterator[str]:
    """Whole rows, about `size` characters at a time. Every line ends in a line feed."""
    ending = path.suffix.lower()
    if ending == ".parquet":
        return _parquet(path, size)
    if ending in TYPED:
        return _split(io.StringIO(_workbook(path, path.stat().st_ctime_ns), None), size)
    return _text(path, size)


def _text(path: Path, size: int) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from _split(file, size)
    except UnicodeDecodeError as error:
        raise UserError('is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _split(file: io.TextIOBase, size: int) -> Iterator[str]:
    while text := file.read(size):
        rest = [file.readline(MAX_LINE)]
        if len(rest[0]) == MAX_LINE:
            raise UserError(f"has a line of over {MAX_LINE:,} characters, the limit.")
        # A quoted cell may go on in the next lines.
        quotes = ('"' in text and text.count('"')) + rest[0].count('"')
        while quotes % 2 and len(rest) < 100:
            rest.append(file.readline(MAX_LINE))
            quotes += rest[-1].count('"')
        text += "".join(rest)
        yield text if text.endswith("\n") else text + "\n"


def _parquet(path: Path, size: int) -> Iterator[str]:
    import pyarrow.csv
    import pyarrow.parquet

    with reading_as("Parquet"), pyarrow.parquet.ParquetFile(path) as file:
        names = [each.name for each in file.schema_arrow if not pyarrow.types.is_nested(each.type)]
        yield _as_csv([names])
        for batch in file.iter_batches(1 + size // (16 * len(names) + 1), columns=names):
            text = io.BytesIO()
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
            yield text.getvalue().decode()


@functools.lru_cache(maxsize=1)
def _workbook(path: Path, modified: int) -> str:
    """Its one sheet with a table. Formulas give the values that were saved with them."""
    from python_calamine import CalamineWorkbook

    with reading_as("a workbook"), CalamineWorkbook.from_path(path) as book:
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
        sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
        if len(sheets) > 1:
            raise UserError(
                f"has tables in the sheets {sheets[0].name!r} and {sheets[1].name!r}. Save each "
                "in a file of its own."
            )
        return _as_csv(sheets[0].to_python(skip_empty_area=False))


def _as_csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
