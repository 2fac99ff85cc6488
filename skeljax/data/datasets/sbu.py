"""SBU Kinect Interaction (Yun, Honorio, Chattopadhyay, Berg and Samaras, CVPR Workshops 2012).

Each of five folds tests on some pairs of people, and trains on the others.
"""

from functools import partial
from pathlib import Path

import numpy as np

from skeljax.data.catalogue import Catalogue, Entry, Index, Listing, Split, read_file
from skeljax.data.datasets.published import copy_notes, dataset_files
from skeljax.data.readers import sbu
from skeljax.data.sources import SourceFile, by_id
from skeljax.errors import UserError
from skeljax.settings import Reading

CLASSES = ("approach", "depart", "kick", "push", "shake hands", "hug", "exchange", "punch")
FOLDS = {
    1: ("s01s02", "s03s04", "s05s02", "s06s04"),
    2: ("s02s03", "s02s07", "s03s05", "s05s03"),
    3: ("s01s03", "s01s07", "s07s01", "s07s03"),
    4: ("s02s01", "s02s06", "s03s02", "s03s06"),
    5: ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
}
_TEST_CLIPS = {1: 55, 2: 52, 3: 56, 4: 54, 5: 65}
_NAME = r"s\d\ds\d\d(?:\.zip)?/0[1-8]/\d+/skeleton_pos\.txt"


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    if fold not in FOLDS:
        raise UserError(f"SBU has the folds 1 to {len(FOLDS)}, and no fold {fold}.")
    if source is None:
        raise UserError(
            "SBU Kinect Interaction is not downloaded automatically. Get its clean version from "
            "its authors at Stony Brook University, and give the archives' folder as --source."
        )
    files = dataset_files("SBU", source, _NAME, "s01s02/01/001/skeleton_pos.txt")

    def list_clips() -> Listing:
        entries = []
        for clip_id, file in by_id((_clip_id(file), file) for file in files).items():
            pair, action, _ = clip_id.split("_")
            read = partial(read_file, sbu.read, file, reading)
            entries.append(Entry(clip_id, int(action) - 1, str(file), read, pair))
        return Listing(CLASSES, entries)

    return Catalogue("sbu", files, list_clips, partial(_split, fold))


def _clip_id(file: SourceFile) -> str:
    pair, action, take = file.name.lower().split("/")[-4:-1]
    return f"{pair.removesuffix('.zip')}_{action}_{take}"


def _split(fold: int, index: Index) -> Split:
    test = np.isin(index.groups, FOLDS[fold])
    sizes = sum(_TEST_CLIPS.values()) - _TEST_CLIPS[fold], _TEST_CLIPS[fold]
    notes = copy_notes((~test).sum(), test.sum(), sizes)
    return Split(~test, test, notes=notes, folds=len(FOLDS))
