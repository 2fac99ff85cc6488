"""Validation: which clips are held out of training, and how they are scored during it."""

import dataclasses
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from skeljax.data.dataset import Dataset
from skeljax.data.order import in_turn
from skeljax.data.split import hold_out
from skeljax.data.untrimmed.dataset import Recordings, recordings
from skeljax.data.untrimmed.split import held_out
from skeljax.errors import UserError
from skeljax.models.weights import with_weights
from skeljax.runtime import hosts
from skeljax.runtime.hardware import WHOLE
from skeljax.settings.recipe import Recipe
from skeljax.tasks.resident import Fetch
from skeljax.training.step import TrainState, TrainStep

SCORED_SHARE = 0.25  # of the training side, with the setting `validation`
WATCHED_SHARE = 0.15  # of it, for `validate_every` and `keep_best`


def as_split(dataset: Dataset, recipe: Recipe) -> Dataset:
    """The dataset as the recipe uses it. Its `validation` clips are those scored during training.

    They are never test clips. Clips that choose the best epoch are not those of the result either.
    No seed changes these splits.
    """
    if isinstance(dataset, Recordings):
        return _as_recordings(dataset, recipe.validation)
    watched = np.zeros(0, int)
    if recipe.validation:
        train, watched = _held_out(dataset, SCORED_SHARE)
        dataset = dataclasses.replace(
            dataset, train=train, test=watched, subsets={}, validation=watched[:0]
        )
    if recipe.keep_best or (recipe.validate_every and not recipe.validation):
        train, watched = _held_out(dataset, WATCHED_SHARE, dataset.validation)
        if not len(watched):
            raise UserError(f"{dataset.name} has too few clips or groups to hold out validation.")
        dataset = dataclasses.replace(dataset, train=train)
    return dataclasses.replace(dataset, validation=watched)


def _as_recordings(data: Recordings, scores_validation: bool) -> Recordings:
    """Some of the training side is always held out, since it chooses the decoding."""
    store, test = data.store, data.side("test")
    tracks = data.side("train", "validation")
    if scores_validation:
        if not data.side("validation"):
            tracks = held_out(store, tracks, SCORED_SHARE, "validation", by_subject=True)
        test = [track._replace(side="test") for track in tracks if track.side == "validation"]
        tracks = [track for track in tracks if track.side == "train"]
    if all(track.side == "train" for track in tracks):
        tracks = held_out(store, tracks, WATCHED_SHARE, "validation", by_subject=False)
    trained, watched = (
        sum(track.frames for track in tracks if track.side == side)
        for side in ("train", "validation")
    )
    note = f"Training has {trained:,} frames, and {watched:,} others choose the decoding."
    return recordings(data.name, store, [*tracks, *test], [*data.notes, note], data.folds)


def _held_out(dataset: Dataset, share: float, given: Any = ()) -> tuple[np.ndarray, np.ndarray]:
    """The source's own validation clips, or a share, split as the protocol splits the whole."""
    train = dataset.train
    held = np.isin(train, given)
    held = held if held.any() else hold_out(dataset.labels[train], dataset.groups[train], share, 0)
    return train[~held], train[held]


class Validation:
    """Scores the validation clips with a run's latest weights, in its precision and first view."""

    def __init__(self, step: TrainStep, dataset: Dataset, fetch: Fetch, recipe: Recipe):
        self.every, self.keep_best = recipe.validate_every or 1, recipe.keep_best
        task, self._fetch, self._hardware = step.task, fetch, step.task.hardware
        self._positions, self._targets = dataset.validation, task.targets(dataset)
        self._answered = dataset.bodies[dataset.validation] > 0
        size = step.schedule.batch_size // step.schedule.micro_batches
        self._batches = in_turn(dataset.validation, size)
        bodies = max(int(dataset.bodies[batch].sum()) for batch in self._batches)

        def by_clip(state: TrainState, examples: Any, targets: Any) -> dict[str, jax.Array]:
            model = with_weights(step.model, state.weights)
            loss, metrics = task.loss(model, task.forward(model, examples, bodies, None), targets)
            named = metrics | {"loss": loss}
            return {name: jnp.broadcast_to(value, size) for name, value in named.items()}

        self._by_clip = jax.jit(
            by_clip,
            out_shardings=self._hardware.sharding(WHOLE),
            compiler_options=self._hardware.compiler_options(),
        )

    def __call__(self, state: TrainState) -> dict[str, float]:
        """The mean loss and metrics. Each clip counts once."""
        own = [hosts.own_part(batch) for batch in self._batches]
        targets = (jax.tree.map(itemgetter(batch), self._targets) for batch in own)
        batches = map(self._hardware.split, zip(self._fetch(own), targets, strict=True))
        parts = [jax.device_get(self._by_clip(state, *batch)) for batch in batches]
        count = len(self._positions)
        values = {name: np.concatenate([p[name] for p in parts])[:count] for name in parts[0]}
        if "accuracy" in values:
            values["accuracy"] = values["accuracy"] * self._answered
        return {name: float(each.mean()) for name, each in values.items()}
