"""A model's arrays as one flat dictionary, which is what is jitted over and stored."""

from typing import Any, TypeVar

import jax
from flax import nnx

from skeljax.settings.spec import Weights

Model = TypeVar("Model", bound=nnx.Module)
STORED = nnx.Not(nnx.Any(nnx.RngState, nnx.Intermediate))  # Random keys follow from the step.


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def weights_of(model: nnx.Module, kind: nnx.filterlib.Filter = STORED) -> Weights:
    """The arrays that a Flax filter, such as `nnx.Param`, selects."""
    state = nnx.to_flat_state(nnx.state(model, kind))
    return {_name(path): nnx.as_pure(value) for path, value in state}


def with_weights(model: Model, weights: Weights) -> Model:
    """A copy of the model in which the named arrays are replaced. It works under any transform."""
    graph, state = nnx.split(model)
    flat = dict(nnx.to_flat_state(state))
    paths = {_name(path): path for path in flat}
    for name, value in weights.items():
        old = flat[paths[name]]
        flat[paths[name]] = old.replace(value) if isinstance(old, nnx.Variable) else value
    return nnx.merge(graph, nnx.from_flat_state(flat), copy=True)


def part(weights: Weights, name: str) -> Weights:
    """The arrays of the `encoder` or of the `head`."""
    return {key: value for key, value in weights.items() if key.startswith(f"{name}/")}


def reseed(model: nnx.Module, key: jax.Array) -> None:
    """Gives each of the model's random streams, such as dropout's, a key of its own."""
    streams = [node for _, node in nnx.iter_graph(model) if isinstance(node, nnx.RngStream)]
    for index, stream in enumerate(streams):
        stream.key.set_value(jax.random.fold_in(key, index))
