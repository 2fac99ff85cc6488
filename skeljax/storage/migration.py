"""Reads the recipes and specs of format 1, so that they mean what they meant then."""

import dataclasses
from typing import Any

from skeljax.models.backbone import settings_class
from skeljax.models.backbones import BACKBONES
from skeljax.settings import GROUPS, Network
from skeljax.settings.fields import settings_of
from skeljax.settings.idle import without_idle
from skeljax.settings.recipe import Recipe
from skeljax.settings.spec import FORMAT_1, Spec
from skeljax.storage.records import recipe_from, spec_from


def spec(values: dict[str, Any]) -> Spec:
    return spec_from(_groups(values))


def recipe(values: dict[str, Any], clips: int) -> Recipe:
    """Format 1 kept the inputs once for all runs, and 0 for epochs that it chose by `clips`."""
    shared = {group: values[group] for group in ("inputs", "augmentation")}
    runs = {}
    for name, run in values["runs"].items():
        runs[name] = _groups(run | shared)
        if runs[name].pop("frozen"):
            runs[name] |= {"task": "fisher", "precision": "float32", "augmentation": {}}
    if values["reuse"]:  # The run that stands in for the first is not trained.
        is_tuned = any(name.endswith("_tuned") for name in runs)
        next(iter(runs.values())).update(
            {"schedule": {}} | ({} if is_tuned else {"augmentation": {}})
        )
    others = {key: value for key, value in values.items() if key not in shared}
    stored = recipe_from(_groups(others) | {"runs": runs})
    sized = (
        dataclasses.replace(run, schedule=run.schedule.sized_for(clips)) if clips else run
        for run in stored.runs
    )
    return dataclasses.replace(stored, runs=tuple(map(without_idle, sized)))


def earlier_defaults(stored: Recipe) -> dict[str, Any]:
    """The settings in which a format 1 recipe has a default of its time."""
    first = stored.runs[0]
    then = {
        f"{group}.{name}": value
        for group, kind in GROUPS.items()
        for name, value in FORMAT_1.get(kind, {}).items()
    }
    then["inputs.timing"] = "hold"  # It was called pad, with gaps filled.
    if not stored.reuse:
        schedule = {"optimiser": "sgd", "learning_rate": 0.1, "label_smoothing": 0, "norm_group": 0}
        schedule |= {"epochs": 12, "warmup_epochs": 2} if stored.dataset == "demo" else {}
        then |= {f"schedule.{name}": value for name, value in schedule.items()}
    heads = [run.schedule for run in stored.runs if run.task == "fisher"]
    if stored.dataset == "demo" and heads:
        then["head.epochs"] = 40
    if stored.dataset == "nw_ucla":
        then["inputs.scale"] = False
    if stored.paper and stored.name in ("stgcnpp", "ctrgcn"):
        then |= {"inputs.timing": "resample", "inputs.centre": "first_frame"}
        then["augmentation.crop_frames"] = 0
    groups = vars(first) | {"reading": stored.reading, "head": heads and heads[0]}
    kept = {}
    for key, value in then.items():
        group, name = key.split(".")
        if getattr(groups[group], name) == value:
            kept[key] = value
    if heads:
        kept["fisher.kind"] = "paper"
    if stored.paper and any("bone" in run.network.stream for run in stored.runs):
        kept["network.bones"] = "tree"
    if first.network.options.get("initialisation") == "authors":  # as in its earliest directories
        kept["network.initialisation"] = "authors"
        if (fisher := stored.runs[-1].fisher) and fisher.components == 2:
            kept["fisher.components"] = 2
    return kept


def _groups(values: dict[str, Any]) -> dict[str, Any]:
    values = values | {
        group: FORMAT_1[kind] | values[group]
        for group, kind in GROUPS.items()
        if group in values and kind in FORMAT_1
    }
    if (inputs := values.get("inputs")) and inputs["timing"] == "pad" and inputs["fill_gaps"]:
        values["inputs"] = inputs | {"timing": "hold"}
    if network := values.get("network"):  # It had every backbone's settings.
        own = settings_of(settings_class(BACKBONES[network["backbone"]]))
        kept = {"backbone", "stream", *settings_of(Network), *own}
        network = {name: each.default for name, each in own.items()} | network
        values["network"] = {key: value for key, value in network.items() if key in kept}
    return values
