"""Has a CPU reuse a training step's memory. Fresh pages for every step would double its time.

Each thread of glibc has heaps of 64 MB, and anything larger comes fresh from the system. So XLA is
asked for the step's working memory in pieces, and glibc to keep its heaps. One heap for all threads
would also do, but the cores would queue for it.
"""

import contextlib
import ctypes
import os
import platform
import warnings
from collections.abc import Iterator

from jaxlib.utils import absl_set_min_log_level

_HEAP = 2**26
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -2, -3, -4  # glibc's malloc.h
_ERRORS = 2  # a level of XLA's log
IN_PIECES = {"xla_multiheap_size_constraint_per_heap": _HEAP // 4}  # a compiler option


@contextlib.contextmanager
def compiling_in_pieces() -> Iterator[None]:
    """XLA would warn of each array larger than a piece, and JAX that it cannot cache pieces."""
    level = int(os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1"))
    absl_set_min_log_level(max(level, _ERRORS))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Error writing persistent.*Multiple temp buffer")
            yield
    finally:
        absl_set_min_log_level(level)


@contextlib.contextmanager
def freed_memory_kept() -> Iterator[None]:
    """Afterwards the memory is given back, and glibc has the settings that it adapts to itself."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)

    def keep(most: int, pad: int, mappings: int) -> None:
        libc.malloc_trim(0)
        libc.mallopt(_M_MMAP_THRESHOLD, _HEAP // 2)
        libc.mallopt(_M_TRIM_THRESHOLD, most)
        libc.mallopt(_M_TOP_PAD, pad)
        libc.mallopt(_M_MMAP_MAX, mappings)

    keep(2**31 - 1, _HEAP, 0)
    try:
        yield
    finally:
        keep(_HEAP, 2**17, 2**16)
