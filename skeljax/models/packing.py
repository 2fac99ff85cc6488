"""Body packing: run the bodies that are present, and one row for all the empty slots.

Every empty slot has the same activations, so one row can stand for them all, if it has their
number as its weight in batch statistics. Losses and gradients equal those of the whole batch.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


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
            # Empty slots still share a source, and so a dropout mask, as they do in fewer rows.
            first = (
                slots * (~present).argmax(0) + jnp.arange(slots) if by_slot else (~present).argmax()
            )
            return cls(jnp.where(present, index, first).ravel(), index, jnp.ones(present.size))
        room = size - (slots if by_slot else 1)
        rank = jnp.cumsum(present.ravel()).reshape(clips, slots) - 1
        row = jnp.where(present, rank, room + by_slot * jnp.arange(slots))
        members = row.ravel() == jnp.arange(size)[:, None]
        # A traced function cannot raise, and NaN stops a run where a dropped body would not.
        weight = jnp.where(present.sum() <= room, members.sum(1), jnp.nan)
        return cls(members.argmax(1), row, weight)

    def pack(self, slots: Float[Array, "B M *body"]) -> Float[Array, "R 1 *body"]:
        """To a backbone, each row looks like a clip of one body."""
        return slots.reshape(-1, 1, *slots.shape[2:])[self.source]

    def unpack(self, rows: Float[Array, "R 1 *body"]) -> Float[Array, "B M *body"]:
        # As a product, devices add up their parts and never collect each other's rows.
        members = jax.nn.one_hot(self.row, len(rows), dtype=rows.dtype)
        return jnp.tensordot(members, rows[:, 0], 1, precision="highest")
