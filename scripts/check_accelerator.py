"""Compiles the library's programs for GPUs, and lowers them for a TPU. It needs neither.

    pip install -e '.[cuda]'
    python scripts/check_accelerator.py [--only=REGEX] [--dump=DIR]

A case is PROGRAM-BACKBONE-DEVICES, where DEVICES is a number of H100s, or a100, t4 or tpu. Nothing
is run, so there are no times. Figures are for each device. The status is 1 if any case fails.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

MAIN = "efficientgcn_b0"
SECOND = "stgcn_connectivity"
OTHER_DEVICES = {"a100": ("a100", 1), "t4": ("t4", 1), "tpu": ("tpu", 8)}
COLUMNS = ("Precision", "Working memory, GB", "Kernels", "GB moved", "Collectives")
FAILURE_LINES = 12


def cases() -> list[str]:
    from accelerator.programs import PROGRAMS

    from skeljax.models.backbones import BACKBONES

    def named(program: str) -> str:
        return f"{program}-{'motiongcn' if program == 'segment' else MAIN}"

    models = (*BACKBONES, SECOND)
    on_h100s = [f"{p}-{m}-{n}" for p in ("train", "infer") for m in models for n in (1, 8)]
    for program in PROGRAMS:  # EM iterates on one device.
        on_h100s += [f"{named(program)}-{n}" for n in ((1,) if "em_" in program else (1, 8))]
    main = (f"train-{MAIN}", f"train-{SECOND}", f"infer-{MAIN}")
    on_others = [f"{case}-{card}" for case in main for card in ("a100", "t4")]
    on_tpus = [f"{named(program)}-tpu" for program in PROGRAMS] + [f"train-{SECOND}-tpu"]
    return [*dict.fromkeys(on_h100s), *on_others, *on_tpus]


def measure(case: str, dump: Path | None) -> list[str]:
    """Compiles one case in this process, and gives its `COLUMNS`."""
    from accelerator import cards, cost, programs

    program, model, devices = case.split("-")
    hardware = cards.hardware(*OTHER_DEVICES.get(devices) or ("h100", int(devices)))
    traced = programs.trace(program, model, hardware)
    lowered = traced.lower(lowering_platforms=("tpu" if devices == "tpu" else "cuda",))
    precision = "bfloat16" if "bf16>" in lowered.as_text() else "float32"
    if devices == "tpu":
        return [precision, "lowered", "", "", ""]
    compiled = lowered.compile()
    text = compiled.as_text()
    if dump:
        (dump / f"{case}.hlo").write_text(text)
    kernels, moved, collectives = cost.cost_of(text)
    memory = compiled.memory_analysis().temp_size_in_bytes
    return [
        precision,
        f"{memory / 1e9:.2f}",
        f"{kernels:,}",
        f"{moved / 1e9:.2f}",
        f"{collectives}",
    ]


def check(case: str, dump: Path | None) -> bool:
    """Prints the case's row. It has a process of its own, since a compiler's fault can abort."""
    command = [sys.executable, __file__, f"--case={case}", *([f"--dump={dump}"] if dump else [])]
    ended = subprocess.run(command, capture_output=True, text=True)
    if not ended.returncode:
        print_row(case, *json.loads(ended.stdout.splitlines()[-1]))
        return True
    print_row(case, f"FAILED with status {ended.returncode}", *[""] * (len(COLUMNS) - 1))
    # Indented lines are the frames of stack traces, which would hide the message.
    lines = [line[:300] for line in ended.stderr.splitlines() if line[:1].strip()]
    print(*lines[-FAILURE_LINES:], sep="\n", file=sys.stderr)
    return False


def print_row(case: str, *cells: str) -> None:
    padded = (cell.rjust(len(column)) for cell, column in zip(cells, COLUMNS, strict=True))
    print(f"| {case:32} | {' | '.join(padded)} |", flush=True)


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("--only", default="", type=re.compile, metavar="REGEX", help="of cases")
    options.add_argument("--dump", type=Path, metavar="DIR", help="gets CASE.hlo for each GPU case")
    options.add_argument("--case", help=argparse.SUPPRESS)
    arguments = options.parse_args()
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_COMPILATION_CACHE="false")
    if arguments.case:
        print(json.dumps(measure(arguments.case, arguments.dump)))
        return
    chosen = list(filter(arguments.only.search, cases()))
    if not chosen:
        options.error(f"no case matches {arguments.only.pattern}. There are {', '.join(cases())}.")
    if any(not case.endswith("-tpu") for case in chosen) and not has_gpu_compiler():
        options.error("XLA's GPU compiler is missing. Install it with: pip install -e '.[cuda]'")
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    print(f"Python {sys.version.split()[0]}, JAX {version('jax')}. Compiled, and not run.\n")
    print_row("Case", *COLUMNS)
    print_row("-" * 32, *("-" * (len(column) - 1) + ":" for column in COLUMNS))
    failed = [case for case in chosen if not check(case, arguments.dump)]
    if failed:
        sys.exit(f"{len(failed)} of {len(chosen)} cases failed: {', '.join(failed)}.")


def has_gpu_compiler() -> bool:
    return any(find_spec(f"jax_cuda{release}_plugin") for release in (12, 13))


if __name__ == "__main__":
    main()
