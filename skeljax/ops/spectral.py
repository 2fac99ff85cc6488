"""Convolution over time in the Fourier basis, as three real matrices.

y = back · ((frames · x) ⊙ (taps · w)), where ⊙ is a product of channel matrices at each point.
ST-GCN's nine taps need nine such products for each frame, and this needs about one and a half.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Basis(NamedTuple):
    frames: Float[np.ndarray, "points T"]
    taps: Float[np.ndarray, "points taps"]
    back: Float[np.ndarray, "outputs points"]

    def share_of_direct_work(self, sequences: int, channels: int) -> float:
        """Its multiplications, over those of the direct sum."""
        transforms = self.frames.size + self.back.size + self.taps.size * channels / sequences
        direct = len(self.back) * self.taps.shape[1] * channels
        return (transforms + len(self.frames) * channels) / direct


@functools.cache
def basis(frames: int, size: int, stride: int, dilation: int) -> Basis:
    """For a centred filter of `size` taps, with zeros outside the clip."""
    offsets = dilation * (np.arange(size) - size // 2)
    period = frames + offsets[-1]  # Both ends of the clip share one stretch of zeros.
    harmonics = np.arange(period // 2 + 1)
    angle = 2 * np.pi * harmonics[:, None] / period
    paired = 2 * harmonics % period != 0  # has a conjugate, and an imaginary part

    def points(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
        return np.concatenate([first, second[paired], third[paired]])

    # Gauss's complex product: (a + ib)(c + id) from ac, bd and (a + b)(c + d).
    a, b = np.cos(angle * np.arange(frames)), -np.sin(angle * np.arange(frames))
    c, d = np.cos(angle * offsets), np.sin(angle * offsets)
    cos, sin = (wave[:, ::stride] * (1 + paired[:, None]) / period for wave in (a, -b))
    return Basis(points(a, b, a + b), points(c, d, c + d), points(cos + sin, sin - cos, -sin).T)
