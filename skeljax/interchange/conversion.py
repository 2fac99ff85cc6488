"""Turns a published PyTorch checkpoint into a work directory with one finished run."""

import collections
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core.clip import ClipShape
from skeljax.data.appearance import Appearance
from skeljax.data.datasets.ntu import PROTOCOLS
from skeljax.data.datasets.published import facts
from skeljax.data.presumed import appearance_of
from skeljax.errors import UserError, errors_at, require_choice
from skeljax.interchange.architecture import Architecture, recognise
from skeljax.interchange.changes import SETTINGS
from skeljax.interchange.mapping import imported
from skeljax.interchange.torch_files import read_state
from skeljax.recipes.config import PACKAGED, load_config
from skeljax.recipes.resolution import resolve
from skeljax.settings.recipe import Recipe
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import builtin_skeletons, load_skeleton
from skeljax.storage.workdir import WorkDirectory

DATASETS = (*PROTOCOLS, "kinetics", "custom")


def convert(checkpoint: Path, workdir: Path, **options: Any) -> tuple[Recipe, Spec]:
    """Stores what `converted` gives for those options."""
    recipe, model = converted(checkpoint, **options)
    directory = WorkDirectory(workdir)
    run = directory.run(recipe.runs[0].name)
    if run.model.exists():
        raise UserError(f"{workdir} already holds a model. Choose another --workdir.")
    directory.begin(recipe, {}, None, model.spec.shape.skeleton)
    run.save_model(model)
    return recipe, model.spec


def converted(
    checkpoint: Path,
    *,
    dataset: str | None = None,
    backbone: str | None = None,
    skeleton: str | None = None,
    classes: Path | None = None,
    stream: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Recipe, Trained]:
    """The weights with their publication's preprocessing, as changed by `settings`."""
    for key in settings or {}:
        require_choice("setting of a conversion", key, SETTINGS)
    state = {
        name.replace("cls_head.fc.", "cls_head.fc_cls."): array  # MMAction2's name, and pyskl's
        for name, array in read_state(checkpoint).items()
    }
    with errors_at(checkpoint):
        found = recognise(state, backbone)
        dataset = dataset or _dataset_in(checkpoint.name.lower(), found.classes)
        require_choice("dataset", dataset, DATASETS)
        chosen: dict[str, Any] = {"streams": stream or _stream_in(checkpoint.stem.lower(), found)}
        chosen |= settings or {}
        if dataset == "custom":
            chosen |= _custom_reading(found, skeleton, chosen)
        elif skeleton or classes:
            raise UserError(f"{dataset} has its own skeleton and classes. Give --dataset=custom.")
        fixed = found.settings | {"name": "converted", "tefv": False}
        config = load_config(f"{PACKAGED / found.config}.py:{dataset},paper", chosen | fixed)
        recipe = dataclasses.replace(resolve(config), changes=None)
        spec = _spec(recipe, found, classes)
        weights = imported(state, spec)
        spec = dataclasses.replace(spec, appearance=_appearance(state, spec).to_json())
    return recipe, Trained(spec, weights)


def _dataset_in(name: str, classes: int) -> str:
    """The one protocol that a file's name states, as the authors' releases do."""
    named = [f"ntu{classes}_{side}" for side in ("xsub", "xview", "xset") if side in name]
    match named + ["kinetics"] * ("kinetics" in name):
        case [dataset] if dataset in DATASETS:
            return dataset
    raise UserError(
        "its name does not say which protocol it was trained on, and that decides the "
        f"preprocessing. Give --dataset, one of {', '.join(DATASETS)}."
    )


def _stream_in(stem: str, found: Architecture) -> str:
    if re.search(r"(?<!back)bone|motion|vel(?!op)|^(b|k|jm|bm|km)$", stem):
        raise UserError("its name suggests a stream other than joint. Say which with --stream.")
    if found.settings.get("network.prototypes") == 100:
        raise UserError(
            "it has 100 prototypes, as ProtoGCN's streams other than joint do. "
            "Say which it is with --stream."
        )
    return "joint"


def _custom_reading(
    found: Architecture, skeleton: str | None, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Insists on what changes a model's answers and cannot be seen in its weights."""
    needed = {
        "inputs.frames": "the frames that the network takes",
        "reading.slots": "the bodies that it averages over",
    }
    if found.channels == 3:
        needed["reading.dimensions"] = "3, or 2 if the third channel is confidence"
    missing = [f"--config.{key} ({what})" for key, what in needed.items() if key not in settings]
    if missing or not skeleton:
        missing += [] if skeleton else [f"--skeleton (of {found.joints} joints)"]
        raise UserError(f"with --dataset=custom, also give {' and '.join(missing)}.")
    place = skeleton if skeleton.lower() in builtin_skeletons() else Path(skeleton).absolute()
    return {"reading.skeleton": place}


def _spec(recipe: Recipe, found: Architecture, classes: Path | None) -> Spec:
    if len(recipe.runs) != 1:
        raise UserError("a checkpoint holds one stream. Give --stream one name.")
    reading = recipe.reading
    if recipe.dataset == "custom":
        layout, axes = reading.skeleton, reading.dimensions or 2
        if (axes, found.channels) not in ((2, 2), (2, 3), (3, 3), (3, 4)):
            raise UserError(f"it takes {found.channels} values a joint, unlike {axes}-D clips.")
        confidence = found.channels > axes
        names = _class_names(classes) if classes else list(map(str, range(found.classes)))
    elif recipe.dataset == "kinetics":
        layout, axes, confidence = "openpose18", 2, True
        names = facts("kinetics.json")["classes"]
    else:
        layout, axes, confidence = "ntu25", 3, False
        names = facts("ntu.json")["classes"][: PROTOCOLS[recipe.dataset].actions]
    if reading.dimensions not in (0, axes):
        raise UserError(f"{recipe.dataset} is {axes}-D. Leave out reading.dimensions.")
    skeleton = load_skeleton(layout)
    if len(skeleton) != found.joints:
        raise UserError(
            f"it has {found.joints} joints, but {skeleton.name} has {len(skeleton)}. "
            "Name its own with --dataset=custom --skeleton=NAME."
        )
    if len(names) != found.classes:
        origin = classes or recipe.dataset
        raise UserError(f"it has {found.classes} classes, but {origin} has {len(names)}.")
    shape = ClipShape(skeleton, axes, confidence, reading.slots, reading.max_frames)
    reading = dataclasses.replace(reading, skeleton="")
    return Spec(shape, tuple(names), reading, recipe.runs[0].inputs, recipe.runs[0].network)


def _appearance(state: Mapping[str, np.ndarray], spec: Spec) -> Appearance:
    """That of the dataset, or else what the first batch norm has seen of raw joints."""
    known, inputs, skeleton = appearance_of(spec), spec.inputs, spec.shape.skeleton
    statistics = [
        array.reshape(-1, len(skeleton), spec.shape.dimensions + spec.shape.has_confidence)
        for part in ("mean", "var")
        for name, array in state.items()
        if name.endswith(f"data_bn.running_{part}")
    ]
    if known.up or not statistics or spec.network.stream != "joint" or inputs.align:
        return known
    mean, variance = (each[0, :, : spec.shape.dimensions] for each in statistics)
    return Appearance.of_statistics(mean, variance, skeleton)


def _class_names(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text with one class on each line.") from error
    names = [line.strip() for line in lines if line.strip()]
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise UserError(f"{path} lists the class {name!r} {count} times.")
    return names
