import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from skeljax import fisher
from skeljax.errors import UserError
from tests.fisher.mixtures import B, S, batches, draw, known_gmm, rows


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-4), (1e4, 2e-3)])
def test_merged_statistics_match_the_definition(offset, tolerance):
    gmm = known_gmm(offset=offset)
    x, valid = draw(gmm, 2 * B)
    valid[:B, 0] = 0
    found = fisher.merge(*(fisher.statistics(gmm, *batch) for batch in batches(x, valid)))
    for step in range(S):
        points = rows(x, valid, step)[:, None]
        densities = norm.logpdf(points, gmm.means[step], np.sqrt(gmm.variances[step]))
        joint = np.log(gmm.weights[step]) + densities.sum(-1)
        likelihoods = logsumexp(joint, axis=1, keepdims=True)
        shares = np.exp(joint - likelihoods)[..., None]
        means = (shares * points).sum(0) / shares.sum(0)
        scatter = (shares * (points - means) ** 2).sum(0)
        np.testing.assert_allclose(found.counts[step], shares.sum((0, 2)), rtol=1e-4)
        np.testing.assert_allclose(found.means[step], means, atol=tolerance, rtol=0)
        np.testing.assert_allclose(found.scatter[step], scatter, rtol=tolerance)
        np.testing.assert_allclose(found.log_likelihood[step], likelihoods.sum(), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_floor_follows_the_scale_of_the_data(scale):
    means = np.broadcast_to(np.float32([[-1], [0], [1]]) * scale, (S, 3, 4))
    points = fisher.Statistics(np.ones((S, 3), "f"), means, 0 * means, np.zeros(S, "f"))
    np.testing.assert_allclose(
        fisher.maximise(points).variances, 1e-4 * scale**2 * 2 / 3, rtol=1e-4
    )


def test_empty_components_split_the_heaviest_and_keep_its_moments():
    gmm = known_gmm()
    x, valid = draw(gmm)
    gmm.means[:, 1:] += 50
    gmm.weights[:] = 1, 1e-9, 1e-9
    weights, means, variances = map(np.array, fisher.maximise(fisher.statistics(gmm, x, valid)))
    np.testing.assert_allclose(np.sort(weights), [[0.25, 0.25, 0.5]] * S)
    for step in range(S):
        points = rows(x, valid, step)
        assert len(np.unique(means[step], axis=0)) == 3
        np.testing.assert_allclose(weights[step] @ means[step], points.mean(0), atol=1e-4)
        second = weights[step] @ (variances[step] + means[step] ** 2)
        np.testing.assert_allclose(second, (points**2).mean(0), rtol=1e-4)


def test_wrong_shapes_are_named():
    gmm = known_gmm()
    x, valid = draw(gmm)
    with pytest.raises(UserError, match="clips, steps, descriptors"):
        fisher.statistics(gmm, x, valid[..., :1])
    with pytest.raises(UserError, match=r"\(1, 4\).*fitted to \(3, 4\)"):
        fisher.statistics(gmm, x[:, :1], valid[:, :1])
