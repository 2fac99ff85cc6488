"""CTR-GCN (Chen et al., "Channel-wise topology refinement graph convolution for skeleton-based
action recognition")."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from skeljax.models.backbones.multiscale import MultiScale
from skeljax.models.backbones.stgcn import Stack
from skeljax.models.layers import BatchNorm, Init, Layer, Pointwise, parameter, shortcut
from skeljax.ops.products import Features
from skeljax.skeleton import Skeleton, graph


class Refinement(nnx.Module):
    """One subset's values, and its correction to the graph for each clip and channel."""

    def __init__(self, inputs: int, outputs: int, init: Init):
        inner = 8 if inputs < 16 else inputs // 8
        self.receiver = Pointwise(inputs, inner, init)
        self.sender = Pointwise(inputs, inner, init)
        self.value = Pointwise(inputs, outputs, init)
        self.relation = Pointwise(inner, outputs, init)

    def __call__(self, mean: Features) -> Features:
        """How each joint relates to each other: [R, V, 1, C] to [R, receiver, sender, inner]."""
        return jnp.tanh(self.receiver(mean) - self.sender(mean).swapaxes(1, 2))


class SpatialUnit(Layer):
    """Unlike the other backbones, the graph's first joint axis is the receiver."""

    def __init__(self, inputs: int, outputs: int, adjacency: np.ndarray, init: Init):
        self.subsets = nnx.List([Refinement(inputs, outputs, init) for _ in adjacency])
        self.adjacency = parameter(adjacency, by_joint=True)
        self.alpha = parameter(np.zeros(1))
        self.norm = BatchNorm(np.full(outputs, 1e-6))
        self.shortcut = shortcut(inputs, outputs, init)

    def __call__(self, x: Features) -> Features:
        # The projections are affine, so the mean over time can come before them.
        mean = x.mean(2, keepdims=True)

        def stacked(of: Callable[[Refinement], Array]) -> Array:
            return jnp.stack([of(subset) for subset in self.subsets]).astype(x.dtype)

        # With two more relations, a one and the shared graph, each channel's graph is one product.
        relations = stacked(lambda subset: subset(mean)).swapaxes(0, 1)
        shared = jnp.broadcast_to(self.adjacency[...], relations.shape[:4])[..., None]
        relations = jnp.concatenate([relations, jnp.ones_like(shared), shared], -1, x.dtype)
        to_graph = stacked(self._to_graph)
        kernel = stacked(lambda subset: subset.value.kernel[...])
        y = self.context.forms.refined_convolve(x, relations, to_graph, kernel)
        # The values' bias passes through the graphs too.
        to_bias = to_graph * stacked(lambda subset: subset.value.bias[...])[:, None]
        bias = jnp.einsum("rkui,kid->rud", relations.sum(3), to_bias)
        return self.norm(y + bias[:, :, None]) + self.shortcut(x)

    def _to_graph(self, subset: Refinement) -> Array:
        kernel, bias = subset.relation.kernel[...], subset.relation.bias[...]
        return jnp.vstack([self.alpha[...] * kernel, self.alpha[...] * bias, jnp.ones_like(bias)])


class TemporalUnit(nnx.Module):
    def __init__(self, width: int, stride: int, init: Init):
        self.branches = MultiScale(width, 5, (1, 2), stride, init)
        self.norm = BatchNorm(init.rng.normal(1, 0.02, width))

    def __call__(self, x: Features) -> Features:
        return self.norm(self.branches(x))


class CTRGCN(Stack):
    """ST-GCN's stack, with a graph for each clip and channel, and an input norm for each slot."""

    scheme = "he"
    packable = True
    tells_slots_apart = True

    def spatial_unit(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return SpatialUnit(inputs, outputs, graph.in_out(skeleton), init)

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return TemporalUnit(width, stride, init)

    def head_deviation(self, classes: int) -> float:
        return float(np.sqrt(2 / classes))
