"""EfficientGCN (Song, Zhang, Shan and Wang, "Constructing stronger and faster baselines for
skeleton-based action recognition")."""

from collections.abc import Sequence
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from skeljax.models import streams
from skeljax.models.backbone import Clips, as_clips, as_rows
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
from skeljax.ops import products
from skeljax.ops.products import Features
from skeljax.skeleton import Skeleton, graph

STEM = 64
STAGES = ((48, 0.5, 1), (24, 0.5, 1), (64, 1, 2), (128, 1, 2))  # base width, base depth, stride
TAPS = 5


class GraphLayer(nnx.Module):
    def __init__(self, inputs: int, outputs: int, adjacency: np.ndarray, init: Init):
        self.conv = GraphConv(inputs, outputs, adjacency, "importance", init)
        self.shortcut = shortcut(inputs, outputs, init)

    def __call__(self, x: Features) -> Features:
        return swish(self.conv(x) + self.shortcut(x))


class SandglassLayer(nnx.Module):
    """The SG temporal layer: two depthwise convolutions around a bottleneck."""

    reduction = 2

    def __init__(self, width: int, stride: int, init: Init):
        self.first = Normed(DepthwiseConv(width, TAPS, init), init)
        self.reduce = Normed(Pointwise(width, width // self.reduction, init), init)
        self.expand = Normed(Pointwise(width // self.reduction, width, init), init)
        self.last = Normed(DepthwiseConv(width, TAPS, init, stride), init)
        self.shortcut = shortcut(width, width, init, stride)

    def __call__(self, x: Features) -> Features:
        narrow = self.reduce(swish(self.first(x)))
        return self.last(swish(self.expand(narrow))) + self.shortcut(x)


class ExpandedLayer(nnx.Module):
    """The EpSep temporal layer: one depthwise convolution at twice the width."""

    reduction = 4

    def __init__(self, width: int, stride: int, init: Init):
        self.expand = Normed(Pointwise(width, 2 * width, init), init)
        self.depthwise = Normed(DepthwiseConv(2 * width, TAPS, init, stride), init)
        self.reduce = Normed(Pointwise(2 * width, width, init), init)
        self.shortcut = shortcut(width, width, init, stride)

    def __call__(self, x: Features) -> Features:
        wide = swish(self.depthwise(swish(self.expand(x))))
        return self.reduce(wide) + self.shortcut(x)


TemporalLayer = type[SandglassLayer] | type[ExpandedLayer]


class JointAttention(nnx.Module):
    """ST-JointAtt: a gate for each frame times a gate for each joint."""

    def __init__(self, width: int, reduction: int, init: Init):
        self.squeeze = Normed(Pointwise(width, width // reduction, init), init)
        self.frame_gate = Pointwise(width // reduction, width, init)
        self.joint_gate = Pointwise(width // reduction, width, init)
        self.norm = BatchNorm(init.gain(width))

    def __call__(self, x: Features) -> Features:
        frames, layer = x.shape[2], self.squeeze.layer
        # Projected apart: JAX 0.10's GPU compiler cannot tile a product of the joined profiles.
        profiles = jnp.concatenate([layer.linear(x.mean(axis)[:, None]) for axis in (1, 2)], 2)
        hidden = jax.nn.hard_swish(self.squeeze.norm(profiles, shift=layer.bias[...]))
        by_frame = jax.nn.sigmoid(self.frame_gate(hidden[:, :, :frames]))
        by_joint = jax.nn.sigmoid(self.joint_gate(hidden[:, :, frames:])).swapaxes(1, 2)
        return swish(self.norm(x * by_frame * by_joint) + x)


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

    def __call__(self, x: Features) -> Features:
        for layer in (self.graph, *self.temporal, self.attention):
            x = layer(x)
        return x


class Branch(nnx.Module):
    """The stem and first two stages, which each kind of input has to itself."""

    def __init__(self, inputs: int, stages: list[Stage], adjacency: np.ndarray, init: Init):
        self.norm = BatchNorm(init.gain(inputs))
        self.graph = GraphLayer(inputs, STEM, adjacency, init)
        self.temporal = Normed(TemporalConv(STEM, TAPS, init), init)
        self.stages = nnx.List(stages)

    def __call__(self, x: Features) -> Features:
        x = self.graph(self.norm(x))
        x = swish(self.temporal(x) + x)
        for stage in self.stages:
            x = stage(x)
        return x


class EfficientGCN(nnx.Module):
    """EfficientGCN-Bφ: three input branches, then two shared stages.

    Args:
        skeleton: The joints and their tree.
        channels: The coordinates of a joint.
        branch_channels: The width of each branch, if modules in front of it change that.
        scaling: φ, which is 0, 2 or 4 in the paper.
        layer: The kind of temporal layer.
        rngs: For the initial weights.
    """

    packable = True
    frame_stride = 4
    head_dropout = 0.25

    def __init__(
        self,
        skeleton: Skeleton,
        channels: int = 3,
        *,
        branch_channels: int = 0,
        scaling: int = 0,
        layer: TemporalLayer = SandglassLayer,
        rngs: nnx.Rngs,
    ):
        init, adjacency = Init.of(rngs), graph.efficientgcn(skeleton)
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

        width = branch_channels or 2 * channels
        self.inputs = nnx.List([Branch(width, stages(STEM, 0), adjacency, init) for _ in range(3)])
        self.stages = nnx.List(stages(3 * sizes[1][0], 2))
        self.skeleton, self.output_channels = skeleton, sizes[-1][0]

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

    def __call__(self, x: Clips) -> Clips:
        return as_clips(self.from_branches(self.branches(as_rows(x), self.skeleton)), len(x))

    def from_branches(self, branches: Sequence[Features]) -> Features:
        norm = self.inputs[0].norm
        # On a CPU, three branches at once fall out of the cache, and take a fifth longer.
        if norm.use_running_average or norm.context.forms is not products:
            outputs = [branch(x) for branch, x in zip(self.inputs, branches, strict=True)]
            x = jnp.concatenate(outputs, -1)
        else:
            x = jnp.moveaxis(_as_one_batch(list(self.inputs), jnp.stack(branches)), 0, 3)
            x = x.reshape(*x.shape[:3], -1)
        for stage in self.stages:
            x = stage(x)
        return x


def _as_one_batch(branches: list[Branch], inputs: Array) -> Array:
    """Trains branches of one shape as one, with a third of the kernels to compile and to launch."""
    structure = nnx.graphdef(branches[0])
    stacked = jax.tree.map(lambda *each: jnp.stack(each), *map(nnx.state, branches))

    def run(state: nnx.State, x: Features) -> tuple[Features, nnx.State]:
        branch = nnx.merge(structure, state, copy=True)
        return branch(x), nnx.state(branch, nnx.BatchStat)

    outputs, statistics = jax.vmap(run)(stacked, inputs)
    for index, branch in enumerate(branches):
        nnx.update(branch, jax.tree.map(itemgetter(index), statistics))
    return outputs
