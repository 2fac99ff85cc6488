"""How unlike the training clips a clip is, and how unlike them new clips of known classes are."""

import numpy as np
from jaxtyping import Float

from skeljax.fisher.ridge import Ridge, can_be_held_out

PASSED = 0.95  # the share of new clips of known classes that are to be familiar
RETAKES = 3  # without groups, so many of a clip's nearest may be by the same person
ONE_PERSONS = 8  # fewer clips of a class than this may all be one person's
_QUERIES, _REFITTED = 1024, 32  # These bound the time that the limit takes to find.


def distances(
    queries: Float[np.ndarray, "Q F"], known: Float[np.ndarray, "N F"]
) -> Float[np.ndarray, "Q N"]:
    """One minus the cosine.

    >>> distances(np.array([[2.0, 0]]), np.array([[1.0, 0], [0, 3], [-1, 0]])).tolist()
    [[0.0, 1.0, 2.0]]
    """
    lengths = [np.sqrt(np.einsum("nf,nf->n", each, each)) for each in (queries, known)]
    return 1 - queries @ known.T / np.maximum(np.outer(*lengths), 1e-30)


def unfamiliarity(
    away: Float[np.ndarray, "Q N"], scores: Float[np.ndarray, "Q classes"] | None = None
) -> Float[np.ndarray, " Q"]:
    """The distance to the nearest training clip, plus that of any best ridge score from 1."""
    return away.min(1) + (0 if scores is None else np.maximum(1 - scores.max(1), 0))


def limit(
    vectors: Float[np.ndarray, "N F"],
    labels: np.ndarray,
    groups: np.ndarray,
    ridge: Ridge | None = None,
) -> float:
    """The unfamiliarity that 95 % of the training clips stay within, when they are held out.

    A clip is held out with its group, since another take by the same person is far nearer than a
    stranger's. If it has none, or its class has no other, its nearest few stand in for the group.
    With `ridge`, the fit to these vectors, its scores count too.
    """
    queries = np.arange(len(vectors))[:: -(-len(vectors) // _QUERIES)]
    away = distances(vectors[queries], vectors)
    away[np.arange(len(queries)), queries] = -np.inf
    alike, in_group = (each[queries, None] == each for each in (labels, groups))

    def without(held_out: np.ndarray) -> np.ndarray:
        """Each query's unfamiliarity, without its row of clips."""
        left = np.where(held_out, np.inf, away)
        if not ridge:
            return unfamiliarity(left)
        rows = zip(held_out, away, strict=True)
        nearest = (np.flatnonzero(held)[np.argsort(row[held])[:_REFITTED]] for held, row in rows)
        return unfamiliarity(left, np.array([ridge.without(clips)[0] for clips in nearest]))

    for query, row, own, held in zip(queries, away, alike, in_group, strict=True):
        if not groups[query] or held[own].all():
            nearest = np.flatnonzero(own)[np.argsort(row[own])]
            held[:] = False
            held[nearest[: 1 + min(RETAKES, len(nearest) // 4)]] = True
    limits = [1e-3]
    if (judged := can_be_held_out(labels)[queries]).any():
        limits.append(np.quantile(without(in_group)[judged], PASSED))
    counts = np.unique_counts(labels).counts
    if np.median(counts) < ONE_PERSONS and len(counts) > 1:
        # So few clips say little of other people. Half of an unknown class's may then pass.
        limits.append(np.median(without(alike)))
    return float(max(limits))
