"""A trained model as plain data: everything needed to rebuild it, and its arrays."""

import dataclasses
import hashlib
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skeljax.core.clip import ClipShape
from skeljax.settings import Fisher, Inputs, Network, Reading
from skeljax.skeleton import Skeleton

Settings = TypeVar("Settings")
Weights = dict[str, Any]  # from a path such as "head/output/kernel" to an array
# The values that keep a format 1 model as it was, for settings that it may not have stored.
FORMAT_1: dict[type, dict[str, Any]] = {
    Reading: {"repair": False, "keep_copies_together": False},
    Inputs: {"size": "radius"},
}


def digest(arrays: Weights) -> str:
    summary = hashlib.sha256()
    for name in sorted(arrays):
        summary.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return summary.hexdigest()


def settings_from(kind: type[Settings], values: dict[str, Any]) -> Settings:
    """Settings from JSON, whose lists stand for tuples."""
    values = FORMAT_1.get(kind, {}) | values
    return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in values.items()})


@dataclasses.dataclass(frozen=True)
class Spec:
    """What a model reads, how it is built, and what it can answer."""

    shape: ClipShape
    classes: tuple[str, ...]
    reading: Reading = dataclasses.field(default_factory=Reading)
    inputs: Inputs = dataclasses.field(default_factory=Inputs)
    network: Network = dataclasses.field(default_factory=Network)
    fisher: Fisher | None = None  # without it, the head averages the feature map
    typical_frames: int = 0  # the median length of the training clips, where it is known
    # What the training clips looked like, as JSON values. It is empty where that is not known.
    appearance: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Spec":
        """The inverse of `dataclasses.asdict`."""
        skeleton = settings_from(Skeleton, values["shape"]["skeleton"])
        return cls(
            ClipShape(**values["shape"] | {"skeleton": skeleton}),
            tuple(values["classes"]),
            settings_from(Reading, values["reading"]),
            settings_from(Inputs, values["inputs"]),
            settings_from(Network, values["network"]),
            values["fisher"] and settings_from(Fisher, values["fisher"]),
            values.get("typical_frames", 0),
            values.get("appearance", {}),
        )


class Trained(NamedTuple):
    spec: Spec
    weights: Weights
