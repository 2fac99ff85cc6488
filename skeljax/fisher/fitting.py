"""Fitting a GMM to each time step: seeding, EM, and one pass over a training set."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Array, Float

from skeljax.errors import UserError
from skeljax.fisher.gmm import (
    GMM,
    Descriptors,
    Powers,
    Statistics,
    Valid,
    check_shapes,
    einsum,
    expand,
    expect,
    maximise,
    merge,
    moments,
    statistics,
)
from skeljax.fisher.sampling import Reservoir
from skeljax.runtime.hosts import collect

Batches = Iterable[tuple[Descriptors, Valid]]

_SAMPLE_PER_COMPONENT = 4096
_SEED_CANDIDATES = 8


def fit_gmms(
    batches: Batches,
    components: int = 1,
    seed: int = 0,
    *,
    iterations: int = 100,
    tolerance: float = 1e-3,
    sample_bytes: int = 2**29,
    min_descriptors: int = 64,
) -> GMM:
    """Fits one GMM to each time step, in one pass over (x, valid) batches and in steady memory.

    One component is exact. More are seeded by k-means++ and fitted by EM to a uniform sample of
    4,096 descriptors a step and component, or as many as fit into `sample_bytes`. The result
    depends on the seed and the order of the clips, but not on their batches or devices.

    A step with fewer than `min_descriptors` a component gets the GMM of all steps pooled.

    >>> x = np.random.default_rng(0).normal(5, 2, size=(40, 3, 25, 4))
    >>> gmm = fit_gmms((clips, np.ones((10, 3, 25))) for clips in np.split(x, 4))
    >>> gmm.means.shape, round(gmm.means.mean().item()), round(gmm.variances.mean().item())
    ((3, 1, 4), 5, 4)
    """
    if components < 1:
        raise UserError(f"A GMM needs at least one component, not {components}.")
    enough = max(1, min_descriptors) * components
    if components == 1:
        gmm = _fit_gaussians(batches, enough)
    else:
        rng = np.random.default_rng(seed)
        sample = _sample(batches, components, sample_bytes, rng)

        def fit(rows: Float[np.ndarray, "N D"], filled: int) -> GMM:
            start, powers = _seed(rows, filled, rng.random((components, _SEED_CANDIDATES)))
            return _iterate(start, lambda gmm: expect(gmm, powers), iterations, tolerance)[0]

        # Step by step, a sample stays in the cache and each step stops as soon as it can.
        pooled = functools.cache(lambda: fit(rows := sample.pooled(), len(rows)))
        steps = zip(sample.rows[:, : sample.filled.max()], sample.filled, sample.seen, strict=True)
        fits = [fit(rows, filled) if seen >= enough else pooled() for rows, filled, seen in steps]
        gmm = jax.tree.map(lambda *parts: np.concatenate(parts), *fits)
    if jax.process_count() > 1:
        gmm = multihost_utils.broadcast_one_to_all(gmm)  # hosts may round differently
    if not all(np.isfinite(part).all() for part in gmm):
        raise UserError("No GMM fits descriptors that hold NaN or infinity. Did training diverge?")
    return jax.device_put(gmm)


def em(
    start: GMM, batches: Batches, iterations: int = 100, tolerance: float = 1e-3
) -> tuple[GMM, Float[np.ndarray, "iterations S"]]:
    """Expectation-maximisation, with one pass over the (x, valid) batches for each iteration.

    It ends when no step's mean log-likelihood has moved by `tolerance`. Returns the GMMs and
    the mean log-likelihoods before each iteration, which fall only if a component is re-seeded.

    >>> x = jnp.array([-3.0, -1.0, 9.0, 11.0]).reshape(1, 1, 4, 1)
    >>> start = GMM(jnp.full((1, 2), 0.5), jnp.array([[[0.0], [5.0]]]), jnp.ones((1, 2, 1)))
    >>> gmm, likelihoods = em(start, [(x, jnp.ones((1, 1, 4)))])
    >>> gmm.means.round(3).ravel().tolist()
    [-2.0, 10.0]
    """
    if isinstance(batches, Iterator):
        raise UserError("EM reads its batches many times: give it a list, not an iterator.")

    def e_step(gmm: GMM) -> Statistics:
        return _total(statistics(gmm, x, valid) for x, valid in batches)

    return _iterate(start, e_step, iterations, tolerance)


def _iterate(
    gmm: GMM, e_step: Callable[[GMM], Statistics], iterations: int, tolerance: float
) -> tuple[GMM, Float[np.ndarray, "iterations S"]]:
    likelihoods = []
    for _ in range(iterations):
        found = e_step(gmm)
        gmm = maximise(found)
        counts = np.maximum(collect(found.counts).sum(1), 1)
        likelihoods.append(collect(found.log_likelihood) / counts)
        if len(likelihoods) > 1 and not (abs(likelihoods[-1] - likelihoods[-2]) >= tolerance).any():
            break
    return gmm, np.array(likelihoods)


def _total(parts: Iterator[Statistics]) -> Statistics:
    total = next(parts, None)
    for part in parts:
        # Waiting for the batch before last bounds what is queued, yet keeps the device busy.
        total = merge(jax.block_until_ready(total), part)
    if total is None or not collect(total.counts).any():
        raise _no_descriptors()
    return total


def _no_descriptors() -> UserError:
    return UserError("There is no valid descriptor to fit a GMM to: every clip is empty.")


def _fit_gaussians(batches: Batches, enough: int) -> GMM:
    found = jax.tree.map(collect, _total(itertools.starmap(moments, batches)))
    return jax.tree.map(np.asarray, maximise(_pool_sparse_steps(found, enough)))


@jax.jit
def _pool_sparse_steps(found: Statistics, enough: int) -> Statistics:
    nothing = jax.tree.map(lambda part: jnp.zeros_like(part[0]), found)
    pooled, _ = jax.lax.scan(lambda total, step: (merge(total, step), None), nothing, found)
    return jax.vmap(
        lambda step: jax.lax.cond(step.counts.sum() < enough, lambda: pooled, lambda: step)
    )(found)


def _sample(batches: Batches, components: int, budget: int, rng: np.random.Generator) -> Reservoir:
    sample = None
    for x, valid in batches:
        if sample is None:
            check_shapes(x, valid)
            _, steps, _, channels = x.shape
            size = min(_SAMPLE_PER_COMPONENT * components, budget // (4 * steps * channels))
            if size < components:
                raise UserError(
                    f"{budget} bytes hold {size} descriptors a step, too few for {components} "
                    "components. Raise `sample_bytes`."
                )
            sample = Reservoir(steps, size, channels, rng)
        sample.add(x, valid)
    if sample is None or not sample.seen.any():
        raise _no_descriptors()
    return sample


@jax.jit
def _seed(x: Float[Array, "N D"], count: int, draws: Float[Array, "K T"]) -> tuple[GMM, Powers]:
    """Greedy k-means++, as a GMM of equal spheres whose first E-step all but picks the nearest.

    Each seed is the best of T candidates, drawn by their squared distance to the seeds so far.
    The first `count` rows are valid, and `draws` are uniform on [0, 1). The rows come back
    expanded, since doing that at each iteration would cost more than the E-step itself.
    """
    valid = jnp.arange(len(x)) < count
    batch = x[None, None], valid[None, None]
    powers = expand(maximise(moments(*batch)), *batch)
    centred, norms = powers.first[0, 0], powers.second[0, 0].sum(1)

    def add_seed(nearest: Array, uniform: Array) -> tuple[Array, Array]:
        odds = jnp.cumsum(jnp.where(jnp.isinf(nearest), 1, nearest))
        drawn = jnp.minimum(jnp.searchsorted(odds, uniform * odds[-1], side="right"), count - 1)
        distances = norms[:, None] + norms[drawn] - 2 * einsum("nd,td->nt", centred, centred[drawn])
        distances = jnp.clip(distances, 0, nearest[:, None])
        best = distances.sum(0).argmin()
        return distances[:, best], drawn[best]

    nearest, seeds = jax.lax.scan(add_seed, jnp.where(valid, jnp.inf, 0).astype(x.dtype), draws)
    variance = jnp.maximum(nearest.sum(), 1e-4 * norms.sum()) / (count * x.shape[1])
    means = x[seeds][None]
    weights = jnp.full((1, len(seeds)), 1 / len(seeds), x.dtype)
    return GMM(weights, means, jnp.full_like(means, jnp.where(variance > 0, variance, 1))), powers
