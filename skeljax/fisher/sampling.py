"""A bounded uniform sample of each step's descriptors, drawn in one pass."""

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from skeljax.fisher.gmm import Descriptors, Valid, check_shapes
from skeljax.runtime.hosts import collect


class Reservoir:
    """Vitter's algorithm R for each step, in host memory.

    The choice depends on the generator and the order of the clips, but not on their batches or
    devices. Only chosen descriptors leave the devices, and every host holds the same sample.
    """

    def __init__(self, steps: int, size: int, channels: int, rng: np.random.Generator) -> None:
        self.rows = np.zeros((steps, size, channels), np.float32)
        self.seen = np.zeros(steps, np.int64)
        self._rng = rng

    @property
    def filled(self) -> Int[np.ndarray, " S"]:
        """How many of each step's rows, from the first, hold a descriptor."""
        return np.minimum(self.seen, self.rows.shape[1])

    def add(self, x: Descriptors, valid: Valid) -> None:
        check_shapes(x, valid)
        present, size = collect(valid) > 0, self.rows.shape[1]
        in_clip = present.sum(2)
        before_clip = self.seen + in_clip.cumsum(0) - in_clip
        rank = (before_clip[..., None] + present.cumsum(2) - 1)[present]
        drawn = (self._rng.random(len(rank)) * (rank + 1)).astype(np.int64)
        slots = np.where(rank < size, rank, drawn)
        places, slots = np.argwhere(present)[slots < size], slots[slots < size]
        if len(slots):
            # Of several descriptors that drew one slot, NumPy keeps the last, as R does.
            self.rows[places[:, 1], slots] = _fetch(x, places)
        self.seen += in_clip.sum(0)

    def pooled(self) -> Float[np.ndarray, "N D"]:
        """A sample over all steps, in which each has its share of the descriptors seen."""
        size = min(self.rows.shape[1], self.seen.sum())
        shares = np.diff(self.seen.cumsum() * size // self.seen.sum(), prepend=0)
        steps = zip(self.rows, self.filled, shares, strict=True)
        return np.concatenate([rows[self._rng.permutation(n)[:share]] for rows, n, share in steps])


def _fetch(x: Descriptors, places: Int[np.ndarray, "R 3"]) -> Float[np.ndarray, "R D"]:
    if isinstance(x, np.ndarray):
        return x[tuple(places.T)]
    # A few fixed sizes, so that the gather is compiled a few times only.
    padded = np.prod(x.shape[:3])
    while padded // 4 >= max(len(places), 64):
        padded //= 4
    return collect(_gather(x, np.pad(places, [(0, padded - len(places)), (0, 0)])))[: len(places)]


@jax.jit
def _gather(x: Descriptors, places: Int[Array, "R 3"]) -> Float[Array, "R D"]:
    return x[tuple(places.T)]
