"""A user's recordings, labelled by an index, by BORIS's events or by a column of their own."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import video
from skeljax.data.archives import unpacked
from skeljax.data.datasets import labelled
from skeljax.data.datasets.labelled import Labelled, LabelledRows
from skeljax.data.datasets.own_clips import ClipReader
from skeljax.data.datasets.spans import runs_of
from skeljax.data.labels import composed, name_key, natural
from skeljax.data.readers import description, formats, sheets
from skeljax.data.readers.headers import PoseTable
from skeljax.data.sources import find_files
from skeljax.data.untrimmed.sources import Corpus, Label, Source
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

BYSTANDERS = 8  # the most bodies without labels that are kept beside those with them
_WANTED = "an index with the columns file, label, start and end, or poses with a label column"
_NOBODY = "no focal subject"  # as BORIS writes it


class _Found(NamedTuple):
    """A recording, before it is known whether labels belong to people."""

    id: str
    rows: Sequence[Labelled]  # that name it
    labels: Sequence[Label]
    read: Callable[..., Iterator[Clip]]  # It takes `individuals`.
    individuals: Callable[[], Sequence[str]]


def corpus(source: Path | None, reading: Reading, expected: Skeleton | None = None) -> Corpus:
    """`expected` is a model's skeleton, which settles a layout that the files leave open."""
    if source is None:
        raise UserError(f"Give your recordings as --source: {_WANTED}.")
    source = unpacked(source)
    files = [file for file in find_files(source) if not file.member]
    if not (files := labelled.find_indexes(source, files, reading, expected)):
        raise UserError(f"{source}: holds no timed labels. It needs {_WANTED}.")
    paths = [Path(file.path) for file in files]
    if isinstance(labelled.open_labelled(paths[0], reading, expected), PoseTable):
        find = partial(_in_tables, paths, reading, expected)
    else:
        rows = [row for path in paths for row in labelled.listed(path, reading, expected)]
        if not rows:
            raise UserError(f"{paths[0]}: lists no action.")
        expected = expected or video.usual_skeleton([row.path for row in rows], reading)
        find = partial(_in_index, rows, reading, expected)
        paths += dict.fromkeys(row.path for row in rows)
        files = [file for path in paths for file in find_files(path)]
    version = repr(load_skeleton(reading.skeleton).tree) if reading.skeleton else ""
    if expected is None:
        tables = (path for path in paths if path.suffix.lower() in sheets.ENDINGS)
        description.refuse_unknown(reading.columns, tables)
    by_columns = reading.columns and any(formats.takes_columns(path, reading) for path in paths)
    uses = ["fps", *["columns"] * bool(by_columns)]
    if any(map(video.is_video, paths)):
        uses.append("video")
        version += video.identity(reading)

    def list_sources() -> Sequence[Source]:
        video.extract(paths, reading)
        return _sources(find())

    return Corpus("custom", files, list_sources, version, uses=uses)


def _in_index(
    rows: Sequence[Labelled], reading: Reading, expected: Skeleton | None
) -> list[_Found]:
    by_file = collections.defaultdict(list)
    for row in sorted(rows, key=lambda row: natural(row.name)):
        by_file[row.path].append(
            row._replace(subject="") if name_key(row.subject) == _NOBODY else row
        )
    # The column that usually names a recording's performer may tell its bodies apart instead.
    named = (row for own in by_file.values() for row in own if row.subject)
    names_bodies = not any(row.body for row in rows) and (
        any(len({name_key(row.subject) for row in own} - {""}) > 1 for own in by_file.values())
        or any(_names_a_body(row, reading, expected) for row in itertools.islice(named, 1))
    )
    found = []
    for path, own in by_file.items():
        if len(own) > 1 and (unclear := [row for row in own if row.span.is_open]):
            raise UserError(f"{unclear[0].origin}: an action needs both a start and an end.")
        if names_bodies:
            own = [row._replace(subject="", body=row.subject) for row in own]
        labels = [Label(row.label, row.span, row.body, row.row) for row in own]
        timed = dataclasses.replace(reading, fps=max(row.span.fps for row in own) or reading.fps)
        read = partial(formats.chunks, path, timed, expected, timed=True)
        names = partial(formats.individuals, path, reading, expected)
        found.append(_Found(composed(own[0].name), own, labels, read, names))
    return found


def _names_a_body(row: Labelled, reading: Reading, expected: Skeleton | None) -> bool:
    """Whether the subject is one of the file's several bodies. A number could be either."""
    if row.subject.isdecimal():
        return False
    with errors_at(row.origin):
        names = formats.individuals(row.path, reading, expected)
    return len(names) > 1 and name_key(row.subject) in map(name_key, names)


def _in_tables(paths: Sequence[Path], reading: Reading, expected: Skeleton | None) -> list[_Found]:
    found, reader = [], ClipReader([], reading, expected)
    for path in paths:
        recordings = [
            (rows.recording, *_labels_in(rows))
            for rows in labelled.labelled_rows(path, reading, expected)
        ]
        for (one, _, these), (other, _, those) in itertools.pairwise(recordings):
            is_same = (one.take, one.side) == (other.take, other.side)
            if is_same and one.subject in (other.subject, *these) and set(these).isdisjoint(those):
                raise UserError(
                    f"{other.origin}: the frames start again with another person. If these people "
                    "were recorded together, sort the rows by frame. If not, call their column "
                    "subject."
                )
        for row, labels, bodies in recordings:
            name = row.id if len(recordings) > 1 else composed(row.name)
            found.append(_Found(name, [row], labels, partial(reader.pieces, row), bodies.copy))
    return found


def _labels_in(rows: LabelledRows) -> tuple[list[Label], list[str]]:
    """A table's labels and its bodies. A cell may hold several labels, as in `walk|talk`."""
    cells, kinds = np.unique(rows.labels, return_inverse=True)
    parts = [{name.strip() for name in cell.split("|")} - {""} for cell in cells]
    bodies = list(dict.fromkeys(rows.bodies))
    differ = ((np.diff(rows.frames) == 0) & (np.diff(kinds) != 0)).any()
    labels = []
    for body in bodies if differ else [""]:
        own = rows.bodies == body if differ else slice(None)
        for name in sorted(set().union(*parts)):
            marked = np.array([name in each for each in parts])[kinds[own]]
            labels += [Label(name, span, body) for span in runs_of(rows.frames[own], marked)]
    return labels, bodies


def _sources(found: Sequence[_Found]) -> list[Source]:
    if len(sides := {bool(row.side): row for each in found for row in each.rows}) > 1:
        raise UserError(f"{sides[False].origin}: has no split. Fill it in for all rows or none.")
    subjects = _subjects(found)
    people = {name_key(label.person) for each in found for label in each.labels} - {""}
    sources = []
    for each in found:
        first = each.rows[0]
        if other := next((row for row in each.rows if row.side != first.side), None):
            raise UserError(
                f"{other.origin}: is on another side of the split than in {first.row}. A recording "
                "is trained on or tested as a whole."
            )
        about = each.labels, subjects.get(first.recording, ""), first.side
        source = Source(each.id, str(first.path), each.read, *about)
        with errors_at(first.path):
            sources.append(_with_people(source, each, people) if people else source)
    return sources


def _subjects(found: Sequence[_Found]) -> dict[str, str]:
    """One name for recordings that share somebody, whether as their subject or as a named body."""
    rows = [
        each.rows[0]._replace(subject=name)
        for each in found
        for name in sorted({r.subject for r in each.rows} - {""} or {x.person for x in each.labels})
    ]
    pairs = zip(rows, labelled.groups(rows), strict=True)
    subjects = {row.recording: name.removeprefix("subject ") for row, name in pairs if row.subject}
    # A lone subject, or names such as mouse1 that every file has, leave nobody to hold out.
    most = max(collections.Counter(subjects.values()).values(), default=0)
    are_stated = any(row.subject for each in found for row in each.rows)
    return {} if most >= len(found) * (1 if are_stated else 0.8) else subjects


def _with_people(source: Source, found: _Found, labelled_anywhere: set[str]) -> Source:
    """Gives each named body a slot. One that has labels in no recording is only a bystander."""
    names = {name_key(name): name for name in found.individuals() if name}
    for label in found.labels:
        if label.person and name_key(label.person) not in names:
            known = f"Its own are {', '.join(names.values()):.200}" if names else "It names none"
            raise UserError(
                f"has no body called {label.person!r} ({label.row}). {known}. Use the names or "
                "ids of tracked poses in the labels, or add them in a column called body."
            )
    scored = [key for key in names if key in labelled_anywhere] or list(names)
    if not scored:
        raise UserError("does not name its bodies, but labels belong to named ones.")
    others = [key for key in names if key not in scored][:BYSTANDERS]
    read = partial(found.read, individuals=[names[key] for key in (*scored, *others)])
    people = [names[key] for key in scored] + [""] * len(others)
    return dataclasses.replace(source, read=read, people=people)
