"""A JAX function as ONNX, by way of jax2onnx, which is given only the primitives that it knows."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax2onnx
import onnx
from jax import lax
from jax.extend.core import JaxprEqn, Literal
from jax2onnx.converter import conversion_api
from onnx_ir.passes import common as passes

OPSET = 21
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_HINTS = ("device_put", "optimization_barrier", "sharding_constraint", "stop_gradient")


def to_onnx(
    function: Callable[..., jax.Array], inputs: Mapping[str, jax.ShapeDtypeStruct], output: str
) -> onnx.ModelProto:
    """While it traces, jax2onnx swaps jax.numpy for narrower versions: see `replay`."""
    for library in ("jax2onnx", "onnx_ir"):  # they warn of plugins that we do not use
        logging.getLogger(library).setLevel(logging.ERROR)
    cumsum, optimise = jnp.cumsum, conversion_api.optimize_graph
    conversion_api.optimize_graph = _tidy
    try:
        model = jax2onnx.to_onnx(
            function, [*inputs.values()], opset=OPSET, input_names=[*inputs], output_names=[output]
        )
    finally:
        jnp.cumsum = cumsum  # the one that it does not put back
        conversion_api.optimize_graph = optimise
    del model.graph.value_info[:]  # some of these shapes are wrong, and runtimes infer their own
    used = {name for node in model.graph.node for name in node.input}
    for index, constant in reversed(list(enumerate(model.graph.initializer))):
        if constant.name not in used:  # or else a runtime warns about it
            del model.graph.initializer[index]
    return model


def _tidy(model: Any) -> None:
    """Replaces jax2onnx's optimiser, whose time grows with the square of a graph's size.

    These are its passes that take linear time. Runtimes remove needless casts and transposes.
    """
    passes.NameFixPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.LiftConstantsToInitializersPass(size_limit=0)(model)
    passes.RemoveUnusedNodesPass()(model)


def replay(program: Any, arguments: Sequence[Any]) -> list[Any]:
    """Evaluates what `jax.make_jaxpr` gave, without jax.numpy, calls or custom gradients."""
    jaxpr = program.jaxpr
    values = dict(zip(jaxpr.constvars, program.consts, strict=True))
    values.update(zip(jaxpr.invars, arguments, strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [each.val if isinstance(each, Literal) else values[each] for each in variables]

    for step in jaxpr.eqns:
        values.update(zip(step.outvars, _apply(step, read(step.invars)), strict=True))
    return read(jaxpr.outvars)


def _apply(step: JaxprEqn, inputs: list[Any]) -> list[Any]:
    options = step.params
    match step.primitive.name:
        case name if name in _HINTS:
            return inputs
        case name if name in _CALLS:
            return replay(options[_CALLS[name]], inputs)
        case "platform_index":
            return [None]
        case "cond" if options.get("branches_platforms"):  # the last branch serves any platform
            return replay(options["branches"][-1], inputs[1:])
        case "select_n" if jnp.result_type(inputs[1]).kind == "b":
            which, otherwise, chosen = inputs  # onnxruntime has no Where for booleans
            return [which & chosen | ~which & otherwise]
        case "broadcast_in_dim" if _only_adds_axes(step):
            return [lax.reshape(inputs[0], options["shape"])]  # one node, in place of several
        case "stack":
            parts = [lax.expand_dims(part, [options["axis"]]) for part in inputs]
            return [lax.concatenate(parts, options["axis"])]
        case "unstack":
            places = range(len(step.outvars))
            return [lax.index_in_dim(inputs[0], i, options["axis"], False) for i in places]
    result = step.primitive.bind(*inputs, **options)
    return result if step.primitive.multiple_results else [result]


def _only_adds_axes(broadcast: JaxprEqn) -> bool:
    before: Any = broadcast.invars[0].aval
    return before.ndim > 0 and before.size == math.prod(broadcast.params["shape"])
