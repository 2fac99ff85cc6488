"""Descriptors from known mixtures. The shapes are shared, so that little is compiled twice."""

import numpy as np

from skeljax.fisher import GMM

B, S, N, D, K = 16, 3, 25, 4, 3


def known_gmm(spread=1.5, offset=0.0):
    rng = np.random.default_rng(1)
    parts = (
        rng.dirichlet(np.full(K, 20), S),
        offset + spread * rng.normal(size=(S, K, D)),
        rng.uniform(0.5, 1.5, (S, K, D)),
    )
    return GMM(*(part.astype(np.float32) for part in parts))


def draw(gmm, clips=B, seed=0):
    """Descriptors and their validity. A fifth are invalid, and hold a huge value."""
    rng = np.random.default_rng(seed)
    picks = (rng.random((clips, S, N, 1)) > gmm.weights.cumsum(1)[:, None, :-1]).sum(-1)
    chosen = np.arange(S)[:, None], picks
    x = rng.normal(gmm.means[chosen], np.sqrt(gmm.variances[chosen]))
    valid = rng.random((clips, S, N)) < 0.8
    return np.where(valid[..., None], x, 1e30).astype(np.float32), valid.astype(np.float32)


def rows(x, valid, step):
    """One step's valid descriptors, in float64."""
    return np.asarray(x[:, step][valid[:, step] > 0], np.float64)


def batches(x, valid):
    return [(x[at : at + B], valid[at : at + B]) for at in range(0, len(x), B)]
