"""The long checks of failure and scale, on generated clips. Linux only.

    python scripts/check_reliability.py [--only=kills|memory] [--seed=N]

kills:  ends `python -m skeljax.train` with SIGKILL 20 times, at random moments of every stage, and
        compares its final weights with those of a run that was left alone.
memory: compares what training, EM and encoding hold, between a dataset and one ten times as large.

scripts/check_preparation.py covers the preparation of a dataset of NTU's size.
"""

import argparse
import ctypes
import dataclasses
import functools
import gc
import itertools
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import psutil

CLIPS, KINETICS_CLIPS = 192, 240_436
SLACK, INDEX_BYTES = 32e6, 200  # the growth allowed in all, and for each clip (which has 60 kB)
STGCN = {"backbone": "stgcn", "network.width": 8, "network.depths": "1,1"}
SETTINGS = {
    "reading.skeleton": "ntu25",
    "inputs.frames": 8,
    "schedule.epochs": 20,
    "schedule.averaging": 0.1,
    "fisher.components": 3,
    "fisher.hidden": 32,
    "head.epochs": 60,
}
# What to wait for, and the most seconds of CPU time after it at which the kill comes. A sign is
# text in the log, a checkpoint that is being written, or one that is new.
KILLS = [
    *[("Preparing", 0.1), ("Preparing", 0.2), ("incomplete", 0.01)],
    *[("gcn/checkpoints", 0.1), ("gcn/checkpoints/.partial", 0.005)] * 3,
    ("gcn/.partial", 0.005),
    *[("GMMs", 0.8), ("GMMs: 100%", 0.1), ("GMMs: 100%", 0.1)],
    *[("encoding", 0.3)] * 3,
    *[("tefv/checkpoints", 0.05), ("tefv/checkpoints/.partial", 0.005), ("tefv/checkpoints", 0.05)],
    ("evaluation", 0.1),
]
NINE = {"fisher.components": 9}
# A name, whether every clip has its own file, the larger size, settings, and batches in a stage.
MEMORY_CASES = [
    ("ST-GCN, K = 9", True, 1920, STGCN | NINE, 240),
    ("An index of Kinetics' size, 60 batches a stage", False, KINETICS_CLIPS, STGCN, 60),
    ("EfficientGCN-B4, K = 9", False, 640, NINE | {"backbone": "efficientgcn_b4"}, 80),
]
STAGES = {
    "gcn": "backbone epochs",
    "GMMs": "EM",
    "encoding": "encoding",
    "tefv": "head epochs",
    "evaluation": "evaluation",
}


def write_clips(folder: Path, count: int, frames: int) -> Path:
    """`count` training clips, of which a quarter have two bodies, and a few test clips."""
    rng = np.random.default_rng(0)
    pose = rng.normal(size=(25, 3))
    for index in range(count + 20):
        path = folder / ("train" if index < count else "test") / "abc"[index % 3] / f"{index}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = rng.normal(0, 0.1 + index % 3 / 10, (1 + (index % 4 == 0), frames, 25, 3))
        np.save(path, np.float32(pose + noise))
    return folder


class Job:
    """The training command, with its own work directory, prepared data and log."""

    def __init__(self, folder: Path, source: Path):
        self.folder, self.work, self.log = folder, folder / "work", folder / "log"
        options = [f"--config.{key}={value}" for key, value in (STGCN | SETTINGS).items()]
        self.command = [sys.executable, "-m", "skeljax.train", "--config=configs/tefv.py:custom"]
        self.command += [f"--source={source}", f"--workdir={self.work}", *options]
        folder.mkdir()

    def start(self, checkpoint_seconds: float = 60) -> psutil.Popen:
        variables = {
            "TFDS_DATA_DIR": str(self.folder / "data"),
            "SKELJAX_CHECKPOINT_SECONDS": str(checkpoint_seconds),
        }
        with self.log.open("w") as log:
            return psutil.Popen(self.command, env=os.environ | variables, stdout=log, stderr=log)

    def finish(self) -> dict[str, bytes]:
        from skeljax.storage.workdir import fused_runs

        if self.start().wait():
            sys.exit(self.log.read_text())
        models = {run.path.name: run.load_model().weights for run in fused_runs(self.work)}
        return {f"{run}/{k}": v.tobytes() for run, each in models.items() for k, v in each.items()}

    def _marks(self, sign: str) -> set[object]:
        """Something new in this set is the sign."""
        if sign == "incomplete":
            return {name for *_, names in os.walk(self.folder / "data") for name in names} - {
                "lock"
            }
        if sign.endswith(".partial"):
            return set(self.work.glob(f"{sign}/arrays*"))
        if "/" in sign:
            return set(self.work.glob(f"{sign}/[1-9]*"))
        return {sign} if sign in self.log.read_text(errors="replace") else set()

    def kill(self, sign: str, delay: float) -> str:
        """Starts the command, kills it, and says where that landed."""
        began = time.time()
        if sign in ("Preparing", "incomplete"):  # The last kill may have come too late for it.
            for finished in list(self.folder.glob("data/*/*/*/index.json")):
                shutil.rmtree(finished.parent)
        process = self.start(0.2 if "checkpoints" in sign else 60)
        old, due = self._marks(sign), np.inf
        while process.poll() is None:
            marks, used = self._marks(sign), sum(process.cpu_times()[:2])
            due, old = min(due, used + delay) if marks - old else due, old & marks
            if used + 0.005 >= due:  # CPU time is counted in hundredths of a second.
                break
            time.sleep(0.01)
        if process.poll() is not None:
            sys.exit(f"The command ended before {sign}:\n{self.log.read_text()}")
        process.kill()
        process.wait()
        if any(path.stat().st_mtime > began for path in self.work.rglob(".partial")):
            return "a checkpoint write"
        if not any(self.folder.glob("data/*/*/*/index.json")):
            return "preparation"
        log = self.log.read_text(errors="replace")
        bars = re.findall(f"^({'|'.join(STAGES)}):", log, re.MULTILINE)
        return STAGES[bars[-1]] if bars else "starting"


def check_kills(scratch: Path, seed: int) -> bool:
    source, rng = write_clips(scratch / "clips", CLIPS, 20), random.Random(seed)
    # The killed job comes first, so that it is also killed while it fills the compilation cache.
    job, landed = Job(scratch / "killed", source), []
    for sign, longest in KILLS:
        landed.append(job.kill(sign, rng.uniform(0, longest)))
        print(f"Kill {len(landed)} landed in {landed[-1]}", flush=True)
    weights, expected = job.finish(), Job(scratch / "unbroken", source).finish()
    same = sum(weights[name] == value for name, value in expected.items())
    print(f"After {len(landed)} kills, {same} of {len(expected)} arrays are bit-identical.")
    needed = {"preparation", "backbone epochs", "EM", "encoding", "a checkpoint write"}
    if missed := needed - set(landed):
        print(f"No kill landed in {', '.join(missed)}. Try another --seed.")
    return same == len(expected) and not missed


def bytes_in_use() -> int:
    """What malloc has given out. The resident size would hide growth in memory that was freed."""
    import jax

    jax.block_until_ready(jax.live_arrays())
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    fields = [(f"field{index}", ctypes.c_size_t) for index in range(10)]
    mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": fields})
    info = mallinfo()
    return info.field4 + info.field7  # hblkhd and uordblks


def memory_of_stages(datasets: Iterable, settings: dict, folder: Path, most_steps: int) -> Iterator:
    """For each dataset, the bytes held near the end of an epoch, of EM's pass and of encoding."""
    from skeljax.data.order import Order
    from skeljax.models import scoring
    from skeljax.models.recogniser import Recogniser
    from skeljax.models.weights import weights_of
    from skeljax.recipes.config import load_config
    from skeljax.recipes.resolution import resolve
    from skeljax.runtime.hardware import Hardware
    from skeljax.settings.spec import Spec, Trained
    from skeljax.storage.run import RunDirectory
    from skeljax.tasks import passes, task_of
    from skeljax.training import loop
    from skeljax.training.checkpoints import Checkpoints
    from skeljax.training.step import TrainStep

    # Without reading ahead, no computation is under way when memory is measured.
    loop.prefetched = passes.prefetched = lambda items: (item for item in items)
    settings = SETTINGS | settings | {"schedule.batch_size": 8}
    recipe = resolve(load_config("configs/tefv.py:custom", settings))
    gcn, tefv = (task_of(run, Hardware.here()) for run in recipe.runs)
    step = None
    for dataset in datasets:
        held = []

        def fetch(positions: Iterable, dataset=dataset, held=held) -> Iterator:
            wanted = list(itertools.islice(positions, most_steps))
            for count, batch in enumerate(dataset.fetch(wanted), 1):
                if count == len(wanted):
                    held.append(bytes_in_use())
                yield batch

        spec = Spec(dataset.shape, dataset.classes, recipe.reading, gcn.run.inputs, gcn.run.network)
        model = Recogniser(spec)
        schedule, bodies = gcn.run.schedule, dataset.bodies[dataset.train]
        order = Order(dataset.train, bodies, schedule.batch_size, 0, schedule.groups)
        step = step or TrainStep(model, gcn, most_steps, order.most_bodies)  # compiled once
        step.steps = min(most_steps, order.steps_per_epoch)
        checkpoints = Checkpoints(RunDirectory(folder / "training"), spec)
        state = step.initial(weights_of(model))
        loop.train(step, state, order, fetch, gcn.targets(dataset), checkpoints)
        watched = dataclasses.replace(dataset, fetch=fetch)
        spec = dataclasses.replace(spec, fisher=tefv.run.fisher)
        trained = Trained(spec, weights_of(Recogniser(spec)))
        trained.weights.update(tefv.prepare(trained, watched, seed=0))
        fetched = watched.train[: most_steps * scoring.batch_size(tefv.hardware)]
        with tefv.examples(trained, watched, fetched, folder):
            yield held


def check_memory(scratch: Path) -> bool:
    os.environ["TFDS_DATA_DIR"] = str(scratch / "data")
    from skeljax.data.store import open_dataset
    from skeljax.runtime import cluster
    from skeljax.settings import Reading

    @functools.cache
    def prepared(count: int):
        source = write_clips(scratch / f"clips{count}", count, 100)
        return open_dataset("custom", source, Reading(skeleton="ntu25"))

    def repeated(count: int):
        """An index of any length, over the same few prepared clips."""
        few = prepared(80)
        own = few.train[np.arange(count) % 80]
        columns = {name: getattr(few, name)[own] for name in ("labels", "bodies", "groups")}
        columns |= {"ids": np.arange(count).astype("U11"), "train": np.arange(count)}
        return dataclasses.replace(few, **columns, fetch=lambda p: few.fetch(own[b] for b in p))

    cluster.start()
    met = True
    for name, in_files, large, settings, steps in MEMORY_CASES:
        make = prepared if in_files else repeated
        # The first round compiles, and its programs stay in memory.
        datasets = map(make, (large // 10, large // 10, large))
        _, few, many = memory_of_stages(datasets, settings, scratch, steps)
        print(f"{name}: MB in use with {large // 10:,} clips, then {large:,}")
        for stage, before, after in zip(("training", "EM", "encoding"), few, many, strict=True):
            print(f"  {stage:10}{before / 1e6:6.0f}{after / 1e6:6.0f}", flush=True)
            met &= after - before < SLACK + INDEX_BYTES * large
    return met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=["kills", "memory"])
    parser.add_argument("--seed", type=int, default=0, help="of the moments of the kills")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        met = options.only == "memory" or check_kills(Path(scratch), options.seed)
        met &= options.only == "kills" or check_memory(Path(scratch))
    print("The checks were passed." if met else "The checks FAILED.")
    sys.exit(not met)


if __name__ == "__main__":
    main()
