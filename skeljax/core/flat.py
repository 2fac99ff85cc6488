"""Hundreds of small named arrays as a few vectors."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Key = Callable[[str, Any], str]  # from an array and its name, the vector that it joins


def by_type(name: str, array: Any) -> str:
    return array.dtype.name


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Flat:
    """To JAX it is a tree of those vectors, so that one kernel can update or exchange them all."""

    vectors: dict[str, Any]  # by their keys
    layout: tuple[tuple[str, str, tuple[int, ...]], ...] = dataclasses.field(
        metadata={"static": True}
    )  # each array's name, key and shape

    @classmethod
    def of(cls, arrays: Mapping[str, Any], key: Key = by_type) -> "Flat":
        """NumPy arrays stay on the host."""
        layout = tuple((name, key(name, x), x.shape) for name, x in sorted(arrays.items()))
        return cls({}, layout).holding(arrays)

    def holding(self, arrays: Mapping[str, Any]) -> "Flat":
        """Other values in the same layout."""
        vectors = dict(self.vectors)  # An optimiser's state may have placeholders among them.
        for key, shapes in self._shapes().items():
            if shapes.keys() <= arrays.keys():
                parts = [arrays[name] for name in shapes]
                vectors[key] = _library(*parts).concatenate([x.ravel() for x in parts])
        return Flat(vectors, self.layout)

    def named(self, starts: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The arrays. `starts` is `self.starts()`, if a program takes those as arguments."""
        arrays: dict[str, Any] = {}
        for key, shapes in self._shapes().items():
            if not jax.tree.leaves(vector := self.vectors[key]):
                continue
            sizes = {name: math.prod(shape) for name, shape in shapes.items()}
            if starts:
                parts = [jax.lax.dynamic_slice_in_dim(vector, starts[n], sizes[n]) for n in sizes]
            else:
                parts = _library(vector).split(vector.ravel(), np.cumsum([*sizes.values()])[:-1])
            arrays |= {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
        return arrays

    def starts(self) -> dict[str, np.uint32]:
        """Where each array begins in its vector."""
        starts: dict[str, np.uint32] = {}
        for shapes in self._shapes().values():
            places = np.cumsum([0, *map(math.prod, shapes.values())], dtype=np.uint32)
            starts |= dict(zip(shapes, places, strict=False))
        return starts

    def _shapes(self) -> dict[str, dict[str, tuple[int, ...]]]:
        shapes: dict[str, dict[str, tuple[int, ...]]] = {}
        for name, key, shape in self.layout:
            shapes.setdefault(key, {})[name] = shape
        return shapes


def _library(*arrays: Any) -> Any:
    return jnp if any(isinstance(x, jax.Array) for x in arrays) else np


def by_name(tree: Any) -> Any:
    """The tree with a dictionary in place of each `Flat`."""
    return jax.tree.map(lambda x: x.named() if _is_flat(x) else x, tree, is_leaf=_is_flat)


def shaped_like(like: Any, tree: Any) -> Any:
    """The inverse of `by_name`."""

    def restored(model: Any, values: Any) -> Any:
        values = model.holding(values) if _is_flat(model) else values
        return jax.tree.map(lambda a, b: b.reshape(a.shape), model, values)

    return jax.tree.map(restored, like, tree, is_leaf=_is_flat)


def _is_flat(node: Any) -> bool:
    return isinstance(node, Flat)
