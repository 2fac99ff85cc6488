"""Examples that stay on the devices, so that a step is sent only their numbers."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from skeljax.runtime.hardware import SPLIT, WHOLE, Hardware

Fetch = Callable[[Iterable[np.ndarray]], Iterator[Any]]  # a batch for each array of positions


def resident(batches: Iterable[Any], positions: np.ndarray, hardware: Hardware) -> Fetch:
    """Fills each device's memory a batch at a time. `Hardware.can_keep` says whether they fit.

    Args:
        batches: Arrays, or trees of them, with a row for each of the positions in turn.
        positions: The examples' positions in their dataset.
        hardware: Of one host.
    """
    zeros = functools.partial(jnp.zeros, device=hardware.sharding(WHOLE))
    kept, filled = None, 0
    for batch in batches:
        # As rows, since a TPU would pad the short last axes of a clip many times over.
        rows = jax.tree.map(lambda x: x.reshape(len(x), -1), batch)
        if kept is None:
            kept = jax.tree.map(lambda x: zeros((len(positions), x.shape[1]), x.dtype), rows)
        kept = _with_rows(kept, rows, filled)
        filled += len(jax.tree.leaves(rows)[0])
    row = np.zeros(positions.max() + 1, np.int32)
    row[positions] = np.arange(len(positions))

    @functools.partial(jax.jit, out_shardings=hardware.sharding(SPLIT))
    def take(kept: Any, wanted: Array) -> Any:
        return jax.tree.map(lambda x, like: x[wanted].reshape(-1, *like.shape[1:]), kept, batch)

    return lambda wanted: (take(kept, row[some]) for some in wanted)


@functools.partial(jax.jit, donate_argnums=0)
def _with_rows(kept: Any, rows: Any, first: int) -> Any:
    return jax.tree.map(lambda x, new: jax.lax.dynamic_update_slice(x, new, (first, 0)), kept, rows)
