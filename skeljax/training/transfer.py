"""Starting from another run's weights, as far as they fit."""

import collections
import re

import numpy as np

from skeljax.data.dataset import Dataset
from skeljax.errors import UserError
from skeljax.settings.spec import Trained

# Arrays with an entry for each joint.
_BY_JOINT = re.compile(r"/(adjacency|importance|natural|implicit)$|/backbone/norm/")


def carry_over(source: Trained, target: Trained) -> tuple[Trained, str]:
    """The target with every array of the source that means the same there, and an account of it."""
    was, now = source.spec, target.spec
    same_head = was.fisher == now.fisher and was.classes == now.classes
    weights = dict(target.weights)
    fresh: collections.Counter[str] = collections.Counter()
    for name, value in target.weights.items():
        if name.startswith("head/") and not same_head:
            fresh["the head, for other classes or of another kind"] += 1
        elif _BY_JOINT.search(name) and was.shape.skeleton != now.shape.skeleton:
            fresh["graphs and statistics by joint, for another skeleton"] += 1
        elif name not in source.weights or np.shape(source.weights[name]) != value.shape:
            fresh["layers that are new or have another shape"] += 1
        else:
            weights[name] = source.weights[name]
    carried = len(weights) - fresh.total()
    anew = "".join(f"\n  new: {count} arrays of {reason}" for reason, count in fresh.items())
    return Trained(now, weights), f"{carried} of {len(weights)} arrays were carried over.{anew}"


def check_fits(trained: Trained, dataset: Dataset, origin: str, classes: bool = True) -> None:
    """Refuses data that a model cannot take as it is."""
    own, other = trained.spec.shape, dataset.shape
    if (own.skeleton, own.dimensions) != (other.skeleton, other.dimensions):
        raise UserError(
            f"{origin} takes {own.dimensions}-D {own.skeleton.name} clips, but {dataset.name} has "
            f"{other.dimensions}-D {other.skeleton.name}. Fine-tune it with --config.start_from."
        )
    unknown = [name for name in dataset.classes if name not in trained.spec.classes]
    if classes and unknown:
        raise UserError(f"{origin} does not know the class {unknown[0]!r} of {dataset.name}.")
