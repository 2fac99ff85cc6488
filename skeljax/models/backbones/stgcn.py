"""ST-GCN (Yan, Xiong and Lin, AAAI 2018), and the stack of blocks that its successors keep."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx

from skeljax.models.backbone import Clips, as_clips, as_rows
from skeljax.models.layers import (
    BatchNorm,
    Dropout,
    GraphConv,
    Init,
    Layer,
    Normed,
    TemporalConv,
    shortcut,
)
from skeljax.ops.products import Features
from skeljax.settings.fields import setting
from skeljax.skeleton import Skeleton, graph


def width_setting(default: int, least: int) -> Any:
    meaning = "The channels of the first stage. Each further stage doubles them."
    return setting(default, meaning, within=(least, 4096))


class JointNorm(Layer):
    """Input normalisation with statistics for each joint and channel, and perhaps each slot."""

    def __init__(self, features: int, slots: int, init: Init):
        self.slots = nnx.List([BatchNorm(init.gain(features), by_joint=True) for _ in range(slots)])

    def __call__(self, x: Features) -> Features:
        count, joints, frames, channels = x.shape
        flat = x.swapaxes(1, 2).reshape(count, 1, frames, joints * channels)
        result = jnp.zeros(flat.shape, self.context.dtype or x.dtype)
        for slot, norm in enumerate(self.slots):
            mine = self.context.places(count) % len(self.slots) == slot
            result = jnp.where(mine[:, None, None, None], norm(flat, counted=mine), result)
        return result.reshape(count, frames, joints, channels).swapaxes(1, 2)


class Block(Layer):
    def __init__(self, spatial: Any, temporal: Any, shortcut: nnx.Module | None, drop: Dropout):
        self.spatial, self.temporal, self.shortcut, self.dropout = spatial, temporal, shortcut, drop

    def __call__(self, x: Features) -> Features:
        stored = self.context.forms.stored
        y = self.temporal(stored(jax.nn.relu(self.spatial(x))))
        if self.shortcut is not None:
            y = self.dropout(y) + self.shortcut(x)
        return stored(jax.nn.relu(y))


class Stack(nnx.Module):
    """Stages of spatial and temporal units. Each new stage halves the frames and doubles the width.

    The first block has neither a shortcut nor dropout.

    Args:
        skeleton: The joints and their tree.
        channels: The values of a joint.
        slots: The bodies of a clip.
        settings: The class's own `Settings`. The default is the published network.
        rngs: For the initial weights and for dropout.
    """

    @dataclasses.dataclass(frozen=True)
    class Settings:
        width: int = width_setting(64, least=6)
        depths: tuple[int, ...] = setting(
            (4, 3, 3), "The blocks in each stage.", within=(1, math.inf)
        )
        initialisation: str = setting(
            "authors",
            "The initial weights: the authors', or He's, which suit short runs better.",
            ("authors", "he"),
        )
        dropout: float = setting(0.0, "The rate of dropout in each block.", within=(0, 0.99))

        small: ClassVar = {"width": 32, "depths": (2, 1, 1), "initialisation": "he"}

    scheme: ClassVar[str]  # the authors' initialisation
    tells_slots_apart = False

    def __init__(
        self,
        skeleton: Skeleton,
        channels: int = 3,
        slots: int = 2,
        settings: Any = None,
        *,
        rngs: nnx.Rngs,
    ):
        settings = settings or self.Settings()
        self.settings: Any = settings
        init = Init.of(rngs, self.scheme if settings.initialisation == "authors" else "he")
        self.norm = JointNorm(
            len(skeleton) * channels, slots if self.tells_slots_apart else 1, init
        )
        blocks: list[Block] = []
        for stage, depth in enumerate(settings.depths):
            width = settings.width * 2**stage
            for index in range(depth):
                stride = 2 if stage and not index else 1
                spatial = self.spatial_unit(channels, width, skeleton, init)
                temporal = self.temporal_unit(width, stride, skeleton, init)
                residual = shortcut(channels, width, init, stride) if blocks else None
                blocks.append(Block(spatial, temporal, residual, Dropout(settings.dropout, rngs)))
                channels = width
        self.blocks = nnx.List(blocks)
        self.output_channels, self.frame_stride = channels, 2 ** (len(settings.depths) - 1)

    def spatial_unit(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        raise NotImplementedError

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        raise NotImplementedError

    def __call__(self, clips: Clips) -> Any:
        x = self.norm(as_rows(clips))
        for block in self.blocks:
            x = block(x)
        return as_clips(x, len(clips))


class STGCN(Stack):
    """Graph convolution on the skeleton's own edges, and a convolution over nine frames.

    >>> from skeljax.skeleton import load_skeleton
    >>> backbone = STGCN(load_skeleton("ntu25"), rngs=nnx.Rngs(0))
    >>> backbone.eval()
    >>> jax.eval_shape(lambda x: backbone(x), jnp.ones((8, 2, 64, 25, 3))).shape
    (8, 2, 16, 25, 256)
    """

    @dataclasses.dataclass(frozen=True)
    class Settings(Stack.Settings):
        partition: str = setting(
            "spatial",
            "How a joint's neighbours are divided into subsets.",
            ("uniform", "distance", "spatial"),
        )
        edge_importance: bool = setting(True, "Learns a factor for each edge.")

    scheme = "normal"
    packable = True

    def spatial_unit(self, inputs: int, outputs: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        adjacency = graph.partitioned(skeleton, self.settings.partition)
        learn = "importance" if self.settings.edge_importance else "nothing"
        return GraphConv(inputs, outputs, adjacency, learn, init)

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return Normed(TemporalConv(width, 9, init, stride), init)

    def head_deviation(self, classes: int) -> float:
        return 0.02
