"""Lets one job at a time write to a folder of the data directory, whichever host it is on."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from skeljax.errors import UserError


@contextlib.contextmanager
def locked(folder: Path, task: str) -> Iterator[None]:
    """The system releases the lock of a job that is killed."""
    lock = filelock.FileLock(folder / "lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print(f"Waiting for another job, which is {task}", file=sys.stderr)
            lock.acquire()
        yield
    except OSError as error:
        raise UserError(
            f"{folder}: cannot be written ({error.strerror or error}). Make room there, or set "
            "TFDS_DATA_DIR to another folder."
        ) from error
    finally:
        lock.release()
