"""The linear maps that take a backbone's time, on activations of shape [R, V, T, C].

These are their plain definitions, which accelerators and exports use. With joints before frames,
mixing joints and mixing channels are both matrix products, and nothing is transposed between them.
"""

import functools
from collections.abc import Callable, Iterable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Features = Float[Array, "R V T C"]


def add_up(terms: Iterable[Array]) -> Array:
    return functools.reduce(jnp.add, terms)


def project(x: Features, kernel: Float[Array, "C D"]) -> Float[Array, "R V T D"]:
    """The same linear map at every joint and frame."""
    return x @ kernel


def mix_joints(
    adjacency: Float[Array, "V V"], x: Features, diagonal: bool, matmul: Callable = jnp.matmul
) -> Features:
    """y[w] = Σ_v adjacency[v, w] · x[v]. For a `diagonal` graph that is a plain factor."""
    if diagonal:
        return jnp.diagonal(adjacency)[:, None, None] * x
    matrix = jnp.broadcast_to(adjacency.T, (x.shape[0], *adjacency.shape))
    return matmul(matrix, x.reshape(*x.shape[:2], -1)).reshape(x.shape)


def graph_convolve(
    x: Features, adjacency: Float[Array, "K V V"], kernel: Float[Array, "K C D"], own: bool = False
) -> Float[Array, "R V T D"]:
    """y[w] = Σ_k Σ_v adjacency[k, v, w] · x[v] · kernel[k]. `own` says subset 0 is diagonal."""
    received = [mix_joints(subset, x, own and not k) for k, subset in enumerate(adjacency)]
    return project(jnp.concatenate(received, -1), kernel.reshape(-1, kernel.shape[2]))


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
