"""GPUs as XLA's compiler needs them described, and devices that exist only to be compiled for."""

import dataclasses

import jax
from jax.experimental import topologies

from skeljax.runtime.hardware import Hardware


@dataclasses.dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]
    cores: int  # streaming multiprocessors; the next four figures are for each
    threads: int
    float_units: int
    shared_kib: int
    shared_kib_of_block: int  # the most that one block may ask for
    cache_mib: int
    memory_gib: int
    gb_per_second: int
    ghz: float

    def description(self) -> str:
        """XLA's GpuTargetConfigProto, as text."""
        device = {
            "core_count": self.cores,
            "threads_per_core_limit": self.threads,
            "fpus_per_core": self.float_units,
            "shared_memory_per_core": self.shared_kib * 2**10,
            "shared_memory_per_block_optin": self.shared_kib_of_block * 2**10,
            "l2_cache_size": self.cache_mib * 2**20,
            "device_memory_size": self.memory_gib * 2**30,
            "memory_bandwidth": self.gb_per_second * 10**9,
            "clock_rate_ghz": self.ghz,
            "cuda_compute_capability": "{{ major: {} minor: {} }}".format(*self.capability),
            "threads_per_warp": 32,
            "threads_per_block_limit": 1024,
            "shared_memory_per_block": 48 * 2**10,
            "registers_per_core_limit": 2**16,
            "registers_per_block_limit": 2**16,
            "block_dim_limit_x": 2**31 - 1,
            "block_dim_limit_y": 2**16 - 1,
            "block_dim_limit_z": 2**16 - 1,
        }
        fields = " ".join(f"{name}: {value}" for name, value in device.items())
        return (
            f'gpu_device_info {{ {fields} }} device_description_str: "{self.name}" '
            'platform_name: "CUDA" runtime_version { major: 13 } '
            "dnn_version_info { major: 9 minor: 10 }"
        )


CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", (9, 0), 132, 2048, 128, 228, 227, 50, 79, 3352, 1.98),
    "a100": Card("NVIDIA A100-SXM4-80GB", (8, 0), 108, 2048, 64, 164, 163, 40, 79, 2039, 1.41),
    "t4": Card("Tesla T4", (7, 5), 40, 1024, 64, 64, 64, 4, 15, 320, 1.59),  # has no bfloat16
}


def hardware(card: str, count: int) -> Hardware:
    """So many of one of `CARDS`, or of `tpu`. Nothing can be put on these devices."""
    if card == "tpu":  # Lowering needs a mesh of the right size, and no description of a chip.
        jax.config.update("jax_num_cpu_devices", count)
        return dataclasses.replace(
            Hardware.of(jax.devices()), on_cpu=False, cpu_forms=False, has_bfloat16=True
        )
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=CARDS[card].description(), topology=f"1x1x{count}"
    )
    return Hardware.of(topology.devices)
