"""A dataset of clips that are already in memory. It needs no TensorFlow."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from skeljax.core.clip import Clip, ClipShape
from skeljax.data import cleaning
from skeljax.data import groups as grouping
from skeljax.data.catalogue import Index, Repaired
from skeljax.data.dataset import Dataset, assemble
from skeljax.data.labels import is_missing, name_key, number_classes
from skeljax.data.own_split import check_folds, own_split
from skeljax.data.readers.arrays import chosen_bodies
from skeljax.data.unused import refuse_unused
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading


def in_memory(
    clips: Sequence[Clip | Repaired],
    labels: Sequence[str | int],
    reading: Reading,
    is_test: Sequence[bool] | None = None,
    groups: Sequence[str | int] | None = None,
    fold: int = 1,
    folds: str = "",
) -> Dataset:
    """Clips that are split and checked as a folder of files is. Their ids are their positions.

    Args:
        clips: All on one skeleton.
        labels: Each clip's class. Names that differ only in case or spacing are one class.
        reading: The limits on bodies and frames.
        is_test: Whether each clip is a test clip. Without it or `folds`, a fifth is held out.
        groups: Each clip's subject. A subject stays on one side, and so do identical clips.
        fold: Which of the `folds` is tested, from 1. Without `folds` it seeds the random fifth.
        folds: A number such as "5", or "subjects" for a fold for each of the `groups`.
    """
    check_folds(fold, folds)
    for name, column in (("labels", labels), ("test flags", is_test), ("groups", groups)):
        if column is not None and len(column) != len(clips):
            raise UserError(f"There are {len(clips)} clips but {len(column)} {name}.")
    if not len(clips):
        raise UserError("There are no clips.")
    if is_test is not None and folds:
        raise UserError("Both is_test and the setting folds give a split. Leave one out.")
    classes, numbers = _classes(list(labels))
    kept = _checked(clips, reading)
    owners = [""] * len(kept) if groups is None else list(groups)
    subjects = np.array(["" if is_missing(owner) else str(owner) for owner in owners])
    index = Index(
        classes=tuple(map(str, classes)),
        ids=np.arange(len(kept)).astype(str),
        labels=numbers.astype(np.int32),
        groups=subjects,
        sides=np.full(len(kept), "") if is_test is None else _sides(list(is_test)),
        digests=np.array([clip.within(reading.slots, reading.max_frames).digest for clip in kept]),
        bodies=np.array([c.joints[: reading.slots].any((1, 2, 3)).sum() for c in kept], np.int32),
        lengths=np.array([len(clip) for clip in kept], np.int32),
    )
    together = subjects
    if reading.keep_copies_together:
        spelt = list(map(name_key, subjects))
        together = grouping.connected(subjects, spelt, grouping.twins(index))
    with errors_at("The data"):
        split = own_split(index, together, subjects, reading, fold, folds, seed=fold - 1)
    shape = ClipShape(
        kept[0].skeleton,
        kept[0].joints.shape[-1],
        has_confidence=any(clip.confidence is not None for clip in kept),
        slots=min(reading.slots, max(len(clip.joints) for clip in kept)),
        max_frames=min(reading.max_frames, max(map(len, kept))),
    )
    digest = hashlib.sha256()
    for clip in kept:
        digest.update(clip.joints.tobytes())
        digest.update(b"" if clip.confidence is None else clip.confidence.tobytes())
    digest.update(repr([classes, numbers.tolist(), split.test.tolist()]).encode())
    return assemble(
        "custom",
        index,
        shape,
        split,
        fetch=lambda batches: (shape.batch([kept[i] for i in batch]) for batch in batches),
        fingerprint=digest.hexdigest(),
        notes=cleaning.summary(c.repairs if isinstance(c, Repaired) else () for c in clips),
        up=kept[0].up,
    )


def _checked(given: Sequence[Clip | Repaired], reading: Reading) -> list[Clip]:
    clips: list[Clip] = []
    for place, each in enumerate(given):
        with errors_at(f"Clip {place}"):
            clips.append(chosen_bodies(each.clip if isinstance(each, Repaired) else each, reading))
        axes, usual = clips[-1].joints.shape[-1], clips[0].joints.shape[-1]
        if axes != usual:
            raise UserError(f"Clip {place} is {axes}-D, but clip 0 is {usual}-D.")
    refuse_unused(reading, clips[0])
    return clips


def _classes(labels: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The classes, sorted as text or as numbers, and each label's place among them."""
    for place, label in enumerate(labels):
        if is_missing(label):
            raise UserError(f"Clip {place} has no label ({label!r}). Label it, or leave it out.")
        if not isinstance(label, str) and np.asarray(label, object).ndim:
            raise UserError(f"Clip {place} has several labels. Give one name or number for each.")
    values = np.asarray(labels)
    if values.dtype.kind not in "biuf":
        names, numbers = number_classes(list(map(str, values)))
        values = np.array(names)[numbers]
    classes, places = np.unique(values, return_inverse=True)
    return classes.tolist(), places


def _sides(is_test: list[Any]) -> np.ndarray:
    for place, flag in enumerate(is_test):
        if str(flag) not in ("True", "False", "0", "1", "0.0", "1.0") or isinstance(flag, str):
            raise UserError(f"is_test is {flag!r:.40} for clip {place}. Give True or False.")
    if all(is_test) or not any(is_test):
        raise UserError("Some clips must be for training, and some for testing.")
    return np.where(is_test, "test", "train")
