"""Stacks of diagonal Gaussian mixtures, with the two steps of EM."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped

from skeljax.errors import UserError

Descriptors = Float[Any, "B S N D"]
Valid = Shaped[Any, "B S N"]

_EMPTY = 0.5  # a component that holds fewer descriptors than this is seeded again
_TINY = 1e-20

einsum = functools.partial(jnp.einsum, precision="highest")


class GMM(NamedTuple):
    """One mixture of K diagonal Gaussians for each of S time steps."""

    weights: Float[Array, "S K"]
    means: Float[Array, "S K D"]
    variances: Float[Array, "S K D"]


class Statistics(NamedTuple):
    """What the M-step needs. Unlike Σ x and Σ x², these keep their precision far from zero."""

    counts: Float[Array, "S K"]  # Σ γ
    means: Float[Array, "S K D"]  # Σ γ x / Σ γ
    scatter: Float[Array, "S K D"]  # Σ γ (x − mean)²
    log_likelihood: Float[Array, " S"]  # Σ log p(x)


class Powers(NamedTuple):
    """Descriptors about a centre, and their squares: all else is a matrix product with these."""

    centre: Float[Array, "S 1 D"]
    first: Float[Array, "B S N D"]
    second: Float[Array, "B S N D"]
    present: Bool[Array, "B S N"]


class Deviations(NamedTuple):
    """Each clip's sums over the descriptors of a step, about the means of a GMM."""

    counts: Float[Array, "B S K"]  # Σ γ
    first: Float[Array, "B S K D"]  # Σ γ (x − μ)
    second: Float[Array, "B S K D"]  # Σ γ (x − μ)²
    log_likelihood: Float[Array, "B S"]  # Σ log p(x)


def check_shapes(x: Descriptors, valid: Valid) -> None:
    if x.ndim != 4 or valid.shape != x.shape[:3]:
        raise UserError(
            f"Descriptors of shape {x.shape} with `valid` of shape {valid.shape} are not "
            "[clips, steps, descriptors, channels] with [clips, steps, descriptors]."
        )


def expand(gmm: GMM, x: Descriptors, valid: Valid) -> Powers:
    """Centres on the mixture's mean, without which expanding (x − μ)² would lose its precision."""
    check_shapes(x, valid)
    if x.shape[1::2] != gmm.means.shape[::2]:
        raise UserError(
            f"The descriptors have (steps, channels) = {x.shape[1::2]}, but the GMMs were fitted "
            f"to {gmm.means.shape[::2]}. Encode the kind of features that they were fitted to."
        )
    present = valid > 0
    centre = jnp.sum(gmm.weights[..., None] * gmm.means, axis=1, keepdims=True)
    centred = jnp.where(present[..., None], x - centre, 0)
    return Powers(centre, centred, centred * centred, present)


def deviations(gmm: GMM, powers: Powers) -> Deviations:
    """The sums behind both EM and Fisher vectors, with γ_k = w_k N(x; μ_k, σ_k²) / p(x)."""
    centre, x, squares, present = powers
    means, precisions = gmm.means - centre, 1 / gmm.variances
    at_centre = jnp.log(gmm.weights) - 0.5 * jnp.sum(
        jnp.log(2 * math.pi * gmm.variances) + means * means * precisions, axis=-1
    )
    # With components before descriptors, XLA multiplies the descriptors without transposing them.
    log_joint = (
        at_centre[..., None]
        + einsum("skd,bsnd->bskn", means * precisions, x)
        - einsum("skd,bsnd->bskn", 0.5 * precisions, squares)
    )
    peak = jax.lax.stop_gradient(jnp.max(log_joint, axis=2, keepdims=True))
    joint = jnp.exp(log_joint - peak)
    total = jnp.sum(joint, axis=2, keepdims=True)
    log_likelihood = jnp.sum(jnp.where(present, (peak + jnp.log(total))[:, :, 0], 0), axis=-1)
    # One Gaussian takes everything; saying so lets the compiler drop the products above.
    shares = joint / total if means.shape[1] > 1 else jnp.ones_like(joint)
    shares = jnp.where(present[:, :, None], shares, 0)

    counts = jnp.sum(shares, axis=-1)
    sums = einsum("bskn,bsnd->bskd", shares, x)
    first = sums - counts[..., None] * means
    second = einsum("bskn,bsnd->bskd", shares, squares) - means * (sums + first)
    return Deviations(counts, first, second, log_likelihood)


@jax.jit
def statistics(gmm: GMM, x: Descriptors, valid: Valid) -> Statistics:
    """The E-step on one batch, summed over its clips wherever they are sharded."""
    return expect(gmm, expand(gmm, x, valid))


@jax.jit
def expect(gmm: GMM, powers: Powers) -> Statistics:
    """`statistics` for a batch that is expanded already."""
    counts, first, second, log_likelihood = (part.sum(0) for part in deviations(gmm, powers))
    shift = first / jnp.maximum(counts, _TINY)[..., None]
    scatter = jnp.maximum(second - shift * first, 0)
    return Statistics(counts, gmm.means + shift, scatter, log_likelihood)


@jax.jit
def moments(x: Descriptors, valid: Valid) -> Statistics:
    """The statistics of one Gaussian a step, which need no start. The likelihood is left at 0.

    >>> x = 1e4 + jnp.array([0.0, 1.0, 2.0, 3.0]).reshape(1, 1, 4, 1)
    >>> gmm = maximise(moments(x, jnp.ones((1, 1, 4))))
    >>> gmm.means.item(), gmm.variances.item()
    (10001.5, 1.25)
    """
    check_shapes(x, valid)
    present = (valid > 0).astype(jnp.promote_types(x.dtype, jnp.float32))
    counts = jnp.maximum(present.sum((0, 2)), 1)[:, None, None]
    rough = einsum("bsn,bsnd->bsd", present, x).sum(0)[:, None] / counts
    found = statistics(GMM(jnp.ones_like(counts[..., 0]), rough, jnp.ones_like(rough)), x, valid)
    return found._replace(log_likelihood=jnp.zeros_like(found.log_likelihood))


@jax.jit
def merge(one: Statistics, other: Statistics) -> Statistics:
    """The statistics of two batches together, by the pairwise update of Chan, Golub and LeVeque.

    With δ = m₂ − m₁: n = n₁ + n₂, m = m₁ + δ n₂ / n, and scatter = s₁ + s₂ + δ² n₁ n₂ / n.
    """
    counts = one.counts + other.counts
    share = (other.counts / jnp.maximum(counts, _TINY))[..., None]
    gap = other.means - one.means
    scatter = one.scatter + other.scatter + gap * gap * share * one.counts[..., None]
    likelihood = one.log_likelihood + other.log_likelihood
    return Statistics(counts, one.means + gap * share, scatter, likelihood)


@jax.jit
def maximise(found: Statistics, floor: float = 1e-4) -> GMM:
    """The M-step: w = n / Σ n, μ = the weighted mean, and σ² = scatter / n.

    No variance falls below `floor` times that of its channel over the whole step. An empty
    component takes over half of the heaviest one.
    """
    return jax.vmap(_maximise_step, (0, None))(found, floor)


def _maximise_step(found: Statistics, floor: float) -> GMM:
    counts = jnp.maximum(found.counts, _TINY)
    gmm = GMM(counts / counts.sum(), found.means, found.scatter / counts[:, None])
    least = _least_variances(gmm, floor)

    def reseed(component: int, gmm: GMM) -> GMM:
        empty = counts[component] < _EMPTY
        return jax.lax.cond(empty, _split_heaviest, lambda gmm, _: gmm, gmm, component)

    if len(counts) > 1:
        gmm = jax.lax.fori_loop(0, len(counts), reseed, gmm)
    return GMM(gmm.weights / gmm.weights.sum(), gmm.means, jnp.maximum(gmm.variances, least))


def _least_variances(gmm: GMM, floor: float) -> Float[Array, " D"]:
    """The floor of one step, which scales with its data."""
    mean = einsum("k,kd->d", gmm.weights, gmm.means)
    spread = einsum("k,kd->d", gmm.weights, gmm.variances + (gmm.means - mean) ** 2)
    # A constant channel borrows the others' scale, and rounding errors never pass for a signal.
    least = floor * jnp.maximum(spread, 1e-2 * spread.mean())
    least = jnp.maximum(least, (1e-6 * mean) ** 2)
    return jnp.where(least > 0, least, 1)


def _split_heaviest(gmm: GMM, empty: int) -> GMM:
    """Cuts one step's heaviest Gaussian in two across its widest channel, keeping its moments."""
    heaviest = gmm.weights.argmax()
    weight, mean, variance = (part[heaviest] for part in gmm)
    widest = jnp.arange(len(variance)) == variance.argmax()
    shift = widest * jnp.sqrt(2 / math.pi * variance)  # the mean of half a Gaussian
    pair = jnp.stack([heaviest, empty])
    return GMM(
        gmm.weights.at[pair].set(weight / 2),
        gmm.means.at[pair].set(jnp.stack([mean - shift, mean + shift])),
        gmm.variances.at[pair].set(variance - shift**2),
    )
