"""Times skeljax beside its peers, on a CPU or on one GPU. All data is generated.

    pip install torch scikit-learn scikit-image
    python scripts/benchmark.py [--only=REGEX] [--json=FILE]

A ratio is the fastest peer's time over ours: the median of alternating rounds, then its range.
"""

import argparse
import functools
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from bench.cases import Case, model_cases
from bench.race import Timing, race

Row = dict[str, Any]


def hardware() -> tuple[str, bool]:
    """A description, and whether there is a GPU. Another process asks, to leave the GPU free."""
    code = "import jax; print(jax.devices()[0].device_kind)"
    device = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    host = f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "torch"))
    return f"{host if device == 'cpu' else f'{device}, {host}'}; {libraries}", device != "cpu"


@functools.cache
def peaks(gpu: bool) -> tuple[float, float]:
    """Operations a second in a large matrix product, and bytes a second in a large copy."""
    size, volume = 8192 if gpu else 2048, 2**30 if gpu else 2**28
    both = {
        "product": ("bench.ours", "matrix_product", size),
        "copy": ("bench.ours", "copy", volume),
    }
    best = {name: timing.seconds.min() for name, timing in race(both, 7).items()}
    return 2 * size**3 / best["product"], 2 * volume / best["copy"]


def compare(name: str, timings: dict[str, Timing], target: float | None, peer: str = "") -> Row:
    ours = timings["ours"]
    others = {key: timing for key, timing in timings.items() if key != "ours"}
    peer = peer or min(others, key=lambda key: others[key].median)
    ratios = others[peer].seconds / ours.seconds
    return {
        "name": name,
        "ratio": float(np.median(ratios)),
        **({"target": target} if target else {}),
        "range": [ratios.min(), ratios.max()],
        "seconds": ours.median,
        "peer": peer,
        "peer_seconds": {key: timing.median for key, timing in others.items()},
        "first_call_seconds": {key: timing.first_call for key, timing in timings.items()},
        "peak_gb": {key: timing.peak_bytes / 1e9 for key, timing in timings.items()},
    }


def model_rows(case: Case, gpu: bool, compiled: bool, rounds: int) -> Iterator[Row]:
    from bench.pytorch import least_work

    modes = ["eager", "compiled"] if compiled else ["eager"]
    variants = modes + [f"{mode} bf16" for mode in modes if gpu]
    contenders = {variant: ("bench.pytorch", "build", case, variant, gpu) for variant in variants}
    timings = race({"ours": ("bench.ours", "build", case), **contenders}, rounds)
    (operations, numbers), (flops, bandwidth) = least_work(case), peaks(gpu)
    floors = [operations / flops, numbers * (2 if gpu else 4) / bandwidth]
    row = compare(case.name, timings, case.target)
    yield row | {"times_the_floors": [row["seconds"] / floor for floor in floors]}
    if gpu and case.target and case.work == "train" and "efficientgcn" in case.model:
        yield compare(f"{case.name} against eager float32", timings, 4, peer="eager")


def all_rows(arguments: argparse.Namespace, gpu: bool) -> Iterator[Row]:
    wanted = re.compile(arguments.only).search
    for case in model_cases(gpu):
        if wanted(case.name):
            compiled = arguments.compile == "all" or (
                arguments.compile == "targets" and case.target
            )
            yield from model_rows(case, gpu, bool(compiled), arguments.rounds)
    for components, target in ((1, 10), (5, 5)):
        if wanted(name := f"GMM fit and Fisher encoding, K = {components}"):
            sides = {side: (f"bench.{side}", "fisher", components) for side in ("ours", "scikit")}
            yield compare(name, race(sides, arguments.rounds), None if gpu else target)
    if wanted("program"):
        from bench import program

        yield from program.rows(gpu)


def line(row: Row) -> str:
    verdict = ""
    if "target" in row:
        verdict = f"{'meets' if row['ratio'] >= row['target'] else 'MISSES'} {row['target']}"
    text = f"{row['name']:48}{row['ratio']:6.2f}× {verdict:11}{1e3 * row['seconds']:9.1f} ms"
    if peer := row.get("peer"):
        first, peak = row["first_call_seconds"], row["peak_gb"]
        text += (
            f" | range {row['range'][0]:.2f}–{row['range'][1]:.2f}"
            f" | {peer} {1e3 * row['peer_seconds'][peer]:.1f} ms"
            f" | first call {first['ours']:.0f} s / {first[peer]:.0f} s"
            f" | peak {peak['ours']:.1f} / {peak[peer]:.1f} GB"
        )
    if "times_the_floors" in row:
        text += " | {:.1f}× the arithmetic floor, {:.1f}× the bandwidth floor".format(
            *row["times_the_floors"]
        )
    return text


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("--only", default="", metavar="REGEX", help="row names, or `program`")
    options.add_argument("--json", type=Path, metavar="FILE")
    options.add_argument("--rounds", type=int, default=7)
    options.add_argument(
        "--compile",
        choices=("all", "targets", "none"),
        default="targets",
        help="the rows whose peers include torch.compile, which takes minutes for each",
    )
    arguments = options.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share the GPU.
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    description, gpu = hardware()
    print(description, flush=True)
    rows = []
    for row in all_rows(arguments, gpu):
        print(line(row), flush=True)
        rows.append(row | {"hardware": description})
        if arguments.json:
            arguments.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
