"""Which clips a user has, and their labels: from class folders, an index or a class column."""

import collections
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from skeljax.data.datasets.spans import Span, SpanColumns
from skeljax.data.groups import COPY_MARK, PEOPLE
from skeljax.data.labels import composed, is_missing
from skeljax.data.readers import formats, mediapipe, runs
from skeljax.data.readers.table import Table, column_key
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "eval"), "validation"),
}
_FILE = ("file", "filename", "filepath", "path", "clip", "video")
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
_NOT_POSES = re.compile(r".*\.(mp4|avi|mov|mkv|webm|jpe?g|png|gif|md|ini|py|ipynb)", re.IGNORECASE)


class Labelled(NamedTuple):
    path: Path  # a file, or a folder of OpenPose frames
    name: str  # the path below the source
    label: str
    side: str = ""
    subject: str = ""
    span: Span = Span()
    row: str = ""  # where an index lists it, or a table holds it
    lines: tuple[int, int] | None = None  # the first and the last, in a table of several clips
    take: str = ""  # the recording that such a table says it is from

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


def from_folders(
    source: Path, files: list[SourceFile], reading: Reading
) -> tuple[list[Labelled], dict[str, str]]:
    """The clips in [SIDE/]CLASS/[SUBJECT/]CLIP, and why other files are left out."""
    tops = {file.name.split("/")[0].lower() for file in files if "/" in file.name}
    sided = "train" in map(SIDES.get, tops) or (bool(tops) and tops <= SIDES.keys())
    clips: dict[str, Labelled] = {}
    ignored = {}
    names = [PurePosixPath(file.name) for file in files]
    readable = {name.with_suffix("") for name in names if _is_readable(name)}
    are_frames: dict[PurePosixPath, bool] = {}
    for file, name in zip(files, names, strict=True):
        ending = name.suffix.lower()
        if _NOT_POSES.fullmatch(file.name) or (len(name.parts) == 1 and ending == ".json"):
            continue
        # Poses in a format that is not read are refused, unless they are here in another too.
        lost = (
            ending in formats.UNREAD and name.with_suffix("") not in readable and "/" in file.name
        )
        if not (_is_readable(name) or lost):
            ignored[file.name] = "not in a format of poses that can be read"
            continue
        side = SIDES.get(name.parts[0].lower(), "") if sided else ""
        if ending == ".json" and len(name.parts) > 2 + sided:
            if not are_frames.get(name.parent):
                are_frames[name.parent] = _is_openpose_frame(file)
            name = name.parent if are_frames[name.parent] else name
        folders = name.parts[sided:-1]
        if not folders or (sided and not side):
            place = "train/CLASS/ or test/CLASS/" if sided else "a folder named after its class"
            raise UserError(f"{file}: is not in {place}. Move it there, or out of {source}.")
        inner = folders[1:]
        if reading.keep_copies_together:
            inner = tuple(folder for folder in inner if not COPY_MARK.fullmatch(folder))
        subject = inner[0] if inner else ""
        clips[str(name)] = Labelled(source / name, str(name), folders[0], side, subject)
    if not clips:
        example = f" ({min(ignored)} is {ignored[min(ignored)]})" if ignored else ""
        raise UserError(
            f"{source}: holds no clip{example}. It needs a folder for each class, with a "
            f"{', '.join(formats.ENDINGS[:4])} file or an OpenPose folder for each clip."
        )
    return _without_lone_subject(list(clips.values())), ignored


def find_indexes(source: Path, files: list[SourceFile]) -> list[SourceFile]:
    """The source's CSV index, its train.csv and test.csv, or its tables with a class column."""
    tables = [file for file in files if re.fullmatch(r"[^/]*\.[ct]sv", file.name, re.IGNORECASE)]
    indexes: list[SourceFile] = []
    of_poses: list[SourceFile] = []
    errors = []
    for file in tables:
        try:
            table = open_labelled(Path(file.path))
            (of_poses if mediapipe.has_poses(table.header) else indexes).append(file)
        except UserError as error:
            errors.append(f"{file}: {error} A table beside the class folders must be an index.")
    if errors and not indexes:
        raise UserError(errors[0])
    if len(indexes) > 1 and any(file.stem.lower() not in SIDES for file in indexes):
        raise UserError(
            f"{source}: both {indexes[0].name} and {indexes[1].name} are indexes. Give the one to "
            "use as --source."
        )
    inner = [f for f in files if "/" in f.name and _is_readable(PurePosixPath(f.name))]
    if of_poses and inner and not indexes:
        raise UserError(
            f"{source}: holds both a table of labelled poses, {of_poses[0].name}, and files such "
            f"as {inner[0].name}. Give the table as --source, or move it away."
        )
    return indexes or of_poses


def from_indexes(paths: Sequence[Path], reading: Reading) -> list[Labelled]:
    """Rows without a split take it from the name of their index, if that is train.csv or so."""
    clips: dict[str, Labelled] = {}
    for path in paths:
        with errors_at(path):
            table = open_labelled(path)
            subject = table.column(*_SUBJECT, *_SUBJECT_TOO * reading.keep_copies_together)
            columns = [table.column(*runs.LABEL), table.column(*_SIDE), subject]
            listed = _runs if mediapipe.has_poses(table.header) else _listed
            for clip in listed(path, table, columns):
                if (other := clips.setdefault(clip.id, clip)) is not clip:
                    raise table.error(f"{clip.id} is listed again, after {other.row}. Remove one.")
    if not clips:
        raise UserError(f"{paths[0]}: lists no clip.")
    if len(sides := {bool(clip.side): clip for clip in clips.values()}) > 1:
        raise UserError(f"{sides[False].origin}: has no split. Fill it in for all rows or none.")
    return _without_lone_subject(list(clips.values()))


def _without_lone_subject(clips: list[Labelled]) -> list[Labelled]:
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


def _is_readable(name: PurePosixPath) -> bool:
    """Text files are notes, apart from SBU's skeleton_pos.txt."""
    ending = name.suffix.lower()
    return ending in formats.ENDINGS and (ending != ".txt" or "skeleton" in name.stem)


def _is_openpose_frame(file: SourceFile) -> bool:
    with errors_at(file):
        return file.size < 1 << 20 and bool(re.search(rb'(?i)"people"\s*:', file.read()))


def open_labelled(path: Path) -> Table:
    """An index, or a table of poses with a class column."""

    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        return not keys.isdisjoint(runs.LABEL) and (
            not keys.isdisjoint(_FILE) or mediapipe.has_poses(cells)
        )

    return Table(path, is_header, "the columns file and label, or with poses and a label")


def _listed(index: Path, table: Table, columns: list[int | None]) -> Iterator[Labelled]:
    file, spans = table.column(*_FILE), SpanColumns(table)
    for row in table:
        name, label, side, subject = (table.cell(row, column) for column in (file, *columns))
        if not name or is_missing(label):
            raise table.error(f"the {'label' if name else 'file'} is empty.")
        side, span = _side(index, side, table.line), spans.span(row)
        name = str(PurePosixPath(name.replace("\\", "/")))
        spellings = (name, composed(name), unicodedata.normalize("NFD", name))
        path = next(filter(os.path.exists, (index.parent / each for each in spellings)), None)
        if path is None:
            raise table.error(f"no file {name!r:.200}. Paths start from the folder of the index.")
        place = f"line {table.line} of {index.name}"
        yield Labelled(path, name, label, side, _subject(subject), span, place)


def _runs(path: Path, table: Table, columns: list[int | None]) -> list[Labelled]:
    """Rows without a class belong to no clip."""
    if columns[2] == table.column(*mediapipe.PERSON):
        columns = [*columns[:2], None]  # that column tells apart the bodies in a frame
    clips = []
    for (label, side, subject, take), first, last in runs.runs(
        table, [*columns, table.column(*_TAKE)]
    ):
        if not is_missing(label):
            clip = Labelled(path, path.name, label, _side(path, side, first), _subject(subject))
            place = f"lines {first} to {last}"
            clips.append(clip._replace(row=place, lines=(first, last), take=take))
    if 2 * sum(clip.lines[0] == clip.lines[1] for clip in clips if clip.lines) > len(clips):
        raise UserError(
            "most of its rows differ from the next in class or recording, so they are still poses "
            "or have been shuffled. An action needs the consecutive frames of a clip."
        )
    return clips


def _side(table: Path, cell: str, line: int) -> str:
    if cell and cell.lower() not in SIDES:
        raise UserError(f"line {line}: the split {cell!r} is not train, val or test.")
    return SIDES.get((cell or table.stem).lower(), "")


def _subject(cell: str) -> str:
    return "" if is_missing(cell) else composed(cell)
