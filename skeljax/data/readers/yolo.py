"""Ultralytics' `save_txt`: a file for each frame, with a line for each body.

A line has a class, a box, the joints, and then perhaps the box's confidence and a track id.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from skeljax.data.readers import documents
from skeljax.data.readers.recording import Detection, Recording
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

_BEFORE = 5  # values before the joints
_LINE = re.compile(rb"\s*(\d\d?)( +(0|1|0\.\d+|1\.0+|[\d.]+e-\d+)){4}( +[-+\d.e]+){4,}\s*")


def is_frame(path: Path) -> bool:
    """A table with a frame number first looks alike, but has more lines, which count up."""
    with path.open("rb") as file:
        lines = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").strip().splitlines()[:2]
    found = [_LINE.fullmatch(line) for line in lines]
    is_numbered = re.search(r"\d$", path.stem)
    return bool(is_numbered and all(found) and len({each[1] for each in found if each}) == 1)


def read(frames: list[tuple[int, Path]], reading: Reading, expected: Skeleton | None) -> Recording:
    """Coordinates stay fractions of the image."""
    given = expected or (reading.skeleton and load_skeleton(reading.skeleton))
    counts = [len(given)] if given else []
    return Recording(_detections(frames, [*counts, 17, 21]), written=("coco17", "hand21"))


def _detections(frames: list[tuple[int, Path]], counts: list[int]) -> Iterator[Detection]:
    for number, path in frames:
        yield Detection(number)
        with documents.within(path.name):
            text = SourceFile.on_disk(path, path.name).read().decode("utf-8-sig")
            for line in filter(str.strip, text.splitlines()):
                yield _detection(number, np.array(line.split(), float)[_BEFORE:], counts)


def _detection(frame: int, values: np.ndarray, counts: list[int]) -> Detection:
    """`counts` are the numbers of joints that the line may have."""
    shapes = ((count, width) for count in counts for width in (3, 2))
    count, width = next(((n, w) for n, w in shapes if 0 <= len(values) - n * w <= 2), (0, 0))
    if not count:
        raise UserError(
            f"a line has {len(values)} values after its class and box, which are not those of "
            f"{counts[0]} joints. For other joints, give --config.reading.skeleton=FILE.json."
        )
    pose, rest = np.full((count, 3), np.nan), values[count * width :]
    pose[:, :width] = values[: count * width].reshape(count, width)
    is_tracked = len(rest) and rest[-1] >= 1 and rest[-1].is_integer()
    return Detection(frame, pose, rest[-1] if is_tracked else None)
