"""The text of a table. Parquet files and workbooks are turned into CSV, so one parser reads all."""

import csv
import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skeljax.data import growth
from skeljax.data.readers import workbooks
from skeljax.data.readers.libraries import reading_as
from skeljax.errors import UserError

TEXT = (".csv", ".tsv", ".txt", ".trc")
TYPED = (".parquet", ".xlsx", ".xls", ".ods")  # whose numbers are stored as numbers
ENDINGS = TEXT + TYPED
MAX_LINE = 1 << 24  # characters
_ROW_NUMBERS = "__index_level_0__"  # pandas' own, which it puts first and unnamed in CSV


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

    def refuse(total: int) -> None:
        remedy = "If that is right, save it as CSV."
        growth.refuse_growth(path.stat().st_size, total, growth.ZIPPED, remedy)

    with reading_as("Parquet"):
        schema = pyarrow.parquet.read_schema(path)
        names = [each.name for each in schema if not pyarrow.types.is_nested(each.type)]
        names.sort(key=_ROW_NUMBERS.__ne__)
        # As dictionaries, texts that many rows repeat can be measured before they are written out.
        with pyarrow.parquet.ParquetFile(path, read_dictionary=names) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            refuse(sum(group.total_byte_size for group in groups))
            refuse(total := 4 * file.metadata.num_rows * len(names))
            yield _as_csv([["" if name == _ROW_NUMBERS else name for name in names]])
            for batch in file.iter_batches(1 + size // (16 * len(names) + 1), columns=names):
                refuse(total := total + sum(map(_text_bytes, batch.columns)))
                text = io.BytesIO()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                yield text.getvalue().decode()


def _text_bytes(column: Any) -> int:
    import pyarrow.compute

    if not pyarrow.types.is_dictionary(column.type):
        return 0
    lengths = pyarrow.compute.binary_length(column.dictionary).take(column.indices)
    return pyarrow.compute.sum(lengths, min_count=0).as_py()


@functools.lru_cache(maxsize=1)
def _workbook(path: Path, modified: int) -> str:
    return _as_csv(workbooks.rows(path))


def _as_csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
