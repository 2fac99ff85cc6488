"""DG-STGCN (Duan, Wang, Chen and Lin, "DG-STGCN: dynamic spatial-temporal modeling for
skeleton-based action recognition", 2022)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from skeljax.models.backbones import stgcnpp
from skeljax.models.backbones.stgcn import Stack, width_setting
from skeljax.models.layers import Init, Layer, Normed, Pointwise, parameter, shortcut
from skeljax.ops.products import Features
from skeljax.skeleton import Skeleton

GROUPS = 8  # of neighbouring channels, which share a learned graph and an attention map


class SpatialUnit(Layer):
    """Mixes the joints by a learned graph for each group, plus a graph for each body and channel.

    The learned graphs are [group, sender, receiver]. They take nothing from the skeleton's edges.
    """

    def __init__(self, inputs: int, outputs: int, joints: int, init: Init):
        self.members = outputs // GROUPS
        inner = GROUPS * self.members
        self.value = Normed(Pointwise(inputs, inner, init), init)
        self.sender = Pointwise(inputs, inner, init)
        self.receiver = Pointwise(inputs, inner, init)
        self.adjacency = parameter(np.zeros((GROUPS, joints, joints)), by_joint=True)
        # The authors store a gate for each group, and use the first for all of them.
        self.alpha, self.beta = parameter(np.zeros(GROUPS)), parameter(np.zeros(GROUPS))
        self.merge = Normed(Pointwise(inner, outputs, init), init)
        self.shortcut = shortcut(inputs, outputs, init)

    def dynamic_graph(self, x: Features) -> Float[Array, "R receiver sender C"]:
        """α tanh(f − g) + β softmax(f · g), with f and g from each joint's mean over time."""
        mean = x.mean(2, keepdims=True)
        sent, received = self.sender(mean).swapaxes(1, 2), self.receiver(mean)
        # The scores are not scaled, so they grow past what bfloat16 can tell apart.
        wide = jnp.promote_types(x.dtype, jnp.float32)
        grouped = (len(x), x.shape[1], GROUPS, self.members)
        f, g = (code.reshape(grouped).astype(wide) for code in (sent, received))
        attention = jax.nn.softmax(jnp.einsum("rvkj,rwkj->rwvk", f, g), axis=2)
        shared = self._by_channel(self.beta[0] * attention, x.dtype)
        return self.alpha[0].astype(x.dtype) * jnp.tanh(sent - received) + shared

    def _by_channel(self, by_group: Float[Array, "... K"], dtype: Any) -> Float[Array, "... C"]:
        return jnp.repeat(by_group.astype(dtype), self.members, -1)

    def __call__(self, x: Features) -> Features:
        graph = self._by_channel(self.adjacency[...].T, x.dtype) + self.dynamic_graph(x)
        mixed = self.context.forms.mix_by_channel(graph, jax.nn.relu(self.value(x)))
        return self.merge(mixed) + self.shortcut(x)


class TemporalUnit(stgcnpp.TemporalUnit):
    """That of ST-GCN++, with the body's mean as one more joint, of which each takes a share."""

    def __init__(self, width: int, stride: int, joints: int, init: Init):
        super().__init__(width, stride, init)
        self.body_share = parameter(np.zeros(joints), by_joint=True)

    def over_time(self, x: Features) -> Features:
        y = self.branches(jnp.concatenate([x, x.mean(1, keepdims=True)], 1))
        joints, body = jnp.split(y, [x.shape[1]], 1)
        return joints + self.body_share[...].astype(x.dtype)[:, None, None] * body


class DGSTGCN(Stack):
    """ST-GCN++ with graphs that are learned from scratch and adapt to each body's movement.

    >>> from skeljax.skeleton import load_skeleton
    >>> backbone = DGSTGCN(load_skeleton("coco17"), rngs=nnx.Rngs(0))
    >>> backbone.blocks[0].spatial.adjacency.shape
    (8, 17, 17)
    """

    @dataclasses.dataclass(frozen=True)
    class Settings(Stack.Settings):
        width: int = width_setting(64, least=GROUPS)

    scheme = "uniform"
    packable = True

    def __init__(
        self,
        skeleton: Skeleton,
        channels: int = 3,
        slots: int = 2,
        settings: Any = None,
        *,
        rngs: nnx.Rngs,
    ):
        super().__init__(skeleton, channels, slots, settings, rngs=rngs)
        # Every block starts from the same random graphs.
        graphs = Init.of(rngs).rng.normal(0.04, 0.02, (GROUPS, len(skeleton), len(skeleton)))
        for block in self.blocks:
            block.spatial.adjacency.set_value(graphs.astype(np.float32))

    def spatial_unit(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return SpatialUnit(inputs, outputs, len(skeleton), init)

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return TemporalUnit(width, stride, len(skeleton), init)

    def head_deviation(self, classes: int) -> float:
        return 0.01
