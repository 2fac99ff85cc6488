"""Arrays of numbers, and text, from MATLAB files of versions 5 to 7.

`scipy.io.loadmat` is not used because one wrong byte in a file can crash the process.
"""

import itertools
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from skeljax.errors import UserError

MAX_UNPACKED_BYTES = 1 << 26
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBERS = dict(zip([1, 2, 3, 4, 5, 6, 7, 9, 12, 13], "bBhHiIfdqQ", strict=True))  # NumPy's codes
_UTF16 = (4, 17)
_TEXT_CLASS, _NUMBER_CLASSES, _COMPLEX = 4, range(6, 16), 0x800


def load_arrays(data: bytes, names: list[str]) -> list[np.ndarray]:
    """The variables of those names. Numbers keep their stored type, and text is one string."""
    if data[_HEADER_BYTES - 4 : _HEADER_BYTES] != b"\0\1IM":
        raise UserError("not a MATLAB file of version 5, 6 or 7.")
    try:
        found = dict(_variables(memoryview(data)[_HEADER_BYTES:], names))
    except (ValueError, struct.error, zlib.error) as error:
        raise UserError(f"the MATLAB file is truncated or garbled ({error}).") from error
    if missing := [name for name in names if name not in found]:
        raise UserError(f"has no array named {missing[0]!r}.")
    return [found[name] for name in names]


def _variables(data: memoryview, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    room = MAX_UNPACKED_BYTES
    for kind, content in _elements(data):
        if kind == _COMPRESSED:
            unpacker = zlib.decompressobj()
            unpacked = unpacker.decompress(content, room + 1)
            if (room := room - len(unpacked)) < 0:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            # MATLAB sometimes flushes a stream without ending it, as in two Penn Action files.
            if not unpacked or not (unpacker.eof or content[-4:] == b"\0\0\xff\xff"):
                raise ValueError("a compressed variable is incomplete")
            kind, content = next(_elements(memoryview(unpacked)))
        if kind != _MATRIX:
            raise ValueError(f"a variable has the unknown type {kind}")
        parts = _elements(content)
        (_, flags), (_, shape), (_, name) = itertools.islice(parts, 3)
        if (key := bytes(name).decode("latin1")) in names:
            (flag_bits,) = struct.unpack_from("<I", flags)
            array_class = flag_bits & (0xFF | _COMPLEX)
            kind, values = next(parts, (0, name))
            if array_class == _TEXT_CLASS:
                yield (
                    key,
                    np.array([bytes(values).decode("utf-16le" if kind in _UTF16 else "utf-8")]),
                )
            elif array_class in _NUMBER_CLASSES and kind in _NUMBERS:
                array = np.frombuffer(values, "<" + _NUMBERS[kind])
                yield key, array.reshape(np.frombuffer(shape, "<u4").tolist(), order="F")


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each is a type, a size, and content padded to 8 bytes. A short one fits all in 8 bytes."""
    while data:
        kind, size = struct.unpack_from("<II", data)
        if kind >> 16:
            yield kind & 0xFFFF, data[4:8][: kind >> 16]
            size = 0
        elif size > len(data) - 8:
            raise ValueError(f"{size:,} bytes are announced, and {len(data) - 8:,} follow")
        else:
            yield kind, data[8 : 8 + size]
        data = data[8 + size + (0 if kind == _COMPRESSED else -size % 8) :]
