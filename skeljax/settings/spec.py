"""A trained model as plain data: everything needed to rebuild it, and its arrays."""

import dataclasses
import hashlib
from typing import Any, NamedTuple

import numpy as np

from skeljax.core.clip import ClipShape
from skeljax.settings import Fisher, Inputs, Network, Reading
from skeljax.settings.segmentation import Segmentation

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


@dataclasses.dataclass(frozen=True)
class Retargeting:
    """How poses become those that a network from other data was trained on."""

    shape: ClipShape  # what that network takes
    inputs: Inputs  # how its poses were centred, aligned and scaled
    joints: tuple[tuple[float, ...], ...]  # each of its joints as a weighted mean of the model's
    axes: tuple[tuple[float, ...], ...]  # each of its axes in terms of the model's
    size: float  # its mean bone, if its poses were not scaled
    position: tuple[float, ...]  # where its bodies stood, if they were not centred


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
    head: str = ""  # the name of an extension's head, in place of those two
    segmentation: Segmentation | None = None  # for a model that labels every frame
    retargeting: Retargeting | None = None
    estimator: str = ""  # what found the training poses, if they came from videos

    @property
    def network_shape(self) -> ClipShape:
        """What the network takes, after any retargeting."""
        return self.retargeting.shape if self.retargeting else self.shape


class Trained(NamedTuple):
    spec: Spec
    weights: Weights
