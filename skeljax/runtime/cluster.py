"""Joins the hosts of a cluster."""

import importlib.util
import os

import jax

from skeljax.errors import UserError
from skeljax.runtime import caches, hosts

_LEAVING_SECONDS = 30  # that a host which has failed alone waits for the others, before all end
_MPI = "OMPI_COMM_WORLD_"


def in_cluster() -> bool:
    """Whether Slurm, Open MPI or a TPU pod started this process as one of several."""
    counts = (int(os.environ.get(name, "1")) for name in ("SLURM_STEP_NUM_TASKS", f"{_MPI}SIZE"))
    return max(counts) > 1 or "," in os.environ.get("TPU_WORKER_HOSTNAMES", "")


def start(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    distributed: bool = False,
) -> None:
    """Readies a command's process for a long job. JAX finds out whatever is not said.

    Args:
        coordinator: HOST:PORT of process 0.
        processes: How many there are.
        process_id: Which this one is, from 0.
        distributed: Looks for a cluster even where the environment shows none.
    """
    if not (coordinator or distributed or in_cluster()):
        caches.cache_compilations()
        return
    # Only process 0 writes the cache. With separate disks it would then load a program, while
    # the others, who compile it, wait for its share of the GPU autotuning.
    jax.config.update("jax_enable_compilation_cache", False)
    # The training loop handles SIGTERM, and in every other stage it should end the process.
    jax.config.update("jax_enable_preemption_service", False)
    _join(coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS"), processes, process_id)
    hosts.any_host(False)  # The first exchange times out if one host is long in preparing data.
    if folder := jax.config.values["jax_compilation_cache_dir"]:
        hosts.say(f"Several hosts keep no compiled programs, so {folder} is not used.")


def _join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    detection = None
    # Open MPI 5 gives each process its rank, but no longer the address of the first.
    if f"{_MPI}SIZE" in os.environ and process_id is None:
        if coordinator:
            processes, process_id = (int(os.environ[_MPI + name]) for name in ("SIZE", "RANK"))
            os.environ.setdefault("JAX_LOCAL_DEVICE_IDS", os.environ[f"{_MPI}LOCAL_RANK"])
        elif "OMPI_MCA_orte_hnp_uri" not in os.environ:
            if not importlib.util.find_spec("mpi4py"):
                raise UserError(
                    "Open MPI 5 does not say where process 0 is. Give every process "
                    "--coordinator=HOST:PORT, with the first host's name, or install mpi4py."
                )
            detection = "mpi4py"
    described = None not in (coordinator, processes, process_id)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if described else detection,
            shutdown_timeout_seconds=_LEAVING_SECONDS,
        )
    except (ValueError, RuntimeError, IndexError) as error:  # the last: an address with no port
        raise UserError(
            f"The hosts could not be joined ({error}). Give each --coordinator=HOST:PORT, "
            "--processes=N and its own --process-id, from 0 to N - 1."
        ) from error
