"""The generated dataset, which needs no download. It is tested on bodies unseen in training."""

from functools import partial
from pathlib import Path

from skeljax.data import demo
from skeljax.data.catalogue import Catalogue, Entry, Listing
from skeljax.data.datasets.published import refuse_folds
from skeljax.data.datasets.spans import Span
from skeljax.data.untrimmed.sources import Corpus, Label, Source
from skeljax.errors import UserError
from skeljax.settings import Reading

NOTE = (
    "The demo data is generated, not recorded. For real data, name a dataset and its files: "
    "--config=configs/{} --source=PATH."
)
_SIDES = {"train": demo.TRAIN_SUBJECTS, "test": demo.TEST_SUBJECTS}


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("The demo dataset", fold)
    _refuse_source(source, "tefv.py", "utd_mhad")
    return Catalogue("demo", [], _list_clips, version=str(demo.VERSION))


def corpus(source: Path | None, reading: Reading) -> Corpus:
    """An untrimmed recording of each subject."""
    _refuse_source(source, "segment.py", "precog")
    return Corpus("demo", [], _list_sources, str(demo.VERSION), [NOTE.format("segment.py:precog")])


def _refuse_source(source: Path | None, config: str, dataset: str) -> None:
    if source is not None:
        raise UserError(
            f"--source={source} was given, but the demo dataset is generated and reads no files. "
            f"Name the dataset that the source holds, as in --config=configs/{config}:{dataset}, "
            f"or {config}:custom for your own."
        )


def _list_clips() -> Listing:
    entries = [
        Entry(
            id=f"a{action:02}_s{subject:02}_t{take}",
            label=action,
            origin="the demo generator",
            read=partial(demo.perform, action, subject, take),
            group=f"s{subject:02}",
            side=side,
        )
        for side, subjects in _SIDES.items()
        for subject in subjects
        for action in range(len(demo.CLASSES))
        for take in range(demo.TAKES)
    ]
    return Listing(demo.CLASSES, entries, notes=[NOTE.format("tefv.py:utd_mhad")])


def _list_sources() -> list[Source]:
    def source(subject: int, side: str) -> Source:
        (clip, events), name = demo.record(subject, take=0), f"s{subject:02}"
        labels = [Label(demo.CLASSES[action], Span(start, end)) for start, end, action in events]
        return Source(name, "the demo generator", partial(iter, [clip]), labels, name, side)

    return [source(subject, side) for side, subjects in _SIDES.items() for subject in subjects]
