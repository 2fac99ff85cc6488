"""NTU RGB+D's `.skeleton` text files.

A file is a frame count and that many frames. A frame is a body count and that many bodies. A body
is a header of 10 fields, the joint count, and 25 lines of 12 fields that begin with x, y and z.
"""

import itertools

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Repaired
from skeljax.data.readers import bodies
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

_JOINTS = 25
# The other nine fields are counted but not converted, which would take most of the time.
_JOINT_LINE = np.dtype([("position", np.float32, 3), ("rest", "S1", 9)])


def read(data: bytes, reading: Reading) -> Clip:
    """A file in which nobody was seen gives a clip of zeros."""
    return read_and_repair(data, reading).clip


def read_in_time(data: bytes, reading: Reading) -> Clip:
    """`read` for a long recording, in which frames without a body keep their places."""
    return read_and_repair(data, reading, in_time=True).clip


def read_and_repair(data: bytes, reading: Reading, in_time: bool = False) -> Repaired:
    detections = _Parser(data).parse()
    lost = ~np.isfinite(detections.poses)
    repairs = []
    if lost.any():
        detections.poses[lost.any(-1)] = 0
        repairs.append(f"joints that are not finite marked unseen: {lost.any(-1).sum()}")
    if reading.bodies == "tracked":
        joints, mended = bodies.tracked(detections, reading.slots, in_time)
        repairs += mended
    else:
        choose = {"energy": bodies.by_energy, "first": bodies.first}[reading.bodies]
        joints = choose(detections, reading.slots)
    return Repaired(Clip(joints, load_skeleton("ntu25"), up="y"), repairs)


class _Parser:
    """Rows count the lines that are not blank."""

    def __init__(self, data: bytes) -> None:
        self._all_lines = data.decode("utf-8-sig", "replace").splitlines()
        self._lines = list(filter(str.strip, self._all_lines))

    def parse(self) -> bodies.Detections:
        if not self._lines:
            raise UserError("the file is empty.")
        length = self._count(0, "the number of frames")
        if length >= len(self._lines):
            raise self._cut_short(f"it claims {length:,} frames")
        row, frames, ids, starts = 1, [], [], []
        for frame in range(length):
            people = self._count(row, "the number of bodies")
            row += 1
            for _ in range(people):
                if row + 2 + _JOINTS > len(self._lines):
                    raise self._cut_short(f"frame {frame + 1} of {length} is incomplete")
                header = self._lines[row].split()
                if len(header) != 10 or not header[0].isdigit():
                    raise self._unexpected(row, "a body's id and 9 more fields")
                if self._lines[row + 1].strip() != str(_JOINTS):
                    raise self._unexpected(row + 1, f"the number of joints, {_JOINTS}")
                frames.append(frame)
                ids.append(header[0])  # as text: ids have more digits than a float holds
                starts.append(row + 2)
                row += 2 + _JOINTS
        poses = self._poses(starts)
        if row < len(self._lines):
            raise self._unexpected(row, f"the end of the file after {length} frames")
        return bodies.Detections(poses, np.array(frames, int), ids, max(length, 1))

    def _count(self, row: int, what: str) -> int:
        if row >= len(self._lines):
            raise self._cut_short("its last frames are missing")
        text = self._lines[row].strip()
        if not text.isdecimal() or len(text) > 18:
            raise self._unexpected(row, what)
        return int(text)

    def _poses(self, starts: list[int]) -> np.ndarray:
        if not starts:
            return np.zeros((0, _JOINTS, 3), np.float32)
        lines = itertools.chain.from_iterable(self._lines[row : row + _JOINTS] for row in starts)
        if (positions := _positions(list(lines))) is None:
            body = next(row for row in starts if self._is_bad(row, _JOINTS))
            row = next(row for row in range(body, body + _JOINTS) if self._is_bad(row, 1))
            raise self._unexpected(row, "a joint's 12 numbers")
        return positions.reshape(-1, _JOINTS, 3)

    def _is_bad(self, row: int, count: int) -> bool:
        return _positions(self._lines[row : row + count]) is None

    def _unexpected(self, row: int, what: str) -> UserError:
        numbers = [number for number, line in enumerate(self._all_lines, 1) if line.strip()]
        return UserError(f"line {numbers[row]}: expected {what}, not {self._lines[row][:50]!r}.")

    def _cut_short(self, how: str) -> UserError:
        return UserError(f"the file is truncated at line {len(self._all_lines):,}: {how}.")


def _positions(lines: list[str]) -> np.ndarray | None:
    try:
        return np.loadtxt(lines, _JOINT_LINE, comments=None, ndmin=1)["position"].copy()
    except ValueError:
        return None
