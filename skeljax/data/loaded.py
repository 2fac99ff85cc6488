"""Holds a small prepared dataset in memory, so that its batches need no TensorFlow."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from skeljax.core.clip import Batch, Clip, ClipShape
from skeljax.data.prepared import damage_named

MOST_BYTES = 2**27  # of prepared clips; more go through the tf.data pipeline


def fetcher(folder: Path, shape: ClipShape) -> Callable[[Iterable[np.ndarray]], Iterator[Batch]]:
    """A function like `pipeline.fetch`. It reads the whole folder when it is first used."""

    @functools.cache
    def clips() -> list[Clip]:
        from skeljax.data.builder import read_dataset

        with damage_named(folder):
            return list(read_dataset(folder, shape.skeleton))

    return lambda numbers: (shape.batch([clips()[n] for n in batch]) for batch in numbers)
