"""Reads a table whose columns have been described. Its rows hold a body each, or a joint each."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from skeljax.data.readers import columns, layout
from skeljax.data.readers.blocks import Block, blocks, joined
from skeljax.data.readers.columns import Selection
from skeljax.data.readers.headers import PoseTable
from skeljax.data.readers.recording import Detections, NobodyError, Recording
from skeljax.data.readers.spellings import PART_SIZES, PARTS
from skeljax.data.readers.table import Table
from skeljax.data.readers.timeline import Timeline, timeline
from skeljax.data.readers.tracking import REACH, distances, without_unseen
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, joint_key

OPENING_ROWS = 100_000  # that must show the frame rate, the joints, and whether bodies share frames
_SAME_PLACE = 0.15  # body sizes
_UNWANTED, _UNKNOWN, _UNNAMED = -1, -2, -3


def read(poses: PoseTable, reading: Reading, expected: Skeleton | None) -> Recording:
    table = poses.table
    table.line = table.top  # for errors in the header
    person = table.column(*columns.PERSON)
    if columns.is_wide(table.header):
        chosen = poses.columns.select(reading, expected)
        timed, skeleton = timeline_of(poses, chosen), chosen.skeleton
        one_body = person is None and not timed.shared and len(chosen.bodies) == 1
        batches = _wide(poses, timed, chosen, person)
    else:
        joints = _Joints(table)
        keys = [*poses.clocks, *joints.keys, person]
        parts = blocks(table, keys, joints.columns, range(len(joints.columns)))
        opening = _opening(parts, OPENING_ROWS)
        timed = timeline(table, poses.clocks, opening, row_a_frame=False)
        if timed.counted:
            raise table.error(_Joints.NEEDS)
        skeleton = joints.settle(opening, reading, expected)
        one_body = person is None and not joints.repeat(opening, poses)
        batches = _long(itertools.chain([opening], parts), timed, joints, person, one_body)
    fps = poses.fps or timed.fps
    return Recording(batches, (), (), one_body, poses.up, timed.step, fps, skeleton)


def timeline_of(poses: PoseTable, chosen: Selection | None) -> Timeline:
    """When the rows happen. `chosen` are the columns of a wide table's joints."""
    table, clocks = poses.table, poses.clocks
    person = table.column(*columns.PERSON)
    opening = _opening(blocks(table, clocks), OPENING_ROWS * (clocks.count(None) < len(clocks)))
    row_a_frame = chosen is not None and person is None
    is_timed = row_a_frame and clocks.frame is None and clocks.time is not None
    if chosen and is_timed and not np.diff(opening.cells(clocks.time).codes).all():
        # Rows that share a time are people if they are apart, and else frames of a coarse clock.
        block = next(blocks(table, [clocks.time], chosen.columns, chosen.axes, chosen.spare))
        again = np.flatnonzero(np.diff(block.cells(clocks.time).codes) == 0)
        apart = _apart(chosen.poses(block.values)[:, 0], again)
        row_a_frame = len(chosen.bodies) > 1 or not apart.size or np.median(apart) < REACH
    timed = timeline(table, clocks, opening, row_a_frame)
    if person is not None and timed.counted:
        table.line = table.top
        raise table.error("a file with a person column needs a frame column too.")
    return timed


def _opening(parts: Iterator[Block], rows: int) -> Block:
    """The first blocks, until they hold so many rows."""
    opening = []
    for block in parts:
        opening.append(block)
        if (rows := rows - len(block.lines)) <= 0:
            break
    if not opening:
        raise NobodyError
    return joined(opening)


def _in_order(parts: Iterator[Block], timed: Timeline) -> Iterator[tuple[Block, np.ndarray]]:
    """Blocks with their rows' frames. Images are often listed as 1, 10, 2."""
    if timed.unsorted:
        whole = joined(list(parts))
        parts = iter([whole.take(np.argsort(timed.frames(whole), kind="stable"))])
    return ((block, timed.frames(block)) for block in parts)


def _identities(block: Block, person: int | None) -> np.ndarray:
    """Trackers that have no id for somebody write -1 or nothing."""
    untracked = ("-1", "-1.0", "nan", "none")
    return block.cells(person).each(lambda cell: "" if cell.lower() in untracked else cell, str)


def _apart(poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How far, in body sizes, the poses in those rows are from the next, where both are seen."""
    seen = without_unseen(np.concatenate([poses[..., :-1], np.ones_like(poses[..., :1])], -1))
    apart = distances(seen[rows, None], seen[rows + 1, None])
    return apart[np.isfinite(apart)]


def _are_repeats(apart: np.ndarray) -> bool:
    return bool(apart.size and np.median(apart) < _SAME_PLACE)


def _wide(
    poses: PoseTable, timed: Timeline, chosen: Selection, person: int | None
) -> Iterator[Detections]:
    keys = [*poses.clocks, person]
    parts = blocks(poses.table, keys, chosen.columns, chosen.axes, chosen.spare)
    for block, frames in _in_order(parts, timed):
        found, who = chosen.poses(block.values), _identities(block, person)
        again = np.flatnonzero((np.diff(frames) == 0) & (who[1:] == who[:-1]))
        # Untracked people may share a frame. A body that is there twice is a mistake.
        if again.size and (
            not timed.shared
            or len(chosen.bodies) > 1
            or (who[again] != "").all()
            or _are_repeats(_apart(found[:, 0], again))
        ):
            raise UserError(
                f"line {block.lines[again[0] + 1]}: frame {frames[again[0]]:.0f} is listed twice. "
                "Remove the repeat, or tell people apart in a column called person."
            )
        yield Detections.of(frames, found, chosen.bodies if person is None else who[:, None])


class _Joints:
    """The columns of a table with a row for each joint, and which joint each row is."""

    NEEDS = "a file with a row for each joint needs columns frame, landmark, x, y."

    def __init__(self, table: Table) -> None:
        self._table = table
        self._joint, self._part = table.column(*columns.JOINT), table.column(*columns.PART)
        if self._joint is None:
            raise table.error(self.NEEDS)
        self.keys = [self._joint, self._part]
        axes = [table.column(axis) for axis in "xyz"] + [table.column(*columns.CONFIDENCE)]
        self.columns = [column for column in axes if column is not None]
        self.width = 3 if axes[2] is None else 4

    def settle(self, opening: Block, reading: Reading, expected: Skeleton | None) -> Skeleton:
        """The skeleton, by the names in the first rows."""
        parts = {PARTS.get(joint_key(cell)) for cell in opening.cells(self._part).texts if cell}
        joints = set(opening.cells(self._joint).texts) - {""}
        if len(joints) > 1000:
            heading = self._table.header[self.keys[0] or 0]
            raise UserError(f"its column {heading!r} has too many values to name joints.")
        if parts <= {"pose", None} and (parts != {"pose"} or len(joints) != PART_SIZES["pose"]):
            self._part = None
        names = [name for name in self._names(opening)[0] if name]
        if not names:
            raise NobodyError
        if self._part is not None and all(name[-1].isdecimal() for name in names):
            # Every file of a dataset has both hands, whether or not it shows them.
            first = not any(name.endswith("_0") for name in names)
            for hand in ("left_hand", "right_hand"):
                names += [f"{hand}_{first + number}" for number in range(PART_SIZES[hand])]
        names = list(dict.fromkeys(names))
        skeleton, order = layout.by_name(names, reading, expected)
        self._places = dict.fromkeys(names, _UNWANTED) | {"": _UNNAMED}
        self._places |= {names[place]: joint for joint, place in enumerate(order)}
        self._is_chosen = bool(expected or reading.skeleton) and len(order) < len(names)
        self.skeleton, self.count = skeleton, len(order)
        return skeleton

    def repeat(self, opening: Block, poses: PoseTable) -> bool:
        """Whether a joint comes twice in one of the first frames."""
        clock = next(column for column in poses.clocks if column is not None)
        frames = np.cumsum(np.diff(opening.cells(clock).codes, prepend=-1) != 0)
        joints = self.places(opening)
        return np.bincount((frames * self.count + joints)[joints >= 0]).max(initial=0) > 1

    def places(self, block: Block) -> np.ndarray:
        """Each row's joint in the skeleton, or a negative number."""
        names, codes = self._names(block)
        places = [
            self._places.get(name, _UNWANTED if self._is_spare(name) else _UNKNOWN)
            for name in names
        ]
        return np.array(places, int)[codes]

    def name_at(self, block: Block, row: int) -> str:
        return block.cells(self._joint).at(row)

    def _is_spare(self, name: str) -> bool:
        return self._is_chosen or name.startswith("face_")

    def _names(self, block: Block) -> tuple[list[str], np.ndarray]:
        """Names such as 3 or left_hand_3, and which of them each row has."""
        joints, parts = block.cells(self._joint), block.cells(self._part)
        # Numbers that a spreadsheet or pandas wrote as 3.0 still count the joints.
        names = [re.sub(r"^(\d+)[.,]0+$", r"\1", name) for name in joints.texts]
        if self._part is None:
            return names, joints.codes
        kinds = [PARTS.get(joint_key(part), part) for part in parts.texts]
        pairs, codes = np.unique(parts.codes * np.int64(len(names)) + joints.codes, False, True)
        both = (divmod(pair, len(names)) for pair in pairs.tolist())
        return [names[name] and f"{kinds[kind]}_{names[name]}" for kind, name in both], codes


def _long(
    parts: Iterator[Block], timed: Timeline, joints: _Joints, person: int | None, one_body: bool
) -> Iterator[Detections]:
    rest = None  # the rows of the last frame, which may go on in the next block
    for block, frames in _in_order(parts, timed):
        places = joints.places(block)
        odd = np.flatnonzero(places < _UNWANTED)
        odd = odd[(places[odd] == _UNKNOWN) | ~np.isnan(block.values[odd]).all(1)]
        if odd.size:
            raise UserError(
                f"line {block.lines[odd[0]]}: frame {frames[odd[0]]:.0f} has the joint "
                f"{joints.name_at(block, odd[0])!r:.40} unlike the first frames."
            )
        rows = [frames, _identities(block, person), places, block.values, block.lines]
        if rest:
            rows = [np.concatenate(both) for both in zip(rest, rows, strict=True)]
        end = np.searchsorted(rows[0], frames[-1])
        rest = [each[end:] for each in rows]
        if end:
            yield _gathered(joints, one_body, *(each[:end] for each in rows))
    if rest:
        yield _gathered(joints, one_body, *rest)


def _gathered(joints: _Joints, one_body: bool, *rows: np.ndarray) -> Detections:
    """The poses of whole frames. Where untracked joints come again, they are the next body's."""
    listed, wanted = rows[0][np.diff(rows[0], prepend=-np.inf) > 0], rows[2] >= 0
    frames, who, places, values, lines = rows if wanted.all() else (each[wanted] for each in rows)
    body = np.cumsum(np.diff(frames, prepend=frames[:1]) > 0)
    if (who != who[:1]).any():
        body = _numbered(body * len(who) + np.unique(who, return_inverse=True)[1])
    cells = body * joints.count + places
    counts = np.bincount(cells)
    if counts.max(initial=0) > 1:
        order = np.argsort(cells, kind="stable")
        turn = np.empty_like(order)
        turn[order] = np.arange(len(order)) - (np.cumsum(counts) - counts)[cells[order]]
        fewest = np.full(body.max() + 1, len(cells))
        np.minimum.at(fewest, body, counts[cells])
        twice = np.flatnonzero((turn > 0) & ((turn >= fewest[body]) | (who != "") | one_body))
        if twice.size:
            row = twice[0]
            raise UserError(
                f"line {lines[row]}: frame {frames[row]:.0f} has the joint "
                f"{joints.skeleton.joints[places[row]]!r} twice."
            )
        body = _numbered(body * len(turn) + turn)
        cells = body * joints.count + places
    count = body.max(initial=-1) + 1
    poses = np.full((count * joints.count, joints.width), np.nan, np.float32)
    is_plain = len(cells) == len(poses) and (np.diff(cells) == 1).all()
    poses[slice(None) if is_plain else cells, : values.shape[1]] = values
    row = np.zeros(count, int)
    row[body] = np.arange(len(body))
    return Detections(
        listed, frames[row], poses.reshape(count, joints.count, joints.width), who[row]
    )


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Numbers the distinct keys from 0, in the order in which they first come."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
