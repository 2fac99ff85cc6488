"""A user's recordings, labelled by an index, by BORIS's events or by a column of their own."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from skeljax.data.datasets import labelled
from skeljax.data.datasets.labelled import Labelled
from skeljax.data.labels import composed, natural
from skeljax.data.readers import formats
from skeljax.data.sources import SourceFile, find_files
from skeljax.data.untrimmed.sources import Corpus, Label, Source
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

_WANTED = "an index with the columns file, label, start and end, or poses with a label column"


def corpus(source: Path | None, reading: Reading, expected: Skeleton | None = None) -> Corpus:
    """`expected` is a model's skeleton, which settles a layout that the files leave open."""
    if source is None:
        raise UserError(f"Give your recordings as --source: {_WANTED}.")
    tables = labelled.find_indexes(source, [file for file in find_files(source) if not file.member])
    if not tables:
        raise UserError(f"{source}: holds no timed labels. It needs {_WANTED}.")
    rows = labelled.from_indexes([Path(table.path) for table in tables], reading)
    rows = sorted(rows, key=lambda row: natural(row.name))
    sources = [
        _source([*own], reading, expected) for _, own in itertools.groupby(rows, lambda r: r.name)
    ]
    files = [file for row in {r.name: r for r in rows}.values() for file in _files(row)]
    version = repr(load_skeleton(reading.skeleton).tree) if reading.skeleton else ""
    return Corpus("custom", [*tables, *files], lambda: sources, version)


def _files(row: Labelled) -> list[SourceFile]:
    return find_files(row.path) if row.path.is_dir() else [SourceFile.on_disk(row.path, row.name)]


def _source(rows: Sequence[Labelled], reading: Reading, expected: Skeleton | None) -> Source:
    first = rows[0]
    if other := next((row for row in rows if row.side != first.side), None):
        raise UserError(
            f"{other.origin}: is on another side of the split than in {first.row}. A recording "
            "is trained on or tested as a whole."
        )
    read = partial(formats.chunks, first.path, reading, expected, timed=True)
    labels = [Label(row.label, row.span, row=row.row) for row in rows]
    return Source(composed(first.name), str(first.path), read, labels, first.subject, first.side)
