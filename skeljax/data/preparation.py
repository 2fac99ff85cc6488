"""Reads every clip of a listing once, checks it, and writes the prepared folder."""

import contextlib
import dataclasses
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from tqdm import tqdm

from skeljax.core.clip import Clip, ClipShape
from skeljax.data import cleaning, conventions
from skeljax.data.catalogue import Catalogue, Entry, Index
from skeljax.data.faults import Fault, described
from skeljax.data.prepared import REPORT, SHARD_CLIPS, Prepared
from skeljax.errors import UserError
from skeljax.settings import Reading

PARALLEL_BYTES = 200 << 20  # a smaller source is read sooner than processes start
_MOST_PROCESSES = 8  # more would wait for the one that writes


class _Stored(NamedTuple):
    """A clip as it is stored: within the limits of the settings, and without empty last slots."""

    clip: Clip
    repairs: Sequence[str]
    length: int  # before thinning


_Results = Generator[_Stored | UserError, None, None]


def prepare(catalogue: Catalogue, reading: Reading, folder: Path, damage_list: Path) -> None:
    """Fills `folder`. If some clips cannot be read, `damage_list` names them all."""
    from skeljax.data.builder import write_dataset

    listing = catalogue.list_clips()
    entries = listing.entries
    if not entries:
        raise UserError(f"The source holds no usable clip of {catalogue.corpus}. Check --source.")
    origins: dict[str, str] = {}
    for entry in entries:
        if entry.id in origins:
            raise UserError(
                f"{origins[entry.id]} and {entry.origin} are both {entry.id}. Remove one."
            )
        origins[entry.id] = entry.origin
    parallel = listing.parallel and sum(file.size for file in catalogue.files) > PARALLEL_BYTES
    results = _read_in_parallel(entries, reading) if parallel else _read_here(entries, reading)
    survey = _Survey(damage_list)
    pause = 0.2 if sys.stderr.isatty() else 30  # seconds; a log file needs few updates
    bar = tqdm(results, "Reading", len(entries), unit=" clips", mininterval=pause, delay=pause)
    with contextlib.closing(results), bar:
        write_dataset(folder, survey.check(entries, iter(bar)), len(entries))

    index = Index(
        classes=tuple(listing.classes),
        ids=np.array([entry.id for entry in entries]),
        labels=np.array([entry.label for entry in entries], np.int32),
        groups=np.array([entry.group for entry in entries]),
        sides=np.array([entry.side for entry in entries]),
        digests=np.array(survey.digests),
        bodies=np.array(survey.bodies, np.int32),
        lengths=np.array(survey.lengths, np.int32),
    )
    assert survey.shape is not None
    notes = (*listing.notes, *cleaning.summary(survey.repairs))
    if survey.estimator:
        notes += (f"The poses in the videos were found by {survey.estimator}.",)
    Prepared(index, survey.shape, notes, survey.up, survey.estimator).save(folder)
    lines = [f"{clip_id}\tdropped\t{why}" for clip_id, why in listing.dropped.items()]
    _write_lines(folder / REPORT, ["clip\toutcome\twhy", *lines, *survey.report])


@dataclasses.dataclass
class _Survey:
    """Checks clips on their way to the builder, and keeps what the index needs of them."""

    damage_list: Path
    shape: ClipShape | None = None
    up: str = ""  # that of the first clip, onto which the others are turned
    estimator: str = ""
    digests: list[str] = dataclasses.field(default_factory=list)
    bodies: list[int] = dataclasses.field(default_factory=list)
    lengths: list[int] = dataclasses.field(default_factory=list)
    repairs: list[Sequence[str]] = dataclasses.field(default_factory=list)
    report: list[str] = dataclasses.field(default_factory=list)

    def check(
        self, entries: Sequence[Entry], results: Iterator[_Stored | UserError]
    ) -> Iterator[tuple[Entry, Clip]]:
        """After a bad clip, yields no more but reads on, so as to name all bad clips at once."""
        errors: list[Fault] = []
        waiting = []  # a clip of nobody takes its layout from the first that shows somebody
        for entry, result in zip(entries, results, strict=True):
            try:
                if isinstance(result, UserError):
                    raise result
                waiting.append((entry, result._replace(clip=self._matched(result.clip))))
            except UserError as error:
                errors.append(Fault(entry.origin, str(error)))
            if errors:
                waiting.clear()
            elif self.shape:
                yield from (self._add(self.shape, *each) for each in waiting)
                waiting.clear()
        if errors:
            _write_lines(self.damage_list, list(map(str, errors)))
            raise UserError(described(errors, len(entries), self.damage_list))
        if not self.shape:
            raise UserError("Nobody is seen in any clip of the source.")

    def _matched(self, clip: Clip) -> Clip:
        """Checks a clip against those before it, and makes room for it in the shape."""
        if not clip.joints.any():
            return clip
        slots, frames, _, dimensions = clip.joints.shape
        self.estimator = self.estimator or clip.estimator
        if not self.shape:
            self.shape, self.up = ClipShape(clip.skeleton, dimensions, False, 1, 1), clip.up
        shape = self.shape
        if (clip.skeleton, dimensions) != (shape.skeleton, shape.dimensions):
            raise UserError(
                f"has {dimensions}-D joints of {clip.skeleton.name}, but the clips before it have "
                f"{shape.dimensions}-D joints of {shape.skeleton.name}."
            )
        self.shape = dataclasses.replace(
            shape,
            has_confidence=shape.has_confidence or clip.confidence is not None,
            slots=max(shape.slots, slots),
            max_frames=max(shape.max_frames, frames),
        )
        if clip.up and self.up and clip.up != self.up:
            matrix = conventions.turn(clip.up, self.up, dimensions)
            return conventions.transformed(clip, matrix, self.up)
        return clip

    def _add(self, shape: ClipShape, entry: Entry, stored: _Stored) -> tuple[Entry, Clip]:
        clip, repairs, length = stored
        self.bodies.append(int(clip.joints.any((1, 2, 3)).sum()))
        if not self.bodies[-1]:
            clip = cleaning.nobody(shape.skeleton, shape.dimensions)
            why = "no body: left out of training, but kept in a test split"
            self.report.append(f"{entry.id}\tempty\t{'; '.join([*repairs, why])}")
        elif repairs:
            self.report.append(f"{entry.id}\trepaired\t{'; '.join(repairs)}")
        self.digests.append(clip.digest)
        self.lengths.append(length)
        self.repairs.append(repairs)
        return entry, clip


def _read(entry: Entry, reading: Reading) -> _Stored | UserError:
    try:
        whole, repairs = cleaning.clean(entry.read(), reading)
    except UserError as error:
        return UserError(str(error))  # without the traceback, which holds the file's content
    clip = whole.within(reading.slots, reading.max_frames)
    if len(clip) < len(whole):
        repairs = [*repairs, f"thinned from {len(whole)} to {len(clip)} frames"]
    return _Stored(clip, repairs, len(whole))


def _read_here(entries: Sequence[Entry], reading: Reading) -> _Results:
    return (_read(entry, reading) for entry in entries)


def _read_in_parallel(entries: Sequence[Entry], reading: Reading) -> _Results:
    # joblib neither forks, which JAX's threads forbid, nor imports the user's script again.
    processes = min(joblib.cpu_count(), _MOST_PROCESSES)
    with (
        warnings.catch_warnings(action="ignore"),  # of tasks cancelled after an error
        joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)),
        joblib.Parallel(processes, return_as="generator", max_nbytes=None) as parallel,
    ):
        # A shard at a time, or the readers could run ahead of the writer without limit.
        for start in range(0, len(entries), SHARD_CLIPS):
            shard = entries[start : start + SHARD_CLIPS]
            yield from parallel(joblib.delayed(_read)(entry, reading) for entry in shard)


def _end_with(parent: int) -> None:
    """Makes this worker exit if its parent is killed, and leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", "backslashreplace")
