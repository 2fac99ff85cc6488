"""A dataset of clips that are already in memory. It needs no TensorFlow."""

import hashlib
from collections.abc import Sequence

import numpy as np

from skeljax.core.clip import Clip, ClipShape
from skeljax.data.catalogue import Repaired
from skeljax.data.dataset import Dataset
from skeljax.data.split import hold_out
from skeljax.errors import UserError
from skeljax.settings import Reading

TEST_SHARE = 0.2


def in_memory(
    clips: Sequence[Clip | Repaired],
    labels: Sequence[str | int],
    reading: Reading,
    is_test: Sequence[bool] | None = None,
    groups: Sequence[str | int] | None = None,
    fold: int = 1,
    folds: str = "",
) -> Dataset:
    """Without `is_test`, a stratified fifth is held out, and each group stays on one side."""
    clips = [clip.clip if isinstance(clip, Repaired) else clip for clip in clips]
    for name, column in (("labels", labels), ("test flags", is_test), ("groups", groups)):
        if column is not None and len(column) != len(clips):
            raise UserError(f"There are {len(clips)} clips but {len(column)} {name}.")
    classes, indices = np.unique(np.asarray(labels), return_inverse=True)
    if len(classes) < 2 or np.ndim(labels) != 1:
        raise UserError("Training needs one label for each clip, and at least two classes.")
    axes = clips[0].joints.shape[-1]
    digest = hashlib.sha256()
    for index, clip in enumerate(clips):
        if clip.joints.shape[-1] != axes:
            raise UserError(f"Clip {index} is {clip.joints.shape[-1]}-D, but clip 0 is {axes}-D.")
        digest.update(clip.joints.tobytes())
        digest.update(b"" if clip.confidence is None else clip.confidence.tobytes())
    owners = np.array([""] * len(clips) if groups is None else groups, str)
    test = (
        hold_out(indices, owners, TEST_SHARE, fold - 1)
        if is_test is None
        else np.array(is_test, bool)
    )
    if test.all() or not test.any():
        raise UserError("Some clips must be for training, and some for testing.")
    digest.update(repr([classes.tolist(), indices.tolist(), test.tolist()]).encode())
    shape = ClipShape(
        clips[0].skeleton,
        axes,
        has_confidence=any(clip.confidence is not None for clip in clips),
        slots=min(reading.slots, max(len(clip.joints) for clip in clips)),
        max_frames=min(reading.max_frames, max(map(len, clips))),
    )
    return Dataset(
        name="custom",
        shape=shape,
        classes=tuple(map(str, classes)),
        ids=np.arange(len(clips)).astype(str),
        labels=indices.astype(np.int32),
        bodies=np.array([c.joints[: shape.slots].any((1, 2, 3)).sum() for c in clips], np.int32),
        groups=owners,
        train=np.flatnonzero(~test),
        test=np.flatnonzero(test),
        fetch=lambda batches: (shape.batch([clips[i] for i in batch]) for batch in batches),
        fingerprint=digest.hexdigest(),
        lengths=np.array([len(clip) for clip in clips], np.int32),
        up=clips[0].up,
    )
