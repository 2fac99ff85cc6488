"""NTU RGB+D 60 (Shahroudy et al., CVPR 2016) and 120 (Liu et al., TPAMI 2020).

A clip's name, such as S001C002P003R002A013, gives its setup, camera, performer, repetition and
action. Whatever NTU files a source holds are prepared together, for all four protocols.
"""

import dataclasses
import re
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from skeljax.data.catalogue import Catalogue, Entry, Index, Listing, Repaired, Split
from skeljax.data.datasets.published import copy_notes, dataset_files, facts, refuse_folds
from skeljax.data.readers import ntu
from skeljax.data.sources import SourceFile, by_id
from skeljax.errors import UserError
from skeljax.settings import Reading

TRAINING_PERFORMERS = (
    1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50,
    52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86, 89, 91, 92, 93, 94, 95,
    97, 98, 100, 103,
)  # fmt: skip
_NAME = re.compile(r"S[0-9]{3}C[0-9]{3}P[0-9]{3}R[0-9]{3}A(?!000)(0[0-9][0-9]|1[01][0-9]|120)")


@dataclasses.dataclass(frozen=True)
class Protocol:
    actions: int
    held_out: str  # the letter of a field of the name
    training: Container[int]  # that field's values on the training side
    sizes: tuple[int, int]

    def catalogue(self, source: Path | None, reading: Reading, fold: int) -> Catalogue:
        refuse_folds("NTU RGB+D", fold)
        if source is None:
            raise UserError(
                "NTU RGB+D cannot be downloaded automatically. Request it at "
                "https://rose1.ntu.edu.sg/dataset/actionRecognition/, put "
                "nturgbd_skeletons_s001_to_s017.zip (and for NTU-120 also "
                "nturgbd_skeletons_s018_to_s032.zip) in a folder, and give that as --source."
            )
        example = "S001C001P001R001A001.skeleton"
        files = dataset_files("NTU RGB+D", source, r"[^/]*\.skeleton", example)
        list_clips = partial(list_files, files, reading)
        return Catalogue("ntu", files, list_clips, self.split, fixed_shape=True)

    def split(self, index: Index) -> Split:
        start = 4 * "SCPRA".index(self.held_out)
        groups = [name[start : start + 4] for name in index.ids.tolist()]
        training = np.array([int(group[1:]) in self.training for group in groups])
        included = index.labels < self.actions
        train, test = included & training, included & ~training
        notes = copy_notes(train.sum(), test.sum(), self.sizes)
        return Split(train, test, np.array(groups), notes, self.actions)


PROTOCOLS = {
    "ntu60_xsub": Protocol(60, "P", TRAINING_PERFORMERS, (40_091, 16_487)),
    "ntu60_xview": Protocol(60, "C", (2, 3), (37_646, 18_932)),
    "ntu120_xsub": Protocol(120, "P", TRAINING_PERFORMERS, (63_026, 50_919)),
    "ntu120_xset": Protocol(120, "S", range(2, 33, 2), (54_468, 59_477)),
}


def excluded_clips() -> set[str]:
    """The clips that the authors list as having missing or incomplete skeletons."""
    actions = facts("ntu.json")["excluded_actions"]
    return {f"{take}A{action:03}" for take in actions for action in actions[take]}


def list_files(files: Sequence[SourceFile], reading: Reading) -> Listing:
    excluded = excluded_clips()
    entries, dropped = [], {}
    for name, file in by_id((file.stem.upper(), file) for file in files).items():
        if name in excluded:
            dropped[name] = "on the authors' list of clips with missing or incomplete skeletons"
        elif not _NAME.fullmatch(name):
            dropped[file.name] = "not the name of an NTU clip"
        else:
            read = partial(_read, file, reading)
            entries.append(Entry(name, int(name[-3:]) - 1, str(file), read))
    notes = []
    if misnamed := sorted(dropped.keys() - excluded):
        notes.append(f"Files left out for their names: {len(misnamed):,}, such as {misnamed[0]}.")
    return Listing(facts("ntu.json")["classes"], entries, dropped, notes, parallel=True)


def _read(file: SourceFile, reading: Reading) -> Repaired:
    """A file of no bytes is a clip without a body, like one of no frames."""
    if file.size == 0:
        return ntu.read_and_repair(b"0", reading)._replace(repairs=["the file is empty"])
    return ntu.read_and_repair(file.read(), reading)
