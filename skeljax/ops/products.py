"""The linear maps that take a backbone's time, on activations of shape [R, V, T, C].

With joints before frames, mixing joints and mixing channels are both plain matrix products, and
nothing is transposed between them. XLA's CPU backend has fast kernels only for products whose left
side is not transposed, so on a CPU the gradients are written out in that form.
"""

import functools
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from skeljax.ops import spectral
from skeljax.runtime.sharding import on_cpu

Features = Float[Array, "R V T C"]
NARROW = 32  # channels below which XLA has no fast convolution on a CPU
WORTH_TRANSFORMING = 0.75  # the share of a convolution's multiplications that repays its transposes


def _cpu_gradient(
    backward: Callable, static: tuple[int, ...] = (), value: Callable | None = None
) -> Callable:
    """Gives a function of two arrays the gradient `backward(*static, a, b, cotangent)` on a CPU.

    `value` is a form of the function that suits training better.
    """

    def decorate(forward: Callable) -> Callable:
        tuned = jax.custom_vjp(forward, nondiff_argnums=static)
        tuned.defvjp(
            lambda a, b, *rest: ((value or forward)(a, b, *rest), (a, b)),
            lambda *args: backward(*args[:-2], *args[-2], args[-1]),
        )

        @functools.wraps(forward)
        def chosen(a: Array, b: Array, *rest: int) -> Array:
            return (tuned if on_cpu() else forward)(a, b, *rest)

        return chosen

    return decorate


def add_up(terms: Iterable[Array]) -> Array:
    return functools.reduce(jnp.add, terms)


def _transposed(x: Array) -> Array:
    """Swaps the last two axes in memory; the barrier keeps XLA from folding that into a product."""
    return lax.optimization_barrier(x.swapaxes(-1, -2))


def _matmul_gradient(a: Array, b: Array, g: Array) -> tuple[Array, Array]:
    return jnp.einsum("...mn,...kn->...mk", g, b), _transposed(a) @ g


@_cpu_gradient(_matmul_gradient)
def _matmul(a: Float[Array, "*B M K"], b: Float[Array, "*B K N"]) -> Float[Array, "*B M N"]:
    return a @ b


def _outer(x: Features, g: Float[Array, "R V T D"]) -> Float[Array, "C D"]:
    """Σ x gᵀ. A small result is quicker as a sum over rows."""
    groups = len(x) if x.shape[-1] * g.shape[-1] <= 128 * 128 else 1
    x, g = (each.reshape(groups, -1, each.shape[-1]) for each in (x, g))
    return (_transposed(x) @ g).sum(0)


@_cpu_gradient(lambda x, kernel, g: (g @ kernel.T, _outer(x, g)))
def project(x: Features, kernel: Float[Array, "C D"]) -> Float[Array, "R V T D"]:
    """The same linear map at every joint and frame."""
    return x @ kernel


def _mix(adjacency: Float[Array, "V V"], x: Features) -> Features:
    matrix = jnp.broadcast_to(adjacency.T, (x.shape[0], *adjacency.shape))
    return _matmul(matrix, x.reshape(*x.shape[:2], -1)).reshape(x.shape)


def graph_convolve(
    x: Features, adjacency: Float[Array, "K V V"], kernel: Float[Array, "K C D"], own: bool = False
) -> Float[Array, "R V T D"]:
    """y[w] = Σ_k Σ_v adjacency[k, v, w] · x[v] · kernel[k], mixing joints on the narrower side.

    `own` promises that subset 0 is diagonal, which makes its mixing a plain factor.
    """

    def mix(subset: int, x: Features) -> Features:
        if own and subset == 0:
            return jnp.diagonal(adjacency[0])[:, None, None] * x
        return _mix(adjacency[subset], x)

    subsets, inputs, outputs = kernel.shape
    if inputs < outputs or not on_cpu():  # An accelerator prefers one large product to several.
        received = jnp.concatenate([mix(subset, x) for subset in range(subsets)], -1)
        return project(received, kernel.reshape(-1, outputs))
    return add_up(mix(k, project(x, w)) for k, w in enumerate(kernel))


def _unrolled(a: Array, b: Array, axis: int) -> Array:
    """(a · b).sum(axis) as one pass, in which the product is never stored."""
    at = functools.partial(lax.index_in_dim, axis=axis, keepdims=False)
    return add_up(at(a, index) * at(b, index) for index in range(a.shape[axis]))


def _by_channel_gradient(graph: Array, x: Array, g: Array) -> tuple[Array, Array]:
    dx = _unrolled(graph[:, :, :, None], g[:, :, None], 1)
    return _unrolled(g[:, :, None], x[:, None], 3), dx


# As matrix products, a batch of these is too small to repay moving its channels to the front.
@_cpu_gradient(
    _by_channel_gradient, value=lambda graph, x: _unrolled(graph[:, :, :, None], x[:, None], 2)
)
def mix_by_channel(graph: Float[Array, "R V V C"], x: Features) -> Features:
    """y[u] = Σ_v graph[u, v] · x[v], with a graph for each row and channel."""
    return jnp.einsum("ruvc,rvtc->rutc", graph, x)


def _padded(x: Features, reach: int) -> Features:
    return jnp.pad(x, ((0, 0), (0, 0), (reach, reach), (0, 0)))


def taps(x: Features, size: int, stride: int = 1, dilation: int = 1) -> list[Features]:
    """The frames under each tap of a centred filter, with zeros outside the clip."""
    padded, frames = _padded(x, dilation * (size - 1) // 2), x.shape[2]
    starts = range(0, size * dilation, dilation)
    return [lax.slice_in_dim(padded, start, start + frames, stride, 2) for start in starts]


def _spread(g: Features, stride: int, frames: int) -> Features:
    """Undoes a stride, with zeros for the frames that it skipped."""
    spread = jnp.pad(g[:, :, :, None], ((0, 0), (0, 0), (0, 0), (0, stride - 1), (0, 0)))
    return spread.reshape(*g.shape[:2], -1, g.shape[-1])[:, :, :frames]


def _direct_gradient(
    stride: int, dilation: int, x: Array, kernel: Array, g: Array
) -> tuple[Array, Array]:
    dx = _direct(_spread(g, stride, x.shape[2]), _transposed(kernel[::-1]), 1, dilation)
    return dx, jnp.stack([_outer(g, tap).T for tap in taps(x, len(kernel), stride, dilation)])


@_cpu_gradient(_direct_gradient, static=(2, 3))
def _direct(x: Features, kernel: Array, stride: int, dilation: int) -> Features:
    reach = dilation * (len(kernel) - 1) // 2
    return lax.conv_general_dilated(
        x,
        kernel[None],
        (1, stride),
        ((0, 0), (reach, reach)),
        rhs_dilation=(1, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def _spectral(x: Features, kernel: Array, basis: spectral.Basis) -> Features:
    (rows, joints, frames, channels), points = x.shape, len(basis.frames)
    of_frames, of_taps, back = (jnp.asarray(matrix, x.dtype) for matrix in basis)
    signal = _matmul(of_frames, jnp.moveaxis(x, 2, 0).reshape(frames, -1))
    response = _matmul(of_taps, kernel.reshape(len(kernel), -1))
    product = _matmul(signal.reshape(points, -1, channels), response.reshape(points, channels, -1))
    y = _matmul(back, product.reshape(points, -1))
    return jnp.moveaxis(y.reshape(len(back), rows, joints, -1), 0, 2)


def convolve(x: Features, kernel: Float[Array, "taps C D"], stride: int, dilation: int) -> Features:
    """Convolution over time, padded equally at both ends as PyTorch does."""
    rows, joints, frames, channels = x.shape
    if on_cpu() and channels < NARROW:
        windows = jnp.concatenate(taps(x, len(kernel), stride, dilation), -1)
        return project(windows, kernel.reshape(-1, kernel.shape[2]))
    # One row cannot repay the transform of the kernel.
    if on_cpu() and rows > 1:
        basis = spectral.basis(frames, len(kernel), stride, dilation)
        if basis.share_of_direct_work(rows * joints, kernel.shape[2]) < WORTH_TRANSFORMING:
            return _spectral(x, kernel, basis)
    return _direct(x, kernel, stride, dilation)


def _depthwise_gradient(stride: int, x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    dx = depthwise(_spread(g, stride, x.shape[2]), kernel[::-1], 1)
    # Unrolled, the sum over frames is one pass for all taps. As a reduction it is one for each.
    size, padded = len(kernel), _padded(x, len(kernel) // 2)
    terms = (
        padded[:, :, stride * t : stride * t + size] * g[:, :, t : t + 1] for t in range(g.shape[2])
    )
    sums = add_up(terms).reshape(-1, kernel.size)
    # A product, and one that is not turned into a reduction, which would absorb that pass.
    return dx, (jnp.ones((2, len(sums)), x.dtype) @ sums)[0].reshape(kernel.shape)


@_cpu_gradient(_depthwise_gradient, static=(2,))
def depthwise(x: Features, kernel: Float[Array, "taps C"], stride: int) -> Features:
    """Convolution over time with one filter for each channel, as a sum of shifted slices."""
    shifted = taps(x, len(kernel), stride)
    return add_up(tap * w for tap, w in zip(shifted, kernel, strict=True))
