"""The whole model, from padded clips to logits."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from skeljax.core import extensions
from skeljax.core.clip import Batch
from skeljax.models.encoder import Bodies, Encoder
from skeljax.models.heads import HEADS, Valid
from skeljax.models.layers import Context
from skeljax.models.normalisation import check_alignable
from skeljax.models.packing import Packing
from skeljax.models.preprocessing import View, preprocess, presence, real_frames
from skeljax.models.retargeting import retarget
from skeljax.ops import cpu, products
from skeljax.ops.products import Features
from skeljax.runtime.hardware import Hardware
from skeljax.settings.spec import Spec


class Maps(NamedTuple):
    """What an encoder takes or gives for a batch: poses, or feature maps."""

    values: Bodies
    present: Bool[Array, "B M"]
    frames: Int[Array, " B"]  # input frames that are not padding


class Outputs(NamedTuple):
    """What a loss may look at."""

    logits: Float[Array, "B classes"]
    features: Float[Array, "B F"]  # what the head classifies
    side: dict[str, Float[Array, "B M ..."]]  # the backbone's side outputs


def context_for(hardware: Hardware, precision: Any) -> Context:
    """The CPU's forms are tuned for float32, so bfloat16 takes an accelerator's on any device."""
    dtype = jnp.dtype("float32" if precision == "mixed" else precision)
    return Context(dtype, cpu if hardware.cpu_forms and dtype != jnp.bfloat16 else products)


def matmul_precision(precision: Any) -> Any:
    """A context or decorator. In it float32 means float32, on a GPU or TPU too."""
    allowed = {"mixed": "bfloat16", "bfloat16": None}.get(str(precision), "highest")
    return jax.default_matmul_precision(allowed)


class Recogniser(nnx.Module):
    """Preprocessing, an encoder and a head. It starts in inference mode.

    >>> from skeljax.core.clip import ClipShape
    >>> from skeljax.skeleton import load_skeleton
    >>> shape = ClipShape(load_skeleton("ntu25"), 3, has_confidence=False, slots=2, max_frames=300)
    >>> Recogniser(Spec(shape, classes=("sit", "stand"))).map_shape
    (25, 16, 128)
    """

    def __init__(self, spec: Spec, seed: int = 0):
        head = extensions.find("head", spec.head or ("fisher" if spec.fisher else "pooled"), HEADS)
        if spec.inputs.align:  # Otherwise the first step finds out, when the recipe is stored.
            check_alignable(spec.shape.skeleton, spec.shape.dimensions)
        with jax.ensure_compile_time_eval():  # The layers draw their weights with NumPy.
            rngs = nnx.Rngs(seed)
            self.spec, self.encoder = spec, Encoder(spec.network, spec.network_shape, rngs)
            self.map_shape, self.stride = self.encoder.map_shape(spec.inputs.frames)
            self.head = head(spec, self.encoder, self.map_shape, rngs)
            own_loss = (
                None if spec.fisher else getattr(self.encoder.backbone, "auxiliary_loss", None)
            )
            self.auxiliary = own_loss(len(spec.classes), rngs) if own_loss else None
        # pyskl takes motion between a clip's own frames, and samples frames only after that.
        self.paired = spec.inputs.timing == "sample" and "motion" in spec.network.stream
        self.eval()

    def __call__(
        self,
        poses: Maps,
        context: Context = Context(),  # noqa: B008
        rows: int = 0,
        hardware: Hardware | None = None,
    ) -> Outputs:
        """The forward pass. In training mode it also updates the running statistics.

        Args:
            poses: From `self.poses`, or augmented.
            context: The precision and the forms of the layers.
            rows: From `packed_rows`, to pack the bodies. 0 runs every slot.
            hardware: Keeps packed rows split over its devices.
        """
        packing = None
        if rows and self.encoder.packable:
            packing = Packing.of(poses.present, rows, self.encoder.tells_slots_apart)
            context = dataclasses.replace(context, source=packing.source, weight=packing.weight)
        keep_split = hardware.keep_split if hardware else lambda x: x
        values = packing.pack(poses.values) if packing else poses.values
        values, side = self.encode(keep_split(values), context)
        features = self.vectors(poses._replace(values=keep_split(values)), packing)
        side = jax.tree.map(packing.unpack, side) if packing else side
        return Outputs(self.head(features), features, side)

    def poses(self, batch: Batch, view: View) -> Maps:
        """One view of the clips, as the encoder takes it."""
        poses = preprocess(batch, view, self.spec.inputs, self.spec.shape, paired=self.paired)
        return self.located(poses, batch)

    def located(self, poses: Any, batch: Batch) -> Maps:
        """Adds where the batch's bodies and real frames are to its preprocessed `Poses`."""
        present = presence(batch, self.spec.shape.slots)
        if self.spec.retargeting:
            poses = retarget(poses, self.spec.retargeting)
        return Maps(poses.by_body(self.paired), present, real_frames(batch, self.spec.inputs))

    def encode(self, poses: Bodies, context: Context) -> tuple[Bodies, dict[str, Array]]:
        self.encoder.tell(context)
        return self.encoder(poses)

    def maps(self, batch: Batch, view: View) -> Maps:
        """The feature maps of every slot, computed plainly."""
        poses = self.poses(batch, view)
        return poses._replace(values=self.encode(poses.values, Context())[0])

    def bodies(self, maps: Maps, packing: Packing | None = None) -> tuple[Features, Valid]:
        """The maps with a row for each body, and their valid steps."""
        steps = maps.values.shape[3]
        real = np.arange(steps) * self.stride < maps.frames[:, None, None]
        valid = maps.present[..., None] & real
        valid = packing.pack(valid) if packing else valid
        return maps.values.reshape(-1, *maps.values.shape[2:]), valid.reshape(-1, steps)

    def vectors(self, maps: Maps, packing: Packing | None = None) -> Float[Array, "B F"]:
        """What the head classifies: pooled features, or Fisher vectors."""
        summaries = self.head.summarise(*self.bodies(maps, packing))
        summaries = summaries.reshape(*maps.values.shape[:2], *summaries.shape[1:])
        return self.head.combine(packing.unpack(summaries) if packing else summaries, maps.present)

    def packed_rows(self, bodies: int, clips: int, hardware: Hardware) -> int:
        """The rows that a batch with at most so many bodies needs."""
        slots = self.spec.shape.slots
        empty = slots if self.encoder.tells_slots_apart else 1
        return min(hardware.round_up(bodies + empty), clips * slots)
