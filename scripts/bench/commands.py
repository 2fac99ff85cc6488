"""What a user waits for: the commands and the Python calls, on few clips and on many."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import skeljax
from bench.tables import Row, verdict
from skeljax.data import demo

FEW, MANY = 120, 1000  # clips


def empty_caches(folder: Path) -> dict[str, str]:
    """The environment in which nothing has been compiled or prepared yet."""
    return {"XDG_CACHE_HOME": str(folder / "cache"), "TFDS_DATA_DIR": str(folder / "prepared")}


def timed(command: Sequence[str], environment: Mapping[str, str]) -> tuple[float, str]:
    """A command's seconds and its output."""
    start = time.perf_counter()
    ended = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{' '.join(command[:6])} failed:\n{ended.stderr[-2000:]}")
    return time.perf_counter() - start, ended.stdout


def generated(count: int) -> tuple[list[np.ndarray], list[str]]:
    """Clips of the demo's actions that are not in its dataset, and their classes."""
    takes = [divmod(index, len(demo.CLASSES)) for index in range(count)]
    clips = [demo.perform(action, 100 + person, 0).joints for person, action in takes]
    return clips, [demo.CLASSES[action] for _, action in takes]


def _row(table: str, name: str, work: Callable[[], Any], limit: float = 0) -> Row:
    before, start = os.times(), time.perf_counter()
    work()
    seconds, busy = time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])
    shown = f"{seconds:.{1 + (seconds < 1)}f}{verdict(seconds <= limit, limit)}"
    cells = {"Work": name, "Seconds": shown, "CPU seconds": f"{busy:.1f}"}
    return Row(table, cells, {"seconds": seconds, "cpu_seconds": busy})


def command_rows(many: int = MANY, training: Sequence[str] = ()) -> Iterator[Row]:
    """They start with empty caches, and run in a user's order, so later ones find them filled."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        new, work, files = folder / "new", folder / "work", []
        for index, (clip, label) in enumerate(zip(*generated(many), strict=True)):
            (new / label).mkdir(parents=True, exist_ok=True)
            files.append(str(new / label / f"{index}.npy"))
            np.save(files[-1], clip)

        def row(name: str, *words: str, limit: float = 0) -> Row:
            command = [sys.executable, "-m", "skeljax", *words]
            return _row("The commands", name, lambda: timed(command, empty_caches(folder)), limit)

        workdir, model = f"--workdir={work}", f"--model={work}"
        first = "train", "--config=configs/tefv.py", workdir, *training
        yield row("`train` on `demo`", *first, limit=30)
        yield row("`train --help`", "train", "--help", limit=1)
        yield row("`predict`, one file", "predict", model, files[0])
        yield row("`predict`, one file again", "predict", model, files[0], limit=5)
        yield row(f"`predict`, {many:,} files", "predict", model, *files)
        yield row("`evaluate`, the test split", "evaluate", workdir)
        elsewhere = f"--source={new}", f"--output={folder / 'scores'}"
        yield row(f"`evaluate`, {many:,} new files", "evaluate", workdir, *elsewhere)
        yield row("`report`", "report", workdir)
        yield row("`export`", "export", model, f"--output={folder / 'model.onnx'}")


def _fitting(folder: Path, count: int) -> list[Row]:
    data, settings = generated(count), {"schedule.epochs": 1, "head.epochs": 1}
    name = f"`fit`, {count:,} clips for one epoch"
    return [_row("Python", name, lambda: skeljax.fit(*data, "ntu25", folder, settings=settings))]


def _predicting(folder: Path, count: int) -> list[Row]:
    (clips, _), models = generated(count), []
    calls = {
        "`load`, with its imports": lambda: models.append(skeljax.load(folder)),
        "the first `predict`": lambda: models[0].predict(clips[0]),
        f"`predict`, {count:,} times": lambda: [models[0].predict(clip) for clip in clips],
        f"`predict_many`, {count:,} clips": lambda: models[0].predict_many(clips),
    }
    return [_row("Python", name, call) for name, call in calls.items()]


def _in_a_new_process(function: Callable[..., list[Row]], *arguments: Any) -> list[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def python_rows(few: int = FEW, many: int = MANY) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _in_a_new_process(_fitting, Path(folder, "few"), few)
        yield from _in_a_new_process(_predicting, Path(folder, "few"), many)
        yield from _in_a_new_process(_fitting, Path(folder, "many"), many)
