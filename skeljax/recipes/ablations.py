"""The papers' studies as recipes."""

import dataclasses
from collections.abc import Callable
from typing import Any

from skeljax.errors import UserError
from skeljax.settings import NORMALISATIONS
from skeljax.settings.idle import without_idle
from skeljax.settings.recipe import Recipe

# The connectivity paper's variants: stream, connectivity module, difference module.
_ABLATION = {
    "baseline": ("joint", False, False),
    "connectivity": ("joint", True, False),
    "difference": ("joint", False, True),
    "joint": ("joint", True, True),
    "joint_spherical": ("joint_spherical", True, True),
    "bone": ("bone", True, True),
    "bone_spherical": ("bone_spherical", True, True),
}


def _equally(*runs: str) -> dict[str, float]:
    return dict.fromkeys(runs, 1.0)


def ablation(recipe: Recipe) -> Recipe:
    """The baseline, each module, both, and the four streams alone, in pairs and together."""
    if recipe.start_from or recipe.reuse:
        raise UserError("The ablation trains from scratch; leave out start_from and reuse.")
    first = recipe.runs[0]
    runs = []
    for name, (stream, connectivity, difference) in _ABLATION.items():
        embedding = first.network.embedding if connectivity or difference else 0
        modules: dict[str, Any] = {"connectivity": connectivity, "difference": difference}
        network = dataclasses.replace(first.network, stream=stream, embedding=embedding, **modules)
        runs.append(without_idle(dataclasses.replace(first, name=name, network=network)))
    fusions = {
        "two_streams": _equally("joint", "bone"),
        "two_streams_spherical": _equally("joint_spherical", "bone_spherical"),
        "fused": _equally("joint", "bone", "joint_spherical", "bone_spherical"),
    }
    return dataclasses.replace(recipe, runs=tuple(runs), fusions=fusions)


def tefv(recipe: Recipe) -> Recipe:
    """On one backbone: K from 1 to 9, each normalisation, classic FV, and the two streams."""
    backbone, head, *_ = (*recipe.runs, None)
    if head is None or head.fisher is None:
        raise UserError("This study needs a config with TEFV, such as configs/tefv.py.")
    variants: dict[str, dict[str, Any]] = {
        **{f"k{k}": {"components": k} for k in range(1, 10)},
        **{kind: {"normalisation": kind} for kind in NORMALISATIONS},
        **({"classic_fv": {"temporal": False}} if head.fisher.kind == "paper" else {}),
    }
    heads = [
        dataclasses.replace(head, name=name, fisher=fisher)
        for name, changes in variants.items()
        if (fisher := dataclasses.replace(head.fisher, **changes)) != head.fisher
    ]
    fusions = {"fused": _equally(backbone.name, head.name)}
    return dataclasses.replace(recipe, runs=(backbone, head, *heads), fusions=fusions)


STUDIES: dict[str, Callable[[Recipe], Recipe]] = {
    "repeat": lambda recipe: recipe,
    "ablation": ablation,
    "tefv": tefv,
}
