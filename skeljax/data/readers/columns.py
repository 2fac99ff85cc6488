"""Works out which body, joint and axis each column of a table of poses holds.

It goes by the headings alone. Where a file has no useful ones, `description` makes them first.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from skeljax.data.readers import layout
from skeljax.data.readers.table import column_key, without_unit
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, joint_key
from skeljax.skeleton.parts import part_of

LABEL = (
    "label", "class", "classname", "action", "category", "behavior", "behaviour", "gesture",
    "activity",
)  # fmt: skip
PERSON = ("person", "personid", "track", "trackid", "individual", "bodyid", "poseid")
PART = ("type", "part", "landmarktype", "hand", "handedness")
_JOINT_NOUNS = ("landmark", "joint", "keypoint", "bodypart", "point")
JOINT = tuple(
    noun + ending
    for noun in (*_JOINT_NOUNS, "")
    for ending in ("name", "", "id", "index", "idx")
    if noun + ending
)
CONFIDENCE = (
    "visibility", "vis", "v", "confidence", "conf", "c", "score", "likelihood", "probability",
    "prob", "p",
)  # fmt: skip
_AXIS = f"(?P<axis>{'|'.join(('x', 'y', 'z', *CONFIDENCE))})"
_HEADINGS = (
    re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d)){_AXIS}"),
    re.compile(rf"{_AXIS}(?:_|(?=\d))(?P<joint>.+)"),
)
_BODIES = (
    re.compile(r"(?P<joint>.+)_(?P<body>\d)"),
    re.compile(r"(?P<body>(?:animal|mouse|rat|person|player|body|p|m)_?\d)_(?P<joint>.+)"),
)
_BOX = re.compile(r"b?box(_.*)?|bounding_box.*|min|max")
_CORNERS = ["x1", "y1", "x2", "y2"]


class Value(NamedTuple):
    """What a column holds."""

    joint: str
    axis: str  # x, y, z, or one of the words for a confidence
    body: str = ""


class Selection(NamedTuple):
    """The columns of a skeleton's joints."""

    skeleton: Skeleton
    bodies: list[str]
    columns: list[int]  # those of the joints that are wanted
    axes: list[int]  # which of a joint's values each of them is
    spare: list[int]  # those of the joints that the setting `joints` will cut away
    places: Int[np.ndarray, "M V C+1"]  # among `columns` and then `spare`, or -1

    def poses(self, values: Float[np.ndarray, "N K"]) -> Float[np.ndarray, "N M V C+1"]:
        if np.array_equal(self.places.ravel(), np.arange(values.shape[1])):
            return values.reshape(-1, *self.places.shape)
        poses = values.take(self.places, 1)
        poses[:, self.places < 0] = np.nan
        return poses


@dataclasses.dataclass(frozen=True)
class Columns:
    """What each column of a table holds."""

    values: Sequence[Value | None]  # None for a column that is no joint's

    @classmethod
    def of(cls, header: Sequence[str], known: Collection[str] = ()) -> "Columns":
        """`known` are the joints that are expected, whose names are not to be taken apart."""
        values = _values(tuple(header))
        is_tracked = not set(PERSON).isdisjoint(map(column_key, header))
        return cls(values if is_tracked else _by_body(values, known))

    def select(self, reading: Reading, expected: Skeleton | None) -> Selection:
        """Settles the skeleton. Only the columns of the joints that are wanted must be in order."""
        found: dict[tuple[str, str], dict[str, list[int]]] = {}
        for column, value in enumerate(self.values):
            if value:
                axis = "confidence" if value.axis in CONFIDENCE else value.axis
                found.setdefault((value.body, value.joint), {}).setdefault(axis, []).append(column)
        found = {key: axes for key, axes in found.items() if set(axes) != {"confidence"}}
        bodies, names = (list(dict.fromkeys(key[part] for key in found)) for part in (0, 1))
        if len(names) < 2:
            raise UserError("has the columns of fewer than two joints.")
        skeleton, order = layout.by_name(names, reading, expected)
        wanted = set(skeleton.joints)
        if reading.joints:
            wanted = set((expected or part_of(skeleton, reading.joints)).joints)
        has_z = any("z" in found.get((body, names[n]), ()) for body in bodies for n in order)
        axes = ["x", "y", *["z"] * has_z, "confidence"]
        chosen = np.full((len(bodies), len(order), len(axes)), -1)
        needed = np.array([joint in wanted for joint in skeleton.joints])
        for body, joint, axis in np.ndindex(chosen.shape):
            name = names[order[joint]]
            own = found.get((bodies[body], name), {}).get(axes[axis], [])
            if len(own) == 1:
                chosen[body, joint, axis] = own[0]
            elif needed[joint] and (own or axes[axis] != "confidence"):
                fault = "two columns give" if own else "no column gives"
                whose = f" of {bodies[body]!r:.40}" * bool(bodies[body])
                raise UserError(f"{fault} the {axes[axis]} of {name!r:.40}{whose}.")
        is_needed, is_spare = ((chosen >= 0) & each[:, None] for each in (needed, ~needed))
        places = np.full(chosen.shape, -1)
        places[is_needed] = np.arange(is_needed.sum())
        places[is_spare] = is_needed.sum() + np.arange(is_spare.sum())
        columns, spare = chosen[is_needed].tolist(), chosen[is_spare].tolist()
        return Selection(skeleton, bodies, columns, is_needed.nonzero()[2].tolist(), spare, places)


def is_wide(header: Sequence[str], joints: int = 2) -> bool:
    """Whether a row holds all of a body's joints."""
    axes = [value.axis for value in _values(tuple(header)) if value]
    return min(axes.count("x"), axes.count("y")) >= joints


def is_header(cells: Sequence[str]) -> bool:
    return is_wide(cells) or {"x", "y"} <= set(map(column_key, cells))


def has_poses(cells: Sequence[str]) -> bool:
    """Whether a header is surely that of poses, and not of an index with boxes or places."""
    keys = set(map(column_key, cells))
    names_joints = any(key.startswith(_JOINT_NOUNS) for key in keys)
    return is_wide(cells, 3) or ({"x", "y"} <= keys and names_joints)


@functools.lru_cache(maxsize=8)
def _values(header: tuple[str, ...]) -> Sequence[Value | None]:
    keys = [joint_key(without_unit(cell[:200])) for cell in header]
    values = [_value(key) for key in keys]
    if "x1" in keys and "x3" not in keys and sum(map(bool, values)) > len(_CORNERS):
        box = slice(keys.index("x1"), keys.index("x1") + len(_CORNERS))
        if keys[box] == _CORNERS and "x0" not in keys:
            values[box] = [None] * len(_CORNERS)
    return values


def _value(key: str) -> Value | None:
    for pattern in _HEADINGS:
        if (match := pattern.fullmatch(key)) and not _BOX.fullmatch(match["joint"]):
            return Value(match["joint"], match["axis"])
    return None


def _by_body(values: Sequence[Value | None], known: Collection[str]) -> Sequence[Value | None]:
    """Tells bodies apart where headings number them, as SimBA's snout_1 and snout_2 do."""
    names = _placed(values)
    for pattern in _BODIES:
        matches = {name: match for name in names if (match := pattern.fullmatch(name))}
        bodies: dict[str, set[str]] = {}
        for match in matches.values():
            bodies.setdefault(match["body"], set()).add(match["joint"])
        joints = next(iter(bodies.values()), set())
        if (
            len(joints) > max(len(bodies), 2)
            and all(own == joints for own in bodies.values())
            # Features that were derived from the joints may stand beside them.
            and (len(matches) == len(names) or len(bodies) > 1)
            and 2 * len(matches) > len(names)
            and names.isdisjoint(known)
        ):
            return [
                Value(found["joint"], value.axis, found["body"])
                if value and (found := matches.get(value.joint))
                else None
                for value in values
            ]
    return values


def _placed(values: Iterable[Value | None]) -> set[str]:
    return {value.joint for value in values if value and value.axis not in CONFIDENCE}
