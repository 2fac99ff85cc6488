"""What the devices are, as a value. Models and steps are told it, and never ask."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from skeljax.errors import require_choice
from skeljax.runtime import memory

SPLIT, WHOLE = PartitionSpec("batch"), PartitionSpec()
_FIRST_WITH_BFLOAT16 = 8.0  # the compute capability of an A100
_HOST_BYTES = 2**30  # what a device that states no limit, such as a CPU, is taken to have


@dataclasses.dataclass(frozen=True)
class Hardware:
    """One mesh over every device of every host. Weights are replicated, and batches are split."""

    mesh: Mesh
    on_cpu: bool
    cpu_forms: bool  # whether float32 layers use the forms in `ops/cpu.py`
    has_bfloat16: bool
    together: bool = True  # whether the devices share each array, or each has a group to itself

    @classmethod
    def of(cls, devices: Sequence[Any]) -> "Hardware":
        """Describes these devices. SKELJAX_FORMS=accelerator gives a CPU an accelerator's forms."""
        # In order of host, so that each host feeds one stretch of a batch.
        devices = sorted(devices, key=lambda device: (device.process_index, device.id))
        mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
        forms = os.environ.get("SKELJAX_FORMS") or "auto"
        require_choice("SKELJAX_FORMS", forms, ("auto", "accelerator"))
        on_cpu = devices[0].platform == "cpu"
        native = not on_cpu and all(map(_has_bfloat16, devices))
        return cls(mesh, on_cpu, on_cpu and forms == "auto", native)

    @classmethod
    def here(cls) -> "Hardware":
        """The devices of this job."""
        return cls.of(jax.devices())

    def precision(self, setting: str) -> str:
        """The setting `precision`, with auto resolved."""
        if setting != "auto":
            return setting
        return "bfloat16" if self.has_bfloat16 else "float32"

    def compiler_options(self, one_core: bool = False) -> dict[str, Any]:
        """`one_core` suits `cores.by_core`, where a core is only slowed by helping another."""
        if self.mesh.devices.flat[0].platform == "gpu" and jax.__version_info__ < (0, 11):
            # Its Triton products fail on some layouts that XLA itself chooses, so cuBLAS does all.
            return {"xla_gpu_enable_triton_gemm": False}
        if not self.on_cpu:
            return {}
        # JAX 0.10 would remove the barriers of `ops/cpu.py` before they have had their effect.
        passes = ["cse_barrier_expander"] + ["cpu-parallel-task-assigner"] * one_core
        # At this width, XLA gets `jnp.arctan` wrong (JAX 0.10 and 0.11), so models use `arctan2`.
        return {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": ",".join(passes)}

    def step_options(self, one_core: bool = False) -> dict[str, Any]:
        """The compiler's options for a training step."""
        return self.compiler_options(one_core) | (memory.IN_PIECES if self.on_cpu else {})

    def can_keep(self, size: int) -> bool:
        """Whether so many bytes of data may stay on each device of a single host."""
        limit = (self.mesh.local_devices[0].memory_stats() or {}).get("bytes_limit", _HOST_BYTES)
        return jax.process_count() == 1 and size <= limit / 4

    def round_up(self, size: int) -> int:
        """The smallest size of at least this that the devices can share."""
        return size + -size % self.mesh.size if self.together else size

    def sharding(self, spec: PartitionSpec) -> NamedSharding:
        return NamedSharding(self.mesh, spec)

    def split(self, own: Any) -> Any:
        """Global arrays, split over the devices, from each host's own part."""
        return self._place(own, SPLIT)

    def replicate(self, tree: Any) -> Any:
        """Puts arrays that every host has on every device."""
        return self._place(tree, WHOLE)

    def keep_split(self, x: jax.Array) -> jax.Array:
        """Inside `jit`: splits the first axis over the devices."""
        return jax.lax.with_sharding_constraint(x, self.sharding(SPLIT)) if self.together else x

    def _place(self, tree: Any, spec: PartitionSpec) -> Any:
        sharding = self.sharding(spec)
        if jax.process_count() == 1:
            return jax.device_put(tree, sharding)
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), tree)


def _has_bfloat16(device: Any) -> bool:
    """TPUs and AMD's cards have it. NVIDIA's give their capability as a number, such as 7.5."""
    capability = str(getattr(device, "compute_capability", ""))
    return not capability[:1].isdigit() or float(capability) >= _FIRST_WITH_BFLOAT16
