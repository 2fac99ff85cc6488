"""How a dataset describes itself to the builder.

A dataset is a function `catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue`.
It is called whenever the dataset is opened, so it only finds files. Reading them is left to
`Catalogue.list_clips` and `Entry.read`, which run once, and what they gave comes back to
`Catalogue.split` as an `Index`.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.sources import SourceFile
from skeljax.settings import Reading


class Repaired(NamedTuple):
    """A clip, with a phrase for each thing that its reader mended or left out."""

    clip: Clip
    repairs: Sequence[str]


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """A clip that has not been read yet."""

    id: str
    label: int
    origin: str  # the file, which the builder puts before the message of a UserError from `read`
    read: Callable[[], Clip | Repaired]
    group: str = ""
    side: str = ""  # "train" or "test" where the source says so, or any other word for `split`


@dataclasses.dataclass(frozen=True)
class Listing:
    """The clips of a source. All must have the skeleton and the dimensions of the first."""

    classes: Sequence[str]
    entries: Sequence[Entry]
    dropped: Mapping[str, str] = dataclasses.field(default_factory=dict)  # id: why, for the report
    notes: Sequence[str] = ()
    # Whether each `read` is cheap to pickle, so that a large source can go to several processes.
    parallel: bool = False


@dataclasses.dataclass(frozen=True)
class Index:
    """What is known of the prepared clips without reading them. Arrays are [N], as listed."""

    classes: tuple[str, ...]
    ids: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    sides: np.ndarray
    digests: np.ndarray  # str: equal for clips with equal values
    bodies: np.ndarray  # slots that are not empty
    lengths: np.ndarray | None = None  # frames before thinning; version 0.1 did not store them


@dataclasses.dataclass(frozen=True)
class Split:
    """Boolean masks over an `Index`. A clip on neither side is not part of the dataset.

    For every dataset, training clips without a body are then dropped, and test clips that equal a
    training clip are reported and left out of a subset called `clean`.
    """

    train: np.ndarray
    test: np.ndarray
    groups: np.ndarray | None = None  # in place of the entries' groups
    notes: Sequence[str] = ()
    classes: int | None = None  # if the protocol uses only the first so many
    validation: np.ndarray | None = None  # those training clips that the source marks so
    folds: int = 1  # how many splits `fold` chooses from; 0 where it seeds a random one


def split_as_listed(index: Index) -> Split:
    return Split(index.sides == "train", index.sides == "test")


@dataclasses.dataclass(frozen=True)
class Catalogue:
    """Prepared data is reused while `corpus`, `files`, `version` and the `Reading` are the same."""

    corpus: str  # protocols that name the same corpus share one parse
    files: Sequence[SourceFile]  # everything that the listing and the clips depend on
    list_clips: Callable[[], Listing]
    split: Callable[[Index], Split] = split_as_listed
    version: str = "1"  # anything else that they depend on
    # Batches take their slots and frames from the `Reading`, even if no clip needs as many.
    fixed_shape: bool = False
    uses: Collection[str] = ()  # those of the reading settings `split` and `fps` that it needs


def read_file(
    reader: Callable[[bytes, Reading], Clip | Repaired], file: SourceFile, reading: Reading
) -> Clip | Repaired:
    """With `functools.partial`, the `Entry.read` of a clip that has a file to itself."""
    return reader(file.read(), reading)
