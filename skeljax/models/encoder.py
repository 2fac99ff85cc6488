"""From the pose of each body to its feature map: a stream, the front modules and a backbone."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from skeljax.core.clip import ClipShape
from skeljax.errors import require_choice
from skeljax.models import streams
from skeljax.models.backbone import Backbone, Plan
from skeljax.models.backbones.ctrgcn import CTRGCN
from skeljax.models.backbones.efficientgcn import EfficientGCN, ExpandedLayer, SandglassLayer
from skeljax.models.backbones.stgcn import STGCN
from skeljax.models.backbones.stgcnpp import STGCNPlusPlus
from skeljax.models.connectivity import Front
from skeljax.models.packing import Rows
from skeljax.ops.products import Features
from skeljax.settings import Network

# Each name gives a class, and what it takes besides the plan.
BACKBONES: dict[str, tuple[type[Backbone], dict[str, Any]]] = {
    **{
        f"efficientgcn_b{scaling}{suffix}": (EfficientGCN, {"scaling": scaling, "layer": layer})
        for suffix, layer in (("", SandglassLayer), ("_epsep", ExpandedLayer))
        for scaling in (0, 2, 4)
    },
    "stgcn": (STGCN, {}),
    "stgcnpp": (STGCNPlusPlus, {}),
    "ctrgcn": (CTRGCN, {}),
}

Pose = Float[Array, "R V T channels"]  # coordinates, then confidence if the data has it


class Encoder(nnx.Module):
    """Everything that a body passes through by itself."""

    def __init__(self, network: Network, shape: ClipShape, rng: np.random.Generator):
        require_choice("backbone", network.backbone, BACKBONES)
        require_choice("stream", network.stream, streams.STREAMS)
        kind, options = BACKBONES[network.backbone]
        self.stream, self.shape = network.stream, shape
        branches = jax.eval_shape(
            functools.partial(kind.branches, skeleton=shape.skeleton),
            jax.ShapeDtypeStruct((1, len(shape.skeleton), 4, shape.dimensions), jnp.float32),
        )
        self.fronts = nnx.List([Front(network, shape.skeleton, x.shape[-1], rng) for x in branches])
        inputs = self.fronts[0].channels + shape.has_confidence
        self.backbone = kind(Plan(network, shape.skeleton, inputs, shape.slots, rng), **options)

    def inputs(self, pose: Pose) -> tuple[list[Features], list[Features], Array | None]:
        """Each branch in the stream's coordinates and in Cartesian ones, and the confidence."""
        skeleton, axes = self.shape.skeleton, self.shape.dimensions
        confidence = pose[..., axes:] if self.shape.has_confidence else None
        x, confidence = streams.derive(self.stream, pose[..., :axes], confidence, skeleton)
        cartesian = self.backbone.branches(x, skeleton)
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

    def __call__(self, pose: Pose, rows: Rows) -> Features:
        values, cartesian, confidence = self.inputs(pose)
        branches = [f(x, c) for f, x, c in zip(self.fronts, values, cartesian, strict=True)]
        if confidence is not None:
            branches = [jnp.concatenate([branch, confidence], -1) for branch in branches]
        return self.backbone(branches, rows)
