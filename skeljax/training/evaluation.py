"""Scores a work directory's finished runs from their checkpoints, on their own or on new clips."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skeljax.core import files
from skeljax.core.scores import Scores
from skeljax.data.dataset import Dataset
from skeljax.data.new_clips import NewClips, trained_on
from skeljax.data.opening import open_for
from skeljax.data.untrimmed.dataset import Recordings
from skeljax.errors import UserError
from skeljax.runtime import hosts
from skeljax.settings.recipe import differences
from skeljax.settings.spec import Spec, Trained
from skeljax.storage.workdir import Record, WorkDirectory
from skeljax.tasks import passes
from skeljax.training import results
from skeljax.training.trainer import identity
from skeljax.training.transfer import check_fits
from skeljax.training.validation import as_split

_FOR_NEW_CLIPS = "To score other labelled clips, give --source=PATH and --output=DIR."


def evaluate(
    path: Path,
    source: Path | None = None,
    output: Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes scores and results, and gives the results.

    Args:
        path: The work directory.
        source: With `output`, new labelled clips. Without it, the model's own data if it has moved.
        output: A folder for the scores and results, in place of the work directory.
        options: What new files do not say, as for `NewClips`.
    """
    workdir, target, options = WorkDirectory(path), WorkDirectory(output or path), options or {}
    record, models = hosts.by_leader(workdir.record), hosts.by_leader(_finished, workdir)
    if not models:
        raise UserError(f"{path}: no run has finished. Run `train` to continue.")
    origin = provenance(workdir, source)
    if output:
        hosts.by_leader(check_output, target, origin, record)
    # Converted weights have no results of their own that other data could replace.
    elsewhere, is_new, repeated = bool(output or not record.data), False, None
    if source and elsewhere:
        dataset, is_new = _other_data(workdir, source, next(iter(models.values())).spec, options)
        dataset, repeated = _with_training_clips_named(workdir, dataset)
    elif options:
        raise UserError(f"--{min(options)} describes new files. {_FOR_NEW_CLIPS}")
    else:
        dataset = _own_data(workdir, source)
    for name, model in models.items():
        check_fits(model, dataset, str(workdir.run(name).path))
    if isinstance(dataset, Recordings):
        found = results.timelines_of(next(iter(models.values())), dataset)
        summary = hosts.by_leader(results.summarise_recordings, record.recipe, found, dataset)
        summary |= {"evaluated": origin} if output else {}
        hosts.by_leader(results.store_timelines, target, summary, found)
        return summary
    scores = passes.score(models, dataset)
    if not elsewhere:
        return hosts.by_leader(results.record, workdir, record.recipe, scores, dataset)
    summary = results.summarise(record.recipe, scores, dataset)
    summary |= {"split": "test"} if is_new else {}
    summary |= {"trained_on": repeated} if source else {}
    about = {"new_clips": is_new, "options": dict(options), "data": identity(dataset)}
    summary["evaluated"] = origin | about
    hosts.by_leader(_store, target, summary, scores)
    return summary


def provenance(workdir: WorkDirectory, source: Path | None) -> dict[str, Any]:
    """Whose results an output folder holds."""
    return {"workdir": str(workdir.path.resolve()), "source": source and str(source.resolve())}


def stored_dataset(workdir: WorkDirectory, source: Path | None = None) -> Dataset:
    """The dataset as the recipe reads and splits it, from its recorded source or from another."""
    record = hosts.by_leader(workdir.record)
    recipe, place = record.recipe, source or record.source
    if recipe.dataset == "custom" and not place:
        raise UserError(
            f"{workdir.path} keeps no clips to score, as when it was trained from arrays. "
            f"{_FOR_NEW_CLIPS}"
        )
    return as_split(open_for(recipe, place), recipe)


def _finished(workdir: WorkDirectory) -> dict[str, Trained]:
    runs = {run.name: workdir.run(run.name) for run in workdir.record().recipe.runs}
    return {name: run.load_model() for name, run in runs.items() if run.model.is_dir()}


def _own_data(workdir: WorkDirectory, source: Path | None = None) -> Dataset:
    """The data that the model was trained with, and no other."""
    then = hosts.by_leader(workdir.record).data
    try:
        dataset = stored_dataset(workdir, source)
    except UserError as error:
        if source is None:
            raise
        raise UserError(f"{error}\n{_FOR_NEW_CLIPS}") from error
    now = identity(dataset)
    if changes := differences({key: then.get(key, now[key]) for key in now}, now):
        raise UserError(
            f"This is not the data that {workdir.path} was trained with ({changes[0]}). "
            f"{_FOR_NEW_CLIPS}"
        )
    return dataset


def _other_data(
    workdir: WorkDirectory, source: Path, spec: Spec, options: Mapping[str, Any]
) -> tuple[Dataset, bool]:
    """The source's labelled clips or, if it is the model's built-in dataset, its protocol's.

    The flag says that it is the former.
    """
    name = hosts.by_leader(workdir.record).recipe.dataset
    try:
        new = NewClips(source, spec, options)
        # The folders of a built-in dataset look like classes, but like none of the model's.
        if all(label is None for label in new.labels):
            new.check_classes()
    except UserError as error:
        if name in ("custom", "demo") or options or not source.exists():
            raise
        try:
            dataset = stored_dataset(workdir, source)
        except UserError as other:
            raise UserError(f"{error}\nIt could not be read as {name} either. {other}") from other
        note = f"The source was read as {name}, whose protocol chose the clips to score."
        return dataclasses.replace(dataset, notes=(note, *dataset.notes)), False
    return new.dataset(), True


def _with_training_clips_named(
    workdir: WorkDirectory, dataset: Dataset
) -> tuple[Dataset, list[str] | None]:
    record = hosts.by_leader(workdir.record)
    digests = hosts.by_leader(workdir.training_digests)
    if digests is None and record.data:  # Format 1 did not keep them.
        with contextlib.suppress(UserError, OSError):
            own = _own_data(workdir)
            digests = set(own.digests[own.train])
    if digests is not None:
        return trained_on(dataset, digests)
    why = "its training data could not be opened" if record.data else "its weights were converted"
    note = f"Whether the model was trained on any of these clips could not be checked, since {why}."
    return dataclasses.replace(dataset, notes=(*dataset.notes, note)), None


def check_output(target: WorkDirectory, origin: Mapping[str, Any], record: Record) -> None:
    """Only the results of the same model on the same source are ever replaced."""
    if target.recipe.exists() or target.path.is_file():
        what = "a file" if target.path.is_file() else "a work directory"
        raise UserError(f"{target.path}: this is {what}. Choose another --output.")
    with contextlib.suppress(UserError):
        if origin.items() <= target.stored_results().get("evaluated", {}).items():
            return
    for file in (target.results, *(target.run(run.name).scores for run in record.recipe.runs)):
        if file.exists():
            raise UserError(
                f"{file} exists, and is not from this model and source. Choose another --output, "
                "so that it is not overwritten."
            )


def _store(target: WorkDirectory, summary: dict[str, Any], scores: Mapping[str, Scores]) -> None:
    # The results come first, since they say whose the scores are if this is cut short.
    files.write_json(target.results, summary)
    for name, each in scores.items():
        each.save(target.run(name).scores)
