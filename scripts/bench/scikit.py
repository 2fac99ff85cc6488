"""The peer of the Fisher encoder: scikit-learn's GMMs and scikit-image's vectors."""

from collections.abc import Callable
from typing import Any

from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from bench.cases import descriptors


def fisher(components: int) -> Callable[[], Any]:
    steps = descriptors().swapaxes(0, 1).copy()

    def fit_and_encode() -> None:
        for clips in steps:
            gmm = GaussianMixture(
                components, covariance_type="diag", init_params="k-means++", random_state=0
            ).fit(clips.reshape(-1, clips.shape[-1]))
            for clip in clips:
                fisher_vector(clip, gmm, improved=True)

    return fit_and_encode
