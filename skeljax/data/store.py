"""Opens a dataset by name, preparing it under TFDS_DATA_DIR on first use."""

import dataclasses
import hashlib
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from skeljax.core.clip import Batch, ClipShape
from skeljax.data import pipeline
from skeljax.data.catalogue import Catalogue, Index, Split
from skeljax.data.dataset import Dataset
from skeljax.data.datasets import DATASETS
from skeljax.data.locking import locked
from skeljax.data.prepared import FORMAT_VERSION, REPORT, SHARD_CLIPS, Prepared, data_root
from skeljax.errors import UserError
from skeljax.settings import BODY_CHOICES, Reading
from skeljax.settings.spec import settings_from

_ALWAYS_NAMED = ("bodies", "slots", "max_frames", "skeleton", "split", "dimensions")


def open_dataset(
    name: str, source: str | Path | None, reading: Reading, fold: int = 1, folds: str = ""
) -> Dataset:
    """The dataset `name`, from `source`: its zip archives, or the folders they unpack to."""
    if name not in DATASETS:
        raise UserError(f"There is no dataset {name!r}. Choose from {', '.join(DATASETS)}.")
    if reading.bodies not in BODY_CHOICES:
        raise UserError(f"bodies is {reading.bodies!r}. Choose from {', '.join(BODY_CHOICES)}.")
    if min(reading.slots, reading.max_frames) < 1:
        raise UserError("The settings slots and max_frames must be at least 1.")
    catalogue = DATASETS[name](Path(source) if source else None, reading, fold)
    folder = data_root() / catalogue.corpus / _identity(catalogue, reading)
    prepared = Prepared.load(folder) or _prepare_once(catalogue, reading, folder)
    shape = prepared.shape
    if catalogue.fixed_shape:
        shape = dataclasses.replace(shape, slots=reading.slots, max_frames=reading.max_frames)
    return _dataset(name, folder, prepared, shape, catalogue.split(prepared.index))


def _identity(catalogue: Catalogue, reading: Reading) -> str:
    """Names a prepared folder. Later settings count only where they differ from format 1."""
    values, before = vars(reading), vars(settings_from(Reading, {}))
    later = [name for name in values if name not in _ALWAYS_NAMED and values[name] != before[name]]
    settings = ", ".join(f"{name}={values[name]!r}" for name in (*_ALWAYS_NAMED, *sorted(later)))
    key = f"({FORMAT_VERSION}, {SHARD_CLIPS}, {catalogue.version!r}, Reading({settings}))"
    digest = hashlib.sha256(key.encode())
    for file in catalogue.files:
        digest.update(repr((file.name, file.size, file.stamp)).encode())
    return digest.hexdigest()[:20]


def _prepare_once(catalogue: Catalogue, reading: Reading, folder: Path) -> Prepared:
    from skeljax.data.preparation import prepare

    # The lock's holder owns this folder, and so clears away what a killed job left in it.
    scratch = folder.with_name("incomplete")
    with locked(folder.parent, f"preparing {catalogue.corpus}"):
        if prepared := Prepared.load(folder):
            return prepared
        print(f"Preparing {catalogue.corpus} in {folder}", file=sys.stderr)
        for leftover in (scratch, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        try:
            prepare(catalogue, reading, scratch / "clips", folder.with_name("damaged.txt"))
            (scratch / "clips").rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    if reported := (folder / REPORT).read_bytes().count(b"\n") - 1:
        print(f"{_clips(reported)} dropped or repaired: see {folder / REPORT}", file=sys.stderr)
    prepared = Prepared.load(folder)
    assert prepared is not None
    return prepared


def _dataset(
    name: str, folder: Path, prepared: Prepared, shape: ClipShape, split: Split
) -> Dataset:
    index = prepared.index
    empty = index.bodies == 0
    train, test = split.train & ~empty, split.test
    for side, mask in [("training", train), ("test", test)]:
        if not mask.any():
            raise UserError(f"The source holds no {side} clip of {name}. Give all of the dataset.")
    repeated = test & np.isin(index.digests, index.digests[train])
    notes = [*prepared.notes, *split.notes]
    if count := (split.train & empty).sum():
        notes.append(f"{_clips(count)} without a body left out of training.")
    if count := (test & empty).sum():
        notes.append(f"{_clips(count)} without a body kept in the test split.")
    subsets = {}
    if count := repeated.sum():
        notes.append(
            f"Test clips identical to a training clip: {count:,} of {test.sum():,}, such as "
            f"{index.ids[repeated][0]}. The subset 'clean' is the rest."
        )
        subsets = {"clean": test & ~repeated} if count < test.sum() else {}

    numbers = np.flatnonzero(train | test)
    classes = index.classes[: split.classes]
    validation = False if split.validation is None else split.validation

    def fetch(positions: Iterable[np.ndarray]) -> Iterator[Batch]:
        return pipeline.fetch(folder, shape, (numbers[batch] for batch in positions))

    return Dataset(
        name=name,
        shape=shape,
        classes=classes,
        ids=index.ids[numbers],
        labels=index.labels[numbers],
        bodies=index.bodies[numbers],
        groups=(index.groups if split.groups is None else split.groups)[numbers],
        train=np.flatnonzero(train[numbers]),
        test=np.flatnonzero(test[numbers]),
        fetch=fetch,
        fingerprint=_fingerprint(index, classes, numbers, test),
        notes=tuple(notes),
        subsets={key: np.flatnonzero(mask[numbers]) for key, mask in subsets.items()},
        validation=np.flatnonzero((train & validation)[numbers]),
        lengths=None if index.lengths is None else index.lengths[numbers],
        digests=index.digests[numbers],
        up=prepared.up,
    )


def _fingerprint(
    index: Index, classes: tuple[str, ...], numbers: np.ndarray, test: np.ndarray
) -> str:
    digest = hashlib.sha256(repr(classes).encode())
    for column in (index.ids, index.labels, index.digests, test):
        digest.update(repr(column[numbers].tolist()).encode())
    return digest.hexdigest()[:20]


def _clips(count: int) -> str:
    return "1 clip was" if count == 1 else f"{count:,} clips were"
