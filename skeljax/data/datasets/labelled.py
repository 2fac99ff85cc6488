"""Which clips a user has, and their labels: from an index, or from a table's class column."""

import collections
import itertools
import math
import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from skeljax.data import video
from skeljax.data.datasets.spans import Span, SpanColumns
from skeljax.data.groups import PEOPLE
from skeljax.data.labels import composed, is_missing
from skeljax.data.readers import description, formats, headers, pose_rows, runs, sheets
from skeljax.data.readers.blocks import blocks
from skeljax.data.readers.columns import LABEL, PERSON, has_poses, is_wide
from skeljax.data.readers.headers import PoseTable
from skeljax.data.readers.table import NoHeaderError, Table, column_key
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "eval"), "validation"),
}
_FILE = ("file", "filename", "filepath", "path", "clip", "video", "mediafile", "mediafilename")
_BODY = ("body", "bodyid", "track", "trackid")
_TAKE = tuple(
    noun + end
    for noun in (*_FILE, "take", "sequence", "seq", "sample", "trial", "recording")
    for end in ("", "id", "name", "no", "number")
)
_SIDE = ("split", "set", "subset")
_SUBJECT = ("subject", "subjectid", "performer", "participant", "actor", "person")
_SUBJECT_TOO = (
    *(noun + end for noun in PEOPLE for end in ("", "id", "name", "no", "num", "number", "code")),
    *(f"id{noun}" for noun in PEOPLE),
    *("pid", "uid", "sid", "individual", "individualid"),
)


class Labelled(NamedTuple):
    path: Path  # a file, or a folder with a file for each frame
    name: str  # the path below the source
    label: str
    side: str = ""
    subject: str = ""
    span: Span = Span()
    row: str = ""  # where an index lists it, or a table holds it
    lines: tuple[int, int] | None = None  # the first and the last, in a table of several clips
    take: str = ""  # the recording that such a table says it is from
    body: str = ""  # whose action it is, by the pose file's own name or id

    @property
    def id(self) -> str:
        part = "[lines {} to {}]".format(*self.lines) if self.lines else str(self.span)
        return composed(self.name) + part

    @property
    def recording(self) -> str:
        return (self.take or self.id) if self.lines else self.name

    @property
    def origin(self) -> str:
        return f"{self.path} ({self.row})" if self.row else str(self.path)


class LabelledRows(NamedTuple):
    """One recording in a table of poses with a class column. Arrays have an entry for each row."""

    recording: Labelled  # without a label
    frames: np.ndarray  # on the scale of its clips' `start` and `step`
    labels: np.ndarray  # text, which is "" where there is none
    bodies: np.ndarray  # the cells of a person column, or ""


def find_indexes(
    source: Path,
    files: list[SourceFile],
    reading: Reading | None = None,
    expected: Skeleton | None = None,
) -> list[SourceFile]:
    """The source's index, its train.csv and test.csv, or its tables with a class column."""
    tables = [
        file
        for file in files
        if "/" not in file.name and PurePosixPath(file.name).suffix.lower() in sheets.ENDINGS
    ]
    plain = [file for file in tables if file.name.lower().endswith((".csv", ".tsv"))]
    indexes: list[SourceFile] = []
    of_poses: list[SourceFile] = []
    errors = []
    for file in plain or tables:
        try:
            table = open_labelled(Path(file.path), reading or Reading(), expected)
            (of_poses if isinstance(table, PoseTable) else indexes).append(file)
        except UserError as error:
            if source.is_file() or not any("/" in other.name for other in files):
                errors.append(f"{file}: {error}")
            elif plain:  # Text files and workbooks may be notes.
                errors.append(f"{file}: {error} A table beside the class folders must be an index.")
    if errors and not indexes:
        raise UserError(errors[0])
    if len(indexes) > 1 and any(file.stem.lower() not in SIDES for file in indexes):
        raise UserError(
            f"{source}: both {indexes[0].name} and {indexes[1].name} are indexes. Give the one to "
            "use as --source."
        )
    endings = tuple(set(formats.ENDINGS) - {".txt", ".pkl", ".h5"})  # which may be anything
    inner = [file for file in files if "/" in file.name and file.name.lower().endswith(endings)]
    if of_poses and inner and not indexes:
        raise UserError(
            f"{source}: holds both a table of labelled poses, {of_poses[0].name}, and files such "
            f"as {inner[0].name}. Give the table, or their folder, as --source."
        )
    return indexes or of_poses


def from_indexes(
    paths: Sequence[Path], reading: Reading, expected: Skeleton | None = None
) -> list[Labelled]:
    """The clips of indexes that list each one once."""
    clips: dict[str, Labelled] = {}
    for path in paths:
        for clip in listed(path, reading, expected):
            if (other := clips.setdefault(clip.id, clip)) is not clip:
                raise UserError(
                    f"{path}: {clip.row.split(' of ')[0]}: {clip.id} is listed again, after "
                    f"{other.row}. Remove one."
                )
    if not clips:
        raise UserError(f"{paths[0]}: lists no clip.")
    if len(sides := {bool(clip.side): clip for clip in clips.values()}) > 1:
        raise UserError(f"{sides[False].origin}: has no split. Fill it in for all rows or none.")
    return without_lone_subject(list(clips.values()))


def listed(path: Path, reading: Reading, expected: Skeleton | None = None) -> list[Labelled]:
    """An index's rows as they are, or the runs of a class in a table of poses.

    Rows without a split take it from the name of their table, if that is train.csv or so.
    """
    with errors_at(path):
        table = open_labelled(path, reading, expected)
        if isinstance(table, PoseTable):
            return _clips_in(path, table, reading)
        return list(_rows_of_index(path, table, reading))


def labelled_rows(
    path: Path, reading: Reading, expected: Skeleton | None = None
) -> Iterator[LabelledRows]:
    """The whole recordings in a table of poses with a class column, with each row's class."""
    with errors_at(path):
        poses = headers.open_poses(path, reading, expected)
        keys = poses.table.column(*LABEL), poses.table.column(*PERSON)
        chosen = poses.columns.select(reading, expected) if is_wide(poses.table.header) else None
        for recording in list(_runs(path, poses, reading, None)):
            assert recording.lines
            part = poses.part(*recording.lines)
            timed = pose_rows.timeline_of(part, chosen)
            rows = [
                (timed.frames(block), *(block.cells(key).each(_filled, object) for key in keys))
                for block in blocks(part.table, [*part.clocks, *keys])
            ]
            yield LabelledRows(recording, *map(np.concatenate, zip(*rows, strict=True)))


def without_lone_subject(clips: list[Labelled]) -> list[Labelled]:
    """Data of one person can only be split by clip."""
    alone = len({clip.subject for clip in clips}) == 1
    return [clip._replace(subject="") for clip in clips] if alone else clips


def groups(clips: Sequence[Labelled]) -> list[str]:
    """One name for clips that are connected through subjects or recordings; "" for a lone clip."""
    from scipy.cluster.hierarchy import DisjointSet

    subjects = [f"subject {clip.subject.casefold()}" if clip.subject else "" for clip in clips]
    recordings = [f"recording {clip.recording}" for clip in clips]
    connected = DisjointSet([*filter(None, subjects), *recordings])
    for subject, recording in zip(subjects, recordings, strict=True):
        connected.merge(subject or recording, recording)
    uses = collections.Counter(recordings)
    return [
        connected[recording] if subject or uses[recording] > 1 else ""
        for subject, recording in zip(subjects, recordings, strict=True)
    ]


def overlap_notes(clips: Sequence[Labelled | None], test: np.ndarray) -> list[str]:
    """A sentence if test clips share frames of a recording with training clips."""
    trained = collections.defaultdict(list)
    for clip, tested in zip(clips, test, strict=True):
        if clip and not clip.lines and not tested:
            trained[clip.name].append((clip.span.start, clip.span.end or math.inf))
    spans = {name: np.transpose(ranges) for name, ranges in trained.items()}
    overlapping = [
        clip.id
        for clip, tested in zip(clips, test, strict=True)
        if clip and tested and clip.name in spans
        for starts, ends in [spans[clip.name]]
        if ((starts < (clip.span.end or math.inf)) & (clip.span.start < ends)).any()
    ]
    if not overlapping:
        return []
    return [
        f"Test clips that share frames with a training clip: {len(overlapping):,} of "
        f"{sum(test):,}, such as {overlapping[0]}."
    ]


def open_labelled(
    path: Path, reading: Reading, expected: Skeleton | None = None
) -> Table | PoseTable:
    """An index, or a table of poses with a class column."""

    def is_header(cells: list[str]) -> bool:
        cells = description.renamed(cells, reading.columns)
        keys = set(map(column_key, cells))
        return has_poses(cells) or not (keys.isdisjoint(LABEL) or keys.isdisjoint(_FILE))

    try:
        table = Table(path, is_header, "the columns file and label, or with poses and a label")
        table.header = description.renamed(table.header, reading.columns)
        # A table of clips may have a column for their videos too.
        is_listed = len(table.header) == len(description.headings(reading.columns))
        if not (has_poses(table.header) or is_listed or len(headers.numbered(table.header)) > 20):
            return table
        poses = headers.open_poses(path, reading, expected)
    except NoHeaderError as error:
        try:
            poses = headers.open_poses(path, reading, expected)
        except NoHeaderError:
            raise error from None
    if poses.table.column(*LABEL) is None:
        raise UserError(
            "holds poses, but no column called class or label. Name that column with "
            f"{description.SETTING}=HEADING=class, or keep each clip in its class's folder."
        )
    return poses


def _subject_column(table: Table, reading: Reading, but: Sequence[str] = ()) -> int | None:
    names = (*_SUBJECT, *_SUBJECT_TOO * reading.keep_copies_together)
    return table.column(*(name for name in names if name not in but))


def _rows_of_index(index: Path, table: Table, reading: Reading) -> Iterator[Labelled]:
    columns = [table.column(*names) for names in (_FILE, LABEL, _SIDE, _BODY)]
    columns, spans = [*columns, _subject_column(table, reading)], SpanColumns(table)
    for row in table:
        name, label, side, body, subject = (table.cell(row, column) for column in columns)
        if not name or is_missing(label):
            raise table.error(f"the {'label' if name else 'file'} is empty.")
        side, span = _side(index, side, table.line), spans.span(row)
        if not (found := _located(index, PurePosixPath(name.replace("\\", "/")))):
            raise table.error(f"no file {name!r:.200}. Paths start from the folder of the index.")
        place = f"line {table.line} of {index.name}"
        yield Labelled(*found, label, side, _filled(subject), span, place, body=_filled(body))


def _located(index: Path, name: PurePosixPath) -> tuple[Path, str] | None:
    """A listed file, and its name. For a video that is not there, its poses may be."""
    names = [name]
    if video.is_video(name):
        # Annotation tools write the path that the video had on the annotator's computer.
        stems = [name, PurePosixPath(name.name)]
        names = [stem.with_suffix(end) for stem in stems for end in (name.suffix, *formats.ENDINGS)]
    for each in map(str, names):
        for spelling in (each, composed(each), unicodedata.normalize("NFD", each)):
            if os.path.exists(path := index.parent / spelling) and path != index:  # noqa: PTH110
                return path, each
    return None


def _runs(path: Path, poses: PoseTable, reading: Reading, label: int | None) -> Iterator[Labelled]:
    table = poses.table
    subject = _subject_column(table, reading, but=PERSON)
    # An image column tells the frames apart, and so may `sample` beside another column.
    names = [name for name in _TAKE if table.column(name) not in (None, poses.clocks.image)]
    takes = [table.column(name) for name in names if name == names[0] or "sample" not in name]
    keys = [label, table.column(*_SIDE), *(takes or [None])]
    found = list(runs.runs(poses, [*keys, subject]))
    if subject is None and (person := _subject_column(table, reading)) is not None:
        # A person column tells apart the bodies of a clip, unless each clip and take has one.
        by_person = list(itertools.islice(runs.runs(poses, [*keys, person]), len(found) + 1))
        pairs = {(run.cells[2], run.cells[-1]) for run in by_person if run.cells[2]}
        if len(by_person) == len(found) and len(pairs) == len(dict(pairs)):
            found = by_person
    for run in found:
        name, side, recording, *_, who = run.cells
        clip = Labelled(path, path.name, name, _side(path, side, run.first), _filled(who))
        place = f"lines {run.first} to {run.last}"
        yield clip._replace(row=place, lines=(run.first, run.last), take=recording)


def _clips_in(path: Path, poses: PoseTable, reading: Reading) -> list[Labelled]:
    """Rows without a class belong to no clip."""
    found = _runs(path, poses, reading, poses.table.column(*LABEL))
    clips = [clip for clip in found if not is_missing(clip.label)]
    if 2 * sum(clip.lines[0] == clip.lines[1] for clip in clips if clip.lines) > len(clips):
        raise UserError(
            "most of its rows differ from the next in class or recording, so they are still poses "
            "or have been shuffled. An action needs the consecutive frames of a clip. If a column "
            f"such as sequence only counts rows, skip it with {description.SETTING}=sequence=-."
        )
    return clips


def _side(table: Path, cell: str, line: int) -> str:
    if cell and cell.lower() not in SIDES:
        raise UserError(f"line {line}: the split {cell!r} is not train, val or test.")
    return SIDES.get((cell or table.stem).lower(), "")


def _filled(cell: str) -> str:
    return "" if is_missing(cell) else composed(cell)
