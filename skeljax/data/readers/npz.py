"""Arrays in .npz files, which NumPy itself can only read whole."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from skeljax.data import growth, pickles
from skeljax.data.readers.arrays import NPY_ERRORS
from skeljax.data.sources import MAX_FILE_BYTES
from skeljax.errors import UserError

_NPZ_ERRORS = (*NPY_ERRORS, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)


def names(path: Path) -> list[str]:
    """Those of its arrays, unless they are far larger than the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            remedy = "If that is right, save it with numpy.savez."
            growth.refuse_growth(path.stat().st_size, size, growth.ZIPPED, remedy)
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except _NPZ_ERRORS as error:
        raise UserError(f"is not a whole .npz file ({error!s:.100}).") from error


def objects(path: Path, name: str = "") -> np.ndarray | None:
    """An array of Python objects in an .npy file, or of that name in an .npz. Others give None."""
    try:
        with zipfile.Path(path, f"{name}.npy").open("rb") if name else path.open("rb") as file:
            array = pickles.load(file) if _header(file)[2].hasobject else None
    except _NPZ_ERRORS as error:
        raise UserError(f"cannot be read ({error!s:.200})") from error
    return array if isinstance(array, np.ndarray) and array.ndim else None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if first else npy.read_array_header_2_0(file)


class Member:
    """An array in an .npz file, read a row at a time."""

    def __init__(self, path: Path, name: str, text: bool = False) -> None:
        """It must hold numbers, unless it may hold `text`."""
        try:
            with zipfile.ZipFile(path) as archive:
                self._file = archive.open(f"{name}.npy")
                size = archive.getinfo(f"{name}.npy").file_size
            self.shape, fortran, self._dtype = _header(self._file)
        except KeyError as error:
            raise UserError(f"has no {name}.") from error
        except _NPZ_ERRORS as error:
            raise UserError(f"is not a whole .npz file ({error!s:.100}).") from error
        if (
            fortran
            or self._dtype.kind not in "biuf" + "SU" * text
            or min(self.shape, default=0) < 1
        ):
            raise UserError(f"{name} is not an array of numbers in C order, with a row a clip.")
        self._start = self._file.tell()
        self._bytes = self._dtype.itemsize * math.prod(self.shape[1:])
        if self._bytes > MAX_FILE_BYTES or self._start + self.shape[0] * self._bytes != size:
            raise UserError(f"{name} claims the shape {self.shape}, in {size:,} bytes.")

    def row(self, number: int) -> np.ndarray:
        try:
            self._file.seek(self._start + number * self._bytes)
            return np.frombuffer(self._file.read(self._bytes), self._dtype).reshape(self.shape[1:])
        except _NPZ_ERRORS as error:
            raise UserError(f"is damaged ({error!s:.100}).") from error
