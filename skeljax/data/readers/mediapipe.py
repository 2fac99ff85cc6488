"""CSV as people write it from MediaPipe and other estimators.

Wide files have a row a frame, with columns such as `nose_x` or `L0_x`. Long files have a row a
joint, with the columns frame, landmark, x and y. Either may have z, a confidence and a person.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from skeljax.data.readers.recording import Detection, Recording
from skeljax.data.readers.table import Table, column_key, without_unit
from skeljax.errors import UserError
from skeljax.skeleton import joint_key

_FRAME = ("frame", "frameid", "frameindex", "frameidx", "framenumber", "framenum", "frameno")
_PERSON = ("person", "personid", "track", "trackid", "individual", "bodyid", "poseid")
_JOINT = tuple(
    noun + ending
    for noun in ("landmark", "joint", "keypoint", "bodypart", "point", "")
    for ending in ("name", "", "id", "index", "idx")
    if noun + ending
)
_CONFIDENCE = ("visibility", "vis", "v", "confidence", "conf", "c", "score", "likelihood", "prob")
_AXIS = f"(?P<axis>{'|'.join(('x', 'y', 'z', *_CONFIDENCE))})"
_HEADINGS = (
    re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d)){_AXIS}"),
    re.compile(rf"{_AXIS}(?:_|(?=\d))(?P<joint>.+)"),
)
_NOT_JOINTS = ("box", "bbox")
_ROWS_FOR_NAMES = 20_000  # a long file must have named all its joints within this many rows


def is_header(cells: list[str]) -> bool:
    return _is_wide(cells) or {"x", "y"} <= set(map(column_key, cells))


def read(table: Table) -> Recording:
    person = table.column(*_PERSON)
    read_rows = _wide if _is_wide(table.header) else _long
    names, detections = read_rows(table, table.column(*_FRAME), person)
    return Recording(detections, names, one_body=person is None)


def joint_columns(table: Table, headings: list[tuple[str, str] | None]) -> dict[str, list[int]]:
    """For each joint, its columns x, y, [z], [confidence], from each column's (joint, axis)."""
    found: dict[str, dict[str, int]] = {}
    for column, heading in enumerate(headings):
        if heading:
            axes = found.setdefault(heading[0], {})
            axis = "confidence" if heading[1] in _CONFIDENCE else heading[1]
            if axes.setdefault(axis, column) != column:
                raise table.error(f"two columns give the {axis} of {heading[0]!r}. Remove one.")
    joints = {joint: axes for joint, axes in found.items() if set(axes) != {"confidence"}}
    wanted = ["x", "y"]
    wanted += [axis for axis in ("z", "confidence") if any(axis in a for a in joints.values())]
    for joint, axes in found.items():
        if joint in joints and (absent := [axis for axis in wanted if axis not in axes]):
            raise table.error(f"no column gives the {absent[0]} of {joint!r}.")
    return {joint: [axes[axis] for axis in wanted] for joint, axes in joints.items()}


def numbered_rows(table: Table, column: int | None) -> Iterator[tuple[int, list[str]]]:
    """Rows with their frame numbers, which never fall."""
    previous = None
    for count, row in enumerate(itertools.filterfalse(_is_footer, table)):
        frame = count if column is None else table.frame(row, column)
        if previous is not None and frame < previous:
            raise table.error(
                f"frame {frame} comes after frame {previous}. Sort the rows by frame, and keep "
                "each recording in a file of its own."
            )
        previous = frame
        yield frame, row


def pose(values: list[float], joints: int, dimensions: int) -> np.ndarray:
    """[V, C+1] from a joint's values after another's, with or without confidence."""
    padded = np.full((joints, dimensions + 1), np.nan)
    padded[:, : len(values) // joints] = np.reshape(values, (joints, -1))
    return padded


def _is_wide(cells: list[str]) -> bool:
    axes = [heading[1] for heading in map(_heading, cells) if heading]
    return min(axes.count("x"), axes.count("y")) > 1


def _is_footer(row: list[str]) -> bool:
    """A spreadsheet's totals, or a remark by itself."""
    remark = not any(row[1:]) and not re.fullmatch(r"[\d.,]+", row[0])
    return remark or row[0].lower().rstrip(":") in ("total", "totals", "sum")


def _heading(cell: str) -> tuple[str, str] | None:
    key = joint_key(without_unit(cell[:200]))
    for pattern in _HEADINGS:
        if (match := pattern.fullmatch(key)) and match["joint"] not in _NOT_JOINTS:
            return match["joint"], match["axis"]
    return None


def _wide(
    table: Table, frames: int | None, person: int | None
) -> tuple[list[str], Iterator[Detection]]:
    headings = [_heading(cell) for cell in table.header]
    joints = joint_columns(table, headings)
    dimensions = 3 if any(heading and heading[1] == "z" for heading in headings) else 2
    columns = [column for axes in joints.values() for column in axes]
    if person is not None and frames is None:
        raise table.error("a file with a person column needs a frame column too.")

    def detections() -> Iterator[Detection]:
        for frame, rows in itertools.groupby(numbered_rows(table, frames), lambda row: row[0]):
            people = set()
            for _, row in rows:
                if (who := table.cell(row, person)) in people:
                    raise table.error(
                        f"frame {frame} is listed twice. Remove the repeat, or tell people apart "
                        "in a column called person."
                    )
                people.add(who)
                values = table.numbers(row, columns)
                yield Detection(frame, pose(values, len(joints), dimensions), who)

    return list(joints), detections()


def _long(
    table: Table, frames: int | None, person: int | None
) -> tuple[list[str], Iterator[Detection]]:
    joint = table.column(*_JOINT)
    if frames is None or joint is None:
        raise table.error("a file with a row for each joint needs columns frame, landmark, x, y.")
    axes = [table.column("x"), table.column("y"), table.column("z"), table.column(*_CONFIDENCE)]
    columns = [column for column in axes if column is not None]
    dimensions = 2 if axes[2] is None else 3
    rows = (
        (frame, table.line, table.cell(row, person), table.cell(row, joint), values)
        for frame, row in numbered_rows(table, frames)
        for values in [table.numbers(row, columns)]
    )
    opening = list(itertools.islice(rows, _ROWS_FOR_NAMES))
    names = [name for name in dict.fromkeys(row[3] for row in opening) if name]
    if len(names) > 1000:
        raise UserError(f"its column {table.header[joint]!r} has too many values to name joints.")
    places = {name: place for place, name in enumerate(names)}

    def detections() -> Iterator[Detection]:
        for frame, group in itertools.groupby(itertools.chain(opening, rows), lambda row: row[0]):
            yield Detection(frame)
            people: dict[str, dict[str, list[float]]] = {}
            for _, line, who, name, values in group:
                if not name and np.isnan(values).all():
                    continue
                body = people.setdefault(who, {})
                if name in body or name not in places:
                    fault = "twice" if name in body else "unlike the first frames"
                    raise UserError(f"line {line}: frame {frame} has the joint {name!r} {fault}.")
                body[name] = values
            for who, body in people.items():
                lost = [np.nan] * len(columns)
                values = [value for name in names for value in body.get(name, lost)]
                yield Detection(frame, pose(values, len(names), dimensions), who)

    # Numbers that a spreadsheet or pandas wrote as 3.0 still count the joints.
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", name) for name in names], detections()
