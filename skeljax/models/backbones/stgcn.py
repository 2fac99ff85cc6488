"""ST-GCN (Yan, Xiong and Lin, AAAI 2018), and the stack of blocks that its successors keep."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx

from skeljax.models.backbone import Backbone, Plan
from skeljax.models.layers import (
    BatchNorm,
    GraphConv,
    Init,
    Normed,
    TemporalConv,
    dropout,
    shortcut,
)
from skeljax.models.packing import Rows
from skeljax.ops.products import Features
from skeljax.skeleton import graph


class JointNorm(nnx.Module):
    """Input normalisation with statistics for each joint and channel, and perhaps each slot."""

    def __init__(self, features: int, slots: int, init: Init):
        self.slots = nnx.List([BatchNorm(init.gain(features)) for _ in range(slots)])

    def __call__(self, x: Features, rows: Rows) -> Features:
        count, joints, frames, channels = x.shape
        flat = x.swapaxes(1, 2).reshape(count, 1, frames, joints * channels)
        result = jnp.zeros(flat.shape, rows.dtype)
        for slot, norm in enumerate(self.slots):
            mine = rows.slot % len(self.slots) == slot
            weight = None if rows.weight is None else rows.weight * mine
            normalised = norm(flat, dataclasses.replace(rows, weight=weight))
            result = jnp.where(mine[:, None, None, None], normalised, result)
        return result.reshape(count, frames, joints, channels).swapaxes(1, 2)


class Block(nnx.Module):
    def __init__(
        self, spatial: nnx.Module, temporal: nnx.Module, shortcut: nnx.Module | None, rate: float
    ):
        self.spatial, self.temporal, self.shortcut, self.rate = spatial, temporal, shortcut, rate

    def __call__(self, x: Features, rows: Rows) -> Features:
        y = self.temporal(jax.nn.relu(self.spatial(x, rows)), rows)
        if self.shortcut is not None:
            y = dropout(y, self.rate, rows.keys) + self.shortcut(x, rows)
        return jax.nn.relu(y)


class STGCN(Backbone):
    """Stages of spatial and temporal units. Each new stage halves the frames and doubles the width.

    The first block has neither a shortcut nor dropout.
    """

    scheme = "normal"

    def __init__(self, plan: Plan):
        network = plan.network
        init = Init(plan.rng, self.scheme if network.initialisation == "authors" else "he")
        slots = plan.slots if self.tells_slots_apart else 1
        self.norm = JointNorm(len(plan.skeleton) * plan.inputs, slots, init)
        blocks: list[Block] = []
        inputs = plan.inputs
        for stage, depth in enumerate(network.depths):
            width = network.width * 2**stage
            for index in range(depth):
                stride = 2 if stage and not index else 1
                spatial = self.spatial_unit(inputs, width, plan, init)
                temporal = self.temporal_unit(width, stride, init)
                residual = shortcut(inputs, width, init, stride) if blocks else None
                blocks.append(Block(spatial, temporal, residual, network.dropout))
                inputs = width
        self.blocks = nnx.List(blocks)
        self.channels, self.strides = inputs, len(network.depths) - 1

    def spatial_unit(self, inputs: int, outputs: int, plan: Plan, init: Init) -> nnx.Module:
        adjacency = graph.partitioned(plan.skeleton, plan.network.partition)
        learn = "importance" if plan.network.edge_importance else "nothing"
        return GraphConv(inputs, outputs, adjacency, learn, init)

    def temporal_unit(self, width: int, stride: int, init: Init) -> nnx.Module:
        return Normed(TemporalConv(width, 9, init, stride), init)

    def head_deviation(self, classes: int) -> float:
        return 0.02

    def __call__(self, branches: Sequence[Features], rows: Rows) -> Features:
        x = self.norm(branches[0], rows)
        for index, block in enumerate(self.blocks):
            x = block(x, rows.reseeded(index))
        return x
