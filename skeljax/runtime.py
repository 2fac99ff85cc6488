"""Settings of the whole process: the compilation cache, the allocator and the cluster."""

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
        jax.config.update("jax_compilation_cache_dir", str(home / "skeljax" / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def keep_freed_memory() -> None:
    """Has glibc reuse a step's buffers. Otherwise each step on a CPU faults its pages in anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def in_cluster() -> bool:
    """Whether Slurm or a TPU pod started this process as one of several."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1"))
    return tasks > 1 or "," in os.environ.get("TPU_WORKER_HOSTNAMES", "")


def start(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    distributed: bool = False,
) -> None:
    """Readies the process for a long job. JAX finds out whatever is not said about a cluster."""
    keep_freed_memory()
    cache_compilations()
    if coordinator or distributed or in_cluster():
        # The training loop handles SIGTERM, and in every other stage it should end the process.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(coordinator, processes, process_id)
