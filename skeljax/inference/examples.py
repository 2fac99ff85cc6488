"""What a model does with its training clips' vectors: finds the nearest, and learns a class."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from skeljax.data.labels import is_missing, name_key
from skeljax.errors import UserError
from skeljax.fisher.familiarity import distances, unfamiliarity
from skeljax.models.heads import solved
from skeljax.settings.recipe import Recipe, Run
from skeljax.settings.spec import Trained
from skeljax.storage.examples import Examples
from skeljax.storage.workdir import WorkDirectory


class Neighbour(NamedTuple):
    """A training clip near a query."""

    id: str  # as in the dataset: a file's name, or a position among the arrays of `fit`
    label: str
    distance: float  # 0 for the same vector, and about 1 for an unrelated one


def required(examples: dict[str, Examples]) -> dict[str, Examples]:
    if not examples:
        raise UserError(
            "This model has not kept its training clips' vectors. Train configs/transfer.py on "
            "the same data, with --config.start_from set to this model, and use that."
        )
    return examples


def nearest(
    examples: Examples, classes: tuple[str, ...], vector: Float[np.ndarray, " F"], count: int
) -> list[Neighbour]:
    if count < 1:
        raise UserError(f"Ask for at least one nearest clip, not {count}.")
    (away,) = distances(vector[None], examples.vectors)
    return [
        Neighbour(str(examples.ids[row]), classes[examples.labels[row]], float(away[row]))
        for row in np.argsort(away, kind="stable")[:count]
    ]


def relative_unfamiliarity(
    model: Trained, examples: Examples, vectors: Float[np.ndarray, "Q F"]
) -> list[float]:
    """In units of the limit, so that a familiar clip has at most 1."""
    scores, weights = None, model.weights
    if examples.temperature:
        scores = vectors @ weights["head/output/kernel"] + weights["head/output/bias"]
        scores /= examples.temperature
    return (unfamiliarity(distances(vectors, examples.vectors), scores) / examples.limit).tolist()


def with_class(
    model: Trained, examples: Examples, name: str, vectors: Float[np.ndarray, "N F"]
) -> tuple[Trained, Examples]:
    """The run solved again, with these vectors as a class. If it has that class, they join it."""
    if is_missing(name):
        raise UserError(f"The class needs a name, not {name!r}.")
    name = {name_key(known): known for known in model.spec.classes}.get(name_key(name), name)
    classes = tuple(dict.fromkeys([*model.spec.classes, name]))
    label = classes.index(name)
    numbers = (examples.labels == label).sum() + np.arange(len(vectors))
    ids = np.append(examples.ids, [f"{name}/added{number}" for number in numbers])
    labels = np.append(examples.labels, [label] * len(vectors))
    groups = np.append(examples.groups, [""] * len(vectors))
    vectors = np.concatenate([examples.vectors, vectors])
    head, temperature, limit = solved(
        vectors, labels, groups, len(classes), not examples.temperature
    )
    return (
        Trained(dataclasses.replace(model.spec, classes=classes), model.weights | head),
        Examples(ids, labels, groups, vectors, temperature, limit),
    )


def save(
    path: str | Path, runs: Mapping[str, tuple[Trained, Examples]], weights: Mapping[str, float]
) -> None:
    """Writes a new work directory, which holds these runs and no data."""
    workdir, specs = WorkDirectory(path), {name: model.spec for name, (model, _) in runs.items()}
    if workdir.recipe.exists():
        raise UserError(f"{path} already holds a model. Choose another folder.")
    solved_runs = tuple(
        Run(name, spec.network, inputs=spec.inputs, task="ridge", fisher=spec.fisher)
        for name, spec in specs.items()
    )
    first = next(iter(specs.values()))
    recipe = Recipe("extended", False, "custom", 0, first.reading, solved_runs, {"fused": weights})
    workdir.begin(recipe, {}, None, first.shape.skeleton)
    for name, (model, examples) in runs.items():
        examples.save(workdir.run(name).path)
        workdir.run(name).save_model(model)
