"""Scores a work directory's finished runs again, from their checkpoints."""

from pathlib import Path
from typing import Any

from skeljax.data.dataset import Dataset
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.runtime import hosts
from skeljax.settings.recipe import differences
from skeljax.settings.spec import Trained
from skeljax.storage.workdir import WorkDirectory
from skeljax.tasks import passes
from skeljax.training import results
from skeljax.training.trainer import identity
from skeljax.training.transfer import check_fits
from skeljax.training.validation import as_split


def stored_dataset(workdir: WorkDirectory, source: Path | None = None) -> Dataset:
    """The dataset as the recipe reads and splits it, from its recorded source or from another."""
    record = hosts.by_leader(workdir.record)
    recipe, place = record.recipe, source or record.source
    if recipe.dataset == "custom" and not place:
        raise UserError(
            f"{workdir.path} keeps no clips to score, as when it was trained from arrays. Give "
            "--source=PATH and --output=DIR, or call skeljax.load(DIR).predict in Python."
        )
    dataset = open_dataset(recipe.dataset, place, recipe.reading, recipe.fold, recipe.folds)
    return as_split(dataset, recipe)


def _finished(workdir: WorkDirectory) -> dict[str, Trained]:
    runs = {run.name: workdir.run(run.name) for run in workdir.record().recipe.runs}
    return {name: run.load_model() for name, run in runs.items() if run.model.is_dir()}


def evaluate(path: Path, source: Path | None = None, output: Path | None = None) -> dict[str, Any]:
    """Writes the scores and results into the work directory, or into `output`."""
    workdir = WorkDirectory(path)
    record, models = hosts.by_leader(workdir.record), hosts.by_leader(_finished, workdir)
    if not models:
        raise UserError(f"{path}: no run has finished. Run `train` to continue.")
    dataset = stored_dataset(workdir, source)
    now = identity(dataset)
    changes = differences({key: record.data[key] for key in now}, now) if record.data else []
    if output is None and changes:
        raise UserError(
            f"This is not the data that {path} was trained with ({changes[0]}). "
            "Give --output=DIR to score it there."
        )
    if output is not None and hosts.by_leader(WorkDirectory(output).recipe.exists):
        raise UserError(f"{output}: this is a work directory. Choose another --output.")
    for name, model in models.items():
        check_fits(model, dataset, str(workdir.run(name).path))
    scores = passes.score(models, dataset)
    target = WorkDirectory(output or path)
    return hosts.by_leader(results.record, target, record.recipe, scores, dataset)
