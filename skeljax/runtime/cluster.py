"""Joins the hosts of a cluster."""

import os

import jax

from skeljax.errors import UserError
from skeljax.runtime import caches, hosts

_LEAVING_SECONDS = 30  # that a host which has failed alone waits for the others, before all end


def in_cluster() -> bool:
    """Whether Slurm or a TPU pod started this process as one of several."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1"))
    return tasks > 1 or "," in os.environ.get("TPU_WORKER_HOSTNAMES", "")


def start(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    distributed: bool = False,
) -> None:
    """Readies the process for a long job. JAX finds out whatever is not said about a cluster."""
    caches.keep_freed_memory()
    caches.cache_compilations()
    if not (coordinator or distributed or in_cluster()):
        return
    # The training loop handles SIGTERM, and in every other stage it should end the process.
    jax.config.update("jax_enable_preemption_service", False)
    described = None not in (coordinator, processes, process_id)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if described else None,
            shutdown_timeout_seconds=_LEAVING_SECONDS,
        )
    except (ValueError, IndexError) as error:  # the latter for an address without a port
        raise UserError(
            f"The hosts could not be joined ({error}). Give each --coordinator=HOST:PORT, "
            "--processes=N and its own --process-id, from 0 to N - 1."
        ) from error
    hosts.any_host(False)  # The first exchange times out if one host is long in preparing data.
