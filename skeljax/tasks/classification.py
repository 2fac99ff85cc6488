"""Naming the action of a whole clip."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from skeljax.core import extensions
from skeljax.data.dataset import Dataset
from skeljax.errors import UserError
from skeljax.models.augmentation import augment
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Outputs, Recogniser, context_for
from skeljax.runtime.hardware import Hardware
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec, Trained, Weights
from skeljax.tasks.resident import Fetch, resident

ByClip = Float[Array, " B"]
_UPLOADED = 256  # clips at a time


class Targets(NamedTuple):
    labels: Int[Any, " B"]
    weights: Float[Any, " B"]  # of each clip's loss; their mean over the training clips is 1


class Classification:
    """Trains the whole model on augmented clips.

    Args:
        run: Its settings.
        hardware: The devices that its programs are for.
    """

    head = ""  # the name of an extension's head, if it needs one

    def __init__(self, run: Run, hardware: Hardware):
        self.run, self.hardware = run, hardware
        self.terms = {}
        for entry in run.losses:
            name, _, weight = entry.partition(":")
            loss = extensions.find("loss", name, {"cross_entropy": self.cross_entropy})
            if not weight.replace(".", "", 1).replace("e-", "", 1).isdecimal() and ":" in entry:
                raise UserError(f"The setting losses takes NAME or NAME:WEIGHT, not {entry!r}.")
            self.terms[name] = float(weight or 1), loss

    def completed(self, spec: Spec, dataset: Dataset) -> Spec:
        """The model's spec, with whatever the task itself measures on the dataset."""
        return spec

    def trained(self, weights: Weights) -> Weights:
        """The arrays that training may change, and that checkpoints hold."""
        return weights

    def prepare(self, start: Trained, dataset: Dataset, seed: int) -> Weights:
        """Arrays that are computed from the training clips, once, before the first step."""
        return {}

    def calibrate(self, model: Trained, dataset: Dataset) -> Weights:
        """Arrays that are computed with the trained model, once, after the last step."""
        return {}

    @contextlib.contextmanager
    def examples(
        self, model: Trained, dataset: Dataset, positions: np.ndarray, folder: Path
    ) -> Iterator[Fetch]:
        """A way to fetch what `forward` takes, for those clips. `folder` is for scratch files."""
        size = len(positions) * sum(x.nbytes for x in jax.tree.leaves(dataset.shape.batch([], 1)))
        if self.hardware.cpu_forms or not self.hardware.can_keep(size):
            yield dataset.fetch
        else:
            parts = np.split(positions, range(_UPLOADED, len(positions), _UPLOADED))
            yield resident(dataset.fetch(parts), positions, self.hardware)

    def targets(self, dataset: Dataset) -> Any:
        """What `loss` takes: arrays with a row for every clip of the dataset."""
        weights = np.ones(len(dataset.labels), np.float32)
        if self.run.schedule.balance:
            counts = np.bincount(dataset.labels[dataset.train], minlength=len(dataset.classes))
            weights /= np.maximum(counts, 1)[dataset.labels]
            weights /= weights[dataset.train].mean()
        return Targets(dataset.labels, weights)

    def forward(self, model: Recogniser, examples: Any, bodies: int, key: Array | None) -> Outputs:
        """The outputs for a batch with at most so many bodies. Validation has no `key`."""
        inputs, shape, hardware = model.spec.inputs, model.spec.shape, self.hardware
        if key is None:
            poses = model.poses(examples, fixed_views(inputs)[0])
        else:
            augmented = augment(examples, key, self.run.augmentation, inputs, shape, model.paired)
            poses = model.located(augmented, examples)
        context = context_for(hardware, hardware.precision(self.run.precision))
        rows = model.packed_rows(bodies, len(examples.length), hardware)
        return model(poses, context, rows, hardware)

    def loss(
        self, model: Recogniser, outputs: Outputs, targets: Any
    ) -> tuple[ByClip, dict[str, ByClip]]:
        """Each clip's loss, and named metrics. `keep_best` goes by the one named accuracy."""
        labels = targets.labels
        terms = {name: (weight, f(outputs, labels)) for name, (weight, f) in self.terms.items()}
        if (own := model.auxiliary) is not None:
            terms["auxiliary_loss"] = getattr(own, "weight", 1.0), own(outputs, labels)
        total = sum(weight * values for weight, values in terms.values())
        parts = {name: values for name, (_, values) in terms.items() if len(terms) > 1}
        return total * targets.weights, {"accuracy": outputs.logits.argmax(1) == labels, **parts}

    def cross_entropy(self, outputs: Outputs, labels: Array) -> ByClip:
        wanted = jax.nn.one_hot(labels, outputs.logits.shape[1])
        wanted = optax.smooth_labels(wanted, self.run.schedule.label_smoothing)
        return optax.softmax_cross_entropy(outputs.logits, wanted)
