"""What the rest of a model needs from a backbone."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from skeljax.models.packing import Rows
from skeljax.ops.products import Features
from skeljax.settings import Network
from skeljax.skeleton import Skeleton


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a backbone is built for."""

    network: Network
    skeleton: Skeleton
    inputs: int  # channels of each input branch
    slots: int
    rng: np.random.Generator


class Backbone(nnx.Module):
    """Turns each body into an unpooled feature map. It is constructed from a `Plan`."""

    channels: int  # of the feature map
    strides: int = 2  # how often the frames are halved
    tells_slots_apart: bool = False
    head_dropout: float = 0.0

    def __init__(self, plan: Plan):
        raise NotImplementedError

    @staticmethod
    def branches(x: Float[Array, "R V T C"], skeleton: Skeleton) -> list[Array]:
        """The features that it derives from coordinates. Each branch starts with a C-vector."""
        return [x]

    def head_deviation(self, classes: int) -> float:
        """The standard deviation of the classifier's initial weights."""
        raise NotImplementedError

    def __call__(self, branches: Sequence[Features], rows: Rows) -> Features:
        raise NotImplementedError
