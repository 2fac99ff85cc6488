"""Chooses a file's reader, by its ending and then by its content."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip, joined
from skeljax.data import pickles, video
from skeljax.data.readers import (
    alphapose,
    arrays,
    coco,
    description,
    documents,
    frame_folders,
    hdf5,
    headers,
    kinetics,
    mmaction,
    mmpose,
    mocap,
    ntu,
    nw_ucla,
    openpose,
    penn_action,
    pose_rows,
    runs,
    sbu,
    sheets,
    sleap,
    utd_mhad,
    yolo,
)
from skeljax.data.readers.columns import has_poses
from skeljax.data.readers.headers import PoseTable
from skeljax.data.readers.recording import MAX_FRAMES, NobodyError, Recording, pieces
from skeljax.data.readers.table import NoHeaderError
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

# Where a clip is there in several formats, the earlier one is read.
ENDINGS = (
    ".npy", ".csv", ".tsv", ".json", ".skeleton", ".mat", ".txt", ".parquet", ".h5", ".hdf5",
    ".slp", ".pkl", ".trc", ".c3d", ".bvh", ".xlsx", ".xls", ".ods",
)  # fmt: skip
UNREAD = {
    ".zip": "is an archive. Unpack it.",
    ".npz": "an .npz file is read only as a whole dataset, with --source. Save a clip with "
    "numpy.save.",
}
_SBU_ROW = re.compile(rb"^(?:[^,;\t\n]*[,;\t]){90}[-+\d.eE ]+\s*$", re.MULTILINE)


class _Array(NamedTuple):
    load: Callable[[], np.ndarray]
    start: int = 0  # the number of its first frame
    step: int = 1


_Published = Callable[[bytes, Reading], Clip]  # the reader of a dataset's own format


def chunks(
    path: Path,
    reading: Reading,
    expected: Skeleton | None = None,
    timed: bool = False,
    individuals: Sequence[str] = (),
) -> Iterator[Clip]:
    """One or more consecutive clips. Errors leave out the file's name.

    Args:
        path: A file, or a folder with a file for each frame.
        reading: How it is read.
        expected: A model's skeleton, which settles the layout if the file leaves that open.
        timed: Every frame keeps its place, even where NTU's choice of bodies would close gaps.
        individuals: Some of `individuals(path)`, which get the slots in this order.
    """
    if reading.slots < 1:
        raise UserError(f"--config.reading.slots must be at least 1, not {reading.slots}.")
    parts: Iterable[Clip]
    with _reading_a_file():
        opened = _open(path, reading, expected)
        if isinstance(opened, PoseTable):
            parts = table_chunks(opened, reading, expected, individuals)
        elif isinstance(opened, Recording):
            parts = pieces(opened, reading, expected, individuals)
        elif isinstance(opened, _Array):
            parts = (
                dataclasses.replace(
                    part, start=opened.start + part.start * opened.step, step=opened.step
                )
                for part in arrays.read(opened.load, reading, expected, individuals)
            )
        else:
            read = ntu.read_in_time if timed and opened is ntu.read else opened
            parts = [read(SourceFile.on_disk(path, path.name).read(), reading)]
        yield from _at_rate(parts, reading)


def table_chunks(
    poses: PoseTable, reading: Reading, expected: Skeleton | None, individuals: Sequence[str] = ()
) -> Iterator[Clip]:
    """`chunks` of a table of poses, or of a part of one."""
    recording = pose_rows.read(poses, reading, expected)
    return _at_rate(pieces(recording, reading, expected, individuals), reading)


def individuals(path: Path, reading: Reading, expected: Skeleton | None = None) -> list[str]:
    """The file's own names or ids of its bodies, as they first come. An array's are numbers."""
    with _reading_a_file():
        opened = _open(path, reading, expected)
        if isinstance(opened, _Array):
            shape = opened.load().shape
            return [str(body) for body in range(shape[0] if len(shape) == 4 else 1)]
        if isinstance(opened, PoseTable):
            opened = pose_rows.read(opened, reading, expected)
        return opened.individuals() if isinstance(opened, Recording) else []


def table_at(path: Path, reading: Reading, expected: Skeleton | None = None) -> PoseTable | None:
    """The table of poses that a file is, if it is one."""
    if path.suffix.lower() not in sheets.ENDINGS:
        return None
    with _reading_a_file():
        return opened if isinstance(opened := _open(path, reading, expected), PoseTable) else None


def takes_columns(path: Path, reading: Reading) -> bool:
    """Whether the setting `columns` has a part in reading a file, or may be why that fails."""
    if video.is_video(path):
        return False
    try:
        with _reading_a_file():
            opened = _open(path, reading, None)
            if isinstance(opened, _Array):
                return opened.load().ndim == 2 and bool(description.headings(reading.columns))
            return isinstance(opened, PoseTable) and opened.stated
    except UserError:
        return True


def is_poses(path: Path, reading: Reading) -> bool:
    """Whether a text file holds poses, sound or not, and is not a note."""
    try:
        with _reading_a_file():
            is_named = "skeleton" in path.stem
            return is_named or bool(path.stat().st_size and _open(path, reading, None))
    except UserError as error:
        return not isinstance(error, NoHeaderError) and not isinstance(
            error.__cause__, UnicodeError
        )


def refuse_several_clips(path: Path, reading: Reading, expected: Skeleton | None) -> None:
    """Refuses a table whose class column says that it is not one clip."""
    if (poses := table_at(path, reading, expected)) and has_poses(poses.table.header):
        runs.refuse_several(poses)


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


def _at_rate(parts: Iterable[Clip], reading: Reading) -> Iterator[Clip]:
    for part in parts:
        yield part if part.fps or not reading.fps else dataclasses.replace(part, fps=reading.fps)


def _open(
    path: Path, reading: Reading, expected: Skeleton | None
) -> PoseTable | Recording | _Array | _Published:
    ending = path.suffix.lower()
    if path.is_dir():
        return _open_frames(frame_folders.numbered(path), reading, expected)
    if not path.is_file():
        raise UserError("no such file.")
    if video.is_video(path):
        return video.read(path, reading)
    if ending not in ENDINGS:
        raise UserError(UNREAD.get(ending, f"not a pose file ({', '.join(ENDINGS)}) or a video."))
    if ending == ".skeleton":
        return ntu.read
    if not path.stat().st_size:
        raise UserError("is empty.")
    match ending:
        case ".npy":
            return _Array(partial(arrays.mapped, path))
        case ".json":
            return _open_json(documents.load(path))
        case ".mat":
            return _read_matlab
        case ".pkl":
            return mmaction.read(pickles.load(path), reading)
        case ".h5" | ".hdf5":
            return hdf5.read(path, reading, expected)
        case ".slp":
            return sleap.read_labels(path)
        case ".bvh":
            return mocap.read_bvh(path)
        case ".c3d":
            return mocap.read_c3d(path, reading, expected)
        case ".txt" if not reading.columns and _is_sbu(path):
            return sbu.read
        case ".txt" if not reading.columns and yolo.is_frame(path):
            raise UserError("is a single frame of YOLO's. Give the folder of a clip's frames.")
    return headers.open_poses(path, reading, expected)


def _open_frames(
    frames: list[tuple[int, Path]], reading: Reading, expected: Skeleton | None
) -> Recording | _Array:
    match frames[0][1].suffix.lower():
        case ".json":
            return openpose.read(frames)
        case ".txt":
            return yolo.read(frames, reading, expected)
    array, start, step = frame_folders.stacked(frames)
    return _Array(lambda: array, start, step)


def _open_json(document: Any) -> Recording | _Published:
    match document:
        case {"instance_info": _} | [{"instances": _}, *_]:
            return mmpose.read(document)
        case [{"image_id": _}, *_]:
            return alphapose.read(document)
        case {"annotations": _, "images": _}:
            return coco.read(document)
        case {"data": [] | [{"frame_index": _} | {"skeleton": _}, *_]}:
            return kinetics.read
        case {"skeletons": _}:
            return nw_ucla.read
        case {"people": _}:
            raise UserError("is a single OpenPose frame. Give the folder of a clip's frames.")
        case [] | {} if not document:
            raise NobodyError
        case {**entries} if all(isinstance(e, dict) and "label" in e for e in entries.values()):
            raise UserError("is an index of labels, with no poses. Give the files that it lists.")
    found = f"the keys {', '.join(document)[:80]}" if isinstance(document, dict) else "no keys"
    raise UserError(
        f"is JSON with {found}, and not poses from OpenPose, AlphaPose, MMPose, COCO, Kinetics or "
        "NW-UCLA. Read it yourself and save the poses with numpy.save, as [frames, joints, values]."
    )


def _read_matlab(data: bytes, reading: Reading) -> Clip:
    try:
        return penn_action.read(data, reading)
    except UserError as as_penn:
        try:
            return utd_mhad.read(data, reading)
        except UserError as as_utd:
            raise UserError(f"as UTD-MHAD: {as_utd} As Penn Action: {as_penn}") from as_utd


def _is_sbu(path: Path) -> bool:
    """Whether it has SBU's name, or starts with a row of a frame number and 90 values."""
    with path.open("rb") as file:
        line = file.readline(1 << 14)
    is_named = path.stem.lower().startswith("skeleton_pos")
    return not re.search(rb"(?i)[xy]", line) and (is_named or bool(_SBU_ROW.match(line)))
