"""Headings for columns that have none: as the setting `columns` states them, or by their number.

A description lists the columns in order, as in `time,25*xyzc`. Or it renames some headings, as in
`Bild=frame,note=-,hand_0_*=left_hand_*`.
"""

import collections
import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from skeljax.data.readers.table import Table, column_key, without_unit
from skeljax.data.readers.values import MAX_CONFIDENCE, dimensions_of
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, builtin_skeletons, joint_key, load_skeleton

SETTING = "--config.reading.columns"
MAX_COLUMNS = 100_000
_JOINTS = re.compile(r"(?:(?P<part>[^:]+):)?(?P<count>\d{1,6})\*(?P<axes>[-xyzc]{1,20})")
_HANDS = "left_hand:21*xyz,right_hand:21*xyz"
_HOLISTIC = {258: f"pose:33*xyzc,{_HANDS}", 1662: f"pose:33*xyzc,face:468*xyz,{_HANDS}"}
# Layouts whose own formats have so many values a joint. Others are seldom saved as flat rows.
_USUAL = {
    "mediapipe33": (2, 3, 4),
    "hand21": (2, 3),
    "coco17": (2, 3),
    "ntu25": (2, 3, 4),
    "openpose18": (2, 3),
    "kinect20": (3, 4),
    "halpe26": (2, 3),
    "hands42": (3,),
    "holistic75": (3,),
    "wholebody133": (2, 3),
}


@functools.lru_cache(maxsize=8)
def headings(description: str) -> tuple[str, ...]:
    """A heading for each column that is listed, and none for a description that renames.

    >>> headings("time,-,2*xy")
    ('time', '', '0_x', '0_y', '1_x', '1_y')
    """
    if not description or _renames(description):
        return ()
    found: list[str] = []
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for item in map(str.strip, description.split(",")):
        if not (match := _JOINTS.fullmatch(item.lower().replace(" ", ""))):
            if not re.fullmatch(r"-|[^\W\d][^*:]*", item):
                raise UserError(
                    f"{SETTING} has {item!r:.40}. List headings such as frame, a - for a column "
                    "to skip, and joints such as 17*xyc or left_hand:21*xyz."
                )
            found.append(item.removeprefix("-"))
            continue
        if len(found) + int(match["count"]) * len(match["axes"]) > MAX_COLUMNS:
            raise UserError(f"{SETTING} lists more than {MAX_COLUMNS:,} columns, the limit.")
        part = f"{match['part']}_" if match["part"] else ""
        for axis in match["axes"] * int(match["count"]):
            found.append("" if axis == "-" else f"{part}{counts[part, axis]}_{axis}")
            counts[part, axis] += 1
    return tuple(found)


def renamed(header: Sequence[str], description: str) -> list[str]:
    """The header with the new names that a description gives, if it gives any."""
    if not (names := _renames(description)):
        return list(header)
    found = []
    for cell in header:
        old = _old_name(cell, names)
        rest = joint_key(without_unit(cell)).removeprefix(old.removesuffix("*"))
        found.append(names[old].replace("*", rest) if old in names else cell)
    return found


def refuse_unknown(description: str, tables: Iterable[Path]) -> None:
    """Refuses to rename a heading that none of these tables has, as a mistyped one."""
    names = _renames(description)
    unknown = set(names)

    def is_last(cells: list[str]) -> bool:
        unknown.difference_update(_old_name(cell, names) for cell in cells)
        return not unknown

    for path in tables:
        if not unknown:
            return
        with contextlib.suppress(UserError):
            Table(path, is_last, "")
    if unknown:
        raise UserError(
            f"{SETTING} renames {min(unknown)!r:.40}, but no table has that heading. Correct it, "
            "or leave it out."
        )


def _old_name(cell: str, names: Collection[str]) -> str:
    """A heading as `_renames` would list it."""
    starts = (old for old in names if old.endswith("*"))
    return next((old for old in starts if joint_key(cell).startswith(old[:-1])), column_key(cell))


@functools.lru_cache(maxsize=8)
def _renames(description: str) -> dict[str, str]:
    if "=" not in description:
        return {}
    pairs = [item.split("=") for item in description.split(",")]
    if any(len(pair) != 2 or not pair[1].strip() for pair in pairs):
        raise UserError(f"{SETTING} either lists all the columns, or has OLD=NEW in every place.")
    return {
        f"{joint_key(old)}_*" if "*" in old else column_key(old): new.strip().removeprefix("-")
        for old, new in pairs
    }


def stated(width: int, reading: Reading, expected: Skeleton | None) -> tuple[str, ...]:
    """The setting's headings for so many columns. A model's count only where they fit."""
    listed = headings(reading.columns)
    if listed and len(listed) != width and expected is None:
        raise UserError(f"has {width} columns, but {SETTING} lists {len(listed)}.")
    return listed if len(listed) == width else ()


def likely_width(least: int, most: int, reading: Reading, expected: Skeleton | None) -> int:
    """Of rows that end in empty cells, which are lost joints or else separators too many."""
    if least <= (listed := len(headings(reading.columns))) <= most:
        return listed
    known = {*_HOLISTIC, *_fits(reading, expected)} if most > least + 1 else set()
    return next((width for width in (most, most - 1) if width in known), least)


def by_width(
    rows: Float[np.ndarray, "N K"], reading: Reading, expected: Skeleton | None
) -> tuple[str, ...]:
    """Headings for rows that hold one joint after another and nothing else."""
    width = rows.shape[1]
    if width in _HOLISTIC:
        return headings(_HOLISTIC[width])
    fits = _fits(reading, expected)
    if width not in fits:
        raise _unsettled(f"no known layout has its {width} unnamed columns", _example(rows, fits))
    skeleton = fits[width]
    poses = np.where(abs(rows) < 1e15, rows, np.nan).reshape(len(rows), len(skeleton), -1)
    count, values = poses.shape[1:]
    for end, joint, axis in [("first", 0, 0), ("last", -1, -1)]:
        neighbour = 1 if joint == 0 else -2
        # A confidence may well be a whole number, so there must be another way to read the row.
        if (end == "first" or width - 1 in fits) and _is_no_coordinate(
            poses[:, joint, axis], poses[:, neighbour, axis]
        ):
            cause = f"the {end} of its {width} unnamed columns seems to be no joint's"
            raise _unsettled(cause, _example(rows, fits, end == "last"))
    by_axis = poses.reshape(len(rows), values, count).swapaxes(1, 2)
    if _bones(by_axis, skeleton) < 0.7 * _bones(poses, skeleton):
        example = ",".join(f"{count}*{axis}" for axis in "xyzc"[:values])
        raise _unsettled("its unnamed columns seem to give every x before any y", example)
    dimensions = dimensions_of(poses, reading.dimensions)
    return headings(f"{count}*{'xyz'[:dimensions]}{'c' * (values - dimensions)}")


def _fits(reading: Reading, expected: Skeleton | None) -> dict[int, Skeleton]:
    """By width, a skeleton with as many joints as such a row holds."""
    builtin = builtin_skeletons()
    usual = [(builtin[name], values) for name, values in _USUAL.items()]
    expected = None if reading.joints else expected  # It is only a part of what the files hold.
    if given := expected or (reading.skeleton and load_skeleton(reading.skeleton)):
        usual.append((given, (2, 3, 4)))
    return {len(skeleton) * each: skeleton for skeleton, values in usual for each in values}


def _is_no_coordinate(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether a column counts frames or classes, or tells the time, unlike its like."""
    own, others = (each[np.isfinite(each)] for each in (own, others))
    if own.size and (own % 1 == 0).all() and (others % 1 != 0).sum() > others.size / 2:
        return True
    rises = (np.diff(own) > 0).all() and not (np.diff(others) >= 0).all()
    return bool(len(own) > 9 and rises and np.ptp(own) > 3 * np.ptp(others))


def _bones(poses: np.ndarray, skeleton: Skeleton) -> float:
    """The total length of the bones, which the wrong order of values makes far greater."""
    joints, parents = np.transpose(skeleton.edges)
    return np.nansum(np.linalg.norm(poses[:, joints] - poses[:, parents], axis=-1))


def _example(rows: np.ndarray, fits: dict[int, Skeleton], last: bool = False) -> str:
    """A description of such rows, in which a few columns before or after the joints are none."""
    width = rows.shape[1]
    if not (others := next((more for more in range(1, 9) if width - more in fits), 0)):
        return "frame,17*xyc"
    count = len(fits[width - others])
    poses = (rows[:, :-others] if last else rows[:, others:]).reshape(len(rows), count, -1)
    axes = "xyzc"[: poses.shape[-1]]
    if axes == "xyz" and not ((poses[..., 2] < 0) | (poses[..., 2] > MAX_CONFIDENCE)).any():
        axes = "xyc"
    items = ["-" if others == 1 else f"{others}*-", f"{count}*{axes}"]
    return ",".join(items[::-1] if last else items)


def _unsettled(cause: str, example: str) -> UserError:
    return UserError(
        f"{cause}. Say what they are, as in '{SETTING}={example}', where c is a confidence and - "
        "skips a column."
    )
