"""The generated dataset, which needs no download. It is tested on bodies unseen in training."""

from functools import partial
from pathlib import Path

from skeljax.data import demo
from skeljax.data.catalogue import Catalogue, Entry, Listing
from skeljax.data.datasets.published import refuse_folds
from skeljax.errors import UserError
from skeljax.settings import Reading

NOTE = (
    "The demo data is generated, not recorded. For real data, name a dataset and its files: "
    "--config=configs/tefv.py:utd_mhad --source=PATH."
)


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("The demo dataset", fold)
    if source is not None:
        raise UserError(
            f"--source={source} was given, but the demo dataset is generated and reads no files. "
            "Name the dataset that the source holds, as in --config=configs/tefv.py:utd_mhad, or "
            "tefv.py:custom for your own."
        )
    return Catalogue("demo", [], _list_clips, version=str(demo.VERSION))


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
        for side, subjects in [("train", demo.TRAIN_SUBJECTS), ("test", demo.TEST_SUBJECTS)]
        for subject in subjects
        for action in range(len(demo.CLASSES))
        for take in range(demo.TAKES)
    ]
    return Listing(demo.CLASSES, entries, notes=[NOTE])
