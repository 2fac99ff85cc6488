"""Starting from another run's weights, as far as they fit."""

import collections
import dataclasses
from typing import Any

import numpy as np
from flax import nnx

from skeljax.data.dataset import Dataset
from skeljax.data.matching import match
from skeljax.errors import UserError
from skeljax.models.backbone import class_of
from skeljax.models.backbones import find_backbone
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import STORED, weights_of
from skeljax.settings.recipe import Recipe
from skeljax.settings.spec import Spec, Trained, Weights


def _belongs_to_joints(path: Any, value: Any) -> bool:
    """What a backbone marks `by_joint`, and its constants, which may come from the skeleton."""
    is_learned = isinstance(value, nnx.Param | nnx.BatchStat)
    return getattr(value, "by_joint", False) or (path[0] == "encoder" and not is_learned)


def carry_over(source: Trained, target: Recogniser) -> tuple[Weights, str]:
    """The target's weights with every array of the source that means the same, and an account."""
    was, now, weights = source.spec, target.spec, weights_of(target)
    same_head = (was.fisher, was.head, was.classes) == (now.fisher, now.head, now.classes)
    by_joint = weights_of(target, nnx.All(STORED, _belongs_to_joints))
    fresh: collections.Counter[str] = collections.Counter()
    for name, value in weights.items():
        if not name.startswith("encoder/") and not same_head:
            fresh["the head, for other classes or of another kind"] += 1
        elif name in by_joint and was.network_shape.skeleton != now.network_shape.skeleton:
            fresh["graphs and statistics by joint, for another skeleton"] += 1
        elif name not in source.weights or np.shape(source.weights[name]) != value.shape:
            fresh["layers that are new or have another shape"] += 1
        else:
            weights[name] = source.weights[name]
    carried = len(weights) - fresh.total()
    anew = "".join(f"\n  new: {count} arrays of {reason}" for reason, count in fresh.items())
    return weights, f"{carried} of {len(weights)} arrays were carried over.{anew}"


def retargeted(spec: Spec, origin: Spec, name: str) -> Spec:
    """The spec with the way from its own clips to the network of the model called `name`."""
    try:
        retargeting = match(spec, origin)
    except UserError as error:
        raise UserError(
            f"The data cannot be retargeted to {name}: {error} Give the joints the same names, or "
            "fine-tune it with configs/tefv.py, which learns new graphs."
        ) from error
    by_slot = getattr(class_of(find_backbone(spec.network.backbone)), "tells_slots_apart", False)
    if by_slot and spec.shape.slots > origin.shape.slots:
        raise UserError(
            f"The clips have up to {spec.shape.slots} people, but the network of {name} takes "
            f"{origin.shape.slots}. Give --config.reading.slots={origin.shape.slots} to use only "
            "so many, or fine-tune it with configs/tefv.py."
        )
    slots = (origin if by_slot else spec).shape.slots
    own, theirs = (dataclasses.replace(s, slots=slots) for s in (spec.shape, retargeting.shape))
    retargeting = dataclasses.replace(retargeting, shape=theirs)
    return dataclasses.replace(spec, shape=own, retargeting=retargeting)


def check_fits(trained: Trained, dataset: Dataset, origin: str) -> None:
    """Refuses data that a model cannot take as it is."""
    own, other = trained.spec.shape, dataset.shape
    if (own.skeleton, own.dimensions) != (other.skeleton, other.dimensions):
        raise UserError(
            f"{origin} takes {own.dimensions}-D {own.skeleton.name} clips, but {dataset.name} has "
            f"{other.dimensions}-D {other.skeleton.name}. Start from it with configs/transfer.py."
        )
    unknown = [name for name in dataset.classes if name not in trained.spec.classes]
    if unknown:
        raise UserError(f"{origin} does not know the class {unknown[0]!r} of {dataset.name}.")


def check_reusable(origin: Trained, dataset: Dataset, recipe: Recipe) -> None:
    check_fits(origin, dataset, recipe.reuse)
    if len(recipe.runs) > 1 and origin.spec.classes != dataset.classes:
        raise UserError(
            f"{recipe.reuse} lists other classes than {dataset.name}, so it cannot be fused with "
            "a new run. Start from it with configs/transfer.py."
        )
