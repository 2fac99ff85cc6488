"""Keeps compiled programs between the starts of a command."""

import contextlib
import os
from pathlib import Path

import jax

MAX_BYTES = 2**30  # of compiled programs, when a command starts


def cache_compilations() -> None:
    """Keeps compiled programs between starts, unless JAX has been told where to keep them.

    This changes the whole process for good, so only commands ask for it.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skeljax", "compiled")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Programs can hold a model's weights.
    except OSError:
        return  # It is read-only or someone else's, and a cache only saves time.
    _prune(folder)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _prune(folder: Path) -> None:
    """Deletes the entries that were used longest ago, down to `MAX_BYTES`.

    JAX's own bound stops all caching once a kill has left an entry without its time stamp.
    """
    entries = []
    for entry in folder.rglob("*"):
        with contextlib.suppress(OSError):  # Another command may be pruning too.
            if entry.is_file():
                status = entry.stat()
                entries.append((max(status.st_atime, status.st_mtime), status.st_size, entry))
    total = 0
    for _, size, entry in sorted(entries, reverse=True):
        total += size
        # A kill or a full disk leaves an empty entry, which JAX would never write again.
        if total > MAX_BYTES or not size:
            with contextlib.suppress(OSError):
                entry.unlink()
