"""The arrays that users give to `fit`, as clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skeljax.core.clip import Clip
from skeljax.data.readers.arrays import clip_from_array
from skeljax.errors import blaming
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton


def clips_from_arrays(arrays: Sequence[Any], skeleton: str | Path, reading: Reading) -> list[Clip]:
    """Wraps users' arrays. Unless `reading` says, the first decides between 2-D and 3-D."""
    layout, dimensions, clips = load_skeleton(skeleton), reading.dimensions or None, []
    for index, array in enumerate(arrays):
        with blaming(f"Clip {index}"):
            clips.append(clip_from_array(array, layout, dimensions=dimensions))
        dimensions = clips[0].joints.shape[-1]
    return clips
