"""A video's poses as a table, which reads back as the same clip."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.readers import formats
from skeljax.data.readers.recording import NobodyError
from skeljax.data.video import estimators
from skeljax.settings import Reading


def csv_lines(path: Path, reading: Reading) -> Iterator[str]:
    """A heading, and a row for each person in each frame. With nobody at all, only the heading."""
    try:
        for number, clip in enumerate(formats.chunks(path, reading)):
            if not number:
                yield _heading(clip.skeleton.joints, reading)
            yield from _rows(clip, reading.pose_people > 1)
    except NobodyError:
        yield _heading(estimators.chosen(reading).joints, reading)


def _heading(joints: Sequence[str], reading: Reading) -> str:
    values = [*"xyz"[: estimators.dimensions(reading)], "confidence"]
    columns = [f"{joint}_{value}" for joint in joints for value in values]
    return ",".join(["frame", "seconds", *["person"] * (reading.pose_people > 1), *columns]) + "\n"


def _rows(clip: Clip, with_person: bool) -> Iterator[str]:
    """A frame with nobody has a row without a pose."""
    seen: Any = clip.joints.any(-1, keepdims=True)
    confidence = seen if clip.confidence is None else clip.confidence[..., None]
    # NumPy writes the fewest digits that give the same float32 back.
    cells = np.where(seen, np.concatenate([clip.joints, confidence], -1).astype(str), "")
    for place in range(len(clip)):
        frame = round(clip.start + place)
        for person in np.flatnonzero(seen[:, place].any((1, 2))).tolist() or [0]:
            start = [str(frame), f"{frame / clip.fps:.6f}", *[str(person)] * with_person]
            yield ",".join([*start, *cells[person, place].flat]) + "\n"
