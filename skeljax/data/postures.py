"""Single poses without their place and size, and how alike two of them are."""

import functools
import itertools

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.skeleton import Skeleton

Postures = Float[np.ndarray, "N V C"]  # centred, of radius 1, and zero where unseen
_NEAREST = 4  # joints from which a missing one is estimated


def sample(clip: Clip, count: int) -> Float[np.ndarray, "N V C"]:
    """Evenly spaced poses of the first body, from the frames that show most of it."""
    body = clip.joints[clip.joints.any((1, 2, 3)).argmax()]
    shown = body.any(-1).sum(1)
    frames = np.flatnonzero(shown >= max(3, 0.75 * shown.max()))
    places = np.linspace(0, len(frames) - 1, min(count, len(frames))).round().astype(int)
    return body[frames[places]].astype(float)


def normalised(poses: Float[np.ndarray, "N V C"]) -> Postures:
    seen = poses.any(-1, keepdims=True)
    count = np.maximum(seen.sum(1, keepdims=True), 1)
    centred = (poses - poses.sum(1, keepdims=True) / count) * seen
    radius = np.sqrt(np.square(centred).sum((1, 2), keepdims=True) / count)
    # The offset keeps a joint at the very centre from counting as unseen.
    return ((centred / np.where(radius > 0, radius, 1) + 1e-6) * seen).astype(np.float32)


def bones(poses: Float[np.ndarray, "N V C"], skeleton: Skeleton) -> Float[np.ndarray, " edges"]:
    """Each bone's mean length, or NaN if it is never seen."""
    ends = np.transpose(skeleton.edges)
    whole = np.all(poses[:, ends].any(-1), 1)
    lengths = np.linalg.norm(poses[:, ends[0]] - poses[:, ends[1]], axis=-1) * whole
    return lengths.sum(0) / np.where(whole.any(0), whole.sum(0), np.nan)


@functools.cache
def arrangements(dimensions: int) -> Float[np.ndarray, "A C C"]:
    """Every way to reorder and reverse the axes. The first changes nothing."""
    orders = itertools.permutations(np.eye(dimensions, dtype=np.float32))
    signs = itertools.product([[1], [-1]], repeat=dimensions)
    return np.array([np.multiply(*each) for each in itertools.product(orders, signs)], np.float32)


def angles(
    postures: Postures, others: Postures, turns: Float[np.ndarray, "A C C"]
) -> Float[np.ndarray, "A N others"]:
    """Degrees between postures as vectors, over the joints that both have, after each turn."""
    seen, other_seen = (np.asarray(each.any(-1), np.float32) for each in (postures, others))
    shared = np.maximum(seen @ other_seen.T, 1)
    total = np.tensordot(postures, other_seen, (1, 1)).swapaxes(1, 2)
    other_total = np.tensordot(seen, others, (1, 1))
    products = np.tensordot(postures, others, (1, 1)).swapaxes(1, 2)
    products -= total[..., None] * (other_total / shared[..., None])[..., None, :]
    spread = np.square(postures).sum(-1) @ other_seen.T - np.square(total).sum(-1) / shared
    spread *= seen @ np.square(others).sum(-1).T - np.square(other_total).sum(-1) / shared
    cosine = np.tensordot(turns, products, ((1, 2), (3, 2))) / np.sqrt(np.maximum(spread, 1e-9))
    comparable = shared >= np.maximum(0.6 * seen.sum(1, keepdims=True), 3)
    return np.degrees(np.arccos(np.clip(cosine * comparable, -1, 1)))


def typical(postures: Postures, count: int) -> np.ndarray:
    """The positions of a few postures that leave each of the others near to one of them."""
    shown = postures.any(-1).sum(1)
    full = np.flatnonzero(shown >= np.quantile(shown, 0.15))
    same = arrangements(postures.shape[-1])[:1]
    cost = np.square(angles(postures, postures[full], same)[0])
    chosen, least = [], np.full((len(postures), 1), np.inf, np.float32)
    for _ in range(min(count, len(full))):
        chosen.append(np.minimum(least, cost).sum(0).argmin())
        least = np.minimum(least, cost[:, chosen[-1:]])
    return full[np.unique(chosen)]


def estimate(postures: Postures, joint: int, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of the `known` joints, and the weights with which they best give `joint`.

    The weights add up to 1, so they hold wherever a body stands and however it is turned. There
    are none if no posture shows these joints together.
    """
    postures = postures[np.all(postures[:, [joint, *known]].any(-1), 1)]
    if not len(postures):
        return known[:0], np.zeros(0)
    offsets = (postures[:, known] - postures[:, [joint]]).swapaxes(0, 1).reshape(len(known), -1)
    products = offsets @ offsets.T
    nearest = np.argsort(products.diagonal(), kind="stable")[:_NEAREST]
    products = products[np.ix_(nearest, nearest)].astype(float)
    ridge = np.diag(0.01 * products.diagonal() + 1e-9)
    weights = np.linalg.solve(products + ridge, np.ones(len(nearest)))
    return known[nearest], weights / weights.sum()
