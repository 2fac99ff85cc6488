"""UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015). Odd subjects train, even subjects test."""

import re
from functools import partial
from pathlib import Path

from skeljax.data.catalogue import Catalogue, Entry, Listing, read_file
from skeljax.data.datasets.published import dataset_files, refuse_folds, split_of_size
from skeljax.data.download import download
from skeljax.data.readers import utd_mhad
from skeljax.data.sources import by_id
from skeljax.settings import Reading

URL = "https://personal.utdallas.edu/~kehtar/UTD-MAD/Skeleton.zip"
CLASSES = (
    "swipe left", "swipe right", "wave", "clap", "throw", "cross arms", "basketball shoot",
    "draw x", "draw circle clockwise", "draw circle anticlockwise", "draw triangle", "bowling",
    "boxing", "baseball swing", "tennis swing", "arm curl", "tennis serve", "push", "knock",
    "catch", "pick up and throw", "jog", "walk", "sit to stand", "stand to sit", "lunge", "squat",
)  # fmt: skip
_NAME = r"a(?:[1-9]|1\d|2[0-7])_s\d+_t\d+_skeleton\.mat"


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("UTD-MHAD", fold)
    files = dataset_files("UTD-MHAD", source or download(URL), _NAME, "a1_s1_t1_skeleton.mat")

    def list_clips() -> Listing:
        entries = []
        for clip_id, file in by_id((file.stem.lower(), file) for file in files).items():
            action, subject, _ = map(int, re.findall(r"\d+", clip_id))
            read = partial(read_file, utd_mhad.read, file, reading)
            side = "train" if subject % 2 else "test"
            entries.append(Entry(clip_id, action - 1, str(file), read, f"s{subject}", side))
        return Listing(CLASSES, entries)

    return Catalogue("utd_mhad", files, list_clips, partial(split_of_size, (431, 430)))
