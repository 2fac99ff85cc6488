"""PRECOG (Jardim, 2016): untrimmed Kinect recordings of punches and kicks, labelled by its authors.

It has no published protocol. Ours trains on the odd performers and tests on the even ones.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Catalogue, Entry, Listing
from skeljax.data.datasets.published import dataset_files, refuse_folds
from skeljax.data.datasets.spans import runs_of
from skeljax.data.download import download
from skeljax.data.sources import SourceFile, by_id
from skeljax.data.untrimmed.sources import Corpus, Label, Source
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

URL = "https://github.com/DavidJardim/precog_dataset_16/archive/1ff2c9d.zip"
CLASSES = (
    "right punch", "left punch", "front right kick", "front left kick", "side right kick",
    "side left kick", "back fist", "elbow strike",
)  # fmt: skip
RECORDINGS = 72
FPS = 30  # the Kinect's own rate, which the files do not state
_VALUES = 20 * 3 + 1


def read(data: bytes) -> tuple[Clip, list[Label]]:
    """A file's poses, and its actions. The class 0 is idle time."""
    rows: list[list[float]] = []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        cells = re.findall(r'[^\s;,|"]+', line)
        if not cells or not (rows or re.fullmatch(r"[-+.\deE]+", cells[0])):
            continue  # a blank row, a title or the header
        try:
            rows.append([*map(float, cells)])
        except ValueError as error:
            raise UserError(f"line {number}: {error!s:.80}.") from None
        if len(cells) != _VALUES or rows[-1][-1] not in range(len(CLASSES) + 1):
            raise UserError(
                f"line {number}: expected x, y and z of 20 joints, with decimal points, and then "
                f"a class from 0 to {len(CLASSES)}."
            )
    if not rows:
        raise UserError("the file has no row of numbers.")
    values = np.array(rows)
    clip = Clip(values[:, :-1].reshape(1, -1, 20, 3), load_skeleton("kinect20"), up="y", fps=FPS)
    return clip, [
        Label(name, span)
        for number, name in enumerate(CLASSES, 1)
        for span in runs_of(np.arange(len(values)), values[:, -1] == number)
    ]


def corpus(source: Path | None, reading: Reading) -> Corpus:
    """The whole recordings."""
    found = dataset_files("PRECOG", source or download(URL), r"Seq[1-6]_\d+\.csv", "Seq1_1.csv")
    # Of the whole repository, only the folder CSV is wanted.
    found = [file for file in found if "/CSV/" in f"/{file.name}"] or found
    files = by_id((file.stem.capitalize(), file) for file in found)
    notes = [f"This is a partial copy of PRECOG: {len(files)} of its {RECORDINGS} recordings."]
    return Corpus(
        "precog",
        found,
        lambda: [_source(*each) for each in files.items()],
        notes=notes * (len(files) < RECORDINGS),
    )


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    """Each action as a clip, for a classifier."""
    refuse_folds("PRECOG", fold)
    whole = corpus(source, reading)

    def entries() -> Iterator[Entry]:
        for recording in whole.list_sources():
            clip = next(recording.read())
            for label in recording.labels:
                cut = partial(clip.take, frames=slice(*label.span.places(clip)))
                about = recording.origin, cut, recording.subject, recording.side
                yield Entry(f"{recording.id}{label.span}", CLASSES.index(label.name), *about)

    return Catalogue(
        "precog", whole.files, lambda: Listing(CLASSES, [*entries()], notes=whole.notes)
    )


def _source(name: str, file: SourceFile) -> Source:
    with errors_at(file):
        clip, labels = read(file.read())
    performer = int(name.partition("_")[2])
    side = "train" if performer % 2 else "test"
    return Source(name, str(file), partial(iter, [clip]), labels, f"p{performer}", side)
