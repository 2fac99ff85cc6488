"""How programs use a CPU's cores."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any, TypeVar

import jax
import joblib
import numpy as np

from skeljax.core.clip import Batch
from skeljax.runtime.hardware import Hardware

Result = TypeVar("Result")
_cores = functools.cache(joblib.cpu_count)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores())


def by_core(function: Callable[[Batch], Result], batch: Batch, hardware: Hardware) -> Result:
    """`function(batch)`, for a function whose arrays have a row for each clip.

    In inference, one body is too little work for cores to share, so each takes clips of its own.
    """
    clips = len(batch.length)
    # Equal parts need one program. They take turns, since a batch's padding is at its end.
    count = next((n for n in range(_cores(), clips) if clips % n == 0), clips)
    if count == 1 or not hardware.on_cpu or hardware.mesh.size > 1:
        return function(batch)

    def run(first: int) -> Any:
        return jax.device_get(function(jax.tree.map(itemgetter(np.s_[first::count]), batch)))

    def interleaved(*parts: np.ndarray) -> np.ndarray:
        return np.stack(parts, 1).reshape(clips, *parts[0].shape[1:])

    return jax.tree.map(interleaved, *_threads().map(run, range(count)))


def prefetched(items: Iterator[Any]) -> Any:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
