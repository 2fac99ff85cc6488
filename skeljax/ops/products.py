"""The linear maps that take a backbone's time, on activations of shape [R, V, T, C].

These are their plain definitions, which accelerators and exports use. With joints before frames,
mixing joints and mixing channels are both matrix products, and nothing is transposed between them.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Features = Float[Array, "R V T C"]


def add_up(terms: Iterable[Array]) -> Array:
    return functools.reduce(jnp.add, terms)


def project(x: Features, kernel: Float[Array, "C D"]) -> Float[Array, "R V T D"]:
    """The same linear map at every joint and frame."""
    return x @ kernel


def stored(x: Any) -> Any:
    """Marks arrays that have many uses."""
    return x


def _for_each_row(small: Array, x: Features) -> Array:
    # With these copies, products are batched in x's own layout. The barrier keeps XLA from
    # removing them and transposing x instead, and `where` has `vmap` batch them as it does x.
    either = (x[:, 0, 0, 0] > 0).reshape(-1, *[1] * small.ndim)
    return lax.optimization_barrier(jnp.where(either, small, small))


def graph_convolve(
    x: Features, adjacency: Float[Array, "K V V"], kernel: Float[Array, "K C D"], own: bool = False
) -> Float[Array, "R V T D"]:
    """y[w] = Σ_k Σ_v adjacency[k, v, w] · x[v] · kernel[k]. `own` says subset 0 is diagonal."""
    rows, joints, frames, channels = x.shape
    graph = _for_each_row(adjacency.swapaxes(1, 2).reshape(-1, joints), x)
    received = (graph @ x.reshape(rows, joints, -1)).reshape(rows, -1, joints * frames, channels)
    return (received @ _for_each_row(kernel, x)).sum(1).reshape(rows, joints, frames, -1)


def refined_convolve(
    x: Features,
    relations: Float[Array, "R K V V I"],
    to_graph: Float[Array, "K I D"],
    kernel: Float[Array, "K C D"],
) -> Float[Array, "R V T D"]:
    """y[u] = Σ_k Σ_v (relations[k, u, v] · to_graph[k]) (x[v] · kernel[k]), channel by channel.

    Both factors are made with their channels first, so only the result has to be transposed.
    """
    (rows, joints, frames, channels), subsets = x.shape, len(kernel)
    pairs = relations.reshape(rows, subsets, joints * joints, -1).swapaxes(2, 3)
    graphs = _for_each_row(to_graph.swapaxes(1, 2), x) @ pairs
    points = x.reshape(rows, -1, channels).swapaxes(1, 2)
    values = _for_each_row(kernel.swapaxes(1, 2).reshape(-1, channels), x) @ points
    y = graphs.reshape(rows, subsets, -1, joints, joints) @ values.reshape(
        rows, subsets, -1, joints, frames
    )
    return jnp.moveaxis(y.sum(1), 1, 3)


def mix_by_channel(graph: Float[Array, "R V V C"], x: Features) -> Features:
    """y[u] = Σ_v graph[u, v] · x[v], with a graph for each row and channel."""
    return jnp.einsum("ruvc,rvtc->rutc", graph, x)


def pad_frames(x: Features, reach: int, spare: int = 0) -> Features:
    return jnp.pad(x, ((0, 0), (0, 0), (reach, reach + spare), (0, 0)))


def taps(x: Features, size: int, stride: int = 1, dilation: int = 1) -> list[Features]:
    """The frames under each tap of a centred filter, with zeros outside the clip."""
    reach, steps = dilation * (size - 1) // 2, -(-x.shape[2] // stride)
    padded = pad_frames(x, reach, spare=-(x.shape[2] + 2 * reach) % stride)
    # A strided slice before a product aborts the GPU compiler of JAX 0.10, and a reshape does not.
    groups = padded.reshape(*x.shape[:2], -1, stride, x.shape[3])
    places = (divmod(start, stride) for start in range(0, size * dilation, dilation))
    return [groups[:, :, first : first + steps, phase] for first, phase in places]


def convolve(x: Features, kernel: Float[Array, "taps C D"], stride: int, dilation: int) -> Features:
    """Convolution over time, padded equally at both ends as PyTorch does."""
    reach = dilation * (len(kernel) - 1) // 2
    return lax.conv_general_dilated(
        x,
        kernel[None],
        (1, stride),
        ((0, 0), (reach, reach)),
        rhs_dilation=(1, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def depthwise(x: Features, kernel: Float[Array, "taps C"], stride: int) -> Features:
    """Convolution over time with one filter for each channel, as a sum of shifted slices."""
    shifted = taps(x, len(kernel), stride)
    return add_up(tap * w for tap, w in zip(shifted, kernel, strict=True))


def with_moments_gradient(function: Callable) -> Callable:
    """Gives a form of `moments` a gradient in terms of x itself, so no centred copy is stored."""

    def forward(x: Features, share: Array) -> tuple[Any, Any]:
        both = function(x, share)
        return both, (x, share[:, None, None, None], both[0])

    def backward(saved: Any, g: tuple[Array, Array]) -> tuple[Features, None]:
        x, share, mean = saved
        return x * (2 * g[1] * share) + (g[0] - 2 * g[1] * mean) * share, None

    tuned = jax.custom_vjp(function)
    tuned.defvjp(forward, backward)
    return tuned


@with_moments_gradient
def moments(x: Features, share: Float[Array, " R"]) -> tuple[Array, Array]:
    """Each channel's mean and variance, where each value of row r counts by share[r].

    It is one pass. Values are taken relative to one of themselves, to survive large offsets.
    """
    origin = x[0, x.shape[1] // 2, x.shape[2] // 2]
    weighted = share[:, None, None, None] * (x - origin)
    mean, square = weighted.sum((0, 1, 2)), (weighted * (x - origin)).sum((0, 1, 2))
    return origin + mean, jnp.maximum(square - mean**2, 0)
