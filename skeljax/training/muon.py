"""optax's Muon, arranged for networks of many small kernels.

Muon orthogonalises the update of each matrix. Here kernels of one shape go through that together,
and all other parameters go through Adam as one vector, so there is little to compile and to launch.
"""

import collections
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax

from skeljax.settings.spec import Weights

LEAST_INPUTS = 16  # A narrower kernel has too few directions to gain from it.
_REST = "rest"


def muon(learning_rate: optax.ScalarOrSchedule, weight_decay: float) -> Any:
    """Muon for kernels, with updates of Adam's size, and Adam at the same rate for the rest."""
    stacked = optax.contrib.MuonDimensionNumbers(reduction_axis=1, output_axis=2)
    rule = optax.contrib.muon(
        learning_rate,
        beta=0.9,
        weight_decay=weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=lambda tree: {
            key: None if key == _REST else stacked for key in tree
        },
    )

    def update(gradients: Weights, state: Any, parameters: Weights) -> tuple[Weights, Any]:
        updates, state = rule.update(_together(gradients), state, _together(parameters))
        return _apart(updates, gradients), state

    return optax.GradientTransformation(lambda p: rule.init(_together(p)), update)  # type: ignore


def _kinds(arrays: Weights) -> dict[str, list[str]]:
    """The arrays' names, by their shapes as matrices."""
    kinds = collections.defaultdict(list)
    for name, value in sorted(arrays.items()):
        inputs = math.prod(value.shape[:-1])
        is_matrix = name.endswith("kernel") and inputs >= LEAST_INPUTS
        kinds[f"{inputs}x{value.shape[-1]}" if is_matrix else _REST].append(name)
    return kinds


def _together(arrays: Weights) -> Weights:
    return {
        kind: jnp.concatenate([arrays[name].ravel() for name in names]).reshape(
            (-1,) if kind == _REST else (len(names), -1, arrays[names[0]].shape[-1])
        )
        for kind, names in _kinds(arrays).items()
    }


def _apart(together: Any, like: Weights) -> Weights:
    arrays = {}
    for kind, names in _kinds(like).items():
        ends = np.cumsum([like[name].size for name in names])[:-1]
        for name, part in zip(names, jnp.split(together[kind].ravel(), ends), strict=True):
            arrays[name] = part.reshape(like[name].shape)
    return arrays
