"""Arrays as clips: those that users give to `fit`, and the batches of a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skeljax.core.clip import Batch, Clip
from skeljax.data import cleaning
from skeljax.data.catalogue import Repaired
from skeljax.data.readers.arrays import clip_from_array
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton


def clips_from_arrays(
    arrays: Sequence[Any], skeleton: str | Path, reading: Reading
) -> list[Repaired]:
    """Wraps and cleans users' arrays. An array of nobody may be None, or have no frames.

    Unless `reading` says, the first that shows somebody decides between 2-D and 3-D.
    """
    layout, dimensions = load_skeleton(skeleton), reading.dimensions or None
    found: dict[int, Repaired] = {}
    for index, array in enumerate(arrays):
        if array is None or (hasattr(array, "__len__") and not len(array)):
            continue
        with errors_at(f"Clip {index}"):
            clip = clip_from_array(array, layout, dimensions=dimensions)
            if (cleaned := cleaning.clean(clip, reading)).clip.joints.any():
                found[index], dimensions = cleaned, dimensions or clip.joints.shape[-1]
    if not found:
        raise UserError("Nobody is seen in any of the clips.")
    first = found[min(found)].clip
    empty = Repaired(cleaning.nobody(first.skeleton, first.joints.shape[-1]), ())
    return [found.get(index, empty) for index in range(len(arrays))]


def clips_from_batch(batch: Batch, skeleton: Skeleton) -> list[Clip]:
    """The clips without their padding frames."""
    scores = [None] * len(batch.length) if batch.confidence is None else batch.confidence
    return [
        Clip(joints, skeleton, confidence).take(frames=slice(max(length, 1)))
        for joints, confidence, length in zip(batch.joints, scores, batch.length, strict=True)
    ]
