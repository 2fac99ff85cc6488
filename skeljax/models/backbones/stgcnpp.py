"""ST-GCN++ (Duan, Wang, Chen and Lin, "PYSKL: towards good practices for skeleton action
recognition")."""

import dataclasses

import jax
from flax import nnx

from skeljax.models.backbones.multiscale import MultiScale
from skeljax.models.backbones.stgcn import Stack
from skeljax.models.layers import BatchNorm, GraphConv, Init, Normed, Pointwise, shortcut
from skeljax.ops.products import Features
from skeljax.skeleton import Skeleton, graph


def with_tips_on_hands(skeleton: Skeleton) -> Skeleton:
    """pyskl's graph joins each hand tip to the hand, where the others join it to the thumb."""
    parents = list(skeleton.parents)
    for tip, name in enumerate(skeleton.joints):
        if name.endswith("hand_tip") and name.removesuffix("_tip") in skeleton.joints:
            parents[tip] = skeleton.joints.index(name.removesuffix("_tip"))
    return dataclasses.replace(skeleton, parents=tuple(parents))


class SpatialUnit(nnx.Module):
    def __init__(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init):
        adjacency = graph.in_out(with_tips_on_hands(skeleton))
        self.conv = GraphConv(inputs, outputs, adjacency, "adjacency", init)
        self.shortcut = shortcut(inputs, outputs, init)

    def __call__(self, x: Features) -> Features:
        return self.conv(x) + self.shortcut(x)


class TemporalUnit(nnx.Module):
    def __init__(self, width: int, stride: int, init: Init):
        self.branches = MultiScale(width, 3, (1, 2, 3, 4), stride, init)
        self.norm = BatchNorm(init.gain(width))
        self.merge = Normed(Pointwise(width, width, init), init)

    def over_time(self, x: Features) -> Features:
        return self.branches(x)

    def __call__(self, x: Features) -> Features:
        return self.merge(jax.nn.relu(self.norm(self.over_time(x))))


class STGCNPlusPlus(Stack):
    """ST-GCN with a learned graph, a shortcut around it, and a multi-branch temporal unit."""

    scheme = "uniform"
    packable = True

    def spatial_unit(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return SpatialUnit(inputs, outputs, skeleton, init)

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return TemporalUnit(width, stride, init)

    def head_deviation(self, classes: int) -> float:
        return 0.01
