"""Times skeljax beside its peers, on a CPU or on one GPU, and prints tables in Markdown.

    pip install -e '.[test]' torch
    python scripts/benchmark.py [--only=REGEX] [--json=FILE] [--source=UTD_MHAD]

Without --only, it runs the races that have a target, and with --source the time to 97 % too.
`--list --only=.` names everything. The method is in docs/speed.md.
"""

import argparse
import functools
import json
import os
import platform
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from bench import commands, models, program, time_to_accuracy
from bench.cases import PRECISIONS, model_cases
from bench.tables import Row, markdown

Measurement = Callable[[], Iterator[Row]]


def hardware() -> tuple[str, bool]:
    """A description, and whether there is a GPU. Another process asks, to leave the GPU free."""
    code = "import jax; print(jax.devices()[0].device_kind)"
    device = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "torch"))
    return f"{host if device == 'cpu' else f'{device}, {host}'}; {libraries}", device != "cpu"


def measurements(given: argparse.Namespace, gpu: bool) -> Iterator[tuple[str, bool, Measurement]]:
    """Each one's name, whether it runs without --only, and the function that gives its rows."""
    do, precisions = functools.partial, given.precisions
    compiled = re.compile(given.compile or ("." if gpu else "infer efficientgcn_b0 16×64×25$"))
    for case in model_cases(gpu):
        if case.precisions(precisions):
            options = precisions, gpu, bool(compiled.search(case.name)), given.rounds
            yield case.name, bool(case.targets), do(models.model_rows, case, *options)
    for components, target in ((1, 10), (5, 5)):
        name = f"GMM fit and Fisher encoding, K = {components}"
        options = components, None if gpu else target, given.rounds
        yield name, True, do(models.fisher_rows, name, *options)
    if given.source:
        options = given.source, given.seeds, precisions, gpu
        yield time_to_accuracy.NAME, True, do(time_to_accuracy.rows, *options)
    yield "everyday commands", False, commands.command_rows
    yield "everyday Python", False, commands.python_rows
    yield program.BARE_STEP, gpu, do(program.against_bare_step, gpu)
    if gpu:
        yield program.NTU_RECIPE, True, program.ntu_recipe


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = options.add_argument
    add("--only", default="", metavar="REGEX", help="the measurements to run, by name")
    add("--list", action="store_true", help="print their names, and run nothing")
    add("--json", type=Path, metavar="FILE", help="gets each row at once, and keeps its others")
    add("--source", type=Path, help="UTD-MHAD's Skeleton.zip, for the time to 97 %%")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the time to 97 %%")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    add("--rounds", type=int, default=3)
    add(
        "--compile",
        metavar="REGEX",
        help="the races that torch.compile enters, which takes it a minute or more for each; "
        "default: B0's batched inference on a CPU, and all on a GPU",
    )
    return options


def stored(file: Path | None, description: str) -> dict[tuple[str, str], Row]:
    """The rows of an earlier start, which must have been on the same hardware."""
    if not file or not file.exists():
        return {}
    content = json.loads(file.read_text())
    if not isinstance(content, dict) or content.get("hardware") != description:
        sys.exit(f"{file} does not hold results of {description}. Name another file.")
    return {row.key: row for row in (Row(**each) for each in content["rows"])}


def main() -> None:
    options = parser()
    given = options.parse_args()
    if given.source and not given.source.exists():
        options.error(f"{given.source}: no such file or folder.")
    if given.rounds < 1:
        options.error("--rounds must be at least 1.")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share the GPU.
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    description, gpu = hardware()
    chosen = {
        name: measure
        for name, by_default, measure in measurements(given, gpu)
        if (re.search(given.only, name) if given.only else by_default)
    }
    if not chosen:
        options.error(f"nothing matches {given.only}. The time to 97 % needs --source.")
    if given.list:
        print(*chosen, sep="\n")
        return
    rows, failed, start = stored(given.json, description), [], time.perf_counter()
    for name, measure in chosen.items():
        try:
            for row in measure():
                minutes = (time.perf_counter() - start) / 60
                print(f"{minutes:4.1f} min", *row.cells.values(), sep=" | ", flush=True)
                rows[row.key] = row
                if given.json:
                    content = {
                        "hardware": description,
                        "rows": [r._asdict() for r in rows.values()],
                    }
                    given.json.write_text(json.dumps(content, indent=1))
        except Exception:  # The others are still worth measuring.
            traceback.print_exc()
            failed.append(name)
    print(f"\nMeasured on {description}.\n{markdown(rows.values())}")
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
