"""What the hosts of a job tell each other. One of them, the leader, uses the disk."""

import pickle
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from tqdm import tqdm

from skeljax.errors import UserError

Result = TypeVar("Result")
_LARGEST_MESSAGE = 2**24  # bytes


def is_leader() -> bool:
    """Whether this is the one process that uses the work directory."""
    return jax.process_index() == 0


def say(message: str) -> None:
    if is_leader():
        tqdm.write(message, file=sys.stderr)


def own_part(batch: np.ndarray) -> np.ndarray:
    """The stretch of a global batch that this host fetches."""
    return np.split(batch, jax.process_count())[jax.process_index()]


def collect(x: jax.Array | np.ndarray) -> np.ndarray:
    """The whole of a global array, on every host."""
    if not isinstance(x, jax.Array) or x.is_fully_addressable:
        return np.asarray(x)
    return np.asarray(multihost_utils.process_allgather(x, tiled=True))


def any_host(flag: bool) -> bool:
    """Whether any host says so. Every host waits here for the others."""
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def by_leader(task: Callable[..., Result], *arguments: Any) -> Result:
    """The leader does the task, and every host gets its result or its error.

    So hosts never disagree about what is on a disk, and none waits for one that has given up.
    Every host must make this call, and the task itself must not involve the others.
    """
    if jax.process_count() == 1:
        return task(*arguments)
    result = failure = None
    if is_leader():
        try:
            result = task(*arguments)
        except (UserError, OSError) as error:
            failure = error
    result, failure = pickle.loads(_broadcast(pickle.dumps((result, failure))))
    if failure:
        raise failure
    return result


def _broadcast(message: bytes) -> bytes:
    """The leader's bytes. They travel in pieces of a few sizes, since each size is compiled."""

    def send(piece: bytes, size: int) -> bytes:
        padded = np.frombuffer(piece[:size].ljust(size), np.uint8)
        return multihost_utils.broadcast_one_to_all(padded).tobytes()

    length = int(send(b"%d" % len(message), 1024))
    size = int(np.clip(2 ** length.bit_length(), 1024, _LARGEST_MESSAGE))
    return b"".join(send(message[at : at + size], size) for at in range(0, length, size))[:length]
