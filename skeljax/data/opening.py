"""Opens a recipe's dataset, as clips or as untrimmed recordings."""

from collections.abc import Collection
from pathlib import Path

from skeljax.data.dataset import Dataset
from skeljax.data.datasets import demo, precog
from skeljax.data.datasets.published import refuse_folds
from skeljax.data.own_split import check_folds
from skeljax.data.store import open_dataset
from skeljax.data.untrimmed import own
from skeljax.data.untrimmed.dataset import Recordings, recordings
from skeljax.data.untrimmed.sources import Corpus
from skeljax.data.untrimmed.split import with_sides
from skeljax.data.untrimmed.store import open_store
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.settings.recipe import Recipe

CORPORA = {"demo": demo.corpus, "precog": precog.corpus, "custom": own.corpus}


def open_for(recipe: Recipe, source: str | Path | None) -> Dataset:
    """The recipe's dataset, as it reads and splits it."""
    how = recipe.reading, recipe.fold, recipe.folds
    if settings := recipe.runs[0].segmentation:
        return open_recordings(recipe.dataset, source, settings.background, *how)
    return open_dataset(recipe.dataset, source, *how)


def find_corpus(name: str, source: str | Path | None, reading: Reading) -> Corpus:
    """The labelled recordings of a built-in dataset, or of "custom". Nothing is read yet."""
    if name not in CORPORA:
        raise UserError(
            f"{name} has cut clips, and no untrimmed recordings. Choose from {', '.join(CORPORA)}."
        )
    return CORPORA[name](Path(source).expanduser() if source else None, reading)


def open_recordings(
    name: str,
    source: str | Path | None,
    background: Collection[str],
    reading: Reading,
    fold: int = 1,
    folds: str = "",
) -> Recordings:
    """`open_dataset` for untrimmed recordings. `background` labels mean the same as none."""
    if name != "custom":
        refuse_folds(name, fold)
        if folds:
            raise UserError(f"{name} has a protocol. The setting folds is for custom data.")
    check_folds(fold, folds)
    store = open_store(find_corpus(name, source, reading), reading, background)
    with errors_at(source or name):
        tracks, notes, count = with_sides(store, reading, fold, folds)
    return recordings(name, store, tracks, [*store.notes, *notes], count)
