"""Refuses a small file that would expand to fill the memory or the disk, or take hours to read."""

from skeljax.errors import UserError

ZIPPED = 200  # Poses shrink far less than this, as text or as numbers.
SPARSE = 2000  # SLEAP's HDF5 has room in every frame for each of hundreds of brief tracks.
SMALL = 1 << 26  # bytes that are read however much they had shrunk


def refuse_growth(packed: int, size: int, times: int, remedy: str) -> None:
    """A file of `packed` bytes would expand to `size`. The error leaves out its name."""
    if size > max(SMALL, times * packed):
        raise UserError(f"would unpack to {size:,} bytes, over {times:,} times its size. {remedy}")
