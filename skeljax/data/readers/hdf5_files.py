"""Opens HDF5 safely. It refuses a file that links to others, expands hugely or would hang h5py."""

import mmap
import re
import struct
from pathlib import Path
from typing import Any

from skeljax.data import growth
from skeljax.errors import UserError

_HEAP = re.compile(rb"GCOL\x01\0\0\0(.{8})", re.DOTALL)  # of texts; its size follows its mark
_ENTRY = struct.Struct("<H6xQ")  # an entry's number and size; number 0 is the free space


def opened(path: Path) -> Any:
    """An h5py file."""
    import h5py

    file, links, size = h5py.File(path, "r", locking=False), [], 0
    _check_heaps(path)
    file.visititems_links(lambda name, link: links.append((name, link)))
    for name, link in links:
        is_elsewhere = isinstance(link, h5py.ExternalLink)
        if isinstance(link, h5py.HardLink) and isinstance(array := file[name], h5py.Dataset):
            is_elsewhere = array.external or array.is_virtual
            size += (array.size or 0) * array.id.get_type().get_size()
        if is_elsewhere:
            raise UserError(f"takes {name!r:.40} from another file. Save it with all its data.")
    remedy = "If that is right, save it uncompressed."
    growth.refuse_growth(path.stat().st_size, size, growth.SPARSE, remedy)
    return file


def _check_heaps(path: Path) -> None:
    """The library loops for ever, and cannot be interrupted, at an entry that takes no room."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        place = 0
        while heap := _HEAP.search(data, place):
            place = heap.end()
            end = min(heap.start() + int.from_bytes(heap[1], "little"), len(data))
            while place + _ENTRY.size <= end:
                number, size = _ENTRY.unpack_from(data, place)
                room = _ENTRY.size + size + -size % 8 if number else size
                if not 0 < room <= end - place:
                    raise UserError(f"is damaged at byte {place:,}. Copy or export it again.")
                place += room
