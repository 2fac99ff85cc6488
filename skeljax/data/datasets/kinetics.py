"""Kinetics-skeleton (Yan, Xiong and Lin, AAAI 2018), made from Kinetics-400 (Kay et al., 2017).

The folders kinetics_train and kinetics_val each have an index, which labels their clips and marks
those that the protocol leaves out. Validation is the test split.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from skeljax.data.catalogue import Catalogue, Entry, Listing, Repaired
from skeljax.data.datasets import processed
from skeljax.data.datasets.published import dataset_files, facts, refuse_folds, split_of_size
from skeljax.data.readers import kinetics
from skeljax.data.readers.json_values import json_object
from skeljax.data.sources import SourceFile, by_id
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading

_NAME = r"kinetics_(?:train|val)(?:_label|(?:\.zip)?/[^/]+)\.json"
_SIDES = {"kinetics_train": "train", "kinetics_val": "test"}


def catalogue(source: Path | None, reading: Reading, fold: int) -> Catalogue:
    refuse_folds("Kinetics", fold)
    if source is None:
        raise UserError(
            "Kinetics-skeleton is not downloaded automatically. Follow the link at "
            "https://github.com/yysijie/st-gcn, and give the archive or its folder as --source."
        )
    if bundle := processed.published(source, _NAME, lambda name: name.startswith("k400")):
        files, list_clips = bundle.files, partial(_list_processed, bundle, reading)
    else:
        files = dataset_files("Kinetics-skeleton", source, _NAME, "kinetics_train_label.json")
        list_clips = partial(_list_clips, source, files, reading)
    split = partial(split_of_size, (240_436, 19_796))
    return Catalogue("kinetics", files, list_clips, split, fixed_shape=True)


def _list_clips(source: Path, files: Sequence[SourceFile], reading: Reading) -> Listing:
    classes = facts("kinetics.json")["classes"]
    labels = {name: label for label, name in enumerate(classes)}
    entries, empty, unlisted = [], {}, {}
    for folder, side in _SIDES.items():
        index_file, index = _index(source, files, f"{folder}_label")
        inside = (file for file in files if _folder(file) == folder and file is not index_file)
        for clip_id, file in by_id((file.stem, file) for file in inside).items():
            match row := index.get(clip_id):
                case None:
                    unlisted[clip_id] = f"not in {index_file.name}, and so without a label"
                    continue
                case {"has_skeleton": False}:
                    empty[clip_id] = "the index says that it has no skeleton"
                    continue
                # The name decides, since copies with fewer classes renumber them.
                case {"label": str(name)} if name in labels:
                    label = labels[name]
                case {"label_index": int(label)} if "label" not in row and label in labels.values():
                    pass
                case _:
                    raise UserError(f"{index_file}: {clip_id} has no class of Kinetics-400.")
            renumbered = row.get("label_index", label) != label
            repairs = [f"label_index corrected to {label}, {classes[label]}"] if renumbered else []
            read = partial(_read, file, reading, repairs)
            entries.append(Entry(clip_id, label, str(file), read, side=side))
    notes = [
        f"Clips left out because the index {why}: {len(clips):,}."
        for why, clips in [("marks them as empty", empty), ("does not list them", unlisted)]
        if clips
    ]
    return Listing(classes, entries, empty | unlisted, notes, parallel=True)


def _list_processed(bundle: processed.Bundle, reading: Reading) -> Listing:
    """ST-GCN and pyskl number the classes as the index does."""
    classes, rows = facts("kinetics.json")["classes"], processed.rows_of(bundle, "")
    for row in rows:
        if row.label not in range(len(classes)) or not row.side:
            raise UserError(f"{row.origin}: needs a label from 0 to 399, and a side of the split.")
    read = processed.reader(rows, reading)
    entries = [
        Entry(row.name, int(row.label), row.origin, partial(read, row), side=side)
        for row in rows
        for side in ["train" if row.side == "train" else "test"]
    ]
    return Listing(classes, entries, notes=[processed.note(bundle)])


def _folder(file: SourceFile) -> str:
    return file.name.rpartition("/")[0].rpartition("/")[2].lower().removesuffix(".zip")


def _index(source: Path, files: Sequence[SourceFile], stem: str) -> tuple[SourceFile, Any]:
    found = by_id((stem, file) for file in files if file.name.lower().endswith(f"{stem}.json"))
    if not found:
        raise UserError(f"{source}: {stem}.json is missing. It comes with Kinetics-skeleton.")
    with errors_at(found[stem]):
        return found[stem], json_object(found[stem].read())


def _read(file: SourceFile, reading: Reading, repairs: list[str]) -> Repaired:
    return Repaired(kinetics.read(file.read(), reading), repairs)
