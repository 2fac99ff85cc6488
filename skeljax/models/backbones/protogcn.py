"""ProtoGCN (Liu et al., "Revealing key details to see differences: a novel prototypical
perspective for skeleton-based action recognition", CVPR 2025).

It is a wider DG-STGCN with a second loss. The logits never depend on the layers of that loss.
"""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from skeljax.models.backbone import Clips, as_clips, as_rows
from skeljax.models.backbones.dgstgcn import DGSTGCN, GROUPS
from skeljax.models.backbones.stgcn import width_setting
from skeljax.models.layers import Dropout, Init, Normed, Pointwise
from skeljax.models.streams import length
from skeljax.settings.fields import setting

DROPOUT = 0.1
MOMENTUM = 0.9  # of the class memory
TEMPERATURE = 0.125


class Reconstruction(nnx.Module):
    """Rebuilds each edge of a clip's graph as a mixture of learned prototypes, and scores it."""

    def __init__(self, channels: int, prototypes: int, init: Init, rngs: nnx.Rngs):
        self.query = init.kernel((channels, prototypes), channels, prototypes)
        self.prototypes = init.kernel((prototypes, channels), prototypes, channels)
        self.dropout = Dropout(DROPOUT, rngs)
        self.output = Normed(Pointwise(channels, channels, init), init)

    def __call__(self, graph: Float[Array, "B receiver sender C"]) -> Float[Array, "B edges"]:
        rebuilt = jax.nn.softmax(graph @ self.query[...]) @ self.prototypes[...]
        edges = jax.nn.relu(self.output(self.dropout(rebuilt))).mean(-1)
        return edges.swapaxes(1, 2).reshape(len(graph), -1)


class ContrastiveLoss(nnx.Module):
    """Draws the embedding of a clip's graph towards the remembered one of its class.

    In training, the clips that are classified rightly first move their classes' memory. The
    gradient flows through that update. In evaluation, the memory is only read.
    """

    def __init__(self, joints: int, channels: int, classes: int, settings: Any, rngs: nnx.Rngs):
        init, edges, width = Init.of(rngs, "uniform"), joints**2, settings.contrastive_width
        self.reconstruction = Reconstruction(channels, settings.prototypes, init, rngs)
        self.kernel = init.kernel((edges, width), edges, width)
        self.kernel.set_metadata(by_joint=True)
        self.bias = init.bias((width,), edges)
        start = init.rng.standard_normal((classes, width), "float32")
        self.memory: nnx.BatchStat[Any] = nnx.BatchStat(start)
        self.weight, self.use_running_average = settings.contrastive_weight, False

    def __call__(self, outputs: Any, labels: Int[Array, " B"]) -> Float[Array, " B"]:
        """Each clip's loss, from the recogniser's `Outputs`. Empty slots count as bodies."""
        graphs = outputs.side["dynamic_graph"]
        graph = graphs.mean(1, dtype=jnp.promote_types(graphs.dtype, jnp.float32))
        embedded = self.reconstruction(graph) @ self.kernel[...] + self.bias[...]
        memory = self.memory[...]
        wanted = jax.nn.one_hot(labels, len(memory), dtype=embedded.dtype)
        if not self.use_running_average:
            hits = wanted.T * (outputs.logits.argmax(1) == labels)
            counts = hits.sum(1, keepdims=True)
            latest = hits @ embedded / jnp.maximum(counts, 1)
            memory = jnp.where(counts > 0, MOMENTUM * memory + (1 - MOMENTUM) * latest, memory)
            self.memory.set_value(memory)
        return optax.softmax_cross_entropy(_unit(embedded) @ _unit(memory).T / TEMPERATURE, wanted)


def _unit(vectors: Float[Array, "N D"]) -> Float[Array, "N D"]:
    return vectors / (length(vectors) + 1e-12)


class ProtoGCN(DGSTGCN):
    """Gives its feature map, and the last block's `dynamic_graph` [B, M, receiver, sender, C]."""

    @dataclasses.dataclass(frozen=True)
    class Settings(DGSTGCN.Settings):
        width: int = width_setting(96, least=GROUPS)
        prototypes: int = setting(
            400, "The prototypes from which each edge of the graph is rebuilt.", within=(2, 4096)
        )
        contrastive_width: int = setting(
            256, "The width of a graph's embedding, and of the class memory.", within=(2, 4096)
        )
        contrastive_weight: float = setting(
            0.2,
            "The weight of the contrastive loss. Without that loss, the backbone is dgstgcn.",
            within=(0.001, math.inf),
        )

        small: ClassVar = DGSTGCN.Settings.small | {"width": 48, "prototypes": 50}

    packable = True

    def __call__(self, clips: Clips) -> tuple[Clips, dict[str, Array]]:
        x = self.norm(as_rows(clips))
        *earlier, last = self.blocks
        for block in earlier:
            x = block(x)
        graph = last.spatial.dynamic_graph(x)  # The block computes it too, and XLA merges the two.
        side = {"dynamic_graph": graph.reshape(*clips.shape[:2], *graph.shape[1:])}
        return as_clips(last(x), len(clips)), side

    def auxiliary_loss(self, classes: int, rngs: nnx.Rngs) -> ContrastiveLoss:
        unit = self.blocks[-1].spatial
        joints, channels = unit.adjacency.shape[1], GROUPS * unit.members
        return ContrastiveLoss(joints, channels, classes, self.settings, rngs)
