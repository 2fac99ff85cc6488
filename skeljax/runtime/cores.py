"""How programs use a CPU's cores."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any, TypeVar

import jax
import joblib
import numpy as np

from skeljax.core.clip import Batch
from skeljax.runtime import sharding

Result = TypeVar("Result")
_cores = functools.cache(joblib.cpu_count)


def compiler_options(one_core: bool = False) -> dict[str, Any]:
    """`one_core` suits `by_core`, where a core would only be slowed by helping another."""
    if not sharding.on_cpu():
        return {}
    serial = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"} if one_core else {}
    # At this width, XLA gets `jnp.arctan` wrong (JAX 0.10 and 0.11), so models use `arctan2`.
    return {"xla_cpu_prefer_vector_width": 512} | serial


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores())


def by_core(function: Callable[[Batch], Result], batch: Batch) -> Result:
    """`function(batch)`, for a function whose arrays have a row for each clip.

    In inference, one body is too little work for cores to share, so each takes clips of its own.
    """
    clips = len(batch.length)
    # Equal parts need one program. They take turns, since a batch's padding is at its end.
    count = next((n for n in range(_cores(), clips) if clips % n == 0), clips)
    if count == 1 or not sharding.on_cpu() or jax.device_count() > 1:
        return function(batch)

    def run(first: int) -> Any:
        return jax.device_get(function(jax.tree.map(itemgetter(np.s_[first::count]), batch)))

    def interleaved(*parts: np.ndarray) -> np.ndarray:
        return np.stack(parts, 1).reshape(clips, *parts[0].shape[1:])

    return jax.tree.map(interleaved, *_threads().map(run, range(count)))
