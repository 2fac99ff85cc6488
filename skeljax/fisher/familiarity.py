"""How unlike the training clips a clip is, and how unlike them new clips of known classes are."""

import numpy as np
from jaxtyping import Float

from skeljax.fisher.ridge import Ridge

PASSED = 0.95  # the share of new clips of known classes that are to be familiar
RETAKES = 3  # without groups, so many of a clip's nearest may be by the same person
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
    away, scores = distances(vectors[queries], vectors), []
    for query, row in zip(queries, away, strict=True):
        alike, held = labels == labels[query], groups == groups[query]
        row[query] = -np.inf
        if not groups[query] or held[alike].all():
            nearest = np.flatnonzero(alike)[np.argsort(row[alike])]
            held = np.isin(np.arange(len(row)), nearest[: 1 + min(RETAKES, len(nearest) // 4)])
        if ridge:
            scores.append(ridge.without(np.flatnonzero(held)[np.argsort(row[held])[:_REFITTED]])[0])
        row[held] = np.inf
    values = unfamiliarity(away, np.array(scores) if ridge else None)
    judged = np.bincount(labels)[labels[queries]] > 1
    # Where each class has one clip, a held-out one is unknown. Then half of those are to pass.
    found = np.quantile(values[judged], PASSED) if judged.any() else np.median(values)
    return max(float(found), 1e-3)
