import doctest
import os
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from skeljax import fisher
from skeljax.errors import UserError
from tests.conftest import ROOT
from tests.fisher.mixtures import B, D, K, N, S, batches, draw, known_gmm, rows


def assert_same(one, other, tolerance=1e-4):
    for part, expected in zip(one, other, strict=True):
        np.testing.assert_allclose(part, expected, atol=tolerance, rtol=0)


def by_first_channel(gmm):
    order = np.arange(S)[:, None], np.argsort(gmm.means[..., 0])
    return [np.asarray(part)[order] for part in gmm]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_matches_scikit_learn_and_its_likelihood_rises():
    x, valid = draw(known_gmm())
    start = known_gmm(spread=0.5)
    gmm, likelihoods = fisher.em(start, [(x, valid)], iterations=12, tolerance=0)
    assert likelihoods.shape == (12, S)
    assert np.diff(likelihoods, axis=0).min() > -1e-5
    for step in range(S):
        weights, means, variances = (part[step].astype(float) for part in start)
        oracle = GaussianMixture(K, covariance_type="diag", max_iter=12, tol=0, reg_covar=0)
        oracle.set_params(weights_init=weights / weights.sum(), means_init=means)
        oracle.set_params(precisions_init=1 / variances, init_params="random", random_state=0)
        oracle.fit(rows(x, valid, step))
        assert_same([p[step] for p in gmm], [oracle.weights_, oracle.means_, oracle.covariances_])
        assert likelihoods[-1, step] == pytest.approx(oracle.lower_bound_, abs=1e-4)


def test_streaming_em_equals_em_in_memory_and_stops_on_the_tolerance():
    x, valid = draw(known_gmm(), 4 * B)
    whole, likelihoods = fisher.em(known_gmm(spread=0.5), [(x, valid)])
    streamed, streamed_likelihoods = fisher.em(known_gmm(spread=0.5), batches(x, valid))
    assert_same([*streamed, streamed_likelihoods], [*whole, likelihoods])
    gains = np.diff(likelihoods, axis=0).max(1)
    assert gains[-1] < 1e-3 <= gains[:-1].min()


def test_em_revives_a_component_that_starts_far_away():
    truth, start = known_gmm(spread=8), known_gmm(spread=8)
    start.means[:, 0] += 100
    start.variances[:, 1:] = 50
    gmm, _ = fisher.em(start, [draw(truth)], tolerance=1e-6)
    assert_same(by_first_channel(gmm)[:2], by_first_channel(truth)[:2], 0.4)


@pytest.mark.parametrize(("offset", "dtype"), [(0, "float32"), (1e4, "float32"), (3, "bfloat16")])
def test_one_gaussian_is_exact_in_one_pass(offset, dtype):
    x, valid = draw(known_gmm(offset=offset), 4 * B)
    x = x.astype(jnp.dtype(dtype))
    valid[:B, 1] = 0
    gmm = fisher.fit_gmms(iter(batches(x, valid)), 1, 0)
    for step in range(S):
        points = rows(x, valid, step)
        np.testing.assert_allclose(gmm.means[step, 0], points.mean(0), rtol=2e-7, atol=1e-5)
        np.testing.assert_allclose(gmm.variances[step, 0], points.var(0), rtol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_mixture_is_recovered_from_a_sample_in_one_pass(offset):
    truth = known_gmm(spread=8, offset=offset)
    data = iter(batches(*draw(truth, 8 * B)))
    gmm = fisher.fit_gmms(data, K, 0, sample_bytes=4 * S * D * 1000)
    assert_same(by_first_channel(gmm), by_first_channel(truth), 0.35)


def test_the_seed_decides_the_fit_and_the_batches_do_not():
    x, valid = draw(known_gmm(), 4 * B)
    on_device = [(jnp.asarray(x), jnp.asarray(valid))]
    one, same, other = (
        fisher.fit_gmms(data, K, seed, sample_bytes=4 * S * D * 1000)
        for data, seed in [(batches(x, valid), 0), (on_device, 0), (on_device, 1)]
    )
    assert_same(one, same, 0)
    assert not np.allclose(one.means, other.means, atol=1e-2)


@pytest.mark.parametrize("components", [1, K])
@pytest.mark.parametrize("left", [0, 5])
def test_a_sparse_step_takes_the_pooled_gmm(components, left):
    x, _ = draw(known_gmm(), 3 * B)
    x = np.where(x < 1e30, x, 0)
    valid = np.zeros(x.shape[:3], np.float32)
    valid[:20, 0], valid[:19, 1], valid[0, 2, :left] = 1, 1, 1
    gmm = fisher.fit_gmms(batches(x, valid), components, 0)
    means = np.einsum("sk,skd->sd", gmm.weights, gmm.means)
    assert_same(means[:2], [rows(x, valid, step).mean(0) for step in range(2)])
    pooled = x[valid > 0]
    np.testing.assert_allclose(means[2], pooled.mean(0), atol=0.25 if components > 1 else 1e-4)
    variance = gmm.weights[2] @ (gmm.variances[2] + (gmm.means[2] - means[2]) ** 2)
    np.testing.assert_allclose(variance, pooled.var(0), rtol=0.2 if components > 1 else 1e-4)


@pytest.mark.parametrize("components", [1, K])
@pytest.mark.parametrize("value", [0, 0.1, 12345.678])
@pytest.mark.parametrize("constant", [1, D])
def test_constant_channels_encode_as_no_deviation(components, value, constant):
    x, valid = draw(known_gmm())
    x[..., :constant] = value
    gmm = fisher.fit_gmms([(x, valid)], components, 0)
    np.testing.assert_allclose(gmm.means[..., 0], value, rtol=1e-6)
    vectors = fisher.fisher_vectors(gmm, x, valid, "none").reshape(B, S, components, 2, D)
    assert np.isfinite(vectors).all()
    assert np.abs(vectors[..., 0, 0]).max() < 0.1
    assert vectors[..., 1, 0].max() <= 0


@pytest.mark.parametrize("components", [1, K])
def test_unusable_descriptors_are_refused(components):
    x, valid = draw(known_gmm())
    for data in ([], [(x, 0 * valid)]):
        with pytest.raises(UserError, match="no valid descriptor"):
            fisher.fit_gmms(data, components, 0)
    x[0, 0, 0], valid[0, 0, 0] = np.nan, 1
    with pytest.raises(UserError, match="NaN"):
        fisher.fit_gmms([(x, valid)], components, 0)


def test_unusable_options_are_refused():
    data = [draw(known_gmm())]
    with pytest.raises(UserError, match="at least one component"):
        fisher.fit_gmms(data, 0, 0)
    with pytest.raises(UserError, match="sample_bytes"):
        fisher.fit_gmms(data, K, 0, sample_bytes=N)
    with pytest.raises(UserError, match="not an iterator"):
        fisher.em(known_gmm(), iter(data))


SHARDED = """
import sys, jax, numpy as np
from skeljax import fisher
from tests.fisher.mixtures import *
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "clips"), jax.P("clips"))
data = jax.device_put(batches(*draw(known_gmm(), 4 * B)), rows)
fits = [fisher.fit_gmms(data, k, 0, sample_bytes=4 * S * D * 1000) for k in (1, K)]
np.savez(sys.argv[1], *fits[0], *fits[1])
assert "all-gather" not in fisher.moments.lower(*data[0]).compile().as_text()
"""


def test_four_devices_fit_what_one_does(tmp_path):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SHARDED, tmp_path / "fits.npz"]
    subprocess.run(command, env=env, cwd=ROOT, check=True)
    data = batches(*draw(known_gmm(), 4 * B))
    fits = [fisher.fit_gmms(data, k, 0, sample_bytes=4 * S * D * 1000) for k in (1, K)]
    assert_same(np.load(tmp_path / "fits.npz").values(), [*fits[0], *fits[1]])


@pytest.mark.parametrize("module", [fisher, fisher.gmm, fisher.fitting, fisher.encoding])
def test_the_examples_in_the_docstrings_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
