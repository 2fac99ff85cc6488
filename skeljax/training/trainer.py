"""Trains a recipe's runs in order. It knows nothing of any one method."""

import contextlib
import dataclasses
import functools
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from skeljax import files, sharding
from skeljax.data.dataset import Dataset
from skeljax.data.order import Order
from skeljax.data.split import hold_out
from skeljax.data.store import open_dataset
from skeljax.errors import UserError, require_choice
from skeljax.models import scoring
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.recipe import Recipe, Run
from skeljax.scores import Scores
from skeljax.settings import Augmentation
from skeljax.spec import Spec, Trained
from skeljax.training import checkpoint, loop, passes, results
from skeljax.training.progress import say
from skeljax.training.step import Descent, Forward, fitted
from skeljax.training.transfer import carry_over, check_fits
from skeljax.training.workdir import WorkDirectory, as_json, first_model

VALIDATION_SHARE = 0.25


def with_validation(dataset: Dataset) -> Dataset:
    """The training side alone, split as the protocol splits the whole. No seed changes it."""
    train = dataset.train
    held = hold_out(dataset.labels[train], dataset.groups[train], VALIDATION_SHARE, 0)
    return dataclasses.replace(dataset, train=train[~held], test=train[held], subsets={})


def identity(dataset: Dataset) -> dict[str, Any]:
    """What tells one source from another, in terms that explain a difference."""
    return {
        "training clips": len(dataset.train),
        "test clips": len(dataset.test),
        "classes": len(dataset.classes),
        "checksum of the clips": dataset.fingerprint[:16],
    }


def adopt(recipe: Recipe) -> tuple[Recipe, Trained | None]:
    """Takes the network of a run to start from, and also the preprocessing of one to reuse."""
    if not (recipe.start_from or recipe.reuse):
        return recipe, None
    origin = first_model(recipe.start_from or recipe.reuse)
    network = origin.spec.network
    if recipe.reuse:
        recipe = dataclasses.replace(recipe, reading=origin.spec.reading, inputs=origin.spec.inputs)
    runs = tuple(
        dataclasses.replace(
            run,
            network=network
            if recipe.reuse
            else dataclasses.replace(network, stream=run.network.stream),
        )
        for run in recipe.runs
    )
    return dataclasses.replace(recipe, runs=runs), origin


def backbone_forward(model: Recogniser, order: Order, augmentation: Augmentation) -> Forward:
    """A packed training pass, in bfloat16 on an accelerator."""
    size = model.packed_size(order.most_bodies, order.batch_size)
    dtype = jnp.float32 if sharding.on_cpu() else jnp.bfloat16
    return lambda model, batch, key: model.training_logits(batch, key, size, augmentation, dtype)


def _head_forward(model: Recogniser, vectors: jax.Array, key: jax.Array) -> jax.Array:
    return model.head(vectors, jax.random.split(key, len(vectors)))


class Trainer:
    """Trains, resumes or only reports, by what the work directory already holds."""

    def __init__(self, recipe: Recipe, dataset: Dataset, workdir: Path, source: Path | None = None):
        self.recipe, self.origin = adopt(recipe)
        self.dataset = with_validation(dataset) if recipe.validation else dataset
        self.workdir = WorkDirectory(workdir)
        if len(self.dataset.train) < 2 or not len(self.dataset.test):
            raise UserError(f"{source or dataset.name}: too few clips on one side of the split.")
        data = identity(self.dataset)
        if self.origin:
            data["checksum of the first weights"] = checkpoint.digest(self.origin.weights)[:16]
            if recipe.reuse:
                check_fits(self.origin, dataset, recipe.reuse)
        for run in self.recipe.runs:  # Mistakes in the settings come out before anything is stored.
            Recogniser(self._spec(run))
            fitted(run.schedule, len(self.dataset.train))
        self.workdir.begin(self.recipe, data, source)

    @classmethod
    def from_source(cls, recipe: Recipe, source: Path | None, workdir: Path) -> "Trainer":
        """Prepares the recipe's dataset, unless the work directory refuses the recipe anyway."""
        adopted, _ = adopt(recipe)
        WorkDirectory(workdir).check(adopted)
        dataset = open_dataset(recipe.dataset, source, adopted.reading, recipe.fold)
        return cls(recipe, dataset, workdir, source)

    def train(self, only: Collection[str] = ()) -> dict[str, Any]:
        """Finishes the named runs and those they need, or else all. Gives the results."""
        runs = {run.name: run for run in self.recipe.runs}
        wanted = set(only or runs)
        for name in wanted:
            require_choice("run", name, runs)
        for run in reversed(self.recipe.runs):
            wanted |= {run.parent} if run.name in wanted else set()
        models: dict[str, Trained] = {}
        for run in (run for run in self.recipe.runs if run.name in wanted):
            directory = self.workdir.run(run.name)
            with directory.claimed():
                model = directory.finished_model()
                if model is None:
                    model = self._train_run(run, models.get(run.parent, self.origin))
                    directory.save_model(model)
            models[run.name] = model
        unscored = {
            name: model
            for name, model in models.items()
            if sharding.any_host(not self.workdir.run(name).scores.exists())
        }
        fresh = passes.score(unscored, self.dataset) if unscored else {}
        return record_results(self.workdir, as_json(self.recipe), fresh, self.dataset)

    def _spec(self, run: Run) -> Spec:
        recipe, dataset = self.recipe, self.dataset
        if recipe.reuse and self.origin:
            changes = {"fisher": run.fisher, "classes": dataset.classes}
            return dataclasses.replace(self.origin.spec, **changes)
        # The skeleton is stored whole, so the model does not depend on the file that named it.
        reading = dataclasses.replace(recipe.reading, skeleton="")
        shape = dataclasses.replace(dataset.shape, max_frames=reading.max_frames)
        parts = (reading, recipe.inputs, run.network, run.fisher)
        return Spec(shape, dataset.classes, *parts, self._typical_frames)

    @functools.cached_property
    def _typical_frames(self) -> int:
        sample = np.random.default_rng(0).permutation(self.dataset.train)[:128]
        return int(np.median(next(self.dataset.fetch([sample])).length))

    def _train_run(self, run: Run, parent: Trained | None) -> Trained:
        recipe, dataset, directory = self.recipe, self.dataset, self.workdir.run(run.name)
        if parent and recipe.reuse and not run.parent:
            return parent
        model = Recogniser(self._spec(run), recipe.seed)
        start = Trained(model.spec, weights_of(model))
        if parent:
            start, account = carry_over(parent, start)
            if not run.parent:
                say(f"{run.name}: fine-tuning {recipe.start_from}. {account}")

        schedule = fitted(run.schedule, len(dataset.train))
        size = schedule.batch_size // schedule.micro_batches
        order = Order(dataset.train, dataset.bodies[dataset.train], size, recipe.seed)
        steps = schedule.epochs * order.steps_per_epoch
        steps -= steps % schedule.micro_batches
        forward = (
            _head_forward if run.frozen else backbone_forward(model, order, recipe.augmentation)
        )
        descent = Descent(model, forward, schedule, steps)
        trained = scoring.part(start.weights, "head") if run.frozen else start.weights
        state = loop.restore(descent.initial(trained), directory)
        if state is None:
            mixtures = passes.fit_mixtures(start, dataset, recipe.seed) if run.frozen else {}
            state = descent.initial(trained | mixtures)
        with (
            passes.encoded(
                Trained(model.spec, start.weights | state.statistics), dataset, directory.path
            )
            if run.frozen
            else contextlib.nullcontext(dataset.fetch)
        ) as fetch:
            final = loop.train(descent, state, order, fetch, dataset.labels, directory)
        return Trained(model.spec, start.weights | jax.tree.map(np.asarray, final))


def record_results(
    workdir: WorkDirectory, recipe: dict[str, Any], fresh: dict[str, Scores], dataset: Dataset
) -> dict[str, Any]:
    """Stores new scores, and the results of every run that any job has scored."""
    with workdir.lock() if sharding.is_leader() else contextlib.nullcontext():
        paths = {name: workdir.run(name).scores for name in recipe["runs"] if name not in fresh}
        stored = {name: Scores.load(path) for name, path in paths.items() if path.exists()}
        summary = results.summarise(recipe, stored | fresh, dataset)
        if sharding.is_leader():
            for name, scores in fresh.items():
                scores.save(workdir.run(name).scores)
            files.write_json(workdir.results, summary)
    return summary
