"""A folder of prepared clips: TFDS's files, an index of them, and a report."""

import contextlib
import dataclasses
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from skeljax.core.clip import ClipShape
from skeljax.data.catalogue import Index
from skeljax.errors import UserError
from skeljax.skeleton import Skeleton

FORMAT_VERSION = 1  # raise it whenever a reader's output or the files here change
SHARD_CLIPS = 2048  # a shard is in memory while it is written, and all are open while reading
REPORT = "report.txt"


def data_root() -> Path:
    root = os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    if "://" in root:
        raise UserError(f"TFDS_DATA_DIR is {root}, but must be a local or mounted folder.")
    return Path(root).expanduser().absolute() / "skeljax"


def shard_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.array_record-*"))


@contextlib.contextmanager
def damage_named(folder: Path) -> Iterator[None]:
    """Around the reading of a folder's clips."""
    try:
        yield
    except (RuntimeError, IndexError, OSError, ValueError) as error:
        raise UserError(
            f"{folder}: the prepared data is damaged ({error}). Delete that folder, and it will "
            "be prepared again."
        ) from error


@dataclasses.dataclass(frozen=True)
class Prepared:
    index: Index
    shape: ClipShape  # just large enough for every clip
    notes: tuple[str, ...]
    up: str = ""  # the axis that points up in every clip, if that is known
    estimator: str = ""  # what found the poses, if some clips are videos

    def save(self, folder: Path) -> None:
        arrays = {name: v for name, v in vars(self.index).items() if name != "classes"}
        np.savez_compressed(folder / "index.npz", **arrays)
        skeleton = self.shape.skeleton
        description = {
            "classes": self.index.classes,
            "shape": vars(self.shape) | {"skeleton": [skeleton.name, skeleton.tree]},
            "notes": self.notes,
            "up": self.up,
            "estimator": self.estimator,
            "shard_bytes": _shard_bytes(folder),
        }
        (folder / "index.json").write_text(json.dumps(description))

    @classmethod
    def load(cls, folder: Path) -> "Prepared | None":
        """None if the folder is absent, or is no longer whole."""
        try:
            description = json.loads((folder / "index.json").read_bytes())
            with np.load(folder / "index.npz") as arrays:
                index = Index(tuple(description["classes"]), **arrays)
        except (FileNotFoundError, NotADirectoryError, EOFError, ValueError, zipfile.BadZipFile):
            return None
        if description["shard_bytes"] != _shard_bytes(folder):
            return None
        shape = description["shape"]
        shape["skeleton"] = Skeleton.from_tree(*shape["skeleton"])
        notes, up = tuple(description["notes"]), description.get("up", "")
        return cls(index, ClipShape(**shape), notes, up, description.get("estimator", ""))


def _shard_bytes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in shard_paths(folder)]
