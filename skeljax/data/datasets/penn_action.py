"""Penn Action (Zhang, Zhu and Derpanis, ICCV 2013). Each file says which side it is on."""

from functools import partial
from pathlib import Path

from skeljax.data.catalogue import Catalogue, Listing, read_file
from skeljax.data.datasets.published import (
    dataset_files,
    refuse_folds,
    self_describing,
    split_of_size,
)
from skeljax.data.readers import penn_action
from skeljax.data.readers.matlab import load_arrays
from skeljax.data.sources import by_id
from skeljax.errors import UserError
from skeljax.settings import Reading

CLASSES = (
    "baseball_pitch", "baseball_swing", "bench_press", "bowl", "clean_and_jerk", "golf_swing",
    "jump_rope", "jumping_jacks", "pullup", "pushup", "situp", "squat", "strum_guitar",
    "tennis_forehand", "tennis_serve",
)  # fmt: skip


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("Penn Action", fold)
    if source is None:
        raise UserError(
            "Penn Action is not downloaded automatically. Get it from "
            "https://dreamdragon.github.io/PennAction/ and give its folder 'labels' as --source."
        )
    files = dataset_files("Penn Action", source, r"\d{4}\.mat", "labels/0001.mat")

    def list_clips() -> Listing:
        entries = [
            self_describing(file, _describe, partial(read_file, penn_action.read, file, reading))
            for file in by_id((file.stem, file) for file in files).values()
        ]
        return Listing(CLASSES, entries)

    return Catalogue("penn_action", files, list_clips, partial(split_of_size, (1258, 1068)))


def _describe(data: bytes) -> tuple[int, str]:
    match [array.ravel().tolist() for array in load_arrays(data, ["action", "train"])]:
        case [[str(action)], [int(flag) | float(flag)]] if action in CLASSES and abs(flag) == 1:
            return CLASSES.index(action), "train" if flag == 1 else "test"
    raise UserError("'action' must be one of Penn Action's 15 classes, and 'train' 1 or -1.")
