"""NTU RGB+D 60 (Shahroudy et al., CVPR 2016) and 120 (Liu et al., TPAMI 2020).

A clip's name, such as S001C002P003R002A013, gives its setup, camera, performer, repetition and
action. Whatever NTU files a source holds are prepared together, for all four protocols. The
source may instead be what pyskl, MMAction2, CTR-GCN or ST-GCN made of them.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Container, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Catalogue, Entry, Index, Listing, Repaired, Split
from skeljax.data.datasets import processed
from skeljax.data.datasets.published import copy_notes, dataset_files, facts, refuse_folds
from skeljax.data.readers import ntu
from skeljax.data.sources import SourceFile, by_id
from skeljax.errors import UserError, errors_at
from skeljax.settings import Reading

TRAINING_PERFORMERS = (
    1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50,
    52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86, 89, 91, 92, 93, 94, 95,
    97, 98, 100, 103,
)  # fmt: skip
_EXCLUDED = "on the authors' list of clips with missing or incomplete skeletons"
_NAME = re.compile(r"S[0-9]{3}C[0-9]{3}P[0-9]{3}R[0-9]{3}A(?!000)(0[0-9][0-9]|1[01][0-9]|120)")


@dataclasses.dataclass(frozen=True)
class Protocol:
    actions: int
    held_out: str  # the letter of a field of the name
    training: Container[int]  # that field's values on the training side
    sizes: tuple[int, int]
    ctr_gcn: str  # the name of CTR-GCN's file, without its ending

    def catalogue(self, source: Path | None, reading: Reading, fold: int) -> Catalogue:
        refuse_folds("NTU RGB+D", fold)
        if source is None:
            raise UserError(
                "NTU RGB+D cannot be downloaded automatically. Request it at "
                "https://rose1.ntu.edu.sg/dataset/actionRecognition/, put "
                "nturgbd_skeletons_s001_to_s017.zip (and for NTU-120 also "
                "nturgbd_skeletons_s018_to_s032.zip) in a folder, and give that as --source. "
                f"pyskl's ntu{self.actions}_3danno.pkl or CTR-GCN's {self.ctr_gcn}.npz will do too."
            )
        if bundle := processed.published(source, r"[^/]*\.skeleton", self.named_in):
            list_clips = partial(self._list_processed, bundle, reading)
            # Only CTR-GCN's files depend on the protocol, since they do not name their clips.
            version = self.ctr_gcn if bundle.producer == "CTR-GCN" else "1"
            return Catalogue("ntu", bundle.files, list_clips, self.split, version, fixed_shape=True)
        example = "S001C001P001R001A001.skeleton"
        files = dataset_files("NTU RGB+D", source, r"[^/]*\.skeleton", example)
        list_clips = partial(list_files, files, reading)
        return Catalogue("ntu", files, list_clips, self.split, fixed_shape=True)

    def named_in(self, name: str) -> bool:
        """Whether a processed file's name says that it is for this protocol."""
        name = name.lower()
        pickled = name.startswith(f"ntu{self.actions}_") and name.endswith(".pkl")
        return pickled or name == f"{self.ctr_gcn.lower()}.npz"

    def group(self, name: str) -> str:
        """What the protocol holds out, such as P003."""
        start = 4 * "SCPRA".index(self.held_out)
        return name[start : start + 4]

    def trains_on(self, name: str) -> bool:
        return int(self.group(name)[1:]) in self.training

    def split(self, index: Index) -> Split:
        groups, training = None, index.sides == "train"
        if _NAME.fullmatch(index.ids[0]):
            groups = np.array(list(map(self.group, index.ids.tolist())))
            training = np.array(list(map(self.trains_on, index.ids.tolist())))
        included = index.labels < self.actions
        train, test = included & training, included & ~training
        notes = copy_notes(train.sum(), test.sum(), self.sizes)
        return Split(train, test, groups, notes, self.actions)

    def _list_processed(self, bundle: processed.Bundle, reading: Reading) -> Listing:
        rows = processed.rows_of(bundle, None)
        read = partial(_read_processed, processed.reader(rows, reading), bundle.producer)
        with errors_at(bundle.files[0]):
            rows = self._named(rows) if bundle.producer == "CTR-GCN" else _checked(rows)
        why = dict.fromkeys(excluded_clips() & {row.name for row in rows}, _EXCLUDED)
        entries = [
            Entry(row.name, int(row.label), row.origin, partial(read, row), side=row.side)
            for row in rows
            if row.name not in why
        ]
        return Listing(facts("ntu.json")["classes"], entries, why, [processed.note(bundle)])

    def _named(self, rows: list[processed.Row]) -> list[processed.Row]:
        """CTR-GCN's rows, with their names if the file is whole. It must be of this protocol."""
        sizes = tuple(sum(row.side == side for row in rows) for side in ("train", "test"))
        by_size = [name for name, protocol in PROTOCOLS.items() if protocol.sizes == sizes]
        stem = rows[0].file.stem.lower()
        by_name = [
            n for n, p in PROTOCOLS.items() if re.match(f"{p.ctr_gcn.lower()}(?![a-z])", stem)
        ]
        for name in (by_size or by_name)[:1]:
            if PROTOCOLS[name] != self:
                raise UserError(
                    f"holds the split {name}. Name that dataset, or give {self.ctr_gcn}.npz."
                )
        if (most := max(int(row.label) for row in rows)) >= self.actions:
            raise UserError(f"has action {most + 1}, but this protocol has {self.actions}.")
        # Its script sorts each side by what is held out, and then by name.
        names = sorted(
            usable_clips(self.actions), key=lambda n: (not self.trains_on(n), self.group(n))
        )
        if [_label(name) for name in names] != [row.label for row in rows]:
            return rows
        return [dataclasses.replace(row, name=name) for row, name in zip(rows, names, strict=True)]


PROTOCOLS = {
    "ntu60_xsub": Protocol(60, "P", TRAINING_PERFORMERS, (40_091, 16_487), "NTU60_CS"),
    "ntu60_xview": Protocol(60, "C", (2, 3), (37_646, 18_932), "NTU60_CV"),
    "ntu120_xsub": Protocol(120, "P", TRAINING_PERFORMERS, (63_026, 50_919), "NTU120_CSub"),
    "ntu120_xset": Protocol(120, "S", range(2, 33, 2), (54_468, 59_477), "NTU120_CSet"),
}


def excluded_clips() -> set[str]:
    """The clips that the authors list as having missing or incomplete skeletons."""
    actions = facts("ntu.json")["excluded_actions"]
    return {f"{take}A{action:03}" for take in actions for action in actions[take]}


def usable_clips(actions: int) -> list[str]:
    """The sorted names of NTU-60's or NTU-120's clips, without the excluded ones."""
    names = {
        f"{setup}C{camera:03}P{performer:03}R{repetition:03}A{action:03}"
        for setup, performers in facts("ntu.json")["performers"].items()
        for action in (range(1, 61) if setup <= "S017" else range(61, actions + 1))
        for camera, performer, repetition in itertools.product((1, 2, 3), performers, (1, 2))
    }
    return sorted(names - excluded_clips())


def list_files(files: Sequence[SourceFile], reading: Reading) -> Listing:
    excluded = excluded_clips()
    entries, dropped = [], {}
    for name, file in by_id((file.stem.upper(), file) for file in files).items():
        if name in excluded:
            dropped[name] = _EXCLUDED
        elif not _NAME.fullmatch(name):
            dropped[file.name] = "not the name of an NTU clip"
        else:
            read = partial(_read, file, reading)
            entries.append(Entry(name, _label(name), str(file), read))
    notes = []
    if misnamed := sorted(dropped.keys() - excluded):
        notes.append(f"Files left out for their names: {len(misnamed):,}, such as {misnamed[0]}.")
    return Listing(facts("ntu.json")["classes"], entries, dropped, notes, parallel=True)


def _read(file: SourceFile, reading: Reading) -> Repaired:
    """A file of no bytes is a clip without a body, like one of no frames."""
    if file.size == 0:
        return ntu.read_and_repair(b"0", reading)._replace(repairs=["the file is empty"])
    return ntu.read_and_repair(file.read(), reading)


def _label(name: str) -> int:
    return int(name[-3:]) - 1


def _checked(rows: list[processed.Row]) -> list[processed.Row]:
    """Rows that have NTU's names, in the order of those. Their labels must agree."""
    named = []
    for row in rows:
        if not (found := _NAME.search(row.name.upper())):
            raise UserError(
                f"{row.name!r:.60} is not the name of an NTU clip. Other data is read as the "
                "dataset custom."
            )
        if row.label != _label(found[0]):
            raise UserError(f"{found[0]} has the label {row.label}, not {_label(found[0])}.")
        named.append(dataclasses.replace(row, name=found[0]))
    return sorted(named, key=lambda row: row.name)


def _read_processed(
    read: Callable[[processed.Row], Clip], producer: str, row: processed.Row
) -> Clip:
    """2s-AGCN turns its clips, and writes ST-GCN's files. The others keep the camera's axes."""
    clip = read(row)
    up = "-y" if clip.joints.shape[-1] == 2 else "" if producer == "ST-GCN" else "y"
    return dataclasses.replace(clip, up=up)
