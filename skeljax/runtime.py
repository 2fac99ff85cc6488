"""Settings of the whole process: the compilation cache, the allocator and the cluster."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path

import jax

from skeljax import sharding
from skeljax.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # glibc's malloc.h
_LEAVING_SECONDS = 30  # that a host which has failed alone waits for the others, before all end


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
    if not (coordinator or distributed or in_cluster()):
        return
    # The training loop handles SIGTERM, and in every other stage it should end the process.
    jax.config.update("jax_enable_preemption_service", False)
    described = None not in (coordinator, processes, process_id)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if described else None,
            shutdown_timeout_seconds=_LEAVING_SECONDS,
        )
    except (ValueError, IndexError) as error:  # the latter for an address without a port
        raise UserError(
            f"The hosts could not be joined ({error}). Give each --coordinator=HOST:PORT, "
            "--processes=N and its own --process-id, from 0 to N - 1."
        ) from error
    sharding.any_host(False)  # The first exchange times out if one host is long in preparing data.
