"""Which clips a user has, and their labels: from class folders, or from a CSV index."""

import collections
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from skeljax.data.groups import COPY_MARK, PEOPLE
from skeljax.data.labels import composed, is_missing
from skeljax.data.readers import formats
from skeljax.data.readers.table import Table, column_key
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError, blaming
from skeljax.settings import Reading

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "eval"), "validation"),
}
_FILE = ("file", "filename", "filepath", "path", "clip", "video")
_LABEL = ("label", "class", "classname", "action", "category")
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
    start: int = 0
    end: int | None = None  # the frame after the last
    row: str = ""  # where an index lists it

    @property
    def id(self) -> str:
        whole = not self.start and self.end is None
        return composed(self.name) + ("" if whole else f"[{self.start}:{self.end or ''}]")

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
    """The source's own CSV index, or its train.csv and test.csv."""
    tables = [file for file in files if re.fullmatch(r"[^/]*\.[ct]sv", file.name, re.IGNORECASE)]
    indexes, errors = [], []
    for file in tables:
        try:
            _open_index(Path(file.path))
            indexes.append(file)
        except UserError as error:
            errors.append(f"{file}: {error} A table beside the class folders must be an index.")
    if errors and not indexes:
        raise UserError(errors[0])
    if len(indexes) > 1 and any(file.stem.lower() not in SIDES for file in indexes):
        raise UserError(
            f"{source}: both {indexes[0].name} and {indexes[1].name} are indexes. Give the one to "
            "use as --source."
        )
    return indexes


def from_indexes(paths: Sequence[Path], reading: Reading) -> list[Labelled]:
    """Rows without a split take it from the name of their index, if that is train.csv or so."""
    clips: dict[str, Labelled] = {}
    for path in paths:
        with blaming(path):
            table = _open_index(path)
            columns = [table.column(*names) for names in (_FILE, _LABEL, _SIDE)]
            columns.append(table.column(*_SUBJECT, *_SUBJECT_TOO * reading.keep_copies_together))
            columns += [
                table.column("start", "startframe", "framestart"),
                table.column("end", "endframe", "frameend", "stop"),
            ]
            for row in table:
                clip = _listed_clip(path, table, row, columns)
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
    recordings = [f"recording {clip.name}" for clip in clips]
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
        if clip and not tested:
            trained[clip.name].append((clip.start, clip.end or math.inf))
    spans = {name: np.transpose(ranges) for name, ranges in trained.items()}
    overlapping = [
        clip.id
        for clip, tested in zip(clips, test, strict=True)
        if clip and tested and clip.name in spans
        for starts, ends in [spans[clip.name]]
        if ((starts < (clip.end or math.inf)) & (clip.start < ends)).any()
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
    with blaming(file):
        return file.size < 1 << 20 and bool(re.search(rb'(?i)"people"\s*:', file.read()))


def _open_index(path: Path) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        return not keys.isdisjoint(_FILE) and not keys.isdisjoint(_LABEL)

    return Table(path, is_header, "the columns file and label")


def _listed_clip(index: Path, table: Table, row: list[str], columns: list[int | None]) -> Labelled:
    name, label, side, subject = (table.cell(row, column) for column in columns[:4])
    if not name or is_missing(label):
        raise table.error(f"the {'label' if name else 'file'} is empty.")
    if side and side.lower() not in SIDES:
        raise table.error(f"the split {side!r} is not train, val or test.")
    start, end = (
        table.frame(row, column) if column is not None and table.cell(row, column) else None
        for column in columns[4:]
    )
    if (start or 0) < 0 or (end is not None and end <= (start or 0)):
        raise table.error(f"no frames from {start or 0} up to {end}. They count from 0.")
    name = str(PurePosixPath(name.replace("\\", "/")))
    spellings = (name, composed(name), unicodedata.normalize("NFD", name))
    path = next(filter(os.path.exists, (index.parent / spelling for spelling in spellings)), None)
    if path is None:
        raise table.error(f"no file {name!r:.200}. Paths start from the folder of the index.")
    side = SIDES.get((side or index.stem).lower(), "")
    place = f"line {table.line} of {index.name}"
    return Labelled(path, name, label, side, composed(subject), start or 0, end, place)
