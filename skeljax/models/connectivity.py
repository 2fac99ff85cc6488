"""The two modules of Xu et al., "Enhancing human behavior recognition with spatiotemporal graph
convolutional neural networks and skeleton sequences" (2024). They go in front of any backbone."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.nn import relu
from jaxtyping import Array, Float

from skeljax.models.layers import Constant, Init, parameter
from skeljax.ops.products import Features
from skeljax.settings import Network
from skeljax.skeleton import Skeleton, graph


def _matrix(inputs: int, outputs: int, rng: np.random.Generator, **metadata: bool) -> nnx.Param:
    return Init(rng).normal((inputs, outputs), np.sqrt(2 / inputs), **metadata)


def _last_matrix(hidden: int, outputs: int, rng: np.random.Generator) -> nnx.Param:
    # Its inputs are never negative, so with mixed signs one of the few ReLUs after it often
    # starts dead. Small positive weights keep all of them alive.
    return parameter(rng.uniform(0, 1 / hidden, (hidden, outputs)))


class Connectivity(nnx.Module):
    """Adds each joint's natural and implicit connections to its features (equations 1 and 2).

    A_hid = softmax((X W₁)(X W₂)ᵀ / √attention), in each frame
    X̃ = X + σ((σ(A_norm W₃) + 0.5 σ(A_hid W₄)) W₅)

    >>> from skeljax.skeleton import load_skeleton
    >>> module = Connectivity(load_skeleton("ntu25"), 3, 16, 32, np.random.default_rng(0))
    >>> module(jnp.ones((1, 25, 8, 3))).shape
    (1, 25, 8, 3)
    """

    def __init__(
        self,
        skeleton: Skeleton,
        channels: int,
        attention: int,
        hidden: int,
        rng: np.random.Generator,
    ):
        self.adjacency = Constant(graph.symmetric(skeleton).astype(np.float32), by_joint=True)
        self.query = _matrix(channels, attention, rng)
        self.key = _matrix(channels, attention, rng)
        self.natural = _matrix(len(skeleton), hidden, rng, by_joint=True)
        self.implicit = _matrix(len(skeleton), hidden, rng, by_joint=True)
        self.output = _last_matrix(hidden, channels, rng)

    def implicit_adjacency(self, x: Features) -> Float[Array, "R T V V"]:
        """A_hid. Each row sums to 1."""
        frames = x.swapaxes(1, 2)
        form = self.query[...] @ self.key[...].T / self.query.shape[1] ** 0.5
        return jax.nn.softmax((frames @ form) @ frames.swapaxes(2, 3))

    def __call__(self, x: Features) -> Features:
        natural = relu(self.adjacency[...] @ self.natural[...])
        implicit = relu(self.implicit_adjacency(x) @ self.implicit[...])
        return x + relu((natural + 0.5 * implicit) @ self.output[...]).swapaxes(1, 2)


class LongRangeDifference(nnx.Module):
    """D_t = σ(σ((X_{t−gap} − X_t) W₆) W₇) (equation 3). Frame 0 stands for those before it.

    >>> module = LongRangeDifference(3, 3, 32, 5, np.random.default_rng(0))
    >>> float(module(jnp.ones((1, 25, 8, 3))).max())
    0.0
    """

    def __init__(self, inputs: int, outputs: int, hidden: int, gap: int, rng: np.random.Generator):
        self.hidden = _matrix(inputs, hidden, rng)
        self.output = _last_matrix(hidden, outputs, rng)
        self.gap = gap

    def __call__(self, x: Features) -> Features:
        earlier = jnp.take(x, np.maximum(np.arange(x.shape[2]) - self.gap, 0), axis=2)
        return relu(relu((earlier - x) @ self.hidden[...]) @ self.output[...])


class Front(nnx.Module):
    """X̃ + D for one input branch, with whichever parts the settings switch on."""

    def __init__(self, network: Network, skeleton: Skeleton, inputs: int, rng: np.random.Generator):
        self.channels = width = network.embedding or inputs
        self.embedding = _matrix(inputs, width, rng) if network.embedding else None
        self.connectivity = (
            Connectivity(skeleton, width, network.attention, network.hidden, rng)
            if network.connectivity
            else None
        )
        self.difference = (
            LongRangeDifference(inputs, width, network.hidden, network.gap, rng)
            if network.difference
            else None
        )

    def embed(self, x: Features) -> Features:
        return x if self.embedding is None else x @ self.embedding[...]

    def __call__(self, x: Features, cartesian: Features) -> Features:
        """Differences come from Cartesian values, since those of an azimuth jump by 2π."""
        x = self.embed(x)
        if self.connectivity is not None:
            x = self.connectivity(x)
        return x if self.difference is None else x + self.difference(cartesian)
