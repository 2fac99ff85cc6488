"""Gaussian mixtures and Fisher vectors, as pure functions on arrays.

Descriptors are `x: [B, S, N, D]`, with `valid: [B, S, N]` at 1 for those that count and 0 for
the rest: B clips, S time steps, N descriptors a step, D channels. Each step has its own GMM, which
gives the temporal enhanced Fisher vector. The classic Fisher vector is the case S = 1.

>>> import numpy as np
>>> from skeljax import fisher
>>> x, valid = np.random.default_rng(0).normal(size=(8, 3, 25, 4)), np.ones((8, 3, 25))
>>> gmm = fisher.fit_gmms([(x, valid)], components=2, seed=0)
>>> fisher.fisher_vectors(gmm, x, valid).shape
(8, 48)
"""

from skeljax.fisher.encoding import fisher_vectors, normalise, pyramid
from skeljax.fisher.fitting import em, fit_gmms
from skeljax.fisher.gmm import GMM, Statistics, maximise, merge, moments, statistics
from skeljax.fisher.ridge import Ridge, fit_ridge
from skeljax.settings import NORMALISATIONS

__all__ = [
    "GMM",
    "NORMALISATIONS",
    "Ridge",
    "Statistics",
    "em",
    "fisher_vectors",
    "fit_gmms",
    "fit_ridge",
    "maximise",
    "merge",
    "moments",
    "normalise",
    "pyramid",
    "statistics",
]
