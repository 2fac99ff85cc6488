"""What training and evaluation see of any dataset, whether it is on disk or in memory."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from skeljax.core.clip import Batch, ClipShape
from skeljax.data.catalogue import Index, Split

Fetch = Callable[[Iterable[np.ndarray]], Iterator[Batch]]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """An index of clips, and random access to them. Clips are known by their position in `ids`."""

    unit: ClassVar = "clips"  # what messages call them

    name: str
    shape: ClipShape
    classes: tuple[str, ...]
    ids: np.ndarray  # str [N], unique
    labels: np.ndarray  # int32 [N]
    bodies: np.ndarray  # int32 [N]: the slots that are not empty, which packing needs beforehand
    groups: np.ndarray  # str [N]: what the protocol holds out (subject, view, pair), or ""
    digests: np.ndarray  # str [N]: equal for clips with equal values
    train: np.ndarray  # positions
    test: np.ndarray
    # Lazily gives one batch for each array of positions, in order.
    fetch: Fetch
    fingerprint: str  # changes with the clips, labels or split, but not with where they are kept
    notes: tuple[str, ...] = ()  # sentences that results must carry: generated, partial, ...
    # Named parts of the test split that are scored as well, as positions.
    subsets: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # The source's own validation clips, if it has test clips too: some of the positions in `train`.
    validation: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))
    # int32 [N]: each clip's frames before thinning. None for data that version 0.1 prepared.
    lengths: np.ndarray | None = None
    folds: int = 1  # how many splits `fold` chooses from; 0 where it seeds a random one
    up: str = ""  # the axis that points up in every clip, if that is known
    estimator: str = ""  # what found the poses, if some clips are videos


def sides(index: Index, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training and the test clips. A clip of nobody is tested, but not trained on."""
    return split.train & (index.bodies > 0), split.test


def assemble(
    name: str,
    index: Index,
    shape: ClipShape,
    split: Split,
    fetch: Fetch,
    fingerprint: str,
    notes: Sequence[str],
    up: str,
) -> Dataset:
    """The clips on either side of a split, with notes on those that are empty or repeated.

    `fetch` takes positions in the index. The other arguments are as in `Dataset`.
    """
    train, test = sides(index, split)
    empty = index.bodies == 0
    repeated = test & np.isin(index.digests, index.digests[train])
    notes = [*notes, *split.notes]
    if count := (split.train & empty).sum():
        notes.append(f"{clips_were(count)} without a body left out of training.")
    if count := (test & empty).sum():
        notes.append(f"{clips_were(count)} without a body kept in the test split.")
    subsets = {}
    if count := repeated.sum():
        notes.append(
            f"Test clips identical to a training clip: {count:,} of {test.sum():,}, such as "
            f"{index.ids[repeated][0]}. The subset 'clean' is the rest."
        )
        subsets = {"clean": test & ~repeated} if count < test.sum() else {}
    numbers = np.flatnonzero(train | test)
    validation = False if split.validation is None else split.validation
    return Dataset(
        name=name,
        shape=shape,
        classes=index.classes[: split.classes],
        ids=index.ids[numbers],
        labels=index.labels[numbers],
        bodies=index.bodies[numbers],
        groups=(index.groups if split.groups is None else split.groups)[numbers],
        train=np.flatnonzero(train[numbers]),
        test=np.flatnonzero(test[numbers]),
        fetch=lambda positions: fetch(numbers[batch] for batch in positions),
        fingerprint=fingerprint,
        notes=tuple(notes),
        subsets={key: np.flatnonzero(mask[numbers]) for key, mask in subsets.items()},
        validation=np.flatnonzero((train & validation)[numbers]),
        lengths=None if index.lengths is None else index.lengths[numbers],
        digests=index.digests[numbers],
        folds=split.folds,
        up=up,
    )


def clips_were(count: int) -> str:
    return "1 clip was" if count == 1 else f"{count:,} clips were"
