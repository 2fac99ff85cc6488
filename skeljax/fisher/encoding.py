"""Fisher vectors and their normalisation."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from skeljax.errors import UserError
from skeljax.fisher.gmm import GMM, Descriptors, Valid, deviations, expand
from skeljax.settings import NORMALISATIONS


@functools.partial(jax.jit, static_argnames="normalisation")
def fisher_vectors(
    gmm: GMM, x: Descriptors, valid: Valid, normalisation: str = "power_l2"
) -> Float[Array, "B S*K*2*D"]:
    """Encodes each clip by the gradient of its mean log-likelihood under each step's GMM.

    With z = (x − μ) / σ and soft assignments γ, over the N valid descriptors of a step,

        G_μ = Σ γ z / (N √w)        G_σ = Σ γ (z² − 1) / (N √(2w))

    The vector holds G_μ then G_σ for each component, components for each step, and steps in
    order. A step without a valid descriptor gives zeros.

    >>> gmm = GMM(jnp.ones((1, 1)), jnp.zeros((1, 1, 1)), jnp.ones((1, 1, 1)))
    >>> fisher_vectors(gmm, jnp.ones((1, 1, 5, 1)), jnp.ones((1, 1, 5)), "none").tolist()
    [[1.0, 0.0]]
    """
    counts, first, second, _ = deviations(gmm, expand(gmm, x, valid))
    descriptors = jnp.maximum(jnp.sum(counts, axis=-1, keepdims=True), 0.5)
    scale = 1 / (descriptors * jnp.sqrt(gmm.weights))[..., None]
    of_means = scale * first / jnp.sqrt(gmm.variances)
    of_deviations = scale * (second / gmm.variances - counts[..., None]) * 0.5**0.5
    vectors = jnp.concatenate([of_means, of_deviations], axis=-1)
    return normalise(vectors.reshape(x.shape[0], 2 * gmm.means.size), normalisation)


def pyramid(scales: Sequence[int], valid: Bool[Array, "B T"]) -> Float[Array, "B cells T"]:
    """Weights that average steps over equal stretches of each clip, so many for each scale.

    The valid steps come first. One on a border is shared, so any number of them can be divided.

    >>> pyramid([1, 2], jnp.array([[True, True, False]])).tolist()
    [[[0.5, 0.5, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]]
    """
    cells = [(index / count, (index + 1) / count) for count in scales for index in range(count)]
    start, end = np.array(cells, np.float32).T[..., None]
    steps = jnp.maximum(valid.astype(np.float32).sum(1), 1)[:, None, None]
    borders = jnp.clip(np.arange(valid.shape[1] + 1, dtype=np.float32) / steps, start, end)
    return (borders[..., 1:] - borders[..., :-1]) / (end - start)


def normalise(vectors: Float[Array, "*B F"], normalisation: str) -> Float[Array, "*B F"]:
    """`power` is g ← sign(g) √|g|, `l2` is g ← g / ‖g‖, and `power_l2` is one after the other.

    Zeros stay zeros, with finite gradients.

    >>> normalise(jnp.array([-9.0, 0.0, 16.0]), "power").tolist()
    [-3.0, 0.0, 4.0]
    """
    if normalisation not in NORMALISATIONS:
        raise UserError(
            f"The normalisation {normalisation!r} is not one of {', '.join(NORMALISATIONS)}."
        )
    if "power" in normalisation:
        vectors = vectors / _root_or_one(jnp.abs(vectors))
    if "l2" in normalisation:
        vectors = vectors / _root_or_one(jnp.sum(vectors * vectors, axis=-1, keepdims=True))
    return vectors


def _root_or_one(values: Array) -> Array:
    """A divisor that is safe, and has a finite gradient, where the values all but vanish."""
    return jnp.sqrt(jnp.where(values > 1e-24, values, 1))
