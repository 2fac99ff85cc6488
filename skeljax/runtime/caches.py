"""What a process keeps for reuse: compiled programs, and freed memory."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path

import jax

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # glibc's malloc.h


def cache_compilations() -> None:
    """Keeps compiled programs between starts, unless JAX has been told where to keep them."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = home / "skeljax" / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        # A kill or a full disk leaves an empty entry, which JAX would never write again.
        for entry in folder.glob("*-cache"):
            with contextlib.suppress(OSError):
                if not entry.stat().st_size:
                    entry.unlink()


def keep_freed_memory() -> None:
    """Has glibc reuse a step's buffers. Otherwise each step on a CPU faults its pages in anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
