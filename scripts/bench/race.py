"""Times contenders in turn, each in a process of its own."""

import contextlib
import dataclasses
import importlib
import multiprocessing
import os
import re
import sys
import time
import timeit
from collections.abc import Callable, Container, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

ROUND_SECONDS = 0.3
WARM_CALLS, WARM_SECONDS = (2, 4), 2  # The heap grows in the first calls, and fresh pages are slow.
# A peer reuses freed memory, as our trainer does by itself. Our side gets no such help.
ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "MALLOC_TOP_PAD_": str(2**26),
}

Contender = tuple[Any, ...]  # a module, its function that gives the call to time, and arguments
_work: dict[str, Callable[[], Any]] = {}


@dataclasses.dataclass(frozen=True)
class Timing:
    seconds: list[float]  # of one call, in each round
    first_call: float  # building, compiling and running once
    peak_bytes: int

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))


def _import(module: str) -> None:
    importlib.import_module(module)


def _prepare(module: str, function: str, *arguments: Any) -> tuple[float, float]:
    """The seconds of the first call, and of the quickest that warms up."""
    start = time.perf_counter()
    _work["call"] = getattr(sys.modules[module], function)(*arguments)
    _work["call"]()
    first_call, (least, most) = time.perf_counter() - start, WARM_CALLS
    warm = timeit.repeat(_work["call"], number=1, repeat=least)
    while sum(warm) < ROUND_SECONDS or (len(warm) < most and sum(warm) < WARM_SECONDS):
        warm.append(timeit.timeit(_work["call"], number=1))
    return first_call, min(warm)


def _round() -> float:
    time.sleep(0.05)  # for the last contender's threads to stop spinning
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < ROUND_SECONDS:
        _work["call"]()
        calls += 1
    return (time.perf_counter() - start) / calls


def _peak_bytes(module: str) -> int:
    """On the GPU where one is used, or else of the process. `getrusage` would count its parent."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return getattr(sys.modules[module], "device_peak", int)() or 1024 * int(kibibytes)


@contextlib.contextmanager
def _processes(
    contenders: Mapping[str, Contender], peers: Container[str]
) -> Iterator[dict[str, ProcessPoolExecutor]]:
    with contextlib.ExitStack() as stack:
        spawn, pools, imports = multiprocessing.get_context("spawn"), {}, []
        for name, (module, *_) in contenders.items():
            with mock.patch.dict(os.environ, ALLOCATOR if name in peers else {}):
                pools[name] = stack.enter_context(ProcessPoolExecutor(1, spawn))
                imports.append(pools[name].submit(_import, module))
        for imported in imports:
            imported.result()
        yield pools


def race(
    entered: Mapping[str, Contender], peers: Mapping[str, Contender], rounds: int
) -> dict[str, Timing]:
    """The timings of all that are `entered`, and last that of the fastest of the `peers`.

    A peer that is slower while warming up is ended at once, which saves time and memory.
    """
    contenders = {**peers, **entered}
    with _processes(contenders, peers) as pools:
        first, warm = {}, {}
        for name, contender in contenders.items():
            first[name], quickest = pools[name].submit(_prepare, *contender).result()
            if name in peers:
                warm[name] = quickest
            if len(warm) > 1:
                slower = max(warm, key=warm.__getitem__)
                pools[slower].shutdown()
                del warm[slower]
        names = [*entered, *warm]
        times = [
            {name: pools[name].submit(_round).result() for name in names} for _ in range(rounds)
        ]
        return {
            name: Timing(
                [each[name] for each in times],
                first[name],
                pools[name].submit(_peak_bytes, contenders[name][0]).result(),
            )
            for name in names
        }
