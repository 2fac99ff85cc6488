"""A dataset as arrays: X with an entry for each clip, and y with their classes."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import groups
from skeljax.data.catalogue import Entry, Listing
from skeljax.data.datasets.labelled import SIDES
from skeljax.data.datasets.own_clips import whole_or_empty
from skeljax.data.labels import is_missing, number_classes
from skeljax.data.readers import arrays, npz
from skeljax.data.sources import SourceFile
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

_ROLES = ("x", "y", "labels", "groups", "subjects")
_SIDE = "|".join(SIDES)
_NAME = re.compile(rf"(?:({_SIDE})_?)?({'|'.join(_ROLES)})(?:_?({_SIDE}))?", re.IGNORECASE)


class _Array(NamedTuple):
    name: str  # for the ids of its clips
    origin: str
    shape: tuple[int, ...]
    row: Callable[[int], np.ndarray]


def find(source: Path, files: list[SourceFile]) -> list[SourceFile]:
    """The files of such a dataset, if the source is one: .npy files, or one .npz."""
    if source.is_file() and source.suffix.lower() == ".npy" and _role(source.stem):
        files = [
            SourceFile.on_disk(path, path.name) for path in sorted(source.parent.glob("*.npy"))
        ]
    top = [file for file in files if "/" not in file.name]
    named = [file for file in top if file.name.lower().endswith(".npy") and _role(file.stem)]
    if any(_role(file.stem)[0] == "x" for file in named):
        return named
    if len(files) == len(top) == 1 and top[0].name.lower().endswith(".npz"):
        with errors_at(top[0]):
            return [] if _is_ctr_gcn(Path(top[0].path)) else top
    return []


def has_flat_rows(files: list[SourceFile]) -> bool:
    return any(len(array.shape) == 3 for array in _arrays(files).values())


def _is_ctr_gcn(path: Path) -> bool:
    if not {"x_train", "y_train", "x_test", "y_test"} <= set(npz.names(path)):
        return False
    return (
        npz.Member(path, "x_train").shape[2:] == (150,)
        and len(npz.Member(path, "y_train").shape) > 1
    )


def _role(name: str) -> tuple[str, ...]:
    """("x", "train") for X_train, and nothing for a name that is no part of a dataset."""
    if not (match := _NAME.fullmatch(name)):
        return ()
    return match[2].lower(), SIDES.get((match[1] or match[3] or "").lower(), "")


def listing(files: list[SourceFile], reading: Reading, expected: Skeleton | None) -> Listing:
    """Windows that overlap, as those cut from one recording do, are one group."""
    found = _arrays(files)
    sides = [side for role, side in found if role == "x"]
    # Beside y, the array `labels` is often a list of the classes.
    found = {("y", side): each for (role, side), each in found.items() if role == "labels"} | found
    if not sides or any(("y", side) not in found for side in sides):
        held = ", ".join(dict.fromkeys(array.name for array in found.values())) or "neither"
        raise UserError(f"{files[0]}: a dataset needs arrays X and y, and of those it has {held}.")
    if "" in sides and len(sides) > 1:
        if "train" not in sides:
            raise UserError(
                f"{found['x', ''].origin}: may or may not include the clips of the other side. "
                "Call the training clips X_train, and their classes y_train."
            )
        sides.remove("")  # X beside X_train and X_test repeats them.
    rows, labels = [], []
    people: dict[str, list[str]] = {"subjects": [], "groups": []}
    for side in sides:
        x = found["x", side]
        if not 3 <= len(x.shape) <= 5 or 0 in x.shape:
            raise UserError(
                f"{x.origin}: its shape, {x.shape}, is not [clips, frames, joints, values] or "
                "[clips, frames, values]. An action needs the consecutive frames of a clip."
            )
        rows += [(x, row, side) for row in range(x.shape[0])]
        labels += _names(found["y", side], x)
        for role, names in people.items():
            names += _names(found[role, side], x) if (role, side) in found else [""] * x.shape[0]
    classes, numbers = number_classes(labels)
    overlaps = groups.overlapping(_frames(x, row) for x, row, _ in rows)
    together = groups.connected(*sorted(people.values(), key=any, reverse=True), overlaps)
    entries = [
        Entry(
            f"{x.name}[{row}]",
            number,
            f"{x.origin} (clip {row})",
            partial(_read, x, row, reading, expected),
            group,
            side,
        )
        for (x, row, side), number, group in zip(rows, numbers, together.tolist(), strict=True)
    ]
    notes = []
    if shared := sum(map(bool, overlaps)):
        notes.append(
            f"Clips that share frames with another, and so count as one recording: {shared:,}."
        )
    return Listing(classes, entries, notes=notes)


def _arrays(files: list[SourceFile]) -> dict[tuple[str, ...], _Array]:
    """By role and side."""
    found = {}
    for file in files:
        path = Path(file.path)
        with errors_at(file):
            members = [""] if path.suffix.lower() == ".npy" else filter(_role, npz.names(path))
            for member in members:
                origin = f"{file}: {member}" if member else str(file)
                array = _Array(member or path.name, origin, *_opened(path, member))
                found[_role(member or path.stem)] = array
    return found


def _opened(path: Path, member: str) -> tuple[tuple[int, ...], Callable[[int], np.ndarray]]:
    """An array's shape, and what gives a row. Clips of several lengths have the first's shape."""
    if (objects := npz.objects(path, member)) is not None:

        def row(number: int) -> np.ndarray:
            own = objects[number]
            return np.array(own) if isinstance(own, str) else arrays.numbers(_plain(own))

        return (len(objects), *(row(0).shape if len(objects) else ())), row
    if member:
        inner = npz.Member(path, member, text=True)
        return inner.shape, inner.row
    load = partial(arrays.mapped, path, text=True)
    return load().shape, lambda number: np.array(load()[number])


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.hasobject else value


def _names(array: _Array, x: _Array) -> list[str]:
    """Each clip's class or group, from text, whole numbers or one-hot rows."""
    with errors_at(array.origin):
        if array.shape[:1] != x.shape[:1] or len(array.shape) > 2:
            raise UserError(
                f"its shape, {array.shape}, has no entry for each of {x.shape[0]:,} clips."
            )
        names = []
        for number in range(x.shape[0]):
            row = array.row(number).ravel()
            if row.dtype.kind in "SU" and len(row) == 1:
                name = row[0].decode(errors="replace") if row.dtype.kind == "S" else str(row[0])
            elif row.dtype.kind in "SU" or not (np.nan_to_num(row, nan=0.5) % 1 == 0).all():
                name = ""
            else:
                places = row if len(row) == 1 else np.flatnonzero(row)
                name = str(int(places[0])) if len(places) == 1 else ""
            if is_missing(name):
                raise UserError(f"row {number} is not a name, a whole number or a one-hot row.")
            names.append(name)
        return names


def _frames(x: _Array, row: int) -> np.ndarray:
    with errors_at(x.origin):
        clip = np.atleast_1d(arrays.numbers(x.row(row)))
    return clip.swapaxes(0, 1) if clip.ndim == 4 else clip


def _read(x: _Array, row: int, reading: Reading, expected: Skeleton | None) -> Clip:
    array = x.row(row)
    return whole_or_empty(arrays.read(lambda: array, reading, expected))
