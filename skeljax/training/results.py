"""The results of a recipe, as JSON and as text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import flax
import jax
import numpy as np
import optax

from skeljax.core import files, tables
from skeljax.core.scores import Scores, fuse
from skeljax.core.version import __version__
from skeljax.data.dataset import Dataset
from skeljax.data.new_clips import some, trained_on
from skeljax.data.untrimmed.dataset import Recordings
from skeljax.runtime import hosts
from skeljax.settings.recipe import Recipe
from skeljax.settings.spec import Trained, digest
from skeljax.storage.records import as_json
from skeljax.storage.workdir import WorkDirectory, fused_runs
from skeljax.tasks import passes, segmentation
from skeljax.training import overview, segment_results
from skeljax.training.segment_results import Timelines


def of_models(
    workdir: WorkDirectory, recipe: Recipe, models: Mapping[str, Trained], dataset: Dataset
) -> dict[str, Any]:
    """Scores those of the models that have no scores yet, and records the results."""
    if isinstance(dataset, Recordings):
        ((name, model),) = models.items()
        found = hosts.by_leader(Timelines.load, workdir.run(name).path)
        if not found or found.model != digest(model.weights):
            found = timelines_of(model, dataset)
        summary = hosts.by_leader(summarise_recordings, recipe, found, dataset)
        hosts.by_leader(store_timelines, workdir, summary, found)
        return summary
    unscored = {
        name: model
        for name, model in models.items()
        if hosts.by_leader(workdir.run(name).stored_scores) is None
    }
    fresh = passes.score(unscored, dataset) if unscored else {}
    return hosts.by_leader(record, workdir, recipe, fresh, dataset)


def timelines_of(model: Trained, dataset: Recordings) -> Timelines:
    """What a frame-wise model finds in the test recordings."""
    return Timelines(digest(model.weights), dataset.classes, segmentation.timelines(model, dataset))


def known_to_origin(recipe: Recipe, dataset: Recordings) -> list[str]:
    """The test recordings that the model which `start_from` names was trained on."""
    if not (recipe.start_from and Path(recipe.start_from).is_dir()):
        return []
    origin = next(iter(fused_runs(recipe.start_from))).path.absolute().parent
    known = WorkDirectory(origin).training_digests() or ()
    return [*dict.fromkeys(t.recording for t in dataset.side("test") if t.digest in known)]


def summarise_recordings(recipe: Recipe, found: Timelines, dataset: Recordings) -> dict[str, Any]:
    """The results for the test side of a frame-wise model's own data."""
    summary = summarise_timelines(recipe, found, dataset.name, dataset.notes)
    if repeated := known_to_origin(recipe, dataset):
        summary["trained_on"] = repeated
        summary["notes"].append(
            f"The model that it started from was trained on all or parts of {some(repeated)}."
        )
    return summary


def summarise_timelines(
    recipe: Recipe, found: Timelines, dataset: str, notes: Sequence[str]
) -> dict[str, Any]:
    """The results for untrimmed recordings. Their timelines belong to the recipe's first run."""
    return _about(recipe, dataset, notes) | found.results(recipe.runs[0].name)


def store_timelines(folder: WorkDirectory, summary: dict[str, Any], found: Timelines) -> None:
    # The results come first, since they say whose the timelines are if this is cut short.
    files.write_json(folder.results, summary)
    found.save(folder.run(next(iter(summary["runs"]))).path)


def record(
    workdir: WorkDirectory, recipe: Recipe, fresh: dict[str, Scores], dataset: Dataset
) -> dict[str, Any]:
    """Stores new scores, and the results of every run that any job has scored."""
    with workdir.lock():
        for name, scores in fresh.items():
            scores.save(workdir.run(name).scores)
        names = [run.name for run in recipe.runs]
        found = {name: fresh.get(name) or workdir.run(name).stored_scores() for name in names}
        about: dict[str, Any] = {}
        if recipe.start_from or recipe.reuse:  # That run may have been trained on these test clips.
            noted, repeated = trained_on(dataset, workdir.training_digests() or ())
            dataset, about = (noted, {"trained_on": repeated}) if repeated else (dataset, about)
        scored = {name: each for name, each in found.items() if each}
        summary = summarise(recipe, scored, dataset) | about
        files.write_json(workdir.results, summary)
    return summary


def _notes(recipe: Recipe) -> list[str]:
    notes = [
        f"{run.name} accumulated gradients over {parts} micro-batches, each normalised by itself."
        for run in recipe.runs
        if (parts := run.schedule.micro_batches) > 1
    ]
    best = "Each run is of its best epoch on validation clips, which were left out of training."
    return [*notes, best] if recipe.keep_best else notes


def with_fusions(recipe: Recipe, scores: Mapping[str, Scores]) -> dict[str, Scores]:
    """The runs' scores, and then those of each fusion whose runs are all among them."""
    return dict(scores) | {
        name: fuse({run: scores[run] for run in weights}, list(weights.values()))
        for name, weights in recipe.fusions.items()
        if set(weights) <= set(scores)
    }


def summarise(recipe: Recipe, scores: Mapping[str, Scores], dataset: Dataset) -> dict[str, Any]:
    """Metrics of the finished runs, and of each fusion whose runs have all finished."""

    def metrics(each: Scores) -> dict[str, Any]:
        subsets = {
            name: float(each.right[np.isin(each.ids, dataset.ids[positions])].mean())
            for name, positions in dataset.subsets.items()
        }
        return each.metrics() | {"subsets": subsets}

    everything = with_fusions(recipe, scores)
    fusions = {name: metrics(each) for name, each in everything.items() if name not in scores}
    return _about(recipe, dataset.name, dataset.notes) | {
        "clips": len(dataset.test),
        "subset_clips": {name: len(positions) for name, positions in dataset.subsets.items()},
        "runs": {name: metrics(each) for name, each in scores.items()},
        "fused": fusions.pop("fused", None),
        "other_fusions": fusions,
        "unfinished": [run.name for run in recipe.runs if run.name not in scores],
    }


def _about(recipe: Recipe, dataset: str, notes: Sequence[str]) -> dict[str, Any]:
    return {
        "dataset": dataset,
        "split": "validation" if recipe.validation else "test",
        "notes": [*notes, *_notes(recipe)],
        "seed": recipe.seed,
        "precision": recipe.runs[0].precision,
        "test_views": recipe.runs[0].inputs.views,
        "recipe": as_json(recipe),
        "description": recipe.description,
        "versions": {"skeljax": __version__}
        | {m.__name__: m.__version__ for m in (jax, flax, optax, np)},
        "devices": overview.devices(),
    }


def rows(results: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The metrics of every run and fusion, by name."""
    fused = {"fused": results["fused"]} if results.get("fused") else {}
    return results["runs"] | results.get("other_fusions", {}) | fused


def data_name(results: Mapping[str, Any]) -> str:
    """The dataset's name, or the place of new clips."""
    evaluated = results.get("evaluated", {})
    return evaluated["source"] if evaluated.get("new_clips") else results["dataset"]


def describe(results: Mapping[str, Any], per_class: bool = False) -> str:
    """What `train` and `evaluate` end by printing."""
    unit, named = "recordings" if "segments" in results else "clips", rows(results)
    lines = [
        f"{data_name(results)}, {results[unit]} {results['split']} {unit}: "
        f"{results['recipe']['name']}, {results['description']}, seed {results['seed']}"
    ]
    if "segments" in results:
        lines += segment_results.describe(results["segments"], per_class)
        return "\n".join([*lines, *results["notes"]])
    lines.append(tables.accuracies(named))
    if per_class:
        name, last = list(named.items())[-1]
        lines.append(f"Top-1 of each class ({name}):")
        lines += [f"{100 * top1:7.1f}  {label}" for label, top1 in last["per_class"].items()]
    if results["unfinished"]:
        lines.append(f"Not finished yet: {', '.join(results['unfinished'])}.")
    return "\n".join([*lines, *results["notes"]])
