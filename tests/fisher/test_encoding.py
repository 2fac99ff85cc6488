import jax
import jax.numpy as jnp
import numpy as np
import pytest
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from skeljax import fisher
from skeljax.errors import UserError
from tests.fisher.mixtures import B, D, K, N, S, draw, known_gmm, rows


def scikit_image_vector(gmm, step, points):
    """Its vector has K weight terms, then every μ block, then every σ block with a minus sign."""
    oracle = GaussianMixture(gmm.weights.shape[1], covariance_type="diag")
    oracle.weights_, oracle.means_, oracle.covariances_ = (np.float64(p[step]) for p in gmm)
    oracle.precisions_cholesky_ = oracle.covariances_**-0.5
    blocks = fisher_vector(points, oracle)[oracle.n_components :]
    of_means, of_deviations = blocks.reshape(2, -1, D)
    return np.stack([of_means, -of_deviations], axis=1)


@pytest.mark.parametrize("components", [1, K])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_vectors_match_scikit_image(components, offset):
    truth = known_gmm(offset=offset)
    x, valid = draw(truth)
    gmm = truth if components > 1 else fisher.fit_gmms([(x, valid)], 1, 0)
    expected = [
        [scikit_image_vector(gmm, s, rows(x[[clip]], valid[[clip]], s)) for s in range(S)]
        for clip in range(B)
    ]
    vectors = fisher.fisher_vectors(gmm, x, valid, "none")
    np.testing.assert_allclose(vectors, np.reshape(expected, (B, -1)), atol=2e-5)


def test_vectors_are_the_scaled_gradient_of_the_log_likelihood():
    gmm = known_gmm()
    x, valid = draw(gmm)
    points, weights, sigmas = rows(x[:1], valid[:1], 0), gmm.weights[0], np.sqrt(gmm.variances[0])

    def likelihood(means, sigmas):
        densities = jax.scipy.stats.norm.logpdf(points[:, None], means, sigmas).sum(-1)
        return jax.nn.logsumexp(np.log(weights) + densities, axis=1).mean()

    of_means, of_sigmas = jax.jit(jax.grad(likelihood, (0, 1)))(gmm.means[0], sigmas)
    scale = sigmas / np.sqrt(weights)[:, None]
    expected = np.stack([of_means * scale, of_sigmas * scale / np.sqrt(2)], axis=1)
    vectors = fisher.fisher_vectors(gmm, x, valid, "none").reshape(B, S, K, 2, D)
    np.testing.assert_allclose(vectors[0, 0], expected, atol=1e-5)


def test_reversing_time_changes_the_temporal_vector_but_not_the_classic_one():
    x = np.random.default_rng(0).standard_normal((B, S, N, D), np.float32)

    def change(arrange):
        forwards, backwards = arrange(x), arrange(x[:, ::-1])
        valid = np.ones(forwards.shape[:3], np.float32)
        gmm = fisher.fit_gmms([(forwards, valid)], 1, 0)
        one, other = (fisher.fisher_vectors(gmm, y, valid) for y in (forwards, backwards))
        return np.linalg.norm(one - other, axis=1)

    assert change(lambda x: x).min() > 0.5
    assert change(lambda x: x.reshape(B, 1, S, N * D)).max() < 1e-4


def test_normalisations():
    plain, rooted = np.float32([[-9, 0, 16], [0, 0, 0]]), np.float32([[-3, 0, 4], [0, 0, 0]])
    expected = {"none": plain, "power": rooted, "l2": plain / 337**0.5, "power_l2": rooted / 5}
    assert tuple(expected) == fisher.NORMALISATIONS
    for name, vectors in expected.items():
        np.testing.assert_allclose(fisher.normalise(plain, name), vectors, rtol=1e-6)
    with pytest.raises(UserError, match="'L2' is not one of none, power"):
        fisher.normalise(plain, "L2")


def test_empty_steps_and_clips_give_zeros_and_finite_gradients():
    gmm = known_gmm()
    x, valid = draw(gmm)
    valid[0], valid[1, 2] = 0, 0
    vectors = np.reshape(fisher.fisher_vectors(gmm, x, valid), (B, S, -1))
    assert not vectors[0].any() and not vectors[1, 2].any()
    np.testing.assert_allclose(np.linalg.norm(vectors[1:], axis=(1, 2)), 1, rtol=1e-5)
    gradient = np.array(jax.jit(jax.grad(lambda x: fisher.fisher_vectors(gmm, x, valid).sum()))(x))
    assert np.isfinite(gradient).all()
    np.testing.assert_array_equal(gradient.any(-1), valid > 0)


def test_bfloat16_descriptors_are_encoded_in_float32():
    gmm = known_gmm()
    x, valid = draw(gmm)
    x = x.astype(jnp.bfloat16)
    narrow, wide = (fisher.fisher_vectors(gmm, y, valid, "none") for y in (x, np.float32(x)))
    np.testing.assert_allclose(narrow, wide, atol=1e-6, strict=True)


def test_no_array_holds_descriptors_by_components_by_channels():
    gmm = known_gmm()
    (call,) = jax.make_jaxpr(fisher.fisher_vectors)(gmm, *draw(gmm)).eqns
    sizes = [out.aval.size for step in call.params["jaxpr"].eqns for out in step.outvars]
    assert max(sizes) == B * S * N * D
