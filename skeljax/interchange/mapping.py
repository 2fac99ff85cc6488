"""Moves arrays between our models and the authors' PyTorch ones, by the tables in `names`."""

import re
from collections.abc import Iterator

import numpy as np

from skeljax.errors import UserError
from skeljax.interchange.names import BY_25_JOINTS, TABLES
from skeljax.models.layers import Constant
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.settings.spec import Spec, Weights

State = dict[str, np.ndarray]  # as PyTorch's `state_dict`


def stored_arrays(weights: Weights, backbone: str) -> Iterator[tuple[str, np.ndarray]]:
    """Our arrays under the authors' names and in their layouts. A shared graph comes repeatedly."""
    for name, value in weights.items():
        numbers = [int(number) for number in re.findall(r"\d+", name)]
        stored = TABLES[backbone][re.sub(r"\d+", "#", name).removeprefix("encoder/backbone/")]
        if not stored.names:
            continue
        if "/slots/" in name:  # one norm there holds the statistics of every slot
            if numbers[0]:
                continue
            slots = (name.replace("/0/", f"/{slot}/") for slot in range(len(weights)))
            value = np.concatenate([weights[slot] for slot in slots if slot in weights])
        parts = [stored.layout(np.asarray(value))]
        if len(stored.names) > 1:  # the first branch takes what the others leave
            narrow = len(
                weights[name.partition("/temporal/")[0] + "/temporal/branches/direct/bias"]
            )
            parts = np.split(parts[0], narrow * np.arange(1 - len(stored.names), 0))
        for template, part in zip(stored.names, parts, strict=True):
            yield template.format(*numbers, ordinal=sum(numbers[:1]) + 1), part


def imported(state: State, spec: Spec) -> Weights:
    """The weights of the model that `spec` describes. Every stored array must find its place.

    What the authors do not store, which is ProtoGCN's class memory, keeps its initial value.
    """
    # Rearranging the positions of our values shows where each stored value belongs.
    model, backbone, positions, size = Recogniser(spec), spec.network.backbone, {}, 0
    initial = weights_of(model)
    for name, value in initial.items():
        positions[name] = np.arange(size, size + value.size).reshape(value.shape)
        size += value.size
    values, used = np.concatenate([*map(np.ravel, initial.values())], dtype=np.float32), set()
    for name, place in stored_arrays(positions, backbone):
        if name not in state:
            raise UserError(f"it has no {name}, which {backbone} needs.")
        array = state[name]
        if name.endswith(BY_25_JOINTS) and array.shape == (25,):
            array = array[: len(place)]
        if array.shape != place.shape:
            raise UserError(
                f"its {name} has the shape {array.shape}, where {backbone} has {place.shape}."
            )
        values[place] = array
        if not np.isfinite(values[place]).all():
            raise UserError(f"its {name} has values that are not finite.")
        used.add(name)
    for name in state:
        if name not in used and not name.endswith(".num_batches_tracked"):
            raise UserError(f"it has {name}, for which {backbone} has no place.")
    # A fixed graph's first subset links each joint to itself alone, and the layers rely on that.
    for name, graph in stored_arrays(weights_of(model, Constant), backbone):
        if len(graph) > 1 and state[name][0][graph[0] == 0].any():
            raise UserError(f"its graph {name} links different joints in its first subset.")
    return {name: values[place] for name, place in positions.items()}
