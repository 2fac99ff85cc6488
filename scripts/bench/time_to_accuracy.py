"""From UTD-MHAD's archive to a scored model: our command against the reference recipe."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.cases import Case, Variant
from bench.commands import empty_caches, timed
from bench.models import variants
from bench.race import ALLOCATOR, race
from bench.tables import Row, verdict

NAME = "Time to 97 % on UTD-MHAD"
ACCURACY, TARGET = 97, 3
STEP = Case("train", "efficientgcn_b0", 16, frames=32, skeleton="kinect20", pairs=0)


def ours(source: Path, seed: int, options: Sequence[str] = ()) -> tuple[float, float]:
    """Seconds, and the top-1 in per cent."""
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder, "work")
        command = [sys.executable, "-m", "skeljax.train", "--config=configs/tefv.py:utd_mhad"]
        command += [f"--source={source}", f"--workdir={workdir}", f"--config.seed={seed}", *options]
        seconds, _ = timed(command, empty_caches(Path(folder)))
        return seconds, 100 * json.loads((workdir / "results.json").read_text())["fused"]["top1"]


def peer(
    source: Path, seed: int, variant: Variant, options: Sequence[str] = ()
) -> tuple[float, float]:
    """The same for PyTorch."""
    command = [sys.executable, "-m", "peers.recipe", f"--source={source}", f"--seed={seed}"]
    command += [f"--precision={variant.precision}", f"--groups={variant.groups}", *options]
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    seconds, output = timed(command, {"PYTHONPATH": os.pathsep.join(paths), **ALLOCATOR})
    return seconds, 100 * float(output.split()[-1])


def fastest_variant(precisions: Sequence[str], gpu: bool) -> Variant:
    """Of the eager ones, since compiling takes about as long as this whole recipe."""
    every = {repr(v): v for precision in precisions for v in variants(STEP, precision, gpu, False)}
    (name,) = race({}, {name: ("bench.pytorch", "build", STEP, v) for name, v in every.items()}, 1)
    return every[name]


def row(runs: dict[int, list[tuple[float, float]]], variant: Variant) -> Row:
    """From each seed's seconds and top-1, ours and then the peer's. Too low a top-1 is a miss."""
    (seconds, top1), (their_seconds, their_top1) = np.mean(list(runs.values()), 0)
    gain = their_seconds / seconds
    cells = {
        "Seeds": ", ".join(map(str, runs)),
        "Ratio": f"**{gain:.2f}**{verdict(gain >= TARGET and top1 >= ACCURACY, TARGET)}",
        "Seconds, ours / peer": f"{seconds:.0f} / {their_seconds:.0f}",
        "Top-1, %, ours / peer": f"{top1:.1f} / {their_top1:.1f}",
        "Peer": f"{variant.precision}, {variant.name}",
    }
    return Row(NAME, cells, {str(seed): both for seed, both in runs.items()})


def rows(source: Path, seeds: Sequence[int], precisions: Sequence[str], gpu: bool) -> Iterator[Row]:
    """A row for each seed as it ends, and then one for their mean."""
    variant, runs = fastest_variant(precisions, gpu), {}
    for seed in seeds:
        runs[seed] = [ours(source, seed), peer(source, seed, variant)]
        yield row({seed: runs[seed]}, variant)
    if len(runs) > 1:
        yield row(runs, variant)
