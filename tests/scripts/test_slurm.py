"""The Slurm launcher, with shell scripts standing in for Slurm's commands."""

import os
import subprocess
from pathlib import Path

import pytest

LAUNCHER = Path(__file__).parents[2] / "scripts/slurm.sh"
# Time is up: the batch shell gets its signal, and the tasks take a while to save on theirs.
WARNED = """
trap 'sleep 0.1; echo saved; exit {}' TERM
echo $$ > tasks
kill -USR1 $PPID
for _ in $(seq 500); do sleep 0.02; done
"""


def launch(folder, tasks):
    programs = {
        "srun": f'echo "$JAX_LOCAL_DEVICE_IDS" "$@"\n{tasks}',
        "scancel": '[ "$*" = "--signal=TERM 7" ] && kill -TERM "$(cat tasks)"',
        "scontrol": 'echo "$@"',
    }
    for name, lines in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{lines}\n")
        (folder / name).chmod(0o755)
    variables = {"PATH": f"{folder}:{os.defpath}", "SLURM_JOB_ID": "7", "SLURM_GPUS_ON_NODE": "3"}
    command = ["bash", LAUNCHER, "--config=x.py"]
    ended = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    launched, *rest = ended.stdout.splitlines()
    assert launched.startswith("0,1,2 ") and launched.endswith("-m skeljax.train --config=x.py")
    return ended.returncode, rest


@pytest.mark.parametrize("status", [0, 1, 143])  # srun gives 143 when it kills a failed job's tasks
def test_a_job_that_ends_by_itself_is_never_requeued(tmp_path, status):
    assert launch(tmp_path, f"exit {status}") == (status, [])


def test_at_the_time_limit_it_saves_and_then_requeues(tmp_path):
    assert "#SBATCH --signal=B:USR1@" in LAUNCHER.read_text()
    assert launch(tmp_path, WARNED.format(143)) == (143, ["saved", "requeue 7"])


def test_a_job_that_finishes_just_in_time_is_not_requeued(tmp_path):
    assert launch(tmp_path, WARNED.format(0)) == (0, ["saved"])
