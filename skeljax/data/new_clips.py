"""Labelled clips that a trained model is scored on. Each is read and conformed as in `predict`."""

import collections
import contextlib
import dataclasses
import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data import cleaning, video
from skeljax.data.catalogue import Entry, Repaired
from skeljax.data.conforming import Conformed, Conformer, Conventions
from skeljax.data.dataset import Dataset
from skeljax.data.datasets import custom
from skeljax.data.labels import name_key
from skeljax.data.misfits import MisfitError
from skeljax.data.unused import refuse_unused
from skeljax.errors import UserError, as_options, errors_at
from skeljax.runtime.progress import progress_bar
from skeljax.settings import Reading
from skeljax.settings.spec import Spec

# The other options are those of `Conventions`.
READING_OPTIONS = ("skeleton", "split", "fps", "columns", *video.SETTINGS)
# A few real clips of any dataset look unlike the training clips. More than this share of them
# means that the files follow another convention.
MOST_MISFITS = 0.25


class _Read(NamedTuple):
    conformed: Conformed
    digest: str  # the one that it would have had as a training clip
    misfit: str  # why it does not fit the model, if it does not


class NewClips:
    """The test side of a source if it has one, and otherwise all of it. Nothing is stored.

    Args:
        source: Anything that the dataset "custom" reads.
        spec: That of the model.
        options: What the files do not say: `READING_OPTIONS` and the fields of `Conventions`.
    """

    def __init__(self, source: Path, spec: Spec, options: Mapping[str, Any]):
        self.source, self.spec, self._conformer = source, spec, Conformer(spec)
        given: dict[str, Any] = {"skeleton": "", "split": "", "fps": 0.0}
        given |= {name: value for name, value in options.items() if name in READING_OPTIONS}
        self._conventions = Conventions(**{k: v for k, v in options.items() if k not in given})
        # Only what the user gave now can be needless. The model's own settings are not.
        defaults = {name: getattr(Reading, name) for name in ("columns", *video.SETTINGS)}
        self._given = dataclasses.replace(spec.reading, dimensions=0, **defaults | given)
        reading = video.overridden(spec.reading, **given, dimensions=spec.shape.dimensions)
        expected = None if reading.skeleton else spec.shape.skeleton
        with as_options():
            catalogue = custom.for_scoring(source, reading, expected)
            self._listing, self._uses = catalogue.list_clips(), catalogue.uses
        known = {name_key(name): label for label, name in enumerate(spec.classes)}
        known |= {name: label for label, name in enumerate(spec.classes)}
        # The model's number for each class of the source, or None.
        self.labels = [known.get(n, known.get(name_key(n))) for n in self._listing.classes]

    def check_classes(self) -> None:
        pairs = zip(self._listing.classes, self.labels, strict=True)
        if unknown := [name for name, label in pairs if label is None]:
            raise UserError(
                f"{self.source}: the model has no class {some([*map(repr, unknown)], 3)}. "
                f"Its classes are {some([*map(repr, self.spec.classes)], 30)}. Give those clips "
                "one of these, or leave them out."
            )

    def dataset(self) -> Dataset:
        """All the clips as test clips, in memory, with the model's shape and classes."""
        self.check_classes()
        entries, shape = self._listing.entries, self.spec.shape
        counts = collections.Counter(entry.id for entry in entries)
        if twice := [entry for entry in entries if counts[entry.id] > 1]:
            raise UserError(f"{twice[0].origin}: {twice[0].id} is listed twice. Remove one.")
        read: list[_Read] = []
        with progress_bar("reading", len(entries)) as bar, as_options():
            for entry in entries:
                with errors_at(entry.origin):
                    read.append(self._read(entry))
                bar.update()
        clips = [each.conformed.clip for each in read]
        bodies = np.array([clip.joints.any((1, 2, 3)).sum() for clip in clips], np.int32)
        if not bodies.any():
            raise UserError(f"{self.source}: nobody is seen in any clip.")
        ids, digests = [entry.id for entry in entries], [each.digest for each in read]
        labels = [self.labels[entry.label] for entry in entries]
        return Dataset(
            name="custom",
            shape=shape,
            classes=self.spec.classes,
            ids=np.array(ids),
            labels=np.array(labels, np.int32),
            bodies=bodies,
            groups=np.array([entry.group for entry in entries]),
            digests=np.array(digests),
            train=np.zeros(0, int),
            test=np.arange(len(clips)),
            fetch=lambda batches: (shape.batch([clips[i] for i in batch]) for batch in batches),
            fingerprint=hashlib.sha256(repr([ids, labels, digests]).encode()).hexdigest(),
            notes=(*self._listing.notes, *self._notes(read, bodies > 0)),
        )

    def _read(self, entry: Entry) -> _Read:
        conformer, shape, reading = self._conformer, self.spec.shape, self.spec.reading
        raw, misfit, digest = entry.read(), "", ""
        clip: Clip = raw.clip if isinstance(raw, Repaired) else raw
        if clip.joints.any():
            refuse_unused(self._given, clip, self._uses)
        unchecked = dataclasses.replace(self._conventions, check=False)
        try:
            found = conformer(clip, self._conventions)
        except MisfitError as error:
            found, misfit = conformer(clip, unchecked), str(error)
        if found.clip.joints.any():
            if not found.clip.joints[: shape.slots].any():
                found = conformer.somebody(clip, unchecked)
            with contextlib.suppress(UserError):  # Training could not have read such a clip.
                as_trained = cleaning.clean(clip, reading).clip
                digest = as_trained.within(reading.slots, reading.max_frames).digest
        kept = found.clip.within(shape.slots, shape.max_frames)
        return _Read(found._replace(clip=kept), digest, misfit)

    def _notes(self, read: Sequence[_Read], seen: np.ndarray) -> list[str]:
        """What was done to the clips. It raises a UserError if many do not fit the model."""
        pairs = zip(self._listing.entries, read, strict=True)
        misfits = [(entry, each.misfit) for entry, each in pairs if each.misfit]
        notes = cleaning.summary(
            [f"{kind}: {count}" for kind, count in each.conformed.repairs.items()] for each in read
        )
        changes = collections.Counter(note for each in read for note in each.conformed.notes)
        notes += [f"For {n:,} of {len(read):,} clips: {note}" for note, n in changes.most_common(5)]
        if not seen.all():
            notes.append(f"Clips in which nobody was found count as wrong: {(~seen).sum():,}.")
        if misfits:
            commonest = collections.Counter(why for _, why in misfits).most_common(1)[0][0]
            entry = next(entry for entry, why in misfits if why == commonest)
            count = f"{len(misfits):,} of {seen.sum():,} clips do not fit the model"
            if len(misfits) > MOST_MISFITS * seen.sum():
                raise UserError(f"{count}. For one, {entry.origin}: {commonest}")
            names = some([entry.id for entry, _ in misfits])
            notes.append(f"{count}, and were scored as they are: {names}. `predict` says why.")
        return notes


def trained_on(dataset: Dataset, digests: Collection[str]) -> tuple[Dataset, list[str]]:
    """The dataset with a note on its clips that equal a training clip, and their ids."""
    repeated = np.array([digest in digests for digest in dataset.digests[dataset.test]])
    ids = dataset.ids[dataset.test[repeated]].tolist()
    if not ids:
        note, subsets = "None of these clips is identical to a training clip.", {}
    else:
        subsets = {} if repeated.all() else {"clean": dataset.test[~repeated]}
        note = (
            f"The model was trained on {len(ids):,} of these {len(repeated):,} clips: "
            f"{some(ids)}. results.json lists them as trained_on."
        )
        note += " The subset 'clean' is the rest." if subsets else ""
    return dataclasses.replace(dataset, notes=(*dataset.notes, note), subsets=subsets), ids


def some(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
