"""The progress bar of every long pass."""

import sys

from tqdm import tqdm

from skeljax.runtime import hosts


def progress_bar(name: str, clips: int, done: int = 0) -> tqdm:
    """Shows clips/s and the time left. A log file gets few updates."""
    return tqdm(
        desc=name,
        total=clips,
        initial=done,
        unit=" clips",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        disable=not hosts.is_leader(),
    )
