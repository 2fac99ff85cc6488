"""Datasets that other libraries have processed: pyskl and MMAction2, ST-GCN, and CTR-GCN."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import pickles
from skeljax.data.catalogue import Entry, Listing
from skeljax.data.datasets.labelled import SIDES
from skeljax.data.datasets.published import facts
from skeljax.data.labels import number_classes
from skeljax.data.readers import arrays, bodies, layout, mmaction
from skeljax.data.readers.documents import within
from skeljax.data.readers.npz import Member
from skeljax.data.sources import SourceFile, find_files
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

_SIDE = "|".join(sorted(SIDES, key=len, reverse=True))
_ST_GCN = re.compile(rf"({_SIDE})_data(_joint)?\.npy")
_USUAL = {(25, 3): "ntu25", (25, 2): "body25", (17, 2): "coco17"}  # by joints and dimensions
_NTU_NAME = re.compile(r"S\d{3}C\d{3}(P\d{3})R\d{3}A(\d{3})")
_SAMPLED = 16  # clips that decide whether a third value is z or a confidence


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    label: int | str
    side: str
    file: Path
    values: Callable[[], np.ndarray]  # [M, T, V, C]
    scored: bool = False  # whether the file says that the last value is a confidence

    @property
    def origin(self) -> str:
        return f"{self.file} (clip {self.name})"


class Bundle(NamedTuple):
    """The files of a processed dataset. ST-GCN's are its arrays and then their label files."""

    producer: str  # pyskl, ST-GCN or CTR-GCN
    files: list[SourceFile]


def find(source: Path, files: list[SourceFile]) -> Bundle | None:
    """The processed dataset that a source is, if it is one."""
    if source.is_file() and _ST_GCN.fullmatch(source.name):
        source = source.parent
        files = [SourceFile.on_disk(path, path.name) for path in sorted(source.glob("*_*.*"))]
    if data := [file for file in files if _ST_GCN.fullmatch(file.name)]:
        labels = [source / f"{file.name.split('_')[0]}_label.pkl" for file in data]
        return Bundle("ST-GCN", data + [SourceFile.on_disk(path, path.name) for path in labels])
    bundles = [file for file in files if re.fullmatch(r"(?i)[^/]*\.(pkl|npz)", file.name)]
    if not bundles or any(re.search(r"(?i)/|\.[ct]sv$", file.name) for file in files):
        return None
    if len(bundles) > 1:
        raise UserError(f"{source}: holds {bundles[0].name} and {bundles[1].name}. Name one.")
    return Bundle("CTR-GCN" if bundles[0].name.lower().endswith(".npz") else "pyskl", bundles)


def published(source: Path, raw: str, named_in: Callable[[str], bool]) -> Bundle | None:
    """A built-in dataset in a processed form, unless the source has files that match `raw`.

    Among several files in a folder, those for which `named_in` holds are preferred.
    """
    source = source.expanduser()
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    endings = (".pkl", ".npz", ".npy")
    paths = [path for path in paths if path.suffix.lower() in endings and path.name[0] != "."]
    if not paths or find_files(source, raw):
        return None
    paths = [path for path in paths if named_in(path.name)] or paths
    return find(source, [SourceFile.on_disk(path, path.name) for path in paths])


def note(bundle: Bundle) -> str:
    """What results must say of a built-in dataset that came in this form."""
    done = {
        "pyskl": "chose their bodies",
        "ST-GCN": "chose their bodies and may have centred, turned and looped them",
        "CTR-GCN": "chose their bodies, dropped empty frames and centred them on their first frame",
    }[bundle.producer]
    return (
        f"The clips are from {bundle.files[0].name}, in {bundle.producer}'s format, whose maker "
        f"{done}. That stands, whatever the recipe says."
    )


def rows_of(bundle: Bundle, split: str | None, scoring: bool = False) -> list[Row]:
    """Its clips, not yet read. `split` names one in a pickle; None gives all, on no side.

    When `scoring`, the name is a model's, and counts only if the file has several splits.
    """
    paths = [Path(file.path) for file in bundle.files]
    if bundle.producer == "ST-GCN":
        pairs = zip(paths[: len(paths) // 2], paths[len(paths) // 2 :], strict=True)
        return [row for pair in pairs for row in _st_gcn(*pair)]
    return _pyskl(paths[0], split, scoring) if bundle.producer == "pyskl" else _ctr_gcn(paths[0])


def _pyskl(path: Path, split: str | None, scoring: bool) -> list[Row]:
    with errors_at(path):
        content = pickles.load(path)
        content = {"annotations": content} if isinstance(content, list) else content
        if not isinstance(content, dict) or not isinstance(content.get("annotations"), list):
            raise UserError(
                "is not pyskl's dictionary of 'split' and 'annotations'. For ST-GCN's files, give "
                "the folder with train_data.npy and train_label.pkl."
            )
        with within("its split"):
            sides = (
                {} if split is None else _chosen_split(content.get("split") or {}, split, scoring)
            )
        rows = []
        for place, entry in enumerate(content["annotations"], 1):
            with within(f"annotation {place}"):
                if "raw_file" in entry and "keypoint" not in entry:
                    raise UserError("its poses are in another file, which is not supported.")
                name = str(entry["frame_dir"])
                label, scores = _label(entry["label"]), entry.get("keypoint_score")
                values = partial(mmaction.keypoints, entry["keypoint"], scores)
            if not sides or name in sides:
                rows.append(Row(name, label, sides.get(name, ""), path, values, scores is not None))
        if absent := sides.keys() - {row.name for row in rows}:
            raise UserError(
                f"its split names {len(absent):,} clips that it lacks, such as {min(absent)}."
            )
        if not rows:
            raise UserError("holds no clip.")
    return rows


def _chosen_split(parts: dict[str, Any], wanted: str, scoring: bool) -> dict[str, str]:
    """Each clip's side, from parts called xsub_train and xsub_val, train1 and test1, or so."""
    splits: dict[str, list[tuple[str, Any]]] = {}
    for key, names in parts.items():
        if not (match := re.fullmatch(f"(.*?)_?({_SIDE})_?(.*)", key.lower())):
            raise UserError(f"{key!r} is not called train, val or test.")
        splits.setdefault(match[1] + match[3], []).append((SIDES[match[2]], names))
    if wanted.lower() not in splits and ((wanted and not scoring) or len(splits) > 1):
        choices = " or ".join(f"--config.reading.split={name}" for name in splits)
        raise UserError(f"choose {choices}." if any(splits) else "it has no named splits.")
    sides: dict[str, str] = {}
    for side, names in splits.get(wanted.lower(), next(iter(splits.values()), [])):
        for name in map(str, names):
            if {sides.setdefault(name, side), side} > {"train"}:
                raise UserError(f"{name} is both a training clip and held out.")
            sides[name] = min(sides[name], side)  # in both test and validation, it is a test clip
    return sides


def _st_gcn(data: Path, label_file: Path) -> list[Row]:
    with errors_at(label_file), within("its (names, labels)"):
        names, labels = pickles.load(label_file)[:2]
        names = [re.sub(r".*[/\\]|\.(skeleton|json)$", "", str(name)) for name in names]
        pairs = list(zip(names, map(_label, labels), strict=True))
    with errors_at(data):
        shape = arrays.mapped(data).shape
        if len(shape) != 5 or shape[0] != len(pairs) or shape[1] not in (2, 3, 4) or 0 in shape:
            raise UserError(
                f"its shape, {shape}, is not [clips, values, frames, joints, bodies] for the "
                f"{len(pairs):,} clips of {label_file.name}."
            )

    def values(row: int) -> np.ndarray:
        return _unpadded(np.array(arrays.mapped(data)[row]).transpose(3, 1, 2, 0))

    side = SIDES[data.name.split("_")[0]]
    return [Row(*pair, side, data, partial(values, row)) for row, pair in enumerate(pairs)]


def _ctr_gcn(path: Path) -> list[Row]:
    rows = []
    with errors_at(path):
        for side in ("train", "test"):
            x, y = Member(path, f"x_{side}"), Member(path, f"y_{side}")
            if x.shape[2:] != (150,) or len(y.shape) != 2 or x.shape[0] != y.shape[0]:
                raise UserError(
                    f"x_{side} {x.shape} and y_{side} {y.shape} are not CTR-GCN's [clips, frames, "
                    "150] and [clips, classes]."
                )
            for row in range(x.shape[0]):
                if len(label := np.flatnonzero(y.row(row))) != 1:
                    raise UserError(f"row {row} of y_{side} is not one-hot.")
                values = partial(_two_bodies, x, row)
                rows.append(Row(f"{side}_{row}", int(label[0]), side, path, values))
    return rows


def _two_bodies(x: Member, row: int) -> np.ndarray:
    pair = _unpadded(x.row(row).reshape(-1, 2, 25, 3).swapaxes(0, 1))
    # The NTU-120 script copies a lone body into the second slot.
    return pair[:1] if np.array_equal(*pair) else pair


def _unpadded(values: np.ndarray) -> np.ndarray:
    return values[:, : np.flatnonzero(values.any((0, 2, 3))).max(initial=0) + 1]


def _label(value: Any) -> int | str:
    if not isinstance(value, str) and (int(value) != value or value < 0):
        raise UserError(f"the label {value!r:.40} is not a name or a whole number from 0.")
    return str(value) if isinstance(value, str) else int(value)


def listing(bundle: Bundle, reading: Reading, expected: Skeleton | None) -> Listing:
    """The clips with the file's own names, labels and sides."""
    rows = rows_of(bundle, reading.split, scoring=expected is not None)
    read = reader(rows, reading, expected)
    classes, labels = number_classes([str(row.label) for row in rows])
    ntu = [_NTU_NAME.fullmatch(row.name) for row in rows]
    if all(name and int(name[2]) - 1 == row.label for name, row in zip(ntu, rows, strict=True)):
        names = facts("ntu.json")["classes"]
        classes = [names[int(label)] if int(label) < len(names) else label for label in classes]

    entries = []
    sides: dict[str, list[str]] = {}
    for row, label, name in zip(rows, labels, ntu, strict=True):
        if row.side in (earlier := sides.setdefault(row.name, [])):
            raise UserError(f"{row.file}: several clips are called {row.name}.")
        # Some datasets number the clips of each side from 0.
        clip_id = f"{row.side}/{row.name}" if earlier else row.name
        earlier.append(row.side)
        performer = name[1] if name else ""
        entries.append(Entry(clip_id, label, row.origin, partial(read, row), performer, row.side))
    return Listing(classes, entries)


def reader(
    rows: Sequence[Row], reading: Reading, expected: Skeleton | None = None
) -> Callable[[Row], Clip]:
    """Reads rows in the layout that most of the first ones have."""
    skeleton, dimensions = _layout(rows, reading, expected)

    def read(row: Row) -> Clip:
        clip = _clip(row, skeleton, dimensions)
        if reading.bodies == "energy" and len(clip.joints) > reading.slots:
            return clip.take(bodies.by_most_energy(clip.joints, reading.slots))
        return clip

    return read


def _layout(
    rows: Sequence[Row], reading: Reading, expected: Skeleton | None
) -> tuple[Skeleton, int]:
    """The skeleton and the dimensions of most of the first clips."""
    alike: dict[tuple[int, int, bool], list[np.ndarray]] = {}
    for row in rows[:_SAMPLED]:
        with errors_at(row.origin):
            values = row.values()
        alike.setdefault((values.shape[2], values.shape[3], row.scored), []).append(values)
    joints, width, scored = usual = max(alike, key=lambda kind: len(alike[kind]))
    with errors_at(rows[0].file):
        # ST-GCN's Kinetics has image fractions and a confidence, which the values cannot show.
        stated = reading.dimensions or (2 if (joints, width) == (18, 3) else 0)
        sample = np.concatenate([values.reshape(-1, width) for values in alike[usual]])
        dimensions = width - 1 if scored else arrays.dimensions_of(sample, stated)
        if expected is not None and len(expected) == joints and not reading.skeleton:
            return expected, dimensions
        name = reading.skeleton or _USUAL.get((joints, dimensions), "")
        return layout.by_count(joints, dataclasses.replace(reading, skeleton=name)), dimensions


def _clip(row: Row, skeleton: Skeleton, dimensions: int) -> Clip:
    values = row.values()
    own = values.shape[3] - 1 if row.scored else arrays.dimensions_of(values, dimensions)
    if (values.shape[2], own) != (len(skeleton), dimensions):
        raise UserError(
            f"has {values.shape[2]} joints in {own}-D, but other clips have {len(skeleton)} in "
            f"{dimensions}-D."
        )
    if row.scored and dimensions == 2 and np.isin(values[..., 2], (0, 1)).all():
        # Visibility flags: a hidden joint has a true position, or a placeholder in the corner.
        joints, visible = values[..., :2], values[..., 2]
        placed = (visible > 0) | (joints > 1).any(-1)
        return Clip(np.where(placed[..., None], joints, 0), skeleton, visible)
    if skeleton.name == "ntu25":
        # Centring left a joint exactly at the origin, where it would count as unseen.
        centred = values.any((2, 3), keepdims=True) & ~values.any(3, keepdims=True)
        values = np.where(centred, np.float32(1e-9), values)
    return arrays.split_values(values, skeleton, dimensions)
