"""The multi-branch temporal layer of CTR-GCN, ST-GCN++ and DG-STGCN."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from skeljax.models.layers import Init, Layer, Normed, Pointwise, TemporalConv
from skeljax.ops import products
from skeljax.ops.products import Features


class MultiScale(Layer):
    """Dilated convolutions, a maximum over three frames and a projection, side by side.

    The branches' own projections and norms act channel by channel, so one layer holds them all.
    """

    def __init__(self, width: int, size: int, dilations: Sequence[int], stride: int, init: Init):
        narrow = width // (len(dilations) + 2)
        widths = [width - narrow * (len(dilations) + 1)] + [narrow] * (len(dilations) - 1)
        self.reduce = Normed(Pointwise(width, width - narrow, init), init)
        self.convs = nnx.List(
            [
                TemporalConv(channels, size, init, stride, dilation)
                for channels, dilation in zip(widths, dilations, strict=True)
            ]
        )
        self.direct = Pointwise(width, narrow, init, stride)
        self.splits, self.stride = tuple(np.cumsum(widths).tolist()), stride

    def __call__(self, x: Features) -> Features:
        stored = self.context.forms.stored
        *parts, pooled = stored(jnp.split(stored(jax.nn.relu(self.reduce(x))), self.splits, -1))
        branches = [conv(part) for conv, part in zip(self.convs, parts, strict=True)]
        # After a ReLU, the zeros outside the clip never change a maximum.
        maximum = functools.reduce(jnp.maximum, products.taps(pooled, 3, self.stride))
        return jnp.concatenate(stored([*branches, maximum, self.direct(x)]), -1)
