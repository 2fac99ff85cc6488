"""Body packing: run the bodies that are present, and one row for all the empty slots.

Every empty slot has the same activations, so one row can stand for them all, if it has their
number as its weight in batch statistics. Losses and gradients equal those of the whole batch.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int


@dataclasses.dataclass(frozen=True)
class Rows:
    """What layers need to know about the bodies that pass through them, one in each row."""

    slot: Int[Array, " R"]  # each body's place in its clip
    weight: Float[Array, " R"] | None = None  # the slots that a row stands for; None in inference
    keys: Array | None = None  # a dropout key for each row; None turns dropout off
    dtype: DTypeLike = jnp.float32  # of activations; weights and statistics are never narrower

    def reseeded(self, layer: int) -> "Rows":
        """The same rows with that layer's own dropout keys."""
        if self.keys is None:
            return self
        return dataclasses.replace(
            self, keys=jax.vmap(jax.random.fold_in, (0, None))(self.keys, layer)
        )


@dataclasses.dataclass(frozen=True)
class Packing:
    """The way from a batch's B × M slots to R rows, and back."""

    source: Int[Array, " R"]  # the flat slot that fills each row
    row: Int[Array, "B M"]  # the row that stands for each slot
    weight: Float[Array, " R"]

    @classmethod
    def of(cls, present: Bool[Array, "B M"], size: int, by_slot: bool = False) -> "Packing":
        """Packs into `size` rows: the bodies, then spare rows of weight zero, then empty ones.

        `by_slot` keeps an empty row for each slot, for a network that tells the slots apart.
        """
        clips, slots = present.shape
        index = jnp.arange(clips * slots).reshape(clips, slots)
        if size >= present.size:
            return cls(index.ravel(), index, jnp.ones(present.size))
        room = size - (slots if by_slot else 1)
        rank = jnp.cumsum(present.ravel()).reshape(clips, slots) - 1
        row = jnp.where(present, rank, room + by_slot * jnp.arange(slots))
        members = row.ravel() == jnp.arange(size)[:, None]
        # A traced function cannot raise, and NaN stops a run where a dropped body would not.
        weight = jnp.where(present.sum() <= room, members.sum(1), jnp.nan)
        return cls(members.argmax(1), row, weight)

    def pack(self, slots: Float[Array, "B M *body"]) -> Float[Array, "R *body"]:
        return slots.reshape(-1, *slots.shape[2:])[self.source]

    def unpack(self, rows: Float[Array, "R F"]) -> Float[Array, "B M F"]:
        # As a product, devices add up their parts and never collect each other's rows.
        members = jax.nn.one_hot(self.row, len(rows), dtype=rows.dtype)
        return jnp.matmul(members, rows, precision="highest")

    def rows(self, key: Array | None, dtype: DTypeLike) -> Rows:
        """Training mode. A body's dropout key depends on its slot, and not on its row."""
        keys = None if key is None else jax.vmap(jax.random.fold_in, (None, 0))(key, self.source)
        return Rows(self.source % self.row.shape[1], self.weight, keys, dtype)
