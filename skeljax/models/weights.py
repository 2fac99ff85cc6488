"""A model's arrays as one flat dictionary, which is what is jitted over and stored."""

from typing import TypeVar

from flax import nnx

from skeljax.settings.spec import Weights

Model = TypeVar("Model", bound=nnx.Module)


def _variables(model: nnx.Module) -> dict[str, nnx.Variable]:
    return {
        "/".join(map(str, path)): node
        for path, node in nnx.iter_graph(model)
        if isinstance(node, nnx.Variable)
    }


def weights_of(model: nnx.Module, kind: type[nnx.Variable] = nnx.Variable) -> Weights:
    return {
        name: variable.get_value()
        for name, variable in _variables(model).items()
        if isinstance(variable, kind)
    }


def with_weights(model: Model, weights: Weights) -> Model:
    """A copy of the model in which the named arrays are replaced. It works under any transform."""
    bound = nnx.clone(model)
    variables = _variables(bound)
    for name, value in weights.items():
        variables[name].set_value(value)
    return bound
