"""SBU Kinect Interaction's `skeleton_pos.txt`: a row a frame, with two people's 15 joints."""

import csv

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.readers import bodies
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

_FIELDS = 1 + 2 * 15 * 3
# The authors' formulas for undoing their normalisation, in metres rather than millimetres.
_SCALE = np.array([-2.56, -1.92, 10 / 7.8125])
_OFFSET = np.array([1.28, 0.96, 0])


def read(data: bytes, reading: Reading) -> Clip:
    """Metres, with y up. The two people are as listed."""
    rows: dict[float, list[float]] = {}
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        fields = _fields(line, number)
        values = [value for value in map(_number, fields) if value is not None]
        if not fields or not (values or rows):  # a blank row, a title or a header
            continue
        if len(fields) != _FIELDS:
            raise UserError(
                f"line {number}: a row has {_FIELDS} fields, and this one has {len(fields)}."
            )
        if len(values) != _FIELDS:
            wrong = next(field for field in fields if _number(field) is None)
            raise UserError(f"line {number}: {wrong[:30]!r} is not a number.")
        if not values[0].is_integer() or values[0] in rows:
            raise UserError(f"line {number}: {fields[0][:30]!r} is not a new frame number.")
        rows[values[0]] = values[1:]
    if not rows:
        raise UserError("the file has no row of numbers.")
    normalised = np.reshape([rows[frame] for frame in sorted(rows)], (-1, 2, 15, 3)).swapaxes(0, 1)
    with np.errstate(over="ignore"):
        joints = np.where(normalised.any(-1, keepdims=True), normalised * _SCALE + _OFFSET, 0)
    if reading.bodies == "energy" and reading.slots == 1:
        joints = joints[bodies.by_most_energy(joints, 1)]
    return Clip(joints[: reading.slots], load_skeleton("sbu15"), up="y", start=int(min(rows)))


def _fields(line: str, number: int) -> list[str]:
    """A spreadsheet may have saved the file with another separator, and with empty columns."""
    separator = next((mark for mark in ";\t|," if mark in line), " ")
    try:
        fields = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"line {number}: {error}.") from error
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def _number(field: str) -> float | None:
    try:
        return float(field.replace(",", "."))  # no value reaches a thousand
    except ValueError:
        return None
