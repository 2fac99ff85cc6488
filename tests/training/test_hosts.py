"""Several hosts: two real processes on the loopback address, and how a cluster is recognised."""

import json
import os
import socket
import subprocess
from unittest import mock

import jax
import numpy as np
import pytest

from skeljax.errors import UserError
from skeljax.runtime import cluster
from tests.training import small


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Their folder, and what each printed. `jobs.as_host` checks errors and resuming itself."""
    folder = tmp_path_factory.mktemp("hosts")
    for index, (array, label) in enumerate(zip(*small.labelled_arrays(), strict=True)):
        place = folder / "clips" / ("test" if index < small.TEST_CLIPS else "train") / label
        place.mkdir(parents=True, exist_ok=True)
        np.save(place / f"{index:02}.npy", array)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    variables = {"JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}", "JAX_NUM_CPU_DEVICES": 1}
    variables |= small.HASTE
    jobs = [
        small.spawn("tests.training.jobs", "as_host", folder, port, index, **variables)
        for index in range(2)
    ]
    return folder, small.finish(*jobs)


def test_two_hosts_get_the_result_of_one(hosts, trained):
    leader = hosts[0] / "host0"
    for run in small.RUNS:
        found, expected = (small.losses(each / run) for each in (leader / "work", trained))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
    small.assert_same_weights(leader / "work", trained, 1e-5, ["gcn"])  # Adam magnifies rounding.
    small.assert_same_scores(leader / "work", trained)
    small.assert_same_scores(leader / "again", trained)
    assert json.loads((leader / "work/results.json").read_text())["devices"].startswith("2 ")


def test_one_host_prepares_and_one_writes(hosts):
    folder, (leader, other) = hosts
    assert (leader + other).count("Preparing custom") == 1
    assert not (folder / "host1").exists()
    assert "top-1" in leader and "top-1" not in other


def test_a_signal_to_one_host_stops_both(hosts):
    _, (leader, _) = hosts
    assert "Stopped and saved at step 4" in leader and "resuming at step 4" in leader


@pytest.fixture
def initialize(monkeypatch):
    for name in ("SLURM_STEP_NUM_TASKS", "TPU_WORKER_HOSTNAMES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(caches, "keep_freed_memory", mock.Mock())
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    return jax.distributed.initialize


@pytest.mark.parametrize(
    ("variables", "joins"),
    [
        ({}, False),
        ({"SLURM_NTASKS": "4"}, False),  # a batch script that does not use srun
        ({"SLURM_STEP_NUM_TASKS": "1"}, False),
        ({"SLURM_STEP_NUM_TASKS": "4"}, True),
        ({"TPU_WORKER_HOSTNAMES": "localhost"}, False),
        ({"TPU_WORKER_HOSTNAMES": "one,other"}, True),
    ],
)
def test_a_cluster_is_recognised(initialize, variables, joins):
    with mock.patch.dict(os.environ, variables):
        cluster.start()
    assert initialize.called == joins
    assert not joins or initialize.call_args.kwargs["cluster_detection_method"] is None


def test_flags_override_detection(initialize):
    cluster.start("127.0.0.1:1234", 2, 0)
    assert initialize.call_args.args == ("127.0.0.1:1234", 2, 0)
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"
    initialize.side_effect = ValueError("coordinator_address should be defined.")
    with pytest.raises(UserError, match="--coordinator=HOST:PORT"):
        cluster.start(distributed=True)


@pytest.mark.parametrize("status", [0, 1, 143])
def test_the_launcher_requeues_only_a_job_that_was_stopped(tmp_path, status):
    programs = {
        "srun": f'echo "$JAX_LOCAL_DEVICE_IDS" "$@"; exit {status}',
        "scontrol": 'echo "$@"',
    }
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "SLURM_JOB_ID": "7", "SLURM_GPUS_ON_NODE": "3"}
    command = ["bash", small.ROOT / "scripts/slurm.sh", "--config=x.py"]
    ended = subprocess.run(command, env=variables, capture_output=True, text=True)
    launched, *rest = ended.stdout.splitlines()
    assert launched.startswith("0,1,2 ") and launched.endswith("-m skeljax.train --config=x.py")
    assert rest == ["requeue 7"] * (status == 143)
    assert ended.returncode == status
