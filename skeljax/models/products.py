"""The linear maps that take a backbone's time, on activations of shape [R, V, T, C].

With joints before frames, mixing joints and mixing channels are both plain matrix products, and
nothing is transposed between them. XLA's CPU backend has fast kernels only for products whose left
side is not transposed, so there the gradients are written out in that form.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Features = Float[Array, "R V T C"]


def _cpu_gradient(backward: Callable, static: tuple[int, ...] = ()) -> Callable:
    """Gives a function of two arrays the gradient `backward(*static, a, b, cotangent)` on a CPU."""

    def decorate(forward: Callable) -> Callable:
        tuned = jax.custom_vjp(forward, nondiff_argnums=static)
        tuned.defvjp(
            lambda a, b, *rest: (forward(a, b, *rest), (a, b)),
            lambda *args: backward(*args[:-2], *args[-2], args[-1]),
        )

        @functools.wraps(forward)
        def chosen(a: Array, b: Array, *rest: int) -> Array:
            return (tuned if jax.default_backend() == "cpu" else forward)(a, b, *rest)

        return chosen

    return decorate


def _transposed(x: Array) -> Array:
    """Swaps the last two axes in memory; the barrier keeps XLA from folding that into a product."""
    return lax.optimization_barrier(x.swapaxes(-1, -2))


def _flat(x: Array) -> Array:
    return x.reshape(*x.shape[:-3], -1, x.shape[-1])


def _project_gradient(x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    return g @ kernel.T, (_transposed(_flat(x)) @ _flat(g)).sum(0)


@_cpu_gradient(_project_gradient)
def project(x: Features, kernel: Float[Array, "C D"]) -> Float[Array, "R V T D"]:
    """The same linear map at every joint and frame."""
    return x @ kernel


def _each_row(matrix: Array, x: Array) -> Array:
    return jnp.broadcast_to(matrix, (len(x), *matrix.shape))


def _mix_gradient(matrix: Array, x: Array, g: Array) -> tuple[Array, Array]:
    return jnp.einsum("rwn,rvn->rwv", g, x).sum(0), _each_row(_transposed(matrix), x) @ g


@_cpu_gradient(_mix_gradient)
def _mix(matrix: Float[Array, "W V"], x: Float[Array, "R V N"]) -> Float[Array, "R W N"]:
    return _each_row(matrix, x) @ x


def _gather_gradient(x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    dx = jnp.stack([g @ part.T for part in kernel], 1)
    dkernel = _transposed(x).reshape(len(x), -1, x.shape[2]) @ g
    return dx, dkernel.sum(0).reshape(kernel.shape)


@_cpu_gradient(_gather_gradient)
def _gather(x: Float[Array, "R K N C"], kernel: Float[Array, "K C D"]) -> Float[Array, "R N D"]:
    return (x @ _each_row(kernel, x)).sum(1)


def graph_convolve(
    x: Features, adjacency: Float[Array, "K V V"], kernel: Float[Array, "K C D"]
) -> Float[Array, "R V T D"]:
    """y[w] = Σ_k Σ_v adjacency[k, v, w] · x[v] · kernel[k]."""
    rows, joints, frames, channels = x.shape
    mixed = _mix(adjacency.swapaxes(1, 2).reshape(-1, joints), x.reshape(rows, joints, -1))
    y = _gather(mixed.reshape(rows, len(kernel), -1, channels), kernel)
    return y.reshape(rows, joints, frames, -1)


def taps(x: Array, size: int, stride: int = 1, dilation: int = 1, axis: int = 2) -> list[Array]:
    """The frames under each tap of a centred filter, with zeros outside the clip."""
    reach, frames = dilation * (size - 1) // 2, x.shape[axis]
    padded = jnp.pad(x, [(reach, reach) if a == axis else (0, 0) for a in range(x.ndim)])
    starts = range(0, size * dilation, dilation)
    return [lax.slice_in_dim(padded, start, start + frames, stride, axis) for start in starts]


def _convolve(x: Array, kernel: Array, stride: int, dilation: int) -> Array:
    reach = dilation * (len(kernel) - 1) // 2
    return lax.conv_general_dilated(
        x,
        kernel[None],
        (1, stride),
        ((0, 0), (reach, reach)),
        rhs_dilation=(1, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def _spread(g: Array, stride: int, frames: int) -> Array:
    """Undoes a stride, with zeros for the frames that it skipped."""
    if stride == 1:
        return g
    spread = jnp.pad(g[:, :, :, None], ((0, 0), (0, 0), (0, 0), (0, stride - 1), (0, 0)))
    return spread.reshape(*g.shape[:2], -1, g.shape[-1])[:, :, :frames]


def _convolve_gradient(
    stride: int, dilation: int, x: Array, kernel: Array, g: Array
) -> tuple[Array, Array]:
    dx = _convolve(_spread(g, stride, x.shape[2]), _transposed(kernel[::-1]), 1, dilation)
    shifted = taps(x, len(kernel), stride, dilation)
    gT = _transposed(_flat(g))
    dkernel = jnp.stack([(gT @ _flat(tap)).sum(0).T for tap in shifted])
    return dx, dkernel


@_cpu_gradient(_convolve_gradient, static=(2, 3))
def convolve(x: Features, kernel: Float[Array, "taps C D"], stride: int, dilation: int) -> Array:
    """Convolution over time, padded equally at both ends as PyTorch does."""
    return _convolve(x, kernel, stride, dilation)


def _depthwise(x: Array, kernel: Array, stride: int) -> Array:
    shifted = taps(x, len(kernel), stride)
    return functools.reduce(jnp.add, (tap * w for tap, w in zip(shifted, kernel, strict=True)))


def _depthwise_gradient(stride: int, x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    dx = _depthwise(_spread(g, stride, x.shape[2]), kernel[::-1], 1)
    return dx, jnp.stack([(tap * g).sum((0, 1, 2)) for tap in taps(x, len(kernel), stride)])


@_cpu_gradient(_depthwise_gradient, static=(2,))
def depthwise(x: Features, kernel: Float[Array, "taps C"], stride: int) -> Array:
    """Convolution over time with one filter for each channel."""
    return _depthwise(x, kernel, stride)
