"""A light ST-GCN that keeps every frame, for models that label them one by one."""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from skeljax.models import streams
from skeljax.models.backbone import Clips, as_clips, as_rows
from skeljax.models.backbones.stgcn import STGCN, width_setting
from skeljax.models.layers import Init, Normed, TemporalConv
from skeljax.ops.products import Features, pad_frames
from skeljax.settings.fields import setting
from skeljax.skeleton import Skeleton


class MotionGCN(STGCN):
    """It is given poses, bones and velocities, which so few layers could not work out."""

    @dataclasses.dataclass(frozen=True)
    class Settings(STGCN.Settings):
        width: int = width_setting(32, least=6)
        depths: tuple[int, ...] = setting((2,), "The blocks in each stage.", within=(1, math.inf))

        small: ClassVar = {"width": 16, "depths": (1,)}

    scheme = "he"
    packable = True

    @staticmethod
    def branches(x: Float[Array, "R V T C"], skeleton: Skeleton) -> list[Array]:
        """One branch, of four times the channels of x."""
        velocity = pad_frames(x[:, :, 2:] - x[:, :, :-2], 1)
        parts = [x, streams.centred(x, skeleton), streams.bones(x, skeleton), velocity]
        return [jnp.concatenate(parts, -1)]

    def temporal_unit(self, width: int, stride: int, skeleton: Skeleton, init: Init) -> nnx.Module:
        return Normed(TemporalConv(width, 3, init, stride), init)

    def from_branches(self, branches: Sequence[Features]) -> Features:
        clips: Clips = as_clips(branches[0], len(branches[0]))
        return as_rows(self(clips))
