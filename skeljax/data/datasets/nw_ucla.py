"""Northwestern-UCLA (Wang, Nie, Xia, Wu and Zhu, CVPR 2014). Views 1 and 2 train, view 3 tests."""

from functools import partial
from pathlib import Path

from skeljax.data.catalogue import Catalogue, Listing, read_file
from skeljax.data.datasets.published import (
    dataset_files,
    refuse_folds,
    self_describing,
    split_of_size,
)
from skeljax.data.download import download
from skeljax.data.readers import nw_ucla
from skeljax.data.readers.json_values import json_object
from skeljax.data.sources import by_id
from skeljax.errors import UserError
from skeljax.settings import Reading

URL = "https://www.dropbox.com/s/10pcm4pksjy6mkq/all_sqe.zip?dl=1"
CLASSES = (
    "pick up with one hand", "pick up with two hands", "drop trash", "walk around", "sit down",
    "stand up", "donning", "doffing", "throw", "carry",
)  # fmt: skip
_NAME = r"a\d\d_s\d\d_e\d\d_v0[123]\.json"


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("NW-UCLA", fold)
    files = dataset_files("NW-UCLA", source or download(URL), _NAME, "a01_s01_e00_v01.json")

    def list_clips() -> Listing:
        entries = []
        for clip_id, file in by_id((file.stem.lower(), file) for file in files).items():
            view = clip_id[-3:]
            read = partial(read_file, nw_ucla.read, file, reading)
            entries.append(self_describing(file, partial(_describe, view), read, view))
        return Listing(CLASSES, entries)

    return Catalogue("nw_ucla", files, list_clips, partial(split_of_size, (1020, 464)))


def _describe(view: str, data: bytes) -> tuple[int, str]:
    label = str(json_object(data).get("label"))
    if label not in [str(number + 1) for number in range(len(CLASSES))]:
        raise UserError(f"'label' is {label[:30]}, not a number from 1 to {len(CLASSES)}.")
    return int(label) - 1, "test" if view == "v03" else "train"
