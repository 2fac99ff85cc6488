"""The trainer as a whole, with its input, logs and checkpoints."""

import importlib.util
import os
import tempfile
import time
import timeit
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from bench.cases import CLASSES, NTU_PAIRS
from bench.tables import Row, verdict
from skeljax.core.clip import Clip
from skeljax.data.dataset import Dataset
from skeljax.data.memory import in_memory
from skeljax.data.store import open_dataset
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

BARE_STEP, NTU_RECIPE = "train against its bare step", "NTU-60 recipe on generated clips"
NTU_TRAIN, NTU_TEST = 40_091, 16_487
SHARE_OF_BARE_STEP, NTU_SECONDS = 0.9, 600  # the targets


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


def _trainer(dataset: Dataset, folder: str, settings: dict[str, int]) -> Any:
    from skeljax.recipes.config import load_config
    from skeljax.recipes.planning import plan

    return plan(load_config("configs/tefv.py:ntu60_xsub", settings), folder, lambda _: dataset)


def against_bare_step(gpu: bool) -> Iterator[Row]:
    """Checkpoints are four times as frequent as by default."""
    from bench.ours import bare_step
    from skeljax.storage.metrics import read_metrics

    if not gpu and importlib.util.find_spec("tensorflow"):
        dataset = open_dataset("demo", None, Reading())
    else:
        dataset = generated(25_600 if gpu else 384, 16)
    size = 128 if gpu else 16
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, SKELJAX_CHECKPOINT_SECONDS="15"),
    ):
        trainer = _trainer(dataset, folder, {"schedule.epochs": 6, "schedule.batch_size": size})
        trainer.train(["gcn"])
        records = read_metrics(trainer.workdir.run("gcn").metrics)[1:]  # The first one compiles.
    rate = 1 / np.mean([1 / record["clips_per_second"] for record in records])
    program, order = trainer.programs["gcn"]
    (batch,) = dataset.fetch(order.batches(0, 1))
    bare = size / np.median(timeit.repeat(bare_step(program, batch), number=1, repeat=25)[5:])
    met = verdict(rate / bare >= SHARE_OF_BARE_STEP, SHARE_OF_BARE_STEP)
    cells = {"Measure": BARE_STEP, "Result": f"{rate / bare:.2f} of its rate{met}"}
    yield Row("The trainer", cells, {"clips_per_second": rate, "bare_clips_per_second": bare})


def ntu_recipe() -> Iterator[Row]:
    dataset, start = generated(NTU_TRAIN, NTU_TEST), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        _trainer(dataset, folder, {}).train()
    seconds = time.perf_counter() - start
    result = f"{seconds:.0f} s{verdict(seconds <= NTU_SECONDS, NTU_SECONDS)}"
    yield Row("The trainer", {"Measure": NTU_RECIPE, "Result": result}, {"seconds": seconds})
