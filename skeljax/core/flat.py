"""Hundreds of small named arrays as one vector of each type."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Flat:
    """To JAX it is a tree of those vectors, so that one kernel can update or exchange them all."""

    vectors: dict[str, Any]  # by the name of their type
    layout: tuple[tuple[str, str, tuple[int, ...]], ...] = dataclasses.field(
        metadata={"static": True}
    )  # each array's name, type and shape

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> "Flat":
        """NumPy arrays stay on the host."""
        layout = tuple((name, x.dtype.name, x.shape) for name, x in sorted(arrays.items()))
        join = _library(*arrays.values()).concatenate
        vectors = {
            kind: join([arrays[name].ravel() for name, each, _ in layout if each == kind])
            for kind in sorted({kind for _, kind, _ in layout})
        }
        return cls(vectors, layout)

    def named(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {}
        for kind, vector in self.vectors.items():
            shapes = {name: shape for name, each, shape in self.layout if each == kind}
            ends = list(itertools.accumulate(map(math.prod, shapes.values())))
            parts = _library(vector).split(vector, ends[:-1])
            arrays |= {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
        return arrays


def _library(*arrays: Any) -> Any:
    return jnp if any(isinstance(x, jax.Array) for x in arrays) else np


def by_name(tree: Any) -> Any:
    """The tree with a dictionary in place of each `Flat`."""
    return jax.tree.map(lambda x: x.named() if _is_flat(x) else x, tree, is_leaf=_is_flat)


def shaped_like(like: Any, tree: Any) -> Any:
    """The inverse of `by_name`."""
    return jax.tree.map(lambda a, b: Flat.of(b) if _is_flat(a) else b, like, tree, is_leaf=_is_flat)


def _is_flat(node: Any) -> bool:
    return isinstance(node, Flat)
