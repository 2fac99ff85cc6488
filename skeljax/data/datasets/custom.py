"""Users' own data: class folders, a CSV index, or a dataset that another library processed."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Catalogue, Entry, Index, Listing, Split
from skeljax.data.datasets import labelled, processed
from skeljax.data.datasets.labelled import Labelled
from skeljax.data.readers import formats, openpose
from skeljax.data.sources import SourceFile, find_files
from skeljax.data.split import hold_out
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

TEST_SHARE = 0.2
_SAMPLED = 5  # files that decide which skeleton is the usual one


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    """Where the source has no split, `fold` seeds one."""
    if source is None:
        raise UserError(
            "Give your data as --source: a folder with a folder for each class, a CSV index, or "
            "a processed dataset (.pkl, .npy or .npz)."
        )
    if fold < 1:
        raise UserError(f"There is no fold {fold}. Folds count from 1.")
    source = source.expanduser()
    version = repr(load_skeleton(reading.skeleton).tree) if reading.skeleton else ""
    everything = find_files(source)
    files = [file for file in everything if not file.member]
    if not files:
        raise UserError(f"{source}: holds no file to read. If the data is zipped, unpack it.")
    if found := processed.find(source, files, reading):
        files, list_clips = found
    elif indexes := labelled.find_indexes(source, files):
        clips = labelled.from_indexes([Path(index.path) for index in indexes])
        files = indexes + _files_of(clips)
        list_clips = partial(_listing, clips, {}, reading)
    elif source.is_file():
        raise UserError(
            f"{source}: is not a dataset. Give a folder with a folder for each class, a CSV index, "
            "a pyskl .pkl, ST-GCN's train_data.npy or a CTR-GCN .npz."
        )
    else:
        clips, ignored = labelled.from_folders(source, files)
        archives = {file.name.removesuffix(f"/{file.member}") for file in everything if file.member}
        ignored |= dict.fromkeys(sorted(archives), "an archive, which must be unpacked to be read")
        files = _files_of(clips)
        list_clips = partial(_listing, clips, ignored, reading)
        version += repr(ignored)
    return Catalogue("custom", files, list_clips, partial(split, source, fold), version)


def split(source: Path, fold: int, index: Index) -> Split:
    """The source's split, or a stratified one that keeps groups, and identical clips, together."""
    if len(set(index.labels)) < 2:
        raise UserError(
            f"{source}: has only the class {index.classes[index.labels[0]]!r}. Give --source the "
            "folder that holds a folder for each class, or a CSV index."
        )
    notes = []
    test, validation = index.sides == "test", index.sides == "validation"
    if test.any() and validation.any():
        notes.append(f"The source's {validation.sum():,} validation clips are training clips.")
    elif validation.any():
        test = validation
    elif not test.any():
        test = _automatic(source, fold, index)
        apart = "Each subject or recording is on one side"
        if not any(index.groups):
            apart = "No subjects were given, so one may be on both sides"
        notes.append(
            f"The source has no split, so {test.sum():,} of {len(test):,} clips were held out at "
            f"random (fold {fold}). {apart}."
        )
    classes = np.array(index.classes)
    if untrained := classes[np.setdiff1d(index.labels, index.labels[~test])].tolist():
        raise UserError(
            f"{source}: the class {untrained[0]!r} has test clips but no training clip. Check its "
            "spelling, add training clips, or remove it."
        )
    if untested := classes[np.setdiff1d(index.labels, index.labels[test])].tolist():
        notes.append(f"Classes without a test clip: {len(untested):,}, such as {untested[0]!r}.")
    return Split(~test, test, notes=notes, validation=validation & ~test)


def _automatic(source: Path, fold: int, index: Index) -> np.ndarray:
    units = np.where(index.groups == "", index.digests, index.groups)
    # Units are numbered by their first clip, so that the split ignores the clips' values.
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    usable = index.bodies > 0
    test = np.zeros(len(usable), bool)
    test[usable] = hold_out(index.labels[usable], first[unit][usable].astype(str), TEST_SHARE, fold)
    if not test.any():
        raise UserError(
            f"{source}: cannot be split, since holding out any subject, recording or clip would "
            "leave a class with nothing to train on. Add clips, or give the split yourself with "
            "train/ and test/ folders or a split column."
        )
    return test


def _files_of(clips: Sequence[Labelled]) -> list[SourceFile]:
    files = []
    for path, name in {clip.path: clip.name for clip in clips}.items():
        frames = openpose.frame_files(path) if path.is_dir() else [""]
        files += [SourceFile.on_disk(path / frame, f"{name}/{frame}") for frame in frames]
    return files


def _listing(clips: list[Labelled], ignored: dict[str, str], reading: Reading) -> Listing:
    clips = sorted(clips, key=lambda clip: (labelled.natural(clip.name), clip.start, clip.end or 0))
    classes, labels = labelled.number_classes([clip.label for clip in clips])
    reader = _Reader(reading, _usual_layout([clip.path for clip in clips], reading))
    entries = [
        Entry(clip.id, label, clip.origin, partial(reader.read, clip), group, clip.side)
        for clip, label, group in zip(clips, labels, labelled.groups(clips), strict=True)
    ]
    notes = []
    if ignored:
        notes.append(f"Files that were not read: {len(ignored):,}, such as {min(ignored)}.")
    return Listing(classes, entries, ignored, notes)


def _usual_layout(paths: Sequence[Path], reading: Reading) -> tuple[Skeleton, int] | None:
    """What most clips have, so that the odd one is the one refused even if it comes first."""
    paths = list(dict.fromkeys(paths))
    seen: collections.Counter[tuple[Skeleton, int]] = collections.Counter()
    for path in paths[:: max(len(paths) // _SAMPLED, 1)]:
        with contextlib.suppress(UserError):  # it is reported when its turn comes
            clip = next(formats.chunks(path, reading))
            seen[clip.skeleton, clip.joints.shape[-1]] += 1
    return max(seen, key=seen.__getitem__, default=None)


@dataclasses.dataclass
class _Reader:
    """Reads clips, going only once through a recording whose segments are asked for in order."""

    reading: Reading
    usual: tuple[Skeleton, int] | None
    _path: Path | None = None
    _rest: Iterator[Clip] = dataclasses.field(default_factory=lambda: iter(()))
    _held: list[tuple[int, Clip]] = dataclasses.field(default_factory=list)  # (start, piece)

    def read(self, wanted: Labelled) -> Clip:
        try:
            clip = formats.whole(self._segment(wanted))
        except UserError:
            self._path = None
            raise
        dimensions = clip.joints.shape[-1]
        if self.usual and self.usual != (clip.skeleton, dimensions):
            raise UserError(
                f"has {len(clip.skeleton)} joints ({clip.skeleton.name}) in {dimensions}-D, but "
                f"other clips have {len(self.usual[0])} ({self.usual[0].name}) in "
                f"{self.usual[1]}-D."
            )
        return clip

    def _segment(self, wanted: Labelled) -> Iterator[Clip]:
        if wanted.path != self._path or wanted.start < self._held[0][0]:
            self._rest = formats.chunks(wanted.path, self.reading)
            self._path, self._held = wanted.path, [(0, next(self._rest))]
        place = 0
        while True:
            start, piece = self._held[place]
            stop = start + len(piece)
            if stop > wanted.start:
                end = None if wanted.end is None else wanted.end - start
                yield piece.take(frames=slice(max(wanted.start - start, 0), end))
            if wanted.end is not None and stop >= wanted.end:
                return
            if place + 1 == len(self._held):
                if (following := next(self._rest, None)) is None:
                    break
                self._held.append((stop, following))
            if stop > wanted.start:
                place += 1
            else:
                del self._held[0]
        if wanted.end is not None or stop <= wanted.start:
            raise UserError(f"the clip goes past the end of the recording, of {stop:,} frames.")
