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

from skeljax.core import files
from skeljax.core.scores import Scores
from skeljax.data.dataset import Dataset
from skeljax.data.order import Order
from skeljax.data.split import hold_out
from skeljax.data.store import open_dataset
from skeljax.data.survey import survey
from skeljax.errors import UserError, require_choice
from skeljax.models import scoring
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.runtime import hosts, sharding
from skeljax.runtime.hosts import say
from skeljax.settings import Augmentation
from skeljax.settings.recipe import Recipe, Run, differences
from skeljax.settings.spec import Spec, Trained, digest
from skeljax.storage.workdir import WorkDirectory, as_json, first_model
from skeljax.training import loop, passes, results
from skeljax.training.step import Descent, Forward, fitted
from skeljax.training.transfer import carry_over, check_fits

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
    origin = hosts.by_leader(first_model, recipe.start_from or recipe.reuse)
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
            data["checksum of the first weights"] = digest(self.origin.weights)[:16]
            if recipe.reuse:
                check_fits(self.origin, dataset, recipe.reuse)
            if (
                recipe.reuse
                and len(recipe.runs) > 1
                and self.origin.spec.classes != dataset.classes
            ):
                raise UserError(
                    f"{recipe.reuse} lists other classes than {dataset.name}, so it cannot be "
                    "fused with a new run. Fine-tune it with --config.start_from."
                )
        for run in self.recipe.runs:  # Mistakes in the settings come out before anything is stored.
            Recogniser(self._spec(run))
            fitted(run.schedule, len(self.dataset.train))
        job = {"config": as_json(self.recipe), "data": data}
        lines = differences(hosts.by_leader(lambda: job), job)
        if hosts.any_host(bool(lines)):
            raise UserError("\n  ".join(["Give every host the same config and data.", *lines[:8]]))
        hosts.by_leader(self.workdir.begin, self.recipe, data, source)

    @classmethod
    def from_source(cls, recipe: Recipe, source: Path | None, workdir: Path) -> "Trainer":
        """Prepares the recipe's dataset, unless the work directory refuses the recipe anyway."""
        adopted, _ = adopt(recipe)
        hosts.by_leader(WorkDirectory(workdir).check, adopted)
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
            models[run.name] = self._finish(run, models.get(run.parent, self.origin))
        unscored = {
            name: model
            for name, model in models.items()
            if hosts.by_leader(self.workdir.run(name).stored_scores) is None
        }
        fresh = passes.score(unscored, self.dataset) if unscored else {}
        recipe = as_json(self.recipe)
        return hosts.by_leader(record_results, self.workdir, recipe, fresh, self.dataset)

    def _finish(self, run: Run, parent: Trained | None) -> Trained:
        """Any number of jobs may use a finished run, and one at a time may train it."""
        directory = self.workdir.run(run.name)
        with contextlib.ExitStack() as stack:
            claimed = hosts.by_leader(directory.claim, stack)
            model = hosts.by_leader(directory.finished_model)
            if model is None:
                if not claimed:
                    raise UserError(
                        f"{directory.path}: another job is training this run. Start this one "
                        "again when that has ended, or give it other --runs."
                    )
                model = self._train_run(run, parent)
                hosts.by_leader(directory.save_model, model)
        return model

    def _spec(self, run: Run) -> Spec:
        recipe, dataset = self.recipe, self.dataset
        if recipe.reuse and self.origin:
            return dataclasses.replace(self.origin.spec, fisher=run.fisher, classes=dataset.classes)
        # The skeleton is stored whole, so the model does not depend on the file that named it.
        reading = dataclasses.replace(recipe.reading, skeleton="")
        shape = dataclasses.replace(dataset.shape, max_frames=reading.max_frames)
        parts = (reading, recipe.inputs, run.network, run.fisher)
        return Spec(shape, dataset.classes, *parts, **self._survey)

    @functools.cached_property
    def _survey(self) -> dict[str, Any]:
        return survey(self.dataset, self.recipe.reading)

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
        origin = digest(parent.weights) if parent else ""
        checkpoints = loop.Checkpoints(directory, model.spec, origin)
        state = checkpoints.restore(descent.initial(trained))
        if state is None:
            mixtures = passes.fit_mixtures(start, dataset, recipe.seed) if run.frozen else {}
            state = descent.initial(trained | mixtures)
            checkpoints.save(state)  # This keeps the GMMs, and finds a full disk at once.
        with contextlib.ExitStack() as stack:
            fetch: loop.Fetch = dataset.fetch
            if run.frozen and state.step < steps:
                encoder = Trained(model.spec, start.weights | state.statistics)
                fetch = stack.enter_context(passes.encoded(encoder, dataset, directory.path))
            final = loop.train(descent, state, order, fetch, dataset.labels, checkpoints)
        return Trained(model.spec, start.weights | jax.tree.map(np.asarray, final))


def record_results(
    workdir: WorkDirectory, recipe: dict[str, Any], fresh: dict[str, Scores], dataset: Dataset
) -> dict[str, Any]:
    """Stores new scores, and the results of every run that any job has scored."""
    notes = [
        f"{name} accumulated gradients over {parts} micro-batches, each normalised by itself."
        for name, run in recipe["runs"].items()
        if (parts := run["schedule"]["micro_batches"]) > 1 and not run["frozen"]
    ]
    dataset = dataclasses.replace(dataset, notes=(*dataset.notes, *notes))
    with workdir.lock():
        for name, scores in fresh.items():
            scores.save(workdir.run(name).scores)
        found = {
            name: fresh.get(name) or workdir.run(name).stored_scores() for name in recipe["runs"]
        }
        summary = results.summarise(recipe, {name: s for name, s in found.items() if s}, dataset)
        files.write_json(workdir.results, summary)
    return summary
