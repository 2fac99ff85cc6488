"""From poses to feature maps: a stream, the front modules and a backbone."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from skeljax.core.clip import ClipShape
from skeljax.errors import UserError, require_choice
from skeljax.models import backbone, streams
from skeljax.models.backbone import as_clips
from skeljax.models.backbones import find_backbone
from skeljax.models.connectivity import Front
from skeljax.models.layers import Context, Init, Layer
from skeljax.ops.products import Features
from skeljax.settings import Network

Bodies = Float[Array, "B M V T C"]  # coordinates and perhaps a confidence, or a feature map


class Encoder(nnx.Module):
    """Everything before the head. It takes and gives joints before frames, as the layers do."""

    def __init__(self, network: Network, shape: ClipShape, rngs: nnx.Rngs):
        require_choice("stream", network.stream, streams.STREAMS)
        kind = find_backbone(network.backbone)
        self.stream, self.shape = network.stream, shape
        from_nose = network.bones == "nose"
        self.bone_tree = streams.from_the_nose(shape.skeleton) if from_nose else shape.skeleton
        self.branches = getattr(backbone.class_of(kind), "branches", None)
        example = jax.ShapeDtypeStruct((1, len(shape.skeleton), 4, shape.dimensions), jnp.float32)
        widths = [x.shape[-1] for x in jax.eval_shape(self._branches, example)]
        rng = Init.of(rngs).rng
        self.fronts = nnx.List([Front(network, shape.skeleton, width, rng) for width in widths])
        channels = self.fronts[0].channels + shape.has_confidence
        self.backbone = backbone.build(
            kind,
            skeleton=shape.skeleton,
            channels=channels,
            branch_channels=channels,
            slots=shape.slots,
            settings=backbone.settings_class(kind)(**network.options),
            rngs=rngs,
        )
        self.packable = backbone.is_packable(self.backbone)
        self.tells_slots_apart = getattr(self.backbone, "tells_slots_apart", False)

    def map_shape(self, frames: int) -> tuple[tuple[int, int, int], float]:
        """The joints, steps and channels of a body's map, and the frames that a step stands for."""
        shape, declared = self.shape, functools.partial(getattr, self.backbone)
        if (stride := declared("frame_stride", 0)) and (channels := declared("output_channels", 0)):
            return (len(shape.skeleton), -(-frames // stride), channels), stride
        values = shape.dimensions + shape.has_confidence
        poses = jax.ShapeDtypeStruct((2, shape.slots, len(shape.skeleton), frames, values), "f4")
        maps, _ = jax.eval_shape(lambda poses: nnx.clone(self)(poses), poses)
        return maps.shape[2:], frames / maps.shape[3]

    def tell(self, context: Context) -> None:
        """Has the backbone's layers compute in this context, and Flax's own in its precision."""
        module: Any
        for _, module in nnx.iter_modules(self.backbone):
            if isinstance(module, Layer):
                module.context = context
            elif type(module).__module__.startswith("flax.") and not getattr(module, "dtype", True):
                module.dtype = context.dtype

    def _branches(self, x: Features) -> list[Features]:
        return self.branches(x, self.shape.skeleton) if self.branches else [x]

    def inputs(self, pose: Features) -> tuple[list[Features], list[Features], Array | None]:
        """Each branch in the stream's coordinates and in Cartesian ones, and the confidence."""
        skeleton, axes = self.shape.skeleton, self.shape.dimensions
        x, confidence = streams.derive(self.stream, pose, self.shape, self.bone_tree)
        cartesian = self._branches(x)
        if not self.stream.endswith("_spherical"):
            return cartesian, cartesian, confidence
        vectors = [branch[..., :axes] for branch in cartesian]
        if self.stream == "joint_spherical":
            vectors[0] = streams.centred(vectors[0], skeleton)
        converted = [
            jnp.concatenate([streams.spherical(vector), branch[..., axes:]], -1)
            for vector, branch in zip(vectors, cartesian, strict=True)
        ]
        return converted, cartesian, confidence

    def __call__(self, poses: Bodies) -> tuple[Bodies, dict[str, Array]]:
        """The feature maps, and the backbone's side outputs."""
        values, cartesian, confidence = self.inputs(poses.reshape(-1, *poses.shape[2:]))
        branches = [f(x, c) for f, x, c in zip(self.fronts, values, cartesian, strict=True)]
        if confidence is not None:
            branches = [jnp.concatenate([branch, confidence], -1) for branch in branches]
        result: Any = (
            as_clips(self.backbone.from_branches(branches), len(poses))
            if self.branches
            else self.backbone(as_clips(branches[0], len(poses)))
        )
        maps, side = result if isinstance(result, tuple) else (result, {})
        if maps.ndim != 5 or maps.shape[:2] != poses.shape[:2]:
            raise UserError(
                f"{type(self.backbone).__name__} gave an array of shape {maps.shape}. A backbone "
                "gives [clips, bodies, steps, joints, channels], with the clips and bodies that it "
                f"took, here {poses.shape[:2]}."
            )
        return maps.swapaxes(2, 3), side
