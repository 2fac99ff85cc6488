"""From a config and its data to a trainer, by way of what the work directory already holds."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from skeljax.data.dataset import Dataset
from skeljax.data.opening import open_for
from skeljax.errors import UserError
from skeljax.interchange.conversion import converted
from skeljax.recipes.config import Config
from skeljax.recipes.resolution import resolve
from skeljax.runtime import hosts
from skeljax.runtime.hardware import Hardware
from skeljax.settings.recipe import Recipe
from skeljax.settings.spec import Trained
from skeljax.storage import migration
from skeljax.storage.workdir import WorkDirectory, first_model
from skeljax.training.monitor import Logger
from skeljax.training.trainer import Trainer
from skeljax.training.validation import as_split


def plan(
    config: Config,
    workdir: str | Path,
    data: Path | Callable[[Recipe], Dataset] | None,
    study: Callable[[Recipe], Recipe] = lambda recipe: recipe,
    logger: Logger | None = None,
) -> Trainer:
    """Checks a job and readies its work directory.

    Args:
        config: From `load_config`.
        workdir: A new folder, or that of the same job.
        data: The dataset's source, or a function that gives the dataset for a recipe.
        study: Turns the config's recipe into that of a study.
        logger: Is given the metrics while runs train.
    """
    directory, values = WorkDirectory(workdir), config.values
    begun = hosts.by_leader(directory.begun)
    other = values["start_from"] or values["reuse"]
    origin = hosts.by_leader(_origin, other) if other else None
    earlier = migration.earlier_defaults(begun.recipe) if begun and begun.format == 1 else {}
    precisions = {run.name: run.precision for run in begun.recipe.runs} if begun else {}

    def recipe_for(clips: int) -> Recipe:
        # Format 1 gave a custom dataset the small networks, whatever its size.
        small = earlier and values["dataset"] == "custom" and not values["paper"]
        choice = f"{config.choice},small" if small else config.choice
        file = config.file | earlier if config.is_packaged else earlier | config.file
        stated = dataclasses.replace(config, file=file, choice=choice)
        recipe = study(resolve(stated, clips, origin.spec if origin else None))
        # A run that moves to other devices continues in the precision that it began in.
        auto = Hardware.here().precision("auto")
        runs = (
            dataclasses.replace(run, precision=precisions.get(run.name, auto))
            if run.precision == "auto"
            else run
            for run in recipe.runs
        )
        changes = None if earlier else recipe.changes
        return dataclasses.replace(recipe, runs=tuple(runs), changes=changes)

    recipe = recipe_for(begun.data.get("training clips", 0) if begun else 0)
    if recipe.transfer and not origin:
        raise UserError(
            "Transfer needs a model to start from. Give --config.start_from a work directory, a "
            "run in one, or a PyTorch checkpoint."
        )
    with_epochs = [run for run in recipe.runs[bool(recipe.reuse) :] if run.task != "ridge"]
    for name in ("keep_best", "validate_every"):
        if getattr(recipe, name) and not with_epochs:
            raise UserError(
                f"The setting {name} would do nothing, since no run has epochs. Leave it out."
            )
    hosts.by_leader(directory.check, recipe)  # before the data, which may take long to prepare
    source = None if callable(data) else data
    dataset = as_split(data(recipe) if callable(data) else open_for(recipe, source), recipe)
    if not begun:
        recipe = recipe_for(len(dataset.train))
    return Trainer(recipe, dataset, directory.path, source, logger, origin)


def _origin(path: str) -> Trained:
    """The model in a work directory, a run or a PyTorch checkpoint."""
    if not Path(path).is_file():
        return first_model(path)
    try:
        return converted(Path(path))[1]
    except UserError as error:
        raise UserError(
            f"{error}\nWhere a checkpoint needs options, give them to `skeljax convert`, and start "
            "from the work directory that it writes."
        ) from error
