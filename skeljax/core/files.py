"""Files on a local or mounted disk, which are replaced whole or not at all."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from skeljax.errors import UserError

_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?:/+|$)(.*)")  # a Path keeps one of two slashes


def local_path(path: str | Path) -> Path:
    """Refuses an address such as gs://bucket/run, which would become a local folder named `gs:`.

    Args:
        path: What the user gave, as text or as a Path that has not been made absolute.
    """
    if address := _ADDRESS.match(str(path)):
        raise UserError(
            f"{address[1]}://{address[2]} is an address, and skeljax needs a path on a disk. Mount "
            "the storage and give a path in it. For a bucket, use `gcsfuse BUCKET FOLDER` on "
            "Google Cloud, or `rclone mount` elsewhere."
        )
    return Path(path)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once it is whole."""
    local_path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"{path}: could not be written ({error.strerror}).") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def sync(*paths: Path) -> None:
    """Waits until these files and folders would survive a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: damaged, it is not valid JSON ({error}).") from error
