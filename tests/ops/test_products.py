"""The products, plain and tuned, against sums that are written out, in value and gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeljax.models import layers
from skeljax.ops import cpu, products, spectral

both_forms = pytest.mark.parametrize("forms", [cpu, products], ids=["cpu", "plain"])


def assert_same(ours, plain, *shapes):
    def with_gradients(function, *arrays):
        value, pull_back = jax.vjp(function, *arrays)
        return value, *pull_back(jnp.cos(jnp.arange(value.size).reshape(value.shape) * 1.0))

    rng = np.random.default_rng(0)
    with jax.enable_x64():
        both = jax.jit(lambda *arrays: [with_gradients(f, *arrays) for f in (ours, plain)])
        for got, expected in zip(*both(*(rng.normal(size=shape) for shape in shapes)), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-9)


def shifts(frames, size, stride, dilation):
    """[taps, outputs, frames]: which frame each tap of each output reads."""
    reads = np.arange(0, frames, stride) + dilation * (np.arange(size)[:, None] - size // 2)
    return 1.0 * (reads[..., None] == np.arange(frames))


@given(st.integers(1, 40), st.sampled_from([3, 5, 9]), st.integers(1, 2), st.integers(1, 4))
def test_the_fourier_basis_is_exactly_a_convolution(frames, size, stride, dilation):
    basis = spectral.basis(frames, size, stride, dilation)
    implied = np.einsum("op,pj,pt->jot", basis.back, basis.taps, basis.frames)
    np.testing.assert_allclose(implied, shifts(frames, size, stride, dilation), atol=1e-12)


@pytest.mark.parametrize(
    ("frames", "size", "channels", "stride", "dilation", "fourier"),
    [
        (7, 3, 2, 2, 2, False),
        (8, 5, 2, 1, 1, False),
        (7, 3, 32, 2, 2, False),
        (9, 9, 48, 1, 1, True),
        (8, 9, 64, 2, 1, True),
    ],
)
@both_forms
def test_temporal_convolution(forms, frames, size, channels, stride, dilation, fourier):
    share = spectral.basis(frames, size, stride, dilation).share_of_direct_work(40, channels)
    assert (share < cpu.WORTH_TRANSFORMING) == fourier
    reads = shifts(frames, size, stride, dilation)
    assert_same(
        lambda x, w: forms.convolve(x, w, stride, dilation),
        lambda x, w: jnp.einsum("jot,rvtc,jcd->rvod", reads, x, w),
        (4, 10, frames, channels),
        (size, channels, channels),
    )


@pytest.mark.parametrize(("frames", "stride"), [(8, 1), (8, 2), (7, 2)])
@both_forms
def test_depthwise_convolution(forms, frames, stride):
    assert_same(
        lambda x, w: forms.depthwise(x, w, stride),
        lambda x, w: jnp.einsum("jot,rvtc,jc->rvoc", shifts(frames, 5, stride, 1), x, w),
        (3, 2, frames, 4),
        (5, 4),
    )


@both_forms
@pytest.mark.parametrize(("inputs", "outputs", "own"), [(3, 5, True), (5, 3, True), (4, 4, False)])
def test_graph_convolution(inputs, outputs, own, forms):
    mask = np.stack([np.eye(6) if own else np.ones((6, 6)), np.ones((6, 6))])
    assert_same(
        lambda x, a, w: forms.graph_convolve(x, a * mask, w, own),
        lambda x, a, w: jnp.einsum("kvw,rvtc,kcd->rwtd", a * mask, x, w),
        (2, 6, 3, inputs),
        (2, 6, 6),
        (2, inputs, outputs),
    )


@both_forms
def test_a_graph_for_each_channel(forms):
    plain = lambda graph, x: (graph[:, :, :, None] * x[:, None]).sum(2)  # noqa: E731
    assert_same(forms.mix_by_channel, plain, (2, 5, 5, 3), (2, 5, 4, 3))


@both_forms
def test_graphs_that_are_refined_for_each_channel(forms):
    def plain(x, relations, to_graph, kernel):
        return jnp.einsum("rkuvi,kid,rvtc,kcd->rutd", relations, to_graph, x, kernel)

    assert_same(forms.refined_convolve, plain, (2, 5, 4, 3), (2, 3, 5, 5, 2), (3, 2, 6), (3, 3, 6))


def test_mixed_precision_convolves_one_row_with_rounded_operands():
    rng = np.random.default_rng(0)
    x, kernel = (np.float32(rng.normal(size=s)) for s in [(1, 10, 15, 32), (5, 32, 64)])
    with jax.default_matmul_precision("bfloat16"):
        found = jax.jit(cpu.convolve, static_argnums=(2, 3))(x, kernel, 2, 1)
    operands = (np.float64(a.astype(jnp.bfloat16)) for a in (x, kernel))
    expected = np.einsum("jot,rvtc,jcd->rvod", shifts(15, 5, 2, 1), *operands, optimize=True)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("channels", "is_narrowed"), [(128, True), (32, False)])
def test_mixed_precision_rounds_the_operands_of_large_products_only(channels, is_narrowed):
    rng = np.random.default_rng(0)
    x, kernel = (np.float32(rng.normal(size=s)) for s in [(2, 5, 8, channels), (channels, 64)])
    with jax.default_matmul_precision("bfloat16"):
        found = jax.jit(cpu.project)(x, kernel)
    operands = (np.float64(a.astype(jnp.bfloat16) if is_narrowed else a) for a in (x, kernel))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.matmul(*operands), atol=1e-4)


def test_mixed_precision_trains_wide_convolutions_of_short_clips():
    rng = np.random.default_rng(0)
    x, kernel = (np.float32(rng.normal(size=s)) for s in [(11, 13, 1, 256), (3, 256, 256)])
    gradient = jax.grad(lambda *both: jnp.sin(cpu.convolve(*both, 1, 1) / 16).sum(), 1)
    with jax.default_matmul_precision("bfloat16"):
        mixed = jax.jit(gradient)(x, kernel)
    exact = jax.jit(gradient)(x, kernel)
    assert 1e-4 < np.linalg.norm(mixed - exact) / np.linalg.norm(exact) < 1e-2


def test_swish():
    assert_same(lambda x: layers.swish(400 * x**3), lambda x: jax.nn.silu(400 * x**3), (50,))


@both_forms
def test_a_weighted_row_normalises_as_so_many_copies(forms):
    copies = np.array([0, 1, 1, 1, 3])

    def weighted(x):
        norm = layers.BatchNorm(np.ones(2))
        norm.context = layers.Context(forms=forms, weight=jnp.array([1.0, 3, 0, 1]))
        return norm(x)[copies]

    plain = lambda x: jax.nn.standardize(x[copies], (0, 1, 2), epsilon=1e-5)  # noqa: E731
    assert_same(weighted, plain, (4, 3, 5, 2))


@both_forms
def test_batch_norm_survives_pixel_offsets(forms):
    x = np.random.default_rng(0).normal(4000, 0.3, (4, 5, 50, 2)).astype(np.float32)
    norm = layers.BatchNorm(np.ones(2))
    norm.context = layers.Context(forms=forms)
    np.testing.assert_allclose(norm(x).std(), 1, rtol=1e-2)
    expected = 0.9 + 0.1 * x.astype(float).var((0, 1, 2), ddof=1)
    np.testing.assert_allclose(norm.variance[...], expected, rtol=1e-4)
