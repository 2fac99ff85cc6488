"""Measurements of the whole program. For a time limit, the ratio is the limit over the time."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.cases import CLASSES, NTU_PAIRS
from bench.ours import bare_step
from skeljax.core.clip import Clip
from skeljax.data.dataset import Dataset
from skeljax.data.memory import in_memory
from skeljax.data.store import open_dataset
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.runtime import cluster
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from skeljax.storage.metrics import read_metrics
from skeljax.training.trainer import Trainer

NTU_TRAIN, NTU_TEST = 40_091, 16_487
RECIPE = "configs/tefv.py:ntu60_xsub"


def generated(train: int, test: int) -> Dataset:
    """Noise with about NTU-60's lengths (32 to 300 frames, mean 83) and its share of pairs."""
    rng, skeleton = np.random.default_rng(0), load_skeleton("ntu25")
    lengths = [300, *np.clip(rng.lognormal(4.35, 0.38, 999), 32, 300).astype(int)]
    bodies = 1 + (rng.random(len(lengths)) < NTU_PAIRS)
    pool = [
        Clip(rng.normal(size=(m, t, 25, 3)), skeleton) for m, t in zip(bodies, lengths, strict=True)
    ]
    index = np.arange(train + test)
    return in_memory(
        [pool[i % len(pool)] for i in index], index % CLASSES, Reading(), index >= train
    )


def _limit(name: str, seconds: float, limit: float) -> dict[str, Any]:
    return {
        "name": f"{name} in {limit} s",
        "ratio": limit / seconds,
        "target": 1,
        "seconds": seconds,
    }


def _command(*words: str) -> float:
    command = [sys.executable, "-m", "skeljax", *words]
    times = timeit.repeat(
        lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=4
    )
    return float(np.median(times[1:]))


def rows(gpu: bool) -> Iterator[dict[str, Any]]:
    cluster.start()
    os.environ["SKELJAX_CHECKPOINT_SECONDS"] = "15"  # four times as often as by default
    use_pipeline = not gpu and importlib.util.find_spec("tensorflow")
    dataset = (
        open_dataset("demo", None, Reading())
        if use_pipeline
        else generated(25_600 if gpu else 384, 16)
    )
    size = 128 if gpu else 16
    settings = {"schedule.epochs": 6, "schedule.batch_size": size, "head.epochs": 1}
    recipe = resolve(load_config(RECIPE, settings), len(dataset.train))
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(recipe, dataset, Path(folder))
        trainer.train()
        run = trainer.workdir.run("gcn")
        # The first record includes compiling.
        rate = 1 / np.mean(
            [1 / record["clips_per_second"] for record in read_metrics(run.metrics)[1:]]
        )
        program, order = trainer.programs["gcn"]
        (batch,) = dataset.fetch(order.batches(0, 1))
        step = bare_step(program, batch)
        bare = size / np.median(timeit.repeat(step, number=1, repeat=25)[5:])
        yield {
            "name": "train against its bare step",
            "ratio": rate / bare,
            "target": 0.9,
            "seconds": size / rate,
        }

        clip = Path(folder, "clip.npy")
        np.save(clip, batch.joints[0, :1, : batch.length[0]])
        yield _limit("--help", _command("train", "--help"), 1)
        yield _limit(
            "repeated predict command", _command("predict", f"--model={folder}", str(clip)), 5
        )
    if gpu:
        os.environ.pop("SKELJAX_CHECKPOINT_SECONDS")
        dataset, start = generated(NTU_TRAIN, NTU_TEST), time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            Trainer(resolve(load_config(RECIPE), NTU_TRAIN), dataset, Path(folder)).train()
        yield _limit("NTU-60 recipe on generated clips", time.perf_counter() - start, 900)
