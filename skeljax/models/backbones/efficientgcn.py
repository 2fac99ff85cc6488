"""EfficientGCN (Song, Zhang, Shan and Wang, "Constructing stronger and faster baselines for
skeleton-based action recognition")."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from skeljax.models import streams
from skeljax.models.backbone import Backbone, Plan
from skeljax.models.layers import (
    BatchNorm,
    DepthwiseConv,
    GraphConv,
    Init,
    Normed,
    Pointwise,
    TemporalConv,
    shortcut,
    swish,
)
from skeljax.models.packing import Rows
from skeljax.ops.products import Features
from skeljax.skeleton import Skeleton, graph

STEM = 64
STAGES = ((48, 0.5, 1), (24, 0.5, 1), (64, 1, 2), (128, 1, 2))  # base width, base depth, stride
TAPS = 5


class GraphLayer(nnx.Module):
    def __init__(self, inputs: int, outputs: int, adjacency: np.ndarray, init: Init):
        self.conv = GraphConv(inputs, outputs, adjacency, "importance", init)
        self.shortcut = shortcut(inputs, outputs, init)

    def __call__(self, x: Features, rows: Rows) -> Features:
        return swish(self.conv(x, rows) + self.shortcut(x, rows))


class SandglassLayer(nnx.Module):
    """The SG temporal layer: two depthwise convolutions around a bottleneck."""

    reduction = 2

    def __init__(self, width: int, stride: int, init: Init):
        self.first = Normed(DepthwiseConv(width, TAPS, init), init)
        self.reduce = Normed(Pointwise(width, width // self.reduction, init), init)
        self.expand = Normed(Pointwise(width // self.reduction, width, init), init)
        self.last = Normed(DepthwiseConv(width, TAPS, init, stride), init)
        self.shortcut = shortcut(width, width, init, stride)

    def __call__(self, x: Features, rows: Rows) -> Features:
        narrow = self.reduce(swish(self.first(x, rows)), rows)
        return self.last(swish(self.expand(narrow, rows)), rows) + self.shortcut(x, rows)


class ExpandedLayer(nnx.Module):
    """The EpSep temporal layer: one depthwise convolution at twice the width."""

    reduction = 4

    def __init__(self, width: int, stride: int, init: Init):
        self.expand = Normed(Pointwise(width, 2 * width, init), init)
        self.depthwise = Normed(DepthwiseConv(2 * width, TAPS, init, stride), init)
        self.reduce = Normed(Pointwise(2 * width, width, init), init)
        self.shortcut = shortcut(width, width, init, stride)

    def __call__(self, x: Features, rows: Rows) -> Features:
        wide = swish(self.depthwise(swish(self.expand(x, rows)), rows))
        return self.reduce(wide, rows) + self.shortcut(x, rows)


TemporalLayer = type[SandglassLayer] | type[ExpandedLayer]


class JointAttention(nnx.Module):
    """ST-JointAtt: a gate for each frame times a gate for each joint."""

    def __init__(self, width: int, reduction: int, init: Init):
        self.squeeze = Normed(Pointwise(width, width // reduction, init), init)
        self.frame_gate = Pointwise(width // reduction, width, init)
        self.joint_gate = Pointwise(width // reduction, width, init)
        self.norm = BatchNorm(init.gain(width))

    def __call__(self, x: Features, rows: Rows) -> Features:
        frames = x.shape[2]
        profiles = jnp.concatenate([x.mean(1), x.mean(2)], 1)[:, None]
        hidden = jax.nn.hard_swish(self.squeeze(profiles, rows))
        by_frame = jax.nn.sigmoid(self.frame_gate(hidden[:, :, :frames]))
        by_joint = jax.nn.sigmoid(self.joint_gate(hidden[:, :, frames:])).swapaxes(1, 2)
        return swish(self.norm(x * by_frame * by_joint, rows) + x)


class Stage(nnx.Module):
    """A graph layer, temporal layers of which the first is strided, and attention."""

    def __init__(
        self,
        inputs: int,
        size: tuple[int, int, int],
        layer: TemporalLayer,
        adjacency: np.ndarray,
        init: Init,
    ):
        width, depth, stride = size
        self.graph = GraphLayer(inputs, width, adjacency, init)
        self.temporal = nnx.List([layer(width, 1 if i else stride, init) for i in range(depth)])
        self.attention = JointAttention(width, layer.reduction, init)

    def __call__(self, x: Features, rows: Rows) -> Features:
        for layer in (self.graph, *self.temporal, self.attention):
            x = layer(x, rows)
        return x


class Branch(nnx.Module):
    """The stem and first two stages, which each kind of input has to itself."""

    def __init__(self, inputs: int, stages: list[Stage], adjacency: np.ndarray, init: Init):
        self.norm = BatchNorm(init.gain(inputs))
        self.graph = GraphLayer(inputs, STEM, adjacency, init)
        self.temporal = Normed(TemporalConv(STEM, TAPS, init), init)
        self.stages = nnx.List(stages)

    def __call__(self, x: Features, rows: Rows) -> Features:
        x = self.graph(self.norm(x, rows), rows)
        x = swish(self.temporal(x, rows) + x)
        for stage in self.stages:
            x = stage(x, rows)
        return x


class EfficientGCN(Backbone):
    """EfficientGCN-Bφ, where φ is `scaling`: three input branches, then two shared stages."""

    head_dropout = 0.25

    def __init__(self, plan: Plan, scaling: int = 0, layer: TemporalLayer = SandglassLayer):
        init, adjacency = Init(plan.rng), graph.efficientgcn(plan.skeleton)
        # `round` takes ties to even, which is why B0's branches have no temporal layers.
        sizes = [
            (max(16, 16 * round(width * 1.2**scaling / 16)), round(depth * 1.35**scaling), stride)
            for width, depth, stride in STAGES
        ]

        def stages(inputs: int, first: int) -> list[Stage]:
            return [
                Stage(inputs, sizes[first], layer, adjacency, init),
                Stage(sizes[first][0], sizes[first + 1], layer, adjacency, init),
            ]

        self.inputs = nnx.List(
            [Branch(plan.inputs, stages(STEM, 0), adjacency, init) for _ in range(3)]
        )
        self.stages = nnx.List(stages(3 * sizes[1][0], 2))
        self.channels = sizes[-1][0]

    @staticmethod
    def branches(x: Float[Array, "R V T C"], skeleton: Skeleton) -> list[Array]:
        """Positions, velocities and bones, each with twice the channels of x."""
        skeleton = skeleton.rooted_at(streams.spine(skeleton))
        bone = streams.bones(x, skeleton)
        angles = jnp.arccos(jnp.clip(bone / (streams.length(bone) + 1e-4), -1 + 1e-7, 1 - 1e-7))
        steps = jnp.concatenate([x[:, :, 1:-1] - x[:, :, :-2], x[:, :, 2:] - x[:, :, :-2]], -1)
        return [
            jnp.concatenate([x, streams.centred(x, skeleton)], -1),
            jnp.pad(steps, ((0, 0), (0, 0), (0, 2), (0, 0))),
            jnp.concatenate([bone, angles], -1),
        ]

    def head_deviation(self, classes: int) -> float:
        return 0.001

    def __call__(self, branches: Sequence[Features], rows: Rows) -> Features:
        outputs = [branch(x, rows) for branch, x in zip(self.inputs, branches, strict=True)]
        x = jnp.concatenate(outputs, -1)
        for stage in self.stages:
            x = stage(x, rows)
        return x
