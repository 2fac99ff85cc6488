"""What a job says before it trains: what it has loaded, and what it will do."""

from collections.abc import Sequence
from pathlib import Path

import jax
from flax import nnx

from skeljax.data.dataset import Dataset
from skeljax.models.weights import weights_of
from skeljax.settings.recipe import Recipe
from skeljax.training.step import TrainStep


def devices() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def describe(recipe: Recipe, dataset: Dataset, programs: Sequence[TrainStep], workdir: Path) -> str:
    shape, unit = dataset.shape, dataset.unit
    scored = "validation" if recipe.validation else "test"
    watched = len(dataset.validation) if recipe.keep_best or not recipe.validation else 0
    lines = [
        f"Data: {dataset.name}, {len(dataset.classes):,} classes, {len(dataset.train):,} training "
        f"{unit} and {len(dataset.test):,} {scored} {unit}, {shape.dimensions}-D, on the skeleton "
        f"{shape.skeleton.name} ({len(shape.skeleton)} joints).",
        *([f"  {watched:,} more {unit} are for validation during training."] if watched else []),
        *(f"  {note}" for note in dataset.notes),
        f"Job: {recipe.name}, {recipe.description}, seed {recipe.seed}, on {devices()}, "
        f"in {workdir}.",
    ]
    for program in programs:
        run, schedule = program.task.run, program.schedule
        if recipe.reuse and not run.parent:
            lines.append(f"  {run.name}: {run.network.backbone}, taken from {recipe.reuse}.")
            continue
        trained = program.task.trained(weights_of(program.model, nnx.Param))
        what = (
            f"the task {run.task}, after {run.parent}"
            if run.parent
            else f"{run.network.backbone} on {run.inputs.frames} frames of {run.network.stream}"
        )
        lines.append(
            f"  {run.name}: {what}. {sum(each.size for each in trained.values()):,} weights, "
            f"{schedule.epochs} epochs of {schedule.optimiser} in batches of "
            f"{schedule.batch_size}, {program.task.hardware.precision(run.precision)}."
        )
    return "\n".join(lines)
