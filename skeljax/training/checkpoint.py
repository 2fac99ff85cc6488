"""A checkpoint: a folder with named arrays (Orbax) and the JSON that describes them."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from skeljax import files
from skeljax.errors import UserError
from skeljax.spec import Weights

FORMAT = 1
DESCRIPTION = "checkpoint.json"


class DamagedError(UserError):
    """A checkpoint that cannot be read, or that no longer holds what was written."""


def digest(arrays: Weights) -> str:
    summary = hashlib.sha256()
    for name in sorted(arrays):
        summary.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return summary.hexdigest()


def _checkpointer() -> ocp.Checkpointer:
    # Arrays are whole and on the host, so no process waits for another and any mesh can load them.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def save(path: Path, arrays: Weights, description: dict[str, Any]) -> None:
    """The folder appears whole or not at all."""
    partial = path.with_name(".partial").absolute()
    shutil.rmtree(partial, ignore_errors=True)
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    # One vector for each type: Orbax takes milliseconds for every array, and a model has hundreds.
    index = {name: [value.dtype.name, value.shape] for name, value in arrays.items()}
    vectors = {
        dtype: np.concatenate([v.ravel() for v in arrays.values() if v.dtype.name == dtype])
        for dtype in {value.dtype.name for value in arrays.values()}
    }
    try:
        partial.mkdir(parents=True)
        _checkpointer().save(partial / "arrays", vectors)
        header = {"format": FORMAT, **description, "sha256": digest(arrays), "arrays": index}
        files.write_json(partial / DESCRIPTION, header)
        shutil.rmtree(path, ignore_errors=True)
        partial.rename(path)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        shutil.rmtree(partial, ignore_errors=True)
        cause = "the disk is full" if "No space" in str(error) else str(error)[:200]
        raise UserError(
            f"{path}: could not be written ({cause}). Earlier checkpoints are intact, and the "
            "same command continues from them."
        ) from error


def load(path: Path) -> tuple[Weights, dict[str, Any]]:
    try:
        header = files.read_json(path / DESCRIPTION)
        newer = header["format"] > FORMAT
        arrays = {} if newer else _read_arrays(path, header["arrays"])
        intact = newer or digest(arrays) == header["sha256"]
    except Exception as error:  # Orbax and TensorStore have no common exception
        raise DamagedError(f"{path}: this checkpoint is damaged and cannot be read.") from error
    if newer:
        raise UserError(f"{path}: written in format {header['format']}. Upgrade skeljax.")
    if not intact:
        raise DamagedError(f"{path}: this checkpoint is damaged; its checksum does not match.")
    return arrays, header


def _read_arrays(path: Path, index: dict[str, Any]) -> Weights:
    vectors = dict(_checkpointer().restore(path.absolute() / "arrays"))
    arrays = {}
    for name, (dtype, shape) in index.items():
        flat, vectors[dtype] = np.split(vectors[dtype], [int(np.prod(shape))])
        arrays[name] = flat.reshape(shape)
    return arrays
