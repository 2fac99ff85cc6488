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


def takes_single_clips(hardware: Hardware) -> bool:
    """Whether `by_core` hands out a batch clip by clip."""
    return hardware.cpu_forms and hardware.mesh.size == 1


def keeps_cores_busy(parts: int) -> bool:
    """Whether so many parts, side by side, leave no core idle."""
    return parts >= _cores()


def side_by_side(*jobs: Callable[[], Result]) -> list[Result]:
    """The jobs' results. Each runs on a core of its own while there is one."""
    return list(_threads().map(lambda job: jax.block_until_ready(job()), jobs))


def by_core(function: Callable[[Batch], Result], batch: Batch, hardware: Hardware) -> Result:
    """`function(batch)`, for a function whose arrays have a row for each clip.

    In inference, one body is too little work for cores to share, so each takes a clip at a time.
    One program then serves batches of every size.
    """
    clips = len(batch.length)
    if clips == 1 or not takes_single_clips(hardware):
        return function(batch)

    def run(clip: int) -> Any:
        one = jax.tree.map(itemgetter(np.s_[clip : clip + 1]), batch)
        return jax.tree.map(np.asarray, function(one))

    return jax.tree.map(lambda *rows: np.concatenate(rows), *_threads().map(run, range(clips)))


def prefetched(items: Iterator[Any]) -> Any:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
