"""DeepLabCut's results: columns with a scorer, [an individual], a body part and a coordinate.

Its CSV has a header row for each of those. Its HDF5 is a pandas table, whose headings are pickled.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from skeljax.data import pickles
from skeljax.data.readers import flat
from skeljax.data.readers.blocks import blocks
from skeljax.data.readers.columns import Columns, Value
from skeljax.data.readers.recording import Recording, frame_numbers
from skeljax.data.readers.table import Table, column_key
from skeljax.data.readers.timeline import IMAGE, Clocks
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, joint_key

_STILLS = (
    "holds labelled still images, and an action needs consecutive frames. Give the results of "
    "DeepLabCut's analyze_videos."
)


def is_header(cells: list[str]) -> bool:
    return _label(cells) in ("individuals", "bodyparts") and not {"x", "y"} <= set(cells)


def read_header(table: Table) -> Columns:
    """Reads the further header rows, and leaves the table with one heading for each column."""
    rows = iter(table)
    several = _label(table.header) == "individuals"
    parts = next(rows, []) if several else table.header
    coords = [column_key(cell) for cell in next(rows, [])]
    if _label(parts) != "bodyparts" or _label(coords) != "coords":
        raise table.error("expected DeepLabCut's header rows, bodyparts and then coords.")
    table.top = table.line
    described = _columns(
        [
            (table.cell(table.header, column) * several, table.cell(parts, column), axis)
            for column, axis in enumerate(coords)
        ]
    )
    table.header = [f"{value.joint}_{value.axis}" if value else "" for value in described.values]
    table.header[coords.index("coords")] = "frame"
    return described


def clocks(table: Table, first_row: list[str]) -> Clocks:
    """Labels name their images, which must be consecutive frames."""
    images = [column for column, cell in enumerate(first_row) if IMAGE.fullmatch(cell)]
    if not images:
        return Clocks(table.header.index("frame"), None, None, None)
    names = [name for block in blocks(table, images) for name in block.cells(images[0]).texts]
    steps = np.diff(sorted(frame_numbers(names)))
    if not len(steps) or 2 * (steps == steps.min()).sum() <= len(steps):
        raise UserError(_STILLS)
    return Clocks(None, None, images[0], None)


def read_hdf5(group: Any, reading: Reading, expected: Skeleton | None) -> Recording:
    """`group` is the h5py group of the table. pandas would run whatever its pickles hold."""
    if "table" in group:
        rows = group["table"]
        kinds = [name for name in rows.dtype.names if name != "index"]
        if rows.dtype["index"].kind != "i" or kinds != ["values_block_0"]:
            raise UserError(_STILLS)
        headings = pickles.load(io.BytesIO(rows.attrs["values_block_0_kind"]))
        frames, values = rows["index"], rows.fields("values_block_0")
    else:
        if "axis1" not in group or group["axis1"].dtype.kind != "i":
            raise UserError(_STILLS)
        levels = [
            group[f"block0_items_level{level}"][:][group[f"block0_items_label{level}"][:]]
            for level in range(group.attrs["block0_items_nlevels"])
        ]
        headings = [[name.decode() for name in names] for names in zip(*levels, strict=True)]
        frames, values = group["axis1"][:], group["block0_values"]
        if "block1_values" in group:
            raise UserError("has columns of several types. Have DeepLabCut save it as CSV.")
    if (np.diff(frames) <= 0).any():
        raise UserError("its frame numbers do not rise. Sort the rows by frame.")
    described = _columns([(each[1] if len(each) > 3 else "", *each[-2:]) for each in headings])
    return flat.with_columns(
        lambda: values, described, reading, expected, ("-y", ""), frames.astype(float)
    )


def _columns(headings: Sequence[tuple[str, ...]]) -> Columns:
    """From (individual, body part, coordinate). "single" holds the landmarks of the arena."""
    return Columns(
        [
            Value(joint_key(part), axis, who)
            if axis in ("x", "y", "z", "likelihood") and who != "single"
            else None
            for who, part, axis in headings
        ]
    )


def _label(cells: list[str]) -> str:
    return column_key(next(filter(None, cells), "")[:200])
