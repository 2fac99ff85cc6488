"""What the published datasets share: finding their files, and noticing that some are absent."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Entry, Index, Repaired, Split
from skeljax.data.sources import SourceFile, find_files
from skeljax.errors import UserError


def dataset_files(title: str, source: Path, pattern: str, example: str) -> list[SourceFile]:
    files = find_files(source, pattern)
    if not files:
        raise UserError(
            f"{source}: holds no file of {title}, such as {example}. Give --source the dataset's "
            "zip archive, or the folder that it unpacks to."
        )
    return files


def copy_notes(train: int, test: int, sizes: tuple[int, int]) -> list[str]:
    """A sentence, unless the numbers of training and test clips are the protocol's `sizes`."""
    if (train, test) == sizes:
        return []
    kind = "a partial copy" if train < sizes[0] or test < sizes[1] else "not the published copy"
    return [
        f"This is {kind} of the dataset: {train:,} training and {test:,} test clips, where the "
        f"protocol has {sizes[0]:,} and {sizes[1]:,}. Results do not compare with published ones."
    ]


def split_of_size(sizes: tuple[int, int], index: Index) -> Split:
    """With `functools.partial`, the split as listed, of a protocol with these sizes."""
    train, test = index.sides == "train", index.sides == "test"
    return Split(train, test, notes=copy_notes(train.sum(), test.sum(), sizes))


def refuse_folds(title: str, fold: int) -> None:
    if fold != 1:
        raise UserError(f"{title} has one split, so there is no fold {fold}. Leave fold at 1.")


def self_describing(
    file: SourceFile,
    describe: Callable[[bytes], tuple[int, str]],
    read: Callable[[], Clip | Repaired],
    group: str = "",
) -> Entry:
    """The entry of a file that holds its own label. `describe` gives the label and the side."""
    try:
        label, side = describe(file.read())
    except UserError as error:
        # Reading fails instead, so that all bad files are reported together.
        label, side, read = 0, "", partial(_refuse, str(error))
    return Entry(file.stem.lower(), label, str(file), read, group, side)


def _refuse(message: str) -> Clip:
    raise UserError(message)


def facts(name: str) -> Any:
    """A JSON file that ships beside this module."""
    return json.loads(Path(__file__).with_name(name).read_bytes())
