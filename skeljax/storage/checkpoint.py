"""A checkpoint: a folder with named arrays (Orbax) and the JSON that describes them.

Orbax's CheckpointManager is not used, since it would lose two things that are tested. It has every
host use one shared disk, and it keeps no checksums, so it cannot go back past a damaged checkpoint.
"""

import contextlib
import errno
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import logging as absl_logging

from skeljax.core import files
from skeljax.core.flat import Flat
from skeljax.errors import UserError
from skeljax.settings.spec import Weights, digest
from skeljax.storage.records import FORMAT

DESCRIPTION = "checkpoint.json"


class DamagedError(UserError):
    """A checkpoint that cannot be read, or that no longer holds what was written."""


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    """Orbax logs through absl, which gives a root logger without handlers one for good. It also
    logs pages of tracebacks for the errors that it raises. Neither may reach the user's program."""
    placeholder, absl = logging.NullHandler(), absl_logging.get_absl_logger()
    with contextlib.ExitStack() as stack:
        logging.root.addHandler(placeholder)
        stack.callback(logging.root.removeHandler, placeholder)
        absl.addFilter(quiet := lambda record: "orbax" not in record.pathname)
        stack.callback(absl.removeFilter, quiet)
        import orbax.checkpoint as ocp

        # Arrays are whole and on the host, so no process waits and any mesh can load them.
        me = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
        handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
        yield ocp.Checkpointer(handler, multiprocessing_options=alone)


def save(path: Path, arrays: Weights, description: dict[str, Any]) -> None:
    """The folder appears whole or not at all."""
    partial = path.with_name(".partial").absolute()
    shutil.rmtree(partial, ignore_errors=True)
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    # One vector for each type: Orbax takes milliseconds for every array, and a model has hundreds.
    flat = Flat.of(arrays)
    index = {name: [dtype, shape] for name, dtype, shape in flat.layout}
    try:
        partial.mkdir(parents=True)
        with _checkpointer() as checkpointer:
            checkpointer.save(partial / "arrays", flat.vectors)
        (partial / "arrays" / "commit_success.txt").write_text("")  # It names the user's folders.
        written = sorted(each for each in partial.rglob("*") if each.is_file())
        checksums = {each.relative_to(partial).as_posix(): _file_digest(each) for each in written}
        contents = {"sha256": digest(arrays), "files": checksums, "arrays": index}
        files.write_json(partial / DESCRIPTION, {"format": FORMAT, **description, **contents})
        files.sync(*partial.rglob("*"), partial)
        shutil.rmtree(path, ignore_errors=True)  # Only a damaged one is ever written again.
        partial.rename(path)
        files.sync(path.parent)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        shutil.rmtree(partial, ignore_errors=True)
        raise unwritable(path, error) from error


def unwritable(path: Path, error: Exception) -> UserError:
    # TensorStore's messages are long, and have the system's own words somewhere within.
    causes = (os.strerror(code) for code in errno.errorcode)
    cause = max((each for each in causes if each in str(error)), key=len, default=str(error)[:200])
    return UserError(
        f"{path}: could not be written ({cause}). Earlier checkpoints are intact. Make room, and "
        "the same command continues from them."
    )


def load(path: Path) -> tuple[Weights, dict[str, Any]]:
    try:
        header = files.read_json(path / DESCRIPTION)
        newer = header["format"] > FORMAT
        # The files come first, so that no damaged byte reaches TensorStore.
        checksums = header["files"] if not newer else {}
        intact = all(_file_digest(path / name) == known for name, known in checksums.items())
        if intact and not newer:
            arrays = _read_arrays(path, header["arrays"])
            intact = digest(arrays) == header["sha256"]
    except (MemoryError, PermissionError):  # Nothing is wrong with it, so it must not be replaced.
        raise
    except Exception as error:  # Orbax and TensorStore have no common exception
        raise DamagedError(f"{path}: this checkpoint is damaged and cannot be read.") from error
    if newer:
        raise UserError(f"{path}: written in format {header['format']}. Upgrade skeljax.")
    if not intact:
        raise DamagedError(f"{path}: this checkpoint is damaged; its checksum does not match.")
    return arrays, header


def _read_arrays(path: Path, index: dict[str, Any]) -> Weights:
    with _checkpointer() as checkpointer:
        vectors = dict(checkpointer.restore(path.absolute() / "arrays"))
    layout = tuple((name, dtype, tuple(shape)) for name, (dtype, shape) in index.items())
    return Flat(vectors, layout).named()
