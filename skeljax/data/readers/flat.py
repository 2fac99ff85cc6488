"""Arrays with a flat row for each frame, which are described as a table's columns are."""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float

from skeljax.data.readers import description
from skeljax.data.readers.columns import Columns
from skeljax.data.readers.recording import Detections, NobodyError, Recording
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

ROWS = 1000  # that are read at a time
Rows = Callable[[], Float[np.ndarray, "T K"]]


def read(load: Rows, reading: Reading, expected: Skeleton | None) -> Recording:
    """`load` gives the array, which may be a mapped file."""
    length, width = load().shape
    if not (header := description.stated(width, reading, expected)):
        filled = (rows[(abs(rows) > 0).any(1)] for _, rows in _pieces(load, length))
        if (sample := next((rows for rows in filled if len(rows)), None)) is None:
            raise NobodyError
        header = description.by_width(sample, reading, expected)
    columns = Columns.of(header)
    for heading, value in zip(header, columns.values, strict=True):
        if heading and not value:
            raise UserError(
                f"is an array, whose rows are its frames. Put - for {heading!r:.40} in "
                f"{description.SETTING}."
            )
    return with_columns(load, columns, reading, expected)


def with_columns(
    load: Rows,
    columns: Columns,
    reading: Reading,
    expected: Skeleton | None,
    up: tuple[str, str] = ("", ""),
    frames: np.ndarray | None = None,
) -> Recording:
    """`frames` are the rows' numbers, unless they count from 0."""
    chosen = columns.select(reading, expected)
    numbers = np.arange(len(load()), dtype=float) if frames is None else frames
    batches = (
        Detections.of(
            numbers[start : start + ROWS],
            chosen.poses(rows[:, chosen.columns + chosen.spare]),
            chosen.bodies,
        )
        for start, rows in _pieces(load, len(numbers))
    )
    return Recording(batches, one_body=len(chosen.bodies) == 1, up=up, skeleton=chosen.skeleton)


def _pieces(load: Rows, length: int) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, length, ROWS):
        with np.errstate(over="ignore", invalid="ignore"):
            rows = np.array(load()[start : start + ROWS], np.float32)
        yield start, rows
