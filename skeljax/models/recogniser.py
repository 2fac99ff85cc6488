"""The whole model, from padded clips to logits."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from skeljax.core.clip import Batch
from skeljax.models.augmentation import augment
from skeljax.models.encoder import Encoder
from skeljax.models.heads import FisherHead, PooledHead, Valid
from skeljax.models.layers import Init
from skeljax.models.packing import Packing, Rows
from skeljax.models.preprocessing import View, preprocess, presence, real_frames
from skeljax.ops.products import Features
from skeljax.runtime import sharding
from skeljax.settings import Augmentation
from skeljax.settings.spec import Spec


class Maps(NamedTuple):
    """The feature maps of a batch, with every slot in its place."""

    values: Float[Array, "B M V T C"]
    present: Bool[Array, "B M"]
    frames: Int[Array, " B"]  # input frames that are not padding


class Recogniser(nnx.Module):
    """Preprocessing, an encoder and a head.

    >>> from skeljax.core.clip import ClipShape
    >>> from skeljax.skeleton import load_skeleton
    >>> shape = ClipShape(load_skeleton("ntu25"), 3, has_confidence=False, slots=2, max_frames=300)
    >>> Recogniser(Spec(shape, classes=("sit", "stand"))).map_shape
    (25, 16, 128)
    """

    def __init__(self, spec: Spec, seed: int = 0):
        init = Init(np.random.default_rng(seed))
        self.spec, self.encoder = spec, Encoder(spec.network, spec.shape, init.rng)
        backbone, classes = self.encoder.backbone, len(spec.classes)
        self.stride = 2**backbone.strides
        steps = -(-spec.inputs.frames // self.stride)
        self.map_shape = (len(spec.shape.skeleton), steps, backbone.channels)
        deviation = backbone.head_deviation(classes)
        self.head: PooledHead | FisherHead = (
            FisherHead(spec.fisher, self.map_shape, classes, init)
            if spec.fisher
            else PooledHead(backbone.channels, classes, backbone.head_dropout, deviation, init)
        )

    def __call__(self, batch: Batch, view: View) -> Float[Array, "B classes"]:
        """Logits in inference mode, computed plainly for every slot."""
        return self.head(self.vectors(self.maps(batch, view)))

    def maps(self, batch: Batch, view: View) -> Maps:
        spec = self.spec
        poses = preprocess(batch, view, spec.inputs, spec.shape).by_body()
        slot = jnp.broadcast_to(jnp.arange(spec.shape.slots), poses.shape[:2]).reshape(-1)
        maps = self.encoder(poses.reshape(-1, *poses.shape[2:]), Rows(slot, dtype=poses.dtype))
        maps = maps.reshape(*poses.shape[:2], *maps.shape[1:])
        return Maps(maps, presence(batch, spec.shape.slots), real_frames(batch, spec.inputs))

    def bodies(self, maps: Maps) -> tuple[Features, Valid]:
        """The maps with a row for each slot, and their valid steps."""
        valid = self._valid(maps.present, maps.frames, maps.values.shape[3])
        return maps.values.reshape(-1, *maps.values.shape[2:]), valid.reshape(-1, valid.shape[2])

    def vectors(self, maps: Maps) -> Float[Array, "B F"]:
        """What the head classifies: pooled features, or Fisher vectors."""
        summaries = self.head.summarise(*self.bodies(maps))
        summaries = summaries.reshape(*maps.present.shape, summaries.shape[1])
        return self.head.combine(summaries, maps.present)

    def packed_size(self, bodies: int, clips: int) -> int:
        """The rows that a batch with at most so many bodies needs."""
        slots = self.spec.shape.slots
        empty = slots if self.encoder.backbone.tells_slots_apart else 1
        return min(sharding.round_up(bodies + empty), clips * slots)

    def training_logits(
        self,
        batch: Batch,
        key: Array,
        size: int,
        augmentation: Augmentation,
        dtype: DTypeLike = jnp.float32,
        dropout: bool = True,
    ) -> Float[Array, "B classes"]:
        """Logits of augmented clips, packed into `size` rows. Updates the running statistics."""
        spec, keys = self.spec, jax.random.split(key, 2 + len(batch.length))
        poses = augment(batch, keys[0], augmentation, spec.inputs, spec.shape).by_body()
        present = presence(batch, spec.shape.slots)
        packing = Packing.of(present, size, self.encoder.backbone.tells_slots_apart)
        rows = packing.rows(keys[1] if dropout else None, dtype)
        maps = self.encoder(sharding.keep_split(packing.pack(poses)), rows)
        valid = self._valid(present, real_frames(batch, spec.inputs), maps.shape[2])
        summaries = self.head.summarise(sharding.keep_split(maps), packing.pack(valid))
        vectors = self.head.combine(packing.unpack(summaries), present)
        return self.head(vectors, keys[2:] if dropout else None)

    def _valid(self, present: Array, frames: Array, steps: int) -> Bool[Array, "B M T"]:
        return present[..., None] & (np.arange(steps) * self.stride < frames[:, None, None])
