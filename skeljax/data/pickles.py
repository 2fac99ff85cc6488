"""Reads pickles of containers and NumPy arrays, and refuses those that would run anything else."""

import collections
import math
import pickle
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from skeljax.data import growth
from skeljax.errors import UserError


def load(
    file: IO[bytes] | str | Path,
    admitted: Mapping[tuple[str, str], Any] | None = None,
    persistent_load: Callable[[Any], Any] | None = None,
) -> Any:
    """The next object of a stream, or the content of a file. Errors leave out the file's name.

    `admitted` gives what stands for further (module, name) globals.
    """
    try:
        if isinstance(file, str | Path):
            with Path(file).open("rb") as stream:
                return load(stream, admitted, persistent_load)
        unpickler = _Unpickler(file, encoding="latin1")  # Python 2 wrote arrays' bytes as text
        unpickler.admitted = {**_ADMITTED, **(admitted or {})}
        if persistent_load:
            unpickler.persistent_load = persistent_load  # type: ignore[method-assign,assignment]
            return unpickler.load()  # Its arrays are stored beside it.
        content = unpickler.load()
        remedy = "It holds the same lists or arrays over and over."
        growth.refuse_growth(file.tell(), _written_out(content, {}), growth.ZIPPED, remedy)
        return content
    except UserError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise UserError(f"cannot be read as a pickle ({error!r:.100}).") from error


def _written_out(value: Any, known: dict[int, int]) -> int:
    """Its bytes if nothing in it were shared, as when a nest of lists becomes an array."""
    parts: Iterable[Any]
    if isinstance(value, np.ndarray):
        if not value.dtype.hasobject:
            return value.nbytes
        parts = value.flat
    elif isinstance(value, list | tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
    else:
        return 0
    if id(value) not in known:
        known[id(value)] = sum(8 + _written_out(part, known) for part in parts)
    return known[id(value)]


class _Type:
    """Stands for a dtype, whose own pickled state could pass raw bytes off as pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufcSUO":
            raise UserError(f"holds an array of type {code!r}. Save plain numbers or text.")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(data: bytes, kind: _Type, shape: tuple, order: Any, axes: Any = None) -> Any:
    array = np.frombuffer(memoryview(data).tobytes(), kind.dtype)
    return array.reshape(shape).transpose(axes) if axes else array.reshape(shape, order=order)


def _scalar(kind: _Type, data: bytes | str) -> Any:
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, kind.dtype)[0] if data else kind.dtype.type()


_ADMITTED: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("builtins", "set"): set,
    ("builtins", "frozenset"): frozenset,
    ("builtins", "bytes"): lambda: b"",
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): "ndarray",  # only ever an argument, and not safe to call
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): _scalar,
    ("numpy._core.numeric", "_frombuffer"): _from_buffer,
}


class _Unpickler(pickle._Unpickler):
    """The pure Python unpickler, since the C one allocates whatever a file claims to need."""

    admitted: Mapping[tuple[str, str], Any]
    stack: list[Any]
    read: Callable[[int], bytes]

    def find_class(self, module: str, name: str) -> Any:
        today = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if (today, name) not in self.admitted:
            raise UserError(
                f"refused, since loading it would run code ({module:.50}.{name:.50}). A pickle may "
                "hold only lists, tuples, dictionaries, sets, numbers, text and NumPy arrays."
            )
        return self.admitted[today, name]

    def _build(self) -> None:
        target, state = self.stack[-2], self.stack.pop()
        if isinstance(target, _Type):
            target.__setstate__(state)
        elif isinstance(target, np.ndarray) and target.flags.owndata and not target.size:
            version, shape, kind, fortran, data = state
            if kind.dtype.hasobject and len(data) != math.prod(shape):
                raise pickle.UnpicklingError("an array has the wrong length")
            target.__setstate__((version, shape, kind.dtype, fortran, data))
        elif not isinstance(target, dict):  # a dictionary's attributes are of no use
            raise pickle.UnpicklingError("it sets the state of an object")

    def _bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch = pickle._Unpickler.dispatch | {  # type: ignore[assignment]
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _bytearray,
    }
