"""What training and evaluation see of any dataset, whether it is on disk or in memory."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from skeljax.core.clip import Batch, ClipShape


@dataclasses.dataclass(frozen=True)
class Dataset:
    """An index of clips, and random access to them. Clips are known by their position in `ids`."""

    name: str
    shape: ClipShape
    classes: tuple[str, ...]
    ids: np.ndarray  # str [N], unique
    labels: np.ndarray  # int32 [N]
    bodies: np.ndarray  # int32 [N]: the slots that are not empty, which packing needs beforehand
    groups: np.ndarray  # str [N]: what the protocol holds out (subject, view, pair), or ""
    train: np.ndarray  # positions
    test: np.ndarray
    # Lazily gives one batch for each array of positions, in order.
    fetch: Callable[[Iterable[np.ndarray]], Iterator[Batch]]
    fingerprint: str  # changes with the clips, labels or split, but not with where they are kept
    notes: tuple[str, ...] = ()  # sentences that results must carry: generated, partial, ...
    # Named parts of the test split that are scored as well, as positions.
    subsets: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # The source's own validation clips, if it has test clips too: some of the positions in `train`.
    validation: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))
    # int32 [N]: each clip's frames before thinning. None for data that version 0.1 prepared.
    lengths: np.ndarray | None = None
    digests: np.ndarray | None = None  # str [N]: equal for clips with equal values
    folds: int = 1  # how many splits `fold` chooses from; 0 where it seeds a random one
    up: str = ""  # the axis that points up in every clip, if that is known
