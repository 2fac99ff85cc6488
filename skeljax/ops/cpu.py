"""Forms of `products` that are faster on a CPU, under the same names, and tested against them.

XLA's CPU backend has fast kernels only for products whose left side is not transposed, so the
gradients are written out in that form.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from skeljax.ops import products, spectral
from skeljax.ops.products import Features, add_up, pad_frames, taps

NARROW = 32  # channels below which XLA has no fast convolution on a CPU
WORTH_TRANSFORMING = 0.75  # the share of a convolution's multiplications that repays its transposes


def _with_gradient(
    plain: Callable, backward: Callable, static: tuple[int, ...] = (), value: Callable | None = None
) -> Callable:
    """A function of two arrays, with the gradient `backward(*static, a, b, cotangent)`.

    `value` is a form of the function that suits training better.
    """
    tuned = jax.custom_vjp(plain, nondiff_argnums=static)
    tuned.defvjp(
        lambda a, b, *rest: ((value or plain)(a, b, *rest), (a, b)),
        lambda *args: backward(*args[:-2], *args[-2], args[-1]),
    )
    return tuned


def _is_mixed() -> bool:
    return jax.config.values["jax_default_matmul_precision"] == "bfloat16"


def _suits_bfloat16(rows: int, inner: int, columns: int) -> bool:
    """Whether a product may use bfloat16, and is large enough to gain from it."""
    return _is_mixed() and inner >= 128 and min(rows, columns) >= 64


def _product(a: Array, b: Array) -> Array:
    """a @ b, in b's type."""
    if _suits_bfloat16(a.size // a.shape[-1], *b.shape[-2:]):
        # The barriers keep XLA from folding in a transpose, with which it has no such product.
        narrow = lax.optimization_barrier([each.astype(jnp.bfloat16) for each in (a, b)])
        return lax.optimization_barrier(jnp.matmul(*narrow, preferred_element_type=b.dtype))
    return a @ b


@jax.custom_vjp
def stored(x: Any) -> Any:
    """In training, XLA would compute these arrays and their gradients anew for every use."""
    return x


stored.defvjp(
    lambda x: (lax.optimization_barrier(x), None), lambda _, g: (lax.optimization_barrier(g),)
)


def _transposed(x: Array) -> Array:
    """Swaps the last two axes in memory, in a pass that does nothing else."""
    swapped = lax.optimization_barrier(x).swapaxes(-1, -2)
    return lax.optimization_barrier(swapped.ravel()).reshape(swapped.shape)


def _matmul_gradient(a: Array, b: Array, g: Array) -> tuple[Array, Array]:
    return _product(g, b.swapaxes(-1, -2)), _product(_transposed(a), g)


_matmul = _with_gradient(_product, _matmul_gradient)


def _outer(x: Features, g: Float[Array, "R V T D"]) -> Float[Array, "C D"]:
    """Σ x gᵀ. A small result is quicker as a sum over rows."""
    groups = len(x) if x.shape[-1] * g.shape[-1] <= 128 * 128 else 1
    x, g = (each.reshape(groups, -1, each.shape[-1]) for each in (x, g))
    return _product(_transposed(x), g).sum(0)


project = _with_gradient(_product, lambda x, kernel, g: (_product(g, kernel.T), _outer(x, g)))


def graph_convolve(x: Features, adjacency: Array, kernel: Array, own: bool = False) -> Features:
    """Mixes the joints on the narrower side of the projection."""

    def mix(subset: int, x: Features) -> Features:
        if own and not subset:
            return jnp.diagonal(adjacency[0])[:, None, None] * x
        matrix = jnp.broadcast_to(adjacency[subset].T, (len(x), *adjacency.shape[1:]))
        return _matmul(matrix, x.reshape(*x.shape[:2], -1)).reshape(x.shape)

    subsets, inputs, outputs = kernel.shape
    if inputs < outputs:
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
mix_by_channel = _with_gradient(
    products.mix_by_channel,
    _by_channel_gradient,
    value=lambda graph, x: _unrolled(graph[:, :, :, None], x[:, None], 2),
)


def refined_convolve(x: Features, relations: Array, to_graph: Array, kernel: Array) -> Features:
    """Subset by subset, with the channels last."""
    return add_up(
        mix_by_channel(project(relations[:, k], to_graph[k]), project(x, kernel[k]))
        for k in range(len(kernel))
    )


def _spread(g: Features, stride: int, frames: int) -> Features:
    """Undoes a stride, with zeros for the frames that it skipped."""
    spread = jnp.pad(g[:, :, :, None], ((0, 0), (0, 0), (0, 0), (0, stride - 1), (0, 0)))
    return spread.reshape(*g.shape[:2], -1, g.shape[-1])[:, :, :frames]


def _direct_gradient(
    stride: int, dilation: int, x: Array, kernel: Array, g: Array
) -> tuple[Array, Array]:
    dx = _direct(_spread(g, stride, x.shape[2]), _transposed(kernel[::-1]), 1, dilation)
    return dx, jnp.stack([_outer(g, tap).T for tap in taps(x, len(kernel), stride, dilation)])


def _direct_value(x: Features, kernel: Array, stride: int, dilation: int) -> Features:
    matrix = kernel.reshape(-1, kernel.shape[2])
    if not _suits_bfloat16(x[:, :, ::stride, 0].size, *matrix.shape):
        return products.convolve(x, kernel, stride, dilation)
    # XLA has no fast convolution in bfloat16, and copies that type quickly only as integers.
    bits = x.astype(jnp.bfloat16).view(jnp.uint16)
    windows = jnp.concatenate(taps(bits, len(kernel), stride, dilation), -1)
    return _product(windows.view(jnp.bfloat16), matrix)


_direct = _with_gradient(_direct_value, _direct_gradient, static=(2, 3))


def _spectral(x: Features, kernel: Array, basis: spectral.Basis) -> Features:
    (rows, joints, frames, channels), points = x.shape, len(basis.frames)
    of_frames, of_taps, back = (jnp.asarray(matrix, x.dtype) for matrix in basis)
    signal = _matmul(of_frames, jnp.moveaxis(x, 2, 0).reshape(frames, -1))
    response = _matmul(of_taps, kernel.reshape(len(kernel), -1))
    product = _matmul(signal.reshape(points, -1, channels), response.reshape(points, channels, -1))
    y = _matmul(back, product.reshape(points, -1))
    return jnp.moveaxis(y.reshape(len(back), rows, joints, -1), 0, 2)


def convolve(x: Features, kernel: Float[Array, "taps C D"], stride: int, dilation: int) -> Features:
    """As one product, in the Fourier basis or directly, whichever is the least work."""
    rows, joints, frames, channels = x.shape
    if channels < NARROW:
        windows = jnp.concatenate(taps(x, len(kernel), stride, dilation), -1)
        return project(windows, kernel.reshape(-1, kernel.shape[2]))
    # One row cannot repay the transform of the kernel.
    if rows > 1:
        basis = spectral.basis(frames, len(kernel), stride, dilation)
        if basis.share_of_direct_work(rows * joints, kernel.shape[2]) < WORTH_TRANSFORMING:
            return _spectral(x, kernel, basis)
    return _direct(x, kernel, stride, dilation)


def _depthwise_gradient(stride: int, x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    dx = depthwise(_spread(g, stride, x.shape[2]), kernel[::-1], 1)
    # Unrolled, the sum over frames is one pass for all taps. As a reduction it is one for each.
    size, padded = len(kernel), pad_frames(x, len(kernel) // 2)
    terms = (
        padded[:, :, stride * t : stride * t + size] * g[:, :, t : t + 1] for t in range(g.shape[2])
    )
    sums = add_up(terms).reshape(-1, kernel.size)
    # A product, and one that is not turned into a reduction, which would absorb that pass.
    return dx, (jnp.ones((2, len(sums)), x.dtype) @ sums)[0].reshape(kernel.shape)


depthwise = _with_gradient(products.depthwise, _depthwise_gradient, static=(2,))


@products.with_moments_gradient
def moments(x: Features, share: Float[Array, " R"]) -> tuple[Array, Array]:
    """Row by row, and centred: a CPU makes a pass for each sum anyway."""
    mean = (x.sum((1, 2)) * share[:, None]).sum(0)
    return mean, (jnp.square(x - mean).sum((1, 2)) * share[:, None]).sum(0)
