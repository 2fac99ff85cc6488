"""Users' own data: class folders, a CSV index, or a dataset that another library processed."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from skeljax.data import groups, video
from skeljax.data.archives import unpacked
from skeljax.data.catalogue import Catalogue, Entry, Index, Listing, Split
from skeljax.data.datasets import class_folders, labelled, processed, stacked
from skeljax.data.datasets.labelled import Labelled
from skeljax.data.datasets.own_clips import ClipReader
from skeljax.data.labels import name_key, natural, number_classes
from skeljax.data.own_split import check_folds, own_split
from skeljax.data.readers import description, formats, frame_folders, sheets
from skeljax.data.sources import SourceFile, find_files
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton


def catalogue(source: Path | None, reading: Reading, fold: int, folds: str = "") -> Catalogue:
    """With `folds`, `fold` is the one tested. Otherwise it seeds a split if the source has none."""
    if source is None:
        raise UserError(
            "Give your data as --source: a folder with a folder for each class, a CSV index, or "
            "a processed dataset (.pkl, .npy or .npz)."
        )
    check_folds(fold, folds)
    found, clips = _find(source.expanduser(), reading, None)
    return dataclasses.replace(found, split=partial(_split, source, clips, reading, fold, folds))


def for_scoring(source: Path, reading: Reading, expected: Skeleton | None) -> Catalogue:
    """The source's test side, or all of it, as test clips. The rest is not read."""
    found, _ = _find(source.expanduser(), reading, expected, only_scored=True)

    def list_clips() -> Listing:
        listing = found.list_clips()
        side = _scored_side(listing.entries)
        kept = [entry for entry in listing.entries if side in (None, entry.side)]
        places = {label: place for place, label in enumerate(sorted({e.label for e in kept}))}
        notes = list(listing.notes)
        if others := len(listing.entries) - len(kept):
            notes.append(
                f"The source's {side} side was scored, and not its other {others:,} clips."
            )
        return dataclasses.replace(
            listing,
            classes=[listing.classes[label] for label in places],
            entries=[dataclasses.replace(e, label=places[e.label], side="test") for e in kept],
            notes=notes,
        )

    version = f"{found.version} to score on {expected and expected.tree}"
    return dataclasses.replace(found, list_clips=list_clips, version=version)


def _scored_side(clips: Sequence[Entry | Labelled]) -> str | None:
    sides = {clip.side for clip in clips}
    return next((side for side in ("test", "validation") if side in sides), None)


def _find(
    source: Path, reading: Reading, expected: Skeleton | None, only_scored: bool = False
) -> tuple[Catalogue, list[Labelled]]:
    """The source's catalogue, and its clips unless it is a processed dataset."""
    version = repr(load_skeleton(reading.skeleton).tree) if reading.skeleton else ""
    source = unpacked(source)
    everything = find_files(source)
    files = [file for file in everything if not file.member]
    if not files:
        raise UserError(
            f"{source}: holds no file to read. If it has several archives, unpack them."
        )
    if arrays := stacked.find(source, files):
        list_arrays = partial(stacked.listing, arrays, reading, expected)
        uses = ["columns"] if reading.columns and stacked.has_flat_rows(arrays) else []
        return Catalogue("custom", arrays, list_arrays, version=version, uses=uses), []
    if bundle := processed.find(source, files):
        list_bundle = partial(processed.listing, bundle, reading, expected)
        uses = ["split"] if bundle.producer == "pyskl" else []
        return Catalogue("custom", bundle.files, list_bundle, version=version, uses=uses), []
    ignored: dict[str, str] = {}
    if indexes := labelled.find_indexes(source, files, reading, expected):
        clips = labelled.from_indexes([Path(index.path) for index in indexes], reading, expected)
    elif source.is_file():
        raise UserError(
            f"{source}: is not a dataset. Give a folder with a folder for each class, a CSV index, "
            "a table with a class column, arrays called X and y, or another library's dataset."
        )
    else:
        clips, ignored = class_folders.find(source, files, reading)
        archives = {file.name.removesuffix(f"/{file.member}") for file in everything if file.member}
        ignored |= dict.fromkeys(sorted(archives), "an archive, which must be unpacked to be read")
        version += repr(ignored)
    paths = dict.fromkeys([*(Path(i.path) for i in indexes), *(clip.path for clip in clips)])
    if expected is None:  # A model's names count only where they fit.
        tables = (path for path in paths if path.suffix.lower() in sheets.ENDINGS)
        description.refuse_unknown(reading.columns, tables)
    expected = expected or video.usual_skeleton([clip.path for clip in clips], reading)
    list_clips = partial(_listing, clips, ignored, reading, expected, only_scored)
    timed = [clip.path for clip in clips if clip.span.in_seconds and not clip.span.fps]
    uses = [] if all(map(video.is_video, timed)) else ["fps"]
    described = dict.fromkeys(clip.path for clip in clips)
    if "=" in reading.columns or (
        reading.columns and any(formats.takes_columns(path, reading) for path in described)
    ):
        uses.append("columns")
    if any(map(video.is_video, paths)):
        uses.append("video")
        version += video.identity(reading)
    files = indexes + _files_of(clips)
    return Catalogue("custom", files, list_clips, version=version, uses=uses), clips


def _split(
    source: Path, clips: list[Labelled], reading: Reading, fold: int, folds: str, index: Index
) -> Split:
    listed = {clip.id: clip for clip in clips}
    own = [listed.get(name) for name in index.ids.tolist()]
    subjects = np.array([name_key(c.subject) if c else "" for c in own]) if clips else index.groups
    together, notes = index.groups, []
    if reading.keep_copies_together:
        if not any(subjects) and any(subjects := groups.people_in_names(index)):
            notes.append(
                f"Subjects were read from names: {index.ids[0]} is of subject {subjects[0]}."
            )
        names = [
            name if clip is None else clip.recording
            for name, clip in zip(index.ids, own, strict=True)
        ]
        copies = groups.originals(names, index.classes)
        together = groups.connected(index.groups, subjects, copies, groups.twins(index))
        units = np.where(together == "", np.char.add("clip ", index.ids), together)
    else:
        units = np.where(together == "", index.digests, together)
    # Units are numbered by their first clip, so that the split ignores the clips' values.
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    with errors_at(source):
        split = own_split(index, first[unit].astype(str), subjects, reading, fold, folds, fold)
    notes += [*split.notes, *labelled.overlap_notes(own, split.test)]
    return dataclasses.replace(split, groups=together, notes=notes)


def _files_of(clips: Sequence[Labelled]) -> list[SourceFile]:
    files = []
    for path, name in {clip.path: clip.name for clip in clips}.items():
        if path.is_dir():
            frames = frame_folders.frame_files(path)
            files += [SourceFile.on_disk(frame, f"{name}/{frame.name}") for frame in frames]
        else:
            files.append(SourceFile.on_disk(path, f"{name}/"))
    return files


def _listing(
    clips: list[Labelled],
    ignored: dict[str, str],
    reading: Reading,
    expected: Skeleton | None,
    only_scored: bool,
) -> Listing:
    clips = sorted(
        clips, key=lambda clip: (natural(clip.name), clip.span.start, clip.span.end or 0)
    )
    classes, labels = number_classes([clip.label for clip in clips])
    side = _scored_side(clips) if only_scored else None
    wanted = [clip for clip in clips if side in (None, clip.side)]
    video.extract([clip.path for clip in wanted], reading)
    reader = ClipReader(wanted, reading, expected)
    entries = [
        Entry(clip.id, label, clip.origin, partial(reader.read, clip), group, clip.side)
        for clip, label, group in zip(clips, labels, labelled.groups(clips), strict=True)
    ]
    notes = []
    if ignored:
        notes.append(f"Files that were not read: {len(ignored):,}, such as {min(ignored)}.")
    return Listing(classes, entries, ignored, notes)
