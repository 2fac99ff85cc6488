"""Readers: a file of any supported format becomes a `Clip`. See docs/formats.md."""

from collections.abc import Iterator
from pathlib import Path

from skeljax.core.clip import Clip
from skeljax.data.readers import formats
from skeljax.errors import errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

__all__ = ["read_chunks", "read_clip"]


def read_clip(path: str | Path, reading: Reading, expected: Skeleton | None = None) -> Clip:
    """A whole file, or a folder with a file for each frame.

    `expected` is a model's skeleton. It settles which layout a file has if the file leaves that
    open. The clip may still have another, which `Clip.on` maps.
    """
    with errors_at(path):
        formats.refuse_several_clips(Path(path), reading, expected)
        return formats.whole(formats.chunks(Path(path), reading, expected))


def read_chunks(
    path: str | Path, reading: Reading, expected: Skeleton | None = None
) -> Iterator[Clip]:
    """`read_clip` in consecutive pieces, which have the same body slots, some perhaps empty.

    Each piece's `start`, `step` and `fps` place its frames among the file's own numbers.
    """
    with errors_at(path):
        yield from formats.chunks(Path(path), reading, expected, timed=True)
