"""CSV as people write it from MediaPipe and other estimators.

Wide files have a row a frame, with columns such as `nose_x` or `L0_x`. Long files have a row a
joint, with the columns frame, landmark, x and y. Either may have z, a confidence and a person.
"""

import itertools
import re
from collections.abc import Collection, Iterator

import numpy as np

from skeljax.data.readers.recording import Detection, Recording
from skeljax.data.readers.table import Table, column_key, without_unit
from skeljax.data.readers.timeline import FRAME, Timeline, timeline
from skeljax.errors import UserError
from skeljax.skeleton import joint_key

PERSON = ("person", "personid", "track", "trackid", "individual", "bodyid", "poseid")
_JOINT_NOUNS = ("landmark", "joint", "keypoint", "bodypart", "point")
_JOINT = tuple(
    noun + ending
    for noun in (*_JOINT_NOUNS, "")
    for ending in ("name", "", "id", "index", "idx")
    if noun + ending
)
_CONFIDENCE = (
    "visibility", "vis", "v", "confidence", "conf", "c", "score", "likelihood", "probability",
    "prob", "p",
)  # fmt: skip
_AXIS = f"(?P<axis>{'|'.join(('x', 'y', 'z', *_CONFIDENCE))})"
_HEADINGS = (
    re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d)){_AXIS}"),
    re.compile(rf"{_AXIS}(?:_|(?=\d))(?P<joint>.+)"),
)
_BODIES = (
    re.compile(r"(?P<joint>.+)_(?P<body>\d)"),
    re.compile(r"(?P<body>(?:animal|mouse|rat|person|player|body|p|m)_?\d)_(?P<joint>.+)"),
)
_NOT_JOINTS = ("box", "bbox")
_ROWS_FOR_NAMES = 20_000  # a long file must have named all its joints within this many rows
_Read = tuple[list[str], Iterator[Detection], int]  # joints, their poses, and the bodies in a row


def is_header(cells: list[str]) -> bool:
    return _is_wide(cells) or {"x", "y"} <= set(map(column_key, cells))


def has_poses(cells: list[str]) -> bool:
    """Whether a header is surely that of poses, and not of an index with boxes or places."""
    keys = set(map(column_key, cells))
    names_joints = any(key.startswith(_JOINT_NOUNS) for key in keys)
    return _is_wide(cells, 3) or ({"x", "y"} <= keys and names_joints)


def read(table: Table, known: Collection[str] = ()) -> Recording:
    """`known` are the joints that are expected, whose names are not to be taken apart."""
    person, wide = table.column(*PERSON), _is_wide(table.header)
    rows = timeline(table, table.column(*FRAME), wide and person is None)
    table.line = table.top  # for errors in the header
    names, detections, bodies = (
        _wide(table, rows, person, known) if wide else _long(table, rows, person)
    )
    one_body = person is None and bodies == 1
    return Recording(detections, names, (), one_body, ("", ""), rows.step, rows.fps)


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


def pose(values: list[float], joints: int, dimensions: int) -> np.ndarray:
    """[V, C+1] from a joint's values after another's, with or without confidence."""
    padded = np.full((joints, dimensions + 1), np.nan)
    padded[:, : len(values) // joints] = np.reshape(values, (joints, -1))
    return padded


def _is_wide(cells: list[str], joints: int = 2) -> bool:
    axes = [heading[1] for heading in map(_heading, cells) if heading]
    return min(axes.count("x"), axes.count("y")) >= joints


def _heading(cell: str) -> tuple[str, str] | None:
    key = joint_key(without_unit(cell[:200]))
    for pattern in _HEADINGS:
        if (match := pattern.fullmatch(key)) and match["joint"] not in _NOT_JOINTS:
            return match["joint"], match["axis"]
    return None


def _by_body(
    joints: dict[str, list[int]], known: Collection[str]
) -> dict[str, dict[str, list[int]]]:
    """Each body's joints, where headings number bodies as SimBA's snout_1 and snout_2 do."""
    for pattern in _BODIES:
        matches = [match for name in joints if (match := pattern.fullmatch(name))]
        bodies: dict[str, dict[str, list[int]]] = {}
        for match in matches:
            bodies.setdefault(match["body"], {})[match["joint"]] = joints[match[0]]
        names = next(iter(bodies.values()), {})
        if (
            len(matches) == len(joints)
            and len(names) > max(len(bodies), 2)
            and all(own.keys() == names.keys() for own in bodies.values())
            and joints.keys().isdisjoint(known)
        ):
            return {body: {name: own[name] for name in names} for body, own in bodies.items()}
    return {"": joints}


def _wide(table: Table, timed: Timeline, person: int | None, known: Collection[str]) -> _Read:
    headings = [_heading(cell) for cell in table.header]
    joints = joint_columns(table, headings)
    bodies = _by_body(joints, known) if person is None else {"": joints}
    names = list(next(iter(bodies.values())))
    dimensions = 3 if any(heading and heading[1] == "z" for heading in headings) else 2
    columns = {body: [c for axes in own.values() for c in axes] for body, own in bodies.items()}
    if person is not None and timed.counted:
        raise table.error("a file with a person column needs a frame column too.")

    def detections() -> Iterator[Detection]:
        for frame, rows in itertools.groupby(timed.rows, lambda row: row[0]):
            people = set()
            for _, row in rows:
                if (who := table.cell(row, person)) in people:
                    raise table.error(
                        f"frame {round(frame)} is listed twice. Remove the repeat, or tell people "
                        "apart in a column called person."
                    )
                people.add(who)
                for body, own in columns.items():
                    values = table.numbers(row, own, len(own) // len(names))
                    yield Detection(frame, pose(values, len(names), dimensions), who + body)

    return names, detections(), len(bodies)


def _long(table: Table, timed: Timeline, person: int | None) -> _Read:
    joint = table.column(*_JOINT)
    if timed.counted or joint is None:
        raise table.error("a file with a row for each joint needs columns frame, landmark, x, y.")
    axes = [table.column("x"), table.column("y"), table.column("z"), table.column(*_CONFIDENCE)]
    columns = [column for column in axes if column is not None]
    dimensions = 2 if axes[2] is None else 3
    rows = (
        (frame, table.line, table.cell(row, person), table.cell(row, joint), values)
        for frame, row in timed.rows
        for values in [table.numbers(row, columns, len(columns))]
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
                    raise UserError(
                        f"line {line}: frame {round(frame)} has the joint {name!r} {fault}."
                    )
                body[name] = values
            for who, body in people.items():
                lost = [np.nan] * len(columns)
                values = [value for name in names for value in body.get(name, lost)]
                yield Detection(frame, pose(values, len(names), dimensions), who)

    # Numbers that a spreadsheet or pandas wrote as 3.0 still count the joints.
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", name) for name in names], detections(), 1
