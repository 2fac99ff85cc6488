"""The layers of the built-in backbones. Activations are [rows, joints, frames, channels].

A row is one body. Like Flax's own layers, these start in training mode and obey `eval()`.

>>> layer = Normed(TemporalConv(8, 3, init := Init.of(nnx.Rngs(0))), init)
>>> layer.eval()
>>> layer(jnp.ones((2, 25, 16, 8))).shape
(2, 25, 16, 8)
"""

import dataclasses
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from skeljax.ops import products
from skeljax.ops.products import Features

EPSILON = 1e-5
MOMENTUM = 0.9


class Constant(nnx.Variable):
    """An array that is stored with the weights but never trained."""


def parameter(value: np.ndarray, **metadata: Any) -> nnx.Param:
    return nnx.Param(value.astype(np.float32), **metadata)


@dataclasses.dataclass(frozen=True, eq=False)
class Context:
    """What the trainer tells the layers. By themselves, they compute plainly and unpacked."""

    dtype: DTypeLike | None = None  # of activations; weights and statistics are never narrower
    forms: ModuleType = products  # or `ops.cpu`
    source: Int[Array, " R"] | None = None  # each row's place among the batch's B × M slots
    weight: Float[Array, " R"] | None = None  # how many slots each row stands for

    def places(self, rows: int) -> Int[Array, " R"]:
        return jnp.arange(rows) if self.source is None else self.source


class Layer(nnx.Module):
    """A module that is told the `Context`."""

    context = Context()


@dataclasses.dataclass(frozen=True)
class Init:
    """Draws initial weights as a backbone's authors do. NumPy has nothing to compile."""

    rng: np.random.Generator
    scheme: str = "he"  # he (fan-out), normal (σ = 0.02) or uniform (PyTorch's default)

    @classmethod
    def of(cls, rngs: nnx.Rngs, scheme: str = "he") -> "Init":
        return cls(np.random.default_rng(np.asarray(jax.random.key_data(rngs.params()))), scheme)

    def normal(self, shape: tuple[int, ...], deviation: float, **metadata: Any) -> nnx.Param:
        return parameter(deviation * self.rng.standard_normal(shape, np.float32), **metadata)

    def kernel(self, shape: tuple[int, ...], fan_in: int, fan_out: int) -> nnx.Param:
        if self.scheme == "uniform":
            return parameter(self.rng.uniform(-1, 1, shape) / np.sqrt(fan_in))
        return self.normal(shape, 0.02 if self.scheme == "normal" else np.sqrt(2 / fan_out))

    def bias(self, shape: tuple[int, ...], fan_in: int) -> nnx.Param:
        uniform = self.scheme == "uniform"
        return self.kernel(shape, fan_in, 0) if uniform else parameter(np.zeros(shape))

    def gain(self, channels: int) -> np.ndarray:
        return self.rng.normal(1, 0.02 if self.scheme == "normal" else 0, channels)


class BatchNorm(Layer):
    """Batch normalisation of the last axis, in which each row counts by its weight."""

    def __init__(self, gain: np.ndarray, **metadata: Any):
        self.scale = parameter(gain, **metadata)
        self.bias = parameter(np.zeros_like(gain), **metadata)
        self.mean = nnx.BatchStat(np.zeros_like(gain, np.float32), **metadata)
        self.variance = nnx.BatchStat(np.ones_like(gain, np.float32), **metadata)
        self.use_running_average = False

    def __call__(
        self, x: Features, shift: Array | float = 0.0, counted: Bool[Array, " R"] | bool = True
    ) -> Features:
        """Normalises x + shift, by the statistics of the rows that are `counted`.

        Batch statistics cancel a shift, so it is never added to x.
        """
        x = self.context.forms.stored(x)
        wide = x.astype(jnp.promote_types(x.dtype, jnp.float32))
        if self.use_running_average:
            mean, variance = self.mean[...] - shift, self.variance[...]
        else:
            weight = self.context.weight
            weight = (jnp.ones(len(x)) if weight is None else weight) * counted
            count = weight.sum() * x.shape[1] * x.shape[2]
            mean, variance = self.context.forms.moments(wide, (weight / count).astype(wide.dtype))
            unbiased = variance * count / jnp.maximum(count - 1, 1)
            for running, latest in ((self.mean, mean + shift), (self.variance, unbiased)):
                running.set_value(MOMENTUM * running[...] + (1 - MOMENTUM) * latest)
        gain = self.scale[...] * jax.lax.rsqrt(variance + EPSILON)
        return (wide * gain + (self.bias[...] - mean * gain)).astype(self.context.dtype or x.dtype)


class Affine(Layer):
    """A linear map and a bias for each channel."""

    kernel: nnx.Param
    bias: nnx.Param

    def linear(self, x: Features) -> Features:
        raise NotImplementedError

    def __call__(self, x: Features) -> Features:
        return self.linear(x) + self.bias[...].astype(x.dtype)


class Pointwise(Affine):
    """The same map at every joint and at every `stride`-th frame."""

    def __init__(self, inputs: int, outputs: int, init: Init, stride: int = 1):
        self.kernel = init.kernel((inputs, outputs), inputs, outputs)
        self.bias = init.bias((outputs,), inputs)
        self.stride = stride

    def linear(self, x: Features) -> Features:
        (frames,) = products.taps(x, 1, self.stride)
        return self.context.forms.project(frames, self.kernel[...].astype(x.dtype))


class TemporalConv(Affine):
    """Convolution over time, joint by joint."""

    def __init__(self, channels: int, size: int, init: Init, stride: int = 1, dilation: int = 1):
        self.kernel = init.kernel((size, channels, channels), size * channels, size * channels)
        self.bias = init.bias((channels,), size * channels)
        self.stride, self.dilation = stride, dilation

    def linear(self, x: Features) -> Features:
        kernel = self.kernel[...].astype(x.dtype)
        return self.context.forms.convolve(x, kernel, self.stride, self.dilation)


class DepthwiseConv(Affine):
    """Convolution over time, joint by joint and channel by channel."""

    def __init__(self, channels: int, size: int, init: Init, stride: int = 1):
        self.kernel = init.kernel((size, channels), size, size * channels)
        self.bias = init.bias((channels,), size)
        self.stride = stride

    def linear(self, x: Features) -> Features:
        return self.context.forms.depthwise(x, self.kernel[...].astype(x.dtype), self.stride)


class Normed(nnx.Module):
    """An affine layer, then batch normalisation."""

    def __init__(self, layer: Affine, init: Init):
        self.layer, self.norm = layer, BatchNorm(init.gain(layer.bias.shape[0]))

    def __call__(self, x: Features) -> Features:
        return self.norm(self.layer.linear(x), shift=self.layer.bias[...])


class Identity(nnx.Module):
    def __call__(self, x: Features) -> Features:
        return x


def shortcut(inputs: int, outputs: int, init: Init, stride: int = 1) -> Identity | Normed:
    """A residual path: the input itself, unless its shape has to change."""
    if inputs == outputs and stride == 1:
        return Identity()
    return Normed(Pointwise(inputs, outputs, init, stride), init)


class GraphConv(Layer):
    """Graph convolution, then batch normalisation. The bias passes through the graph too.

    `learn` is `importance` (a factor on each edge), `adjacency` (every entry) or `nothing`.
    """

    def __init__(self, inputs: int, outputs: int, graph: np.ndarray, learn: str, init: Init):
        subsets = len(graph)
        self.kernel = init.kernel((subsets, inputs, outputs), inputs, subsets * outputs)
        self.bias = init.bias((subsets, outputs), inputs)
        kind = nnx.Param if learn == "adjacency" else Constant
        self.adjacency = kind(graph.astype(np.float32), by_joint=True)
        factors = parameter(np.ones_like(graph), by_joint=True)
        self.importance = factors if learn == "importance" else None
        self.norm = BatchNorm(init.gain(outputs))
        self.own = learn != "adjacency" and int(np.count_nonzero(graph[0])) == graph.shape[1]

    def __call__(self, x: Features) -> Features:
        graph = self.adjacency[...]
        if self.importance is not None:
            graph = graph * self.importance[...]
        kernel = self.kernel[...].astype(x.dtype)
        y = self.context.forms.graph_convolve(x, graph.astype(x.dtype), kernel, self.own)
        bias = graph.sum(1).T @ self.bias[...]
        return self.norm(y + bias[:, None].astype(x.dtype))


@jax.custom_jvp
def swish(x: Array) -> Array:
    """x · sigmoid(x)."""
    return x / (1 + jnp.exp(-x))


@swish.defjvp
def _swish_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Through tanh, or XLA would store the exponential, which is slower than computing this.
    half = 0.5 * primals[0]
    tanh = jnp.tanh(half)
    return swish(*primals), tangents[0] * (0.5 * (1 + tanh) * (1 + half * (1 - tanh)))


class Dropout(Layer):
    """Dropout with a key for each slot, so that a body's mask does not depend on its row."""

    def __init__(self, rate: float, rngs: nnx.Rngs):
        self.rate, self.deterministic = rate, False
        self.rngs = rngs.dropout.fork() if rate else None

    def __call__(self, x: Float[Array, "R ..."]) -> Float[Array, "R ..."]:
        if self.deterministic or self.rngs is None:
            return x
        keys = jax.vmap(jax.random.fold_in, (None, 0))(self.rngs(), self.context.places(len(x)))
        keep = jax.vmap(lambda key: jax.random.bernoulli(key, 1 - self.rate, x.shape[1:]))(keys)
        return jnp.where(keep, x / (1 - self.rate), 0)
