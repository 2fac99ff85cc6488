"""Opens a dataset by name, preparing it under TFDS_DATA_DIR on first use."""

import dataclasses
import hashlib
import shutil
import sys
from functools import partial
from pathlib import Path

from skeljax.data import cleaning, loaded, pipeline
from skeljax.data.catalogue import Catalogue, Index, Listing, Split
from skeljax.data.dataset import Dataset, assemble, clips_were, sides
from skeljax.data.datasets import DATASETS, custom, sbu
from skeljax.data.locking import locked
from skeljax.data.prepared import (
    FORMAT_VERSION,
    REPORT,
    SHARD_CLIPS,
    Prepared,
    data_root,
    shard_paths,
)
from skeljax.data.unused import refuse_unused
from skeljax.errors import UserError
from skeljax.settings import BODY_CHOICES, Reading
from skeljax.settings.spec import FORMAT_1
from skeljax.skeleton import Skeleton

_ALWAYS_NAMED = ("bodies", "slots", "max_frames", "skeleton", "split", "dimensions")


def open_dataset(
    name: str, source: str | Path | None, reading: Reading, fold: int = 1, folds: str = ""
) -> Dataset:
    """A dataset with its training and test sides.

    Args:
        name: A built-in dataset, or "custom".
        source: Its zip archives, or the folders that they unpack to, or the user's own data.
        reading: How files become clips. A setting that the source would ignore is an error.
        fold: Which fold is tested, from 1. For custom data without `folds`, it seeds the split.
        folds: For custom data, a number such as "5", or "subjects" for a fold for each subject.
    """
    if name not in DATASETS:
        raise UserError(f"There is no dataset {name!r}. Choose from {', '.join(DATASETS)}.")
    if reading.bodies not in BODY_CHOICES:
        raise UserError(f"bodies is {reading.bodies!r}. Choose from {', '.join(BODY_CHOICES)}.")
    if min(reading.slots, reading.max_frames) < 1:
        raise UserError("The settings slots and max_frames must be at least 1.")
    path = Path(source) if source else None
    if name == "custom":
        catalogue = custom.catalogue(path, reading, fold, folds)
    elif folds and (name, folds) != ("sbu", str(len(sbu.FOLDS))):
        raise UserError(f"{name} has a published protocol. The setting folds is for custom data.")
    else:
        catalogue = DATASETS[name](path, reading, fold)
    checked = partial(_checked_listing, catalogue, reading)
    dataset = _open(name, dataclasses.replace(catalogue, list_clips=checked), reading)
    for side, clips in [("training", dataset.train), ("test", dataset.test)]:
        if not len(clips):
            raise UserError(f"The source holds no {side} clip of {name}. Give all of the dataset.")
    return dataset


def open_for_scoring(
    source: str | Path, reading: Reading, skeleton: Skeleton | None = None
) -> Dataset:
    """Labelled clips to score a model on: the source's test side if it has one, or else all.

    The dataset has no training clips. Its classes are those that its clips have, perhaps one, and
    its `digests` tell which of them a model was trained on.

    Args:
        source: Anything that the dataset "custom" reads.
        reading: The model's settings.
        skeleton: The model's. It settles the layout of joints that a file does not name. The
            clips may still have another, which `Clip.on` maps.
    """
    return _open("custom", custom.for_scoring(Path(source), reading, skeleton), reading)


def _checked_listing(catalogue: Catalogue, reading: Reading) -> Listing:
    """Tries the settings on the first clip, before time is spent on the others."""
    listing = catalogue.list_clips()
    for entry in listing.entries:
        try:
            clip = cleaning.clean(entry.read(), reading).clip
        except UserError:
            continue  # it is reported with the other bad clips
        if clip.joints.any():
            refuse_unused(reading, clip, catalogue.uses)
            break
    return listing


def _open(name: str, catalogue: Catalogue, reading: Reading) -> Dataset:
    folder = data_root() / catalogue.corpus / _identity(catalogue, reading)
    prepared = Prepared.load(folder) or _prepare_once(catalogue, reading, folder)
    index, shape = prepared.index, prepared.shape
    if catalogue.fixed_shape:
        shape = dataclasses.replace(shape, slots=reading.slots, max_frames=reading.max_frames)
    split = catalogue.split(index)
    is_small = sum(path.stat().st_size for path in shard_paths(folder)) <= loaded.MOST_BYTES
    fetch = loaded.fetcher(folder, shape) if is_small else partial(pipeline.fetch, folder, shape)
    fingerprint = _fingerprint(index, split)
    dataset = assemble(name, index, shape, split, fetch, fingerprint, prepared.notes, prepared.up)
    return dataclasses.replace(dataset, estimator=prepared.estimator)


def _identity(catalogue: Catalogue, reading: Reading) -> str:
    """Names a prepared folder. Later settings count only where they differ from format 1."""
    values, before = vars(reading), vars(Reading(**FORMAT_1[Reading]))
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
        print(f"{clips_were(reported)} dropped or repaired: see {folder / REPORT}", file=sys.stderr)
    prepared = Prepared.load(folder)
    assert prepared is not None
    return prepared


def _fingerprint(index: Index, split: Split) -> str:
    train, test = sides(index, split)
    digest = hashlib.sha256(repr(index.classes[: split.classes]).encode())
    for column in (index.ids, index.labels, index.digests, test):
        digest.update(repr(column[train | test].tolist()).encode())
    return digest.hexdigest()[:20]
