"""How a cluster is recognised. JAX's initialisation is mocked, so nothing is contacted."""

import importlib.util
import os
from unittest import mock

import jax
import pytest

from skeljax.errors import UserError
from skeljax.runtime import caches, cluster

MPI_5 = {
    "OMPI_COMM_WORLD_SIZE": "4",
    "OMPI_COMM_WORLD_RANK": "3",
    "OMPI_COMM_WORLD_LOCAL_RANK": "1",
}
MPI_4 = MPI_5 | {"OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1234"}
OPTIONS = (
    "jax_enable_compilation_cache",
    "jax_compilation_cache_dir",
    "jax_enable_preemption_service",
)


@pytest.fixture(autouse=True)
def initialize(monkeypatch):
    monkeypatch.setattr(caches, "cache_compilations", mock.Mock())
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    before = {option: jax.config.values[option] for option in OPTIONS}
    with mock.patch.dict(os.environ, clear=True):
        yield jax.distributed.initialize
    for option, value in before.items():
        jax.config.update(option, value)


@pytest.mark.parametrize(
    ("variables", "joins"),
    [
        ({}, False),
        ({"SLURM_NTASKS": "4"}, False),  # a batch script that does not use srun
        ({"SLURM_STEP_NUM_TASKS": "1"}, False),
        ({"SLURM_STEP_NUM_TASKS": "4"}, True),
        ({"TPU_WORKER_HOSTNAMES": "localhost"}, False),
        ({"TPU_WORKER_HOSTNAMES": "one,other"}, True),
        ({"OMPI_COMM_WORLD_SIZE": "1"}, False),
        (MPI_4, True),
    ],
)
def test_a_cluster_is_recognised(initialize, variables, joins):
    os.environ.update(variables)
    cluster.start()
    assert initialize.called == joins != caches.cache_compilations.called
    assert not joins or initialize.call_args.kwargs["cluster_detection_method"] is None


def test_flags_override_detection(initialize):
    os.environ.update(MPI_5)
    cluster.start("127.0.0.1:1234", 2, 0)
    assert initialize.call_args.args == ("127.0.0.1:1234", 2, 0)
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"


@pytest.mark.parametrize("error", [ValueError, RuntimeError])
def test_a_failure_to_join_names_the_flags(initialize, error):
    initialize.side_effect = error("coordinator_address should be defined.")
    with pytest.raises(UserError, match="--coordinator=HOST:PORT"):
        cluster.start(distributed=True)


def test_open_mpi_5_needs_an_address_or_mpi4py(initialize, monkeypatch):
    os.environ.update(MPI_5)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"--coordinator=HOST:PORT.*mpi4py"):
        cluster.start(distributed=True)
    cluster.start("127.0.0.1:1234")
    assert initialize.call_args.args == ("127.0.0.1:1234", 4, 3)
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"
    assert os.environ["JAX_LOCAL_DEVICE_IDS"] == "1"
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name == "mpi4py")
    cluster.start(distributed=True)
    assert initialize.call_args.kwargs["cluster_detection_method"] == "mpi4py"


def test_several_hosts_use_no_cache_even_where_one_is_named(tmp_path, capsys):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    cluster.start("127.0.0.1:1234", 2, 0)
    assert not jax.config.values["jax_enable_compilation_cache"]
    assert f"{tmp_path} is not used" in capsys.readouterr().err
