"""optax's Muon, arranged for networks of many small kernels.

Muon orthogonalises the update of each matrix. Here kernels of one shape go through that together,
so there is little to compile and to launch.
"""

import math
from typing import Any

import jax
import optax

from skeljax.core.flat import Flat

LEAST_INPUTS = 16  # A narrower kernel has too few directions to gain from it.


def matrix_key(name: str, array: Any) -> str:
    """A key that a kernel shares with those of its shape. It is empty for other arrays."""
    inputs = math.prod(array.shape[:-1])
    is_matrix = name.endswith("kernel") and inputs >= LEAST_INPUTS
    return f"{inputs}×{array.shape[-1]}" if is_matrix else ""


def muon(learning_rate: optax.ScalarOrSchedule, weight_decay: float) -> Any:
    """Muon for kernels, with updates of Adam's size, and Adam at the same rate for the rest.

    It takes a `Flat` whose kernels are joined by `matrix_key`.
    """
    stacked = optax.contrib.MuonDimensionNumbers(reduction_axis=1, output_axis=2)
    rule = optax.contrib.muon(
        learning_rate,
        beta=0.9,
        weight_decay=weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=lambda flat: Flat(
            {key: stacked if "×" in key else None for key in flat.vectors}, flat.layout
        ),
    )

    def update(gradients: Flat, state: Any, parameters: Flat) -> tuple[Flat, Any]:
        updates, state = rule.update(_as_stacks(gradients), state, _as_stacks(parameters))
        return jax.tree.map(lambda x, like: x.reshape(like.shape), updates, gradients), state

    return optax.GradientTransformation(lambda p: rule.init(_as_stacks(p)), update)  # type: ignore


def _as_stacks(flat: Flat) -> Flat:
    stacks = {
        key: x.reshape(-1, *map(int, key.split("×"))) if "×" in key else x
        for key, x in flat.vectors.items()
    }
    return Flat(stacks, flat.layout)
