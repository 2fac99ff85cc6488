"""Trains a recipe's runs in order. It knows nothing of any one task or backbone."""

import contextlib
import dataclasses
import functools
from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np

from skeljax.data.dataset import Dataset
from skeljax.data.order import Order
from skeljax.data.survey import survey
from skeljax.errors import UserError, require_choice
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.runtime import hosts
from skeljax.runtime.hardware import Hardware
from skeljax.runtime.hosts import say
from skeljax.settings.recipe import Recipe, Run, differences
from skeljax.settings.spec import Spec, Trained, Weights, digest
from skeljax.storage.examples import Examples
from skeljax.storage.records import as_json
from skeljax.storage.workdir import WorkDirectory
from skeljax.tasks import Task, task_of
from skeljax.training import loop, overview, results
from skeljax.training.checkpoints import Checkpoints
from skeljax.training.monitor import Logger
from skeljax.training.step import TrainStep
from skeljax.training.transfer import carry_over, check_reusable, retargeted
from skeljax.training.validation import Validation


def identity(dataset: Dataset) -> dict[str, Any]:
    """What tells one source from another, in terms that explain a difference."""
    return {
        "training clips": len(dataset.train),
        "test clips": len(dataset.test),
        "classes": len(dataset.classes),
        "checksum of the clips": dataset.fingerprint[:16],
    }


@runtime_checkable
class Solver(Protocol):
    """A task with a closed form, which takes no steps."""

    def describe(self, model: Recogniser, clips: int) -> str: ...

    def solve(
        self, start: Trained, dataset: Dataset, positions: np.ndarray, seed: int, seen: bool
    ) -> tuple[Weights, Examples]: ...


class Trainer:
    """Trains, resumes or only reports, by what the work directory already holds.

    `recipes.planning.plan` makes one from a config.

    Args:
        recipe: With every default filled in.
        dataset: As `validation.as_split` divides it for that recipe.
        workdir: A new folder, or that of the same job.
        source: Where the dataset came from, for the record.
        logger: Is given the metrics while runs train.
        origin: The model that the recipe's `start_from` or `reuse` names.
    """

    def __init__(
        self,
        recipe: Recipe,
        dataset: Dataset,
        workdir: Path,
        source: Path | None = None,
        logger: Logger | None = None,
        origin: Trained | None = None,
    ):
        self.recipe, self.dataset, self.origin = recipe, dataset, origin
        self.workdir, self.logger, self.hardware = WorkDirectory(workdir), logger, Hardware.here()
        begun = hosts.by_leader(self.workdir.run(recipe.runs[0].name).stored_spec)
        if begun and begun.shape.skeleton == dataset.shape.skeleton:  # It keeps its mirror twins.
            shape = dataclasses.replace(dataset.shape, skeleton=begun.shape.skeleton)
            self.dataset = dataset = dataclasses.replace(self.dataset, shape=shape)
        self.shown = self.dataset.train[self.dataset.bodies[self.dataset.train] > 0]
        if len(self.shown) < 2 or not len(self.dataset.test):
            raise UserError(f"{source or dataset.name}: too few clips on one side of the split.")
        data, other = identity(self.dataset), recipe.start_from or recipe.reuse
        if self.origin:
            data["checksum of the first weights"] = digest(self.origin.weights)[:16]
            if recipe.reuse:
                check_reusable(self.origin, dataset, recipe)
        # Mistakes in the settings come out here, before anything is stored.
        self.programs: dict[str, tuple[TrainStep, Order]] = {}
        self.solvers: dict[str, tuple[Solver, Recogniser, str]] = {}
        for run in recipe.runs:
            task = task_of(run, self.hardware)
            model = Recogniser(
                task.completed(self._spec(run, task.head), self.dataset), recipe.seed
            )
            if isinstance(task, Solver):
                self.solvers[run.name] = task, model, task.describe(model, len(self.shown))
            else:
                self.programs[run.name] = self._program(task, model)
        job = {"config": as_json(recipe), "data": data}
        lines = differences(hosts.by_leader(lambda: job), job)
        if hosts.any_host(bool(lines)):
            raise UserError("\n  ".join(["Give every host the same config and data.", *lines[:8]]))
        hosts.by_leader(self.workdir.begin, recipe, data, source, dataset.shape.skeleton)
        trains = not recipe.reuse or len(recipe.runs) > 1
        digests = self.dataset.digests[self.shown] if trains else ()
        earlier = other if Path(other).is_dir() else ""  # A PyTorch file names no clips.
        hosts.by_leader(self.workdir.keep_training_digests, digests, earlier)

    def train(self, only: Collection[str] = ()) -> dict[str, Any]:
        """Finishes the runs named in `only` and those they need, or else all. Gives the results."""
        runs = {run.name: run for run in self.recipe.runs}
        wanted = set(only or runs)
        for name in wanted:
            require_choice("run", name, runs)
        for run in reversed(self.recipe.runs):
            wanted |= {run.parent} if run.name in wanted else set()
        chosen = [run for run in self.recipe.runs if run.name in wanted]
        programs = [program for name, (program, _) in self.programs.items() if name in wanted]
        solved = [
            f"  {name}: {what}." for name, (*_, what) in self.solvers.items() if name in wanted
        ]
        about = overview.describe(self.recipe, self.dataset, programs, self.workdir.path)
        say("\n".join([about, *solved]))
        models: dict[str, Trained] = {}
        for run in chosen:
            models[run.name] = self._finish(run, models.get(run.parent, self.origin))
        return results.of_models(self.workdir, self.recipe, models, self.dataset)

    def _program(self, task: Task, model: Recogniser) -> tuple[TrainStep, Order]:
        run, schedule = task.run, task.run.schedule
        devices, parts = self.hardware.mesh.size, schedule.micro_batches
        if schedule.batch_size % (devices * parts):
            raise UserError(
                f"A batch of {schedule.batch_size} clips cannot be split among {devices} devices "
                f"and {parts} micro-batches. Set batch_size to a multiple of {devices * parts}."
            )
        if schedule.batch_size > len(self.shown):
            raise UserError(
                f"Somebody is seen in only {len(self.shown)} training clips, and a batch of "
                f"{run.name} takes {schedule.batch_size}. Set a smaller batch_size."
            )
        bodies = self.dataset.bodies[self.shown]
        order = Order(
            self.shown, bodies, schedule.batch_size // parts, self.recipe.seed, schedule.groups
        )
        steps = schedule.epochs * order.steps_per_epoch // parts * parts
        return TrainStep(model, task, steps, order.most_bodies), order

    def _spec(self, run: Run, head: str) -> Spec:
        recipe, dataset = self.recipe, self.dataset
        answers: dict[str, Any] = {"classes": dataset.classes, "fisher": run.fisher, "head": head}
        if recipe.reuse and self.origin:
            return dataclasses.replace(self.origin.spec, **answers)
        spec = Spec(
            shape=dataclasses.replace(dataset.shape, max_frames=recipe.reading.max_frames),
            # The skeleton is stored whole, so the model does not depend on the file that named it.
            reading=dataclasses.replace(recipe.reading, skeleton="", split=""),
            inputs=run.inputs,
            network=run.network,
            **answers | self._survey,
        )
        if recipe.transfer and self.origin:
            return retargeted(spec, self.origin.spec, recipe.start_from)
        return spec

    @functools.cached_property
    def _survey(self) -> dict[str, Any]:
        return survey(self.dataset, self.recipe.reading)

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
                if parent and self.recipe.reuse and not run.parent:
                    model = parent
                elif run.name in self.solvers:
                    model = self._solve_run(run, parent)
                else:
                    model = self._train_run(run, parent)
                hosts.by_leader(directory.save_model, model)
        return model

    def _solve_run(self, run: Run, parent: Trained | None) -> Trained:
        solver, model, _ = self.solvers[run.name]
        start = Trained(model.spec, carry_over(parent, model)[0] if parent else weights_of(model))
        seen = parent is not None and set(model.spec.classes) <= set(parent.spec.classes)
        weights, examples = solver.solve(start, self.dataset, self.shown, self.recipe.seed, seen)
        hosts.by_leader(examples.save, self.workdir.run(run.name).path)
        return Trained(model.spec, jax.tree.map(np.asarray, start.weights | weights))

    def _train_run(self, run: Run, parent: Trained | None) -> Trained:
        recipe, dataset, directory = self.recipe, self.dataset, self.workdir.run(run.name)
        program, order = self.programs[run.name]
        task, spec, weights = program.task, program.model.spec, weights_of(program.model)
        if parent:
            weights, account = carry_over(parent, program.model)
            if not run.parent:
                say(f"{run.name}: fine-tuning {recipe.start_from}. {account}")
        checkpoints = Checkpoints(directory, spec, digest(parent.weights) if parent else "")
        state = checkpoints.restore(program.initial(task.trained(weights)))
        if state is None:
            prepared = task.prepare(Trained(spec, weights), dataset, recipe.seed)
            state = program.initial(task.trained(weights | prepared))
            checkpoints.save(state)  # This keeps what was prepared, and finds a full disk at once.
        with contextlib.ExitStack() as stack:
            fetch = dataset.fetch
            if state.step < program.steps:
                model = Trained(spec, weights | state.statistics.named())
                clips = np.concatenate([self.shown, dataset.validation])
                fetch = stack.enter_context(task.examples(model, dataset, clips, directory.path))
            watched = (
                Validation(program, dataset, fetch, recipe) if dataset.validation.size else None
            )
            targets = task.targets(dataset)
            final = loop.train(
                program, state, order, fetch, targets, checkpoints, watched, self.logger
            )
        model = Trained(spec, jax.tree.map(np.asarray, weights | final))
        return Trained(spec, model.weights | task.calibrate(model, dataset))
