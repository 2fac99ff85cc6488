"""Seeded splits for data that comes without one."""

import numpy as np


def hold_out(labels: np.ndarray, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of about `share` of each class's clips.

    A group (a subject, a recording; "" is none) stays whole, and every class keeps a clip on the
    training side. The mask is empty only if that leaves no choice, or the share is 0.
    """
    _, labels = np.unique(labels, return_inverse=True)
    held = np.zeros(len(labels), bool)
    if not share or not len(labels):
        return held
    total = np.bincount(labels)
    # At least one clip of each class is wanted, so that every class is scored if it can be.
    wanted = np.maximum(share * total, 1)
    taken = np.zeros_like(total)
    shuffled = shuffled_groups(groups, seed)
    # First whatever brings the classes nearer to their shares. Then, smallest first, groups too
    # large for that, if they mostly hold classes that would otherwise not be scored at all.
    for filling, candidates in [(False, shuffled), (True, sorted(shuffled, key=len))]:
        if filling and taken.all():
            break
        for clips in candidates:
            classes, counts = np.unique(labels[clips], return_counts=True)
            if held[clips[0]] or (taken[classes] + counts == total[classes]).any():
                continue
            short = wanted[classes] - taken[classes]
            nearer = (((short - counts) ** 2 - short**2) / total[classes]).sum() < 0
            if nearer or (filling and 2 * counts[taken[classes] == 0].sum() > len(clips)):
                taken[classes] += counts
                held[clips] = True
    return held


def deal_folds(labels: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Each clip's fold, from 0. Groups stay whole, and each class is spread as evenly as it can be.

    No fold is empty if there are at least `count` groups and clips without one.
    """
    _, labels = np.unique(labels, return_inverse=True)
    total = np.bincount(labels)
    taken = np.zeros((count, len(total)))
    fold = np.zeros(len(labels), int)
    for clips in sorted(shuffled_groups(groups, 0), key=len, reverse=True):
        classes, counts = np.unique(labels[clips], return_counts=True)
        crowding = taken[:, classes] @ (counts / total[classes])
        fold[clips] = best = np.lexsort([taken.sum(1), crowding.round(9)])[0]
        taken[best, classes] += counts
    return fold


def shuffled_groups(groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """The positions of each group's clips. A clip whose group is "" is a group by itself."""
    _, unit = np.unique(groups, return_inverse=True)
    alone = -1 - np.arange(len(groups))
    _, unit = np.unique(np.where(np.asarray(groups) == "", alone, unit), return_inverse=True)
    members = np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit))[:-1])
    return [members[index] for index in np.random.default_rng(seed).permutation(len(members))]
