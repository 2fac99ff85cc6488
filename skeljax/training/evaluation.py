"""Scores a work directory's finished runs again, from their checkpoints."""

from pathlib import Path
from typing import Any

from skeljax.data.dataset import Dataset
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.recipe import differences
from skeljax.settings import Reading
from skeljax.spec import settings_from
from skeljax.training import passes
from skeljax.training.trainer import identity, record_results, with_validation
from skeljax.training.transfer import check_fits
from skeljax.training.workdir import WorkDirectory


def stored_dataset(workdir: WorkDirectory, source: Path | None = None) -> Dataset:
    """The dataset as the recipe reads and splits it, from its recorded source or from another."""
    record = workdir.record()
    recipe = record["recipe"]
    reading = settings_from(Reading, recipe["reading"])
    dataset = open_dataset(recipe["dataset"], source or record["source"], reading, recipe["fold"])
    return with_validation(dataset) if recipe["validation"] else dataset


def evaluate(path: Path, source: Path | None = None, output: Path | None = None) -> dict[str, Any]:
    """Writes the scores and results into the work directory, or into `output`."""
    workdir = WorkDirectory(path)
    record = workdir.record()
    directories = {name: workdir.run(name) for name in record["recipe"]["runs"]}
    models = {name: run.load_model() for name, run in directories.items() if run.model.is_dir()}
    if not models:
        raise UserError(f"{path}: no run has finished. Run `train` to continue.")
    dataset = stored_dataset(workdir, source)
    now = identity(dataset)
    changes = differences({key: record["data"][key] for key in now}, now) if record["data"] else []
    if output is None and changes:
        raise UserError(
            f"This is not the data that {path} was trained with ({changes[0]}). "
            "Give --output=DIR to score it there."
        )
    if output is not None and WorkDirectory(output).recipe.exists():
        raise UserError(f"{output}: this is a work directory. Choose another --output.")
    for name, model in models.items():
        check_fits(model, dataset, str(directories[name].path))
    scores = passes.score(models, dataset)
    return record_results(WorkDirectory(output or path), record["recipe"], scores, dataset)
