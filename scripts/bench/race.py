"""Times contenders in turn, each in a process of its own with the same allocator settings."""

import contextlib
import dataclasses
import importlib
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

ROUND_SECONDS = 0.3
WARM_CALLS = 4  # The heap grows during the first few, and fresh pages are slow.
_work: dict[str, Callable[[], Any]] = {}


@dataclasses.dataclass(frozen=True)
class Timing:
    seconds: np.ndarray  # of one call, in each round
    first_call: float  # building, compiling and running once
    peak_bytes: int

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))


def _prepare(module: str, function: str, *arguments: Any) -> float:
    from skeljax.runtime.caches import keep_freed_memory

    keep_freed_memory()
    build = getattr(importlib.import_module(module), function)
    start = time.perf_counter()
    _work["call"] = build(*arguments)
    _work["call"]()
    first_call = time.perf_counter() - start
    for _ in range(WARM_CALLS):
        _work["call"]()
    return first_call


def _round() -> float:
    time.sleep(0.05)  # for the last contender's threads to stop spinning
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < ROUND_SECONDS:
        _work["call"]()
        calls += 1
    return (time.perf_counter() - start) / calls


def _peak_bytes(module: str) -> int:
    """On the GPU where one is used, or else of the whole process."""
    on_host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return getattr(sys.modules[module], "device_peak", int)() or on_host


def race(contenders: Mapping[str, tuple[Any, ...]], rounds: int) -> dict[str, Timing]:
    """A contender is (module, function, *arguments); the function gives the call to time."""
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in contenders}
        first = {name: pools[name].submit(_prepare, *contenders[name]).result() for name in pools}
        times = [[pool.submit(_round).result() for pool in pools.values()] for _ in range(rounds)]
        return {
            name: Timing(
                seconds, first[name], pool.submit(_peak_bytes, contenders[name][0]).result()
            )
            for (name, pool), seconds in zip(pools.items(), np.transpose(times), strict=True)
        }
