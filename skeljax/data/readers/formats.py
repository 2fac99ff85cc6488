"""Chooses a file's reader, by its ending and then by its content."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from skeljax.core.clip import Clip, joined
from skeljax.data.readers import (
    alphapose,
    arrays,
    coco,
    deeplabcut,
    documents,
    kinetics,
    mediapipe,
    mmpose,
    ntu,
    nw_ucla,
    openpose,
    penn_action,
    runs,
    sbu,
    utd_mhad,
)
from skeljax.data.readers.recording import MAX_FRAMES, NobodyError, Recording, pieces
from skeljax.data.readers.table import Table
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

ENDINGS = (".npy", ".csv", ".tsv", ".json", ".skeleton", ".mat", ".txt")
_ONLY_DATASETS = "is read only as a whole dataset, with --source. Save a clip with numpy.save."
UNREAD = {
    ".h5": "HDF5 is not read. Have DeepLabCut write CSV, with save_as_csv=True.",
    ".xlsx": 'a workbook is not read. Save it as "CSV UTF-8".',
    ".zip": "is an archive. Unpack it.",
    ".npz": f"an .npz file {_ONLY_DATASETS}",
    ".pkl": f"a pickle {_ONLY_DATASETS}",
    **dict.fromkeys(
        (".mp4", ".avi", ".mov", ".mkv", ".webm"), "is a video. Run a pose estimator on it first."
    ),
}
_SBU_ROW = re.compile(rb"^(?:[^,;\t\n]*[,;\t]){90}[-+\d.eE ]+\s*$", re.MULTILINE)


def chunks(
    path: Path, reading: Reading, expected: Skeleton | None = None, timed: bool = False
) -> Iterator[Clip]:
    """One or more consecutive clips. Errors leave out the file's name.

    With `timed`, every frame keeps its place, even where NTU's choice of bodies would close gaps.
    """
    if reading.slots < 1:
        raise UserError(f"--config.reading.slots must be at least 1, not {reading.slots}.")
    parts: Iterable[Clip]
    with _reading_a_file():
        if path.suffix.lower() == ".npy" and path.is_file():
            parts = arrays.read(path, reading, expected)
        elif isinstance(opened := _open(path), Table):
            parts = table_chunks(opened, reading, expected)
        elif isinstance(opened, Recording):
            parts = pieces(opened, reading, expected)
        else:
            read = ntu.read_in_time if timed and opened is ntu.read else opened
            parts = [read(SourceFile.on_disk(path, path.name).read(), reading)]
        for part in parts:
            yield (
                part if part.fps or not reading.fps else dataclasses.replace(part, fps=reading.fps)
            )


def table_chunks(table: Table, reading: Reading, expected: Skeleton | None) -> Iterator[Clip]:
    """`chunks` of a table of poses, or of a part of one."""
    if deeplabcut.is_header(table.header):
        return pieces(deeplabcut.read(table), reading, expected)
    given = expected or (load_skeleton(reading.skeleton) if reading.skeleton else None)
    return pieces(mediapipe.read(table, given.joints if given else ()), reading, expected)


def refuse_several_clips(path: Path) -> None:
    """Refuses a table whose class column says that it is not one clip."""
    if path.suffix.lower() in (".csv", ".tsv"):
        with _reading_a_file():
            if isinstance(table := _open(path), Table) and mediapipe.has_poses(table.header):
                runs.refuse_several(table)


def whole(parts: Iterable[Clip]) -> Clip:
    """Consecutive clips as one, without the slots that stay empty."""
    clips, frames = [], 0
    for clip in parts:
        if (frames := frames + len(clip)) > MAX_FRAMES:
            raise UserError(
                f"has more than {MAX_FRAMES:,} frames, the limit for one clip. Mark clips in it "
                "with an index's start and end columns, or predict with --segments."
            )
        clips.append(clip)
    clip = joined(clips)
    filled = clip.joints.any((1, 2, 3))
    return clip.take(filled if filled.any() else slice(1))


@contextlib.contextmanager
def _reading_a_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}).") from error


def _open(path: Path) -> Table | Recording | Callable[[bytes, Reading], Clip]:
    """A table of poses, an estimator's recording, or the reader of a dataset's own format."""
    ending = path.suffix.lower()
    if path.is_dir():
        return openpose.read(path)
    if not path.is_file():
        raise UserError("no such file.")
    if ending not in ENDINGS:
        raise UserError(UNREAD.get(ending, f"not a pose file ({', '.join(ENDINGS)})."))
    if ending == ".skeleton":
        return ntu.read
    if not path.stat().st_size:
        raise UserError("is empty.")
    if ending == ".mat":
        return _read_matlab
    if ending == ".json":
        return _open_json(documents.load(path))
    try:
        return Table(
            path,
            lambda cells: deeplabcut.is_header(cells) or mediapipe.is_header(cells),
            "the columns of poses, such as nose_x, nose_y, ... or frame, landmark, x, y",
        )
    except UserError:
        if ending == ".txt" and (path.stem.lower().startswith("skeleton_pos") or _like_sbu(path)):
            return sbu.read
        raise


def _open_json(document: Any) -> Recording | Callable[[bytes, Reading], Clip]:
    match document:
        case {"instance_info": _} | [{"instances": _}, *_]:
            return mmpose.read(document)
        case [{"image_id": _}, *_]:
            return alphapose.read(document)
        case {"annotations": _, "images": _}:
            return coco.read(document)
        case {"data": _}:
            return kinetics.read
        case {"skeletons": _}:
            return nw_ucla.read
        case {"people": _}:
            raise UserError("is a single OpenPose frame. Give the folder of a clip's frames.")
        case [] | {} if not document:
            raise NobodyError
        case {**entries} if all(isinstance(e, dict) and "label" in e for e in entries.values()):
            raise UserError("is an index of labels, with no poses. Give the files that it lists.")
    raise UserError(
        "is JSON, but not poses from OpenPose, AlphaPose, MMPose, COCO, Kinetics or NW-UCLA."
    )


def _read_matlab(data: bytes, reading: Reading) -> Clip:
    try:
        return penn_action.read(data, reading)
    except UserError as as_penn:
        try:
            return utd_mhad.read(data, reading)
        except UserError as as_utd:
            raise UserError(f"as UTD-MHAD: {as_utd} As Penn Action: {as_penn}") from as_utd


def _like_sbu(path: Path) -> bool:
    """Whether it starts with a row of a frame number and 90 values."""
    with path.open("rb") as file:
        return bool(_SBU_ROW.match(file.readline(1 << 14)))
