"""The cells of a workbook, as its program would save them in CSV."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

from skeljax.data import growth
from skeljax.data.readers.libraries import reading_as
from skeljax.errors import UserError

_CELL_BYTES = 32  # that calamine takes for each place between A1 and the last filled cell
_FILLED = re.compile(rb'[<:]c\s(?:[^<>]{0,200}\s)?r="([A-Z]{1,3})(\d+)"[^<>]{0,200}(?<!/)>')
_SHARED = re.compile(rb' t="s"[^<>]{0,200}>\s*<(?:\w+:)?v>(\d+)')
_ODS_ERROR = re.compile(rb' office:string-value=""| calcext:value-type="error"')
_REPEATS = re.compile(rb'number-(?:rows|columns)-repeated="(\d+)"')


def rows(path: Path) -> list[list[Any]]:
    """Those of its one sheet with a table. Formulas give the values that were saved with them."""
    from python_calamine import CalamineWorkbook

    with reading_as("a workbook"):
        content = _unzipped(path) if zipfile.is_zipfile(path) else io.BytesIO(path.read_bytes())
        with CalamineWorkbook.from_filelike(content) as book:
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
        sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
        if len(sheets) > 1:
            raise UserError(
                f"has tables in the sheets {sheets[0].name!r} and {sheets[1].name!r}. Save each "
                "in a file of its own."
            )
        return sheets[0].to_python(skip_empty_area=False)


def _unzipped(path: Path) -> io.BytesIO:
    """A copy in which errors such as #DIV/0! are text, since calamine gives them as empty cells."""

    def refuse(size: int) -> None:
        remedy = "Delete any cell that is far from the table, or save it as CSV."
        growth.refuse_growth(path.stat().st_size, size, growth.ZIPPED, remedy)

    with zipfile.ZipFile(path) as archive:
        refuse(sum(member.file_size for member in archive.infolist()))
        parts = {name: archive.read(name) for name in set(archive.namelist())}
    shared = b"".join(part for name, part in parts.items() if "sharedstrings." in name.lower())
    lengths = list(map(len, shared.split(b"si>")[1::2]))
    refuse(sum(_xlsx_bytes(part, lengths) + _ods_bytes(part) for part in parts.values()))
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, _ODS_ERROR.sub(b"", part.replace(b' t="e"', b' t="str"')))
    copy.seek(0)
    return copy


def _xlsx_bytes(sheet: bytes, lengths: list[int]) -> int:
    """What its cells will take. `lengths` are those of the texts that cells can share."""
    height, letters = 0, set()
    for cell in _FILLED.finditer(sheet):
        height = max(height, int(cell[2]))
        letters.add(cell[1])
    last = max(letters, key=lambda column: (len(column), column), default=b"")
    width = sum((code - 64) * 26**place for place, code in enumerate(reversed(last)))
    texts = sum(lengths[n] for n in map(int, _SHARED.findall(sheet)) if n < len(lengths))
    return _CELL_BYTES * height * width + texts


def _ods_bytes(content: bytes) -> int:
    """What its cells will take, once those that are repeated are written out."""
    size = 0
    for sheet in content.split(b"<table:table ")[1:]:
        height = width = below = 0
        for row in sheet.split(b"<table:table-row")[1:]:
            head, *cells = re.split(rb"<table:(?:covered-)?table-cell", row)
            below, right = below + _repeats(head), 0
            for cell in cells:
                right += _repeats(cell)
                if b"office:value" in cell:
                    height, width = below, max(width, right)
                    size += _repeats(head) * _repeats(cell) * len(cell)
        size += _CELL_BYTES * height * width
    return size


def _repeats(element: bytes) -> int:
    return int(found[1]) if (found := _REPEATS.search(element)) else 1
