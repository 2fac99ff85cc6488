"""Finds the poses in videos once, on all cores, and keeps them under the data folder.

A video is estimated in pieces, each by itself and stored as soon as it is done. So cores can share
one long video, a killed job loses only seconds, and neither changes the result.
"""

import contextlib
import dataclasses
import hashlib
import io
import itertools
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import joblib
import numpy as np
from tqdm import tqdm

from skeljax.core import files
from skeljax.data.prepared import data_root
from skeljax.data.video import estimators
from skeljax.data.video.decoding import Video, require
from skeljax.data.video.estimators import Estimator, Poses, Shot
from skeljax.errors import UserError
from skeljax.settings import Reading

FORMAT_VERSION = 1  # raise it whenever the frames of a video or the files here change
PIECE_FRAMES = 150  # each core holds the pictures of a piece, in up to 400 MB
MOSTLY_MISSED = 0.25  # of the frames show somebody, at most


@dataclasses.dataclass(frozen=True)
class CachedPoses:
    """The folder of one video's poses. It is named by content, so a video may move."""

    folder: Path

    @classmethod
    def of(cls, path: Path, reading: Reading) -> "CachedPoses":
        method = estimators.identity(reading), estimators.dimensions(reading), reading.pose_people
        key = FORMAT_VERSION, PIECE_FRAMES, method, estimators.digest(path)
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        return cls(data_root() / "poses" / name[:24])

    @property
    def fps(self) -> float:
        return self._summary()["fps"]

    def is_whole(self) -> bool:
        try:
            return all(map(self.has, range(self._summary()["pieces"])))
        except (FileNotFoundError, NotADirectoryError, UserError):
            return False

    def has(self, piece: int) -> bool:
        try:
            return self._load(piece) is not None
        except (FileNotFoundError, NotADirectoryError, EOFError, ValueError):
            return False

    def poses(self) -> Iterator[Poses]:
        """For each frame in turn."""
        for piece in range(self._summary()["pieces"]):
            for poses in np.array(self._load(piece)):
                yield poses[poses.any((1, 2))]

    def save(self, piece: int, frames: Sequence[Poses]) -> None:
        padded = np.zeros((len(frames), *np.max([poses.shape for poses in frames], 0)), np.float32)
        for row, poses in zip(padded, frames, strict=True):
            row[: len(poses)] = poses
        np.save(buffer := io.BytesIO(), padded)
        files.write_bytes(self.folder / f"{piece}.npy", buffer.getvalue())

    def save_summary(self, fps: float, pieces: int) -> None:
        files.write_json(self.folder / "video.json", {"fps": fps, "pieces": pieces})

    def _summary(self) -> dict:
        return files.read_json(self.folder / "video.json")

    def _load(self, piece: int) -> np.ndarray:
        return np.load(self.folder / f"{piece}.npy", mmap_mode="r")


class _Job:
    """Hands out the pieces that a video still lacks, to any number of threads."""

    def __init__(self, video: Video, stored: CachedPoses):
        self.video, self.stored = video, stored
        self.damage: UserError | None = None
        self._pieces, self._lock = self._missing(), threading.Lock()

    def frames_left(self) -> int:
        starts = range(0, self.video.length, PIECE_FRAMES)
        left = (start for piece, start in enumerate(starts) if not self.stored.has(piece))
        return sum(min(PIECE_FRAMES, self.video.length - start) for start in left)

    def take(self) -> tuple[int, list[Shot]] | None:
        with self._lock:
            return next(self._pieces, None)

    def _missing(self) -> Iterator[tuple[int, list[Shot]]]:
        pieces = 0
        try:
            numbered = enumerate(self.video.frames())
            for piece, frames in itertools.groupby(numbered, lambda pair: pair[0] // PIECE_FRAMES):
                pieces += 1
                if not self.stored.has(piece):
                    yield piece, list(estimators.shots(frame for _, frame in frames))
        except UserError as error:
            self.damage = error
        else:
            self.stored.save_summary(self.video.fps, pieces)


def extract(paths: Sequence[Path], reading: Reading) -> dict[Path, CachedPoses | UserError]:
    """Gives each video's poses, or why it cannot be read. Those errors leave out its name.

    What would stop all videos alike, such as missing weights, is raised.
    """
    if not paths:
        return {}
    require("av")
    estimators.identity(reading)
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        plans = dict(zip(paths, threads.map(_plan, paths, itertools.repeat(reading)), strict=True))
    # Copies of a video share a job.
    jobs = {plan.stored: plan for plan in plans.values() if isinstance(plan, _Job)}
    if jobs:
        _run(list(jobs.values()), reading)
    return {
        path: jobs[plan.stored].damage or plan.stored if isinstance(plan, _Job) else plan
        for path, plan in plans.items()
    }


def _plan(path: Path, reading: Reading) -> CachedPoses | _Job | UserError:
    if not path.is_file():
        return UserError("no such file.")
    try:
        stored = CachedPoses.of(path, reading)
        return stored if stored.is_whole() else _Job(Video.open(path), stored)
    except UserError as error:
        return error


def _run(jobs: list[_Job], reading: Reading) -> None:
    frames = [job.frames_left() for job in jobs]
    cores = min(joblib.cpu_count(), sum(-(-count // PIECE_FRAMES) for count in frames) or 1)
    # Each video comes up once for each thread, so that those with none left help with the last.
    turns = iter(jobs * cores)
    stop = threading.Event()

    def work(estimator: Estimator) -> None:
        for job in turns:
            while not stop.is_set() and (taken := job.take()):
                piece, shots = taken
                found = _poses(estimator, shots, job.video.length <= PIECE_FRAMES, reading)
                job.stored.save(piece, found)
                with bar.get_lock():
                    bar.update(len(found))
                shots.clear()

    pause = 0.2 if sys.stderr.isatty() else 30  # seconds; a log file needs few updates
    with contextlib.ExitStack() as stack:
        team = [stack.enter_context(estimators.started(reading)) for _ in range(cores)]
        title = f"Finding poses in {len(jobs):,} video{'s' * (len(jobs) > 1)}"
        bar = stack.enter_context(tqdm(None, title, sum(frames), unit=" frames", mininterval=pause))
        threads = stack.enter_context(ThreadPoolExecutor(cores))
        stack.callback(stop.set)
        for done in as_completed([threads.submit(work, estimator) for estimator in team]):
            done.result()
        bar.total = bar.n


def _poses(
    estimator: Estimator, shots: list[Shot], is_short: bool, reading: Reading
) -> list[Poses]:
    """A short video is taken to be of somebody. If most frames miss them, it is searched."""
    found = list(estimators.estimated(estimator.track, shots, reading))
    if is_short and _share_seen(found) <= MOSTLY_MISSED and hasattr(estimator, "search"):
        again = list(estimators.estimated(estimator.search, shots, reading))
        return max(found, again, key=_share_seen)
    return found


def _share_seen(frames: Sequence[Poses]) -> float:
    return sum(len(poses) > 0 for poses in frames) / len(frames)
