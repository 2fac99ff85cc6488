"""Reads the arrays of a PyTorch checkpoint. It needs no PyTorch, and executes nothing."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from skeljax.data import pickles
from skeljax.errors import UserError

MAX_BYTES = 2**30
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {
    **{"Double": np.float64, "Float": np.float32, "Half": np.float16, "BFloat16": jnp.bfloat16},
    **{"Long": np.int64, "Int": np.int32, "Short": np.int16, "Char": np.int8},
    **{"Byte": np.uint8, "Bool": np.bool_},
}


class _Storage(NamedTuple):
    key: str
    dtype: np.dtype


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, data: bytes) -> np.ndarray:
        """NumPy itself refuses a view that reaches outside the data."""
        dtype = self.storage.dtype
        if math.prod(self.shape) * dtype.itemsize > len(data):
            raise ValueError("a tensor is larger than its data")
        strides = [step * dtype.itemsize for step in self.strides]
        return np.ndarray(self.shape, dtype, data, self.offset * dtype.itemsize, strides)


_ADMITTED = {
    ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: _Tensor(*fields[:4]),
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
    **{("torch", f"{name}Storage"): name for name in _TYPES},
    # MMAction2 saves its log of training, `message_hub`. These inert stand-ins read past it.
    ("mmengine.logging.history_buffer", "HistoryBuffer"): dict,
    ("mmengine.config.config", "ConfigDict"): dict,
    ("builtins", "getattr"): lambda *_: None,
}


def read_state(path: Path) -> dict[str, np.ndarray]:
    """The model's arrays by name, wherever its training program nested them."""
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            content, data = _read_zip(file) if zipped else _read_legacy(file)
        return {
            name.removeprefix("module."): tensor.array(data[tensor.storage.key])
            for name, tensor in _tensors(content).items()
        }
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise UserError(f"{path}: this checkpoint is damaged ({error!r:.100}).") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{path}: damaged or cut short ({error}). Download it again.") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"it holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")


def _unpickle(file: IO[bytes]) -> tuple[Any, dict[str, _Storage]]:
    storages: dict[str, _Storage] = {}

    def storage(reference: tuple) -> _Storage:
        _, kind, key, *_ = reference
        return storages.setdefault(key, _Storage(key, np.dtype(_TYPES[kind])))

    try:
        return pickles.load(file, _ADMITTED, storage), storages
    except UserError as error:
        raise UserError(f"{error} Give what torch.save(model.state_dict(), ...) writes.") from error


def _read_zip(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        members = {name.partition("/")[2]: name for name in archive.namelist()}
        if "data.pkl" not in members:
            raise UserError("a zip archive, but not a PyTorch checkpoint. Unpack it first.")
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise UserError("saved on a big-endian machine. Save it again on another.")
        content, storages = _unpickle(io.BytesIO(archive.read(members["data.pkl"])))
        return content, {key: archive.read(members[f"data/{key}"]) for key in storages}


def _read_legacy(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """Before PyTorch 1.6: three headers, the content, the order of its storages, and their data."""
    if file.read(1) != b"\x80" or file.seek(0) or _unpickle(file)[0] != _LEGACY_MAGIC:
        raise UserError("not a PyTorch checkpoint, which is a file that torch.save wrote.")
    _version, _machine = pickles.load(file), pickles.load(file)
    content, storages = _unpickle(file)
    data = {}
    for key in pickles.load(file):
        size = int.from_bytes(file.read(8), "little") * storages[key].dtype.itemsize
        _check_size(size)
        data[key] = file.read(size)
        if len(data[key]) < size:
            raise EOFError("its data ends early")
    return content, data


def _tensors(content: Any) -> dict[str, _Tensor]:
    nested = [content.get("model"), content.get("state_dict")] if isinstance(content, dict) else []
    for state in (*nested, content):
        if isinstance(state, dict) and {type(value) for value in state.values()} == {_Tensor}:
            return state
    raise UserError("it holds no state_dict, neither bare nor under 'model' or 'state_dict'.")
