"""One mesh over every device of every host: weights are replicated, and batches are split."""

import functools
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

SPLIT, WHOLE = PartitionSpec("batch"), PartitionSpec()


@functools.cache
def mesh() -> Mesh:
    # In order of host, so that each host feeds one stretch of a batch.
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    return Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def round_up(size: int) -> int:
    """The smallest size of at least this that the devices can share."""
    return size + -size % jax.device_count()


def split(own: Any) -> Any:
    """Global arrays, split over the devices, from each host's own part."""
    return _place(own, SPLIT)


def replicate(tree: Any) -> Any:
    """Puts arrays that every host has on every device."""
    return _place(tree, WHOLE)


def _place(tree: Any, spec: PartitionSpec) -> Any:
    sharding = NamedSharding(mesh(), spec)
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), tree)


def keep_split(x: jax.Array) -> jax.Array:
    """Inside `jit`: splits the first axis over the devices."""
    return jax.lax.with_sharding_constraint(x, NamedSharding(mesh(), SPLIT))
