"""The papers' studies as recipes, and the mean and spread of repeated results."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skeljax.errors import UserError
from skeljax.settings import NORMALISATIONS
from skeljax.settings.idle import without_idle
from skeljax.settings.recipe import Recipe
from skeljax.training import results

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
        "classic_fv": {"temporal": False},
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


def spread(repeats: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Top-1 of each run and fusion over several results: values, mean and standard deviation."""
    values: dict[str, list[float]] = {}
    for summary in repeats:
        for name, row in results.rows(summary).items():
            values.setdefault(name, []).append(row["top1"])
            for subset, top1 in row["subsets"].items():
                values.setdefault(f"{name} ({subset})", []).append(top1)
    return {
        name: {
            "top1": top1,
            "mean": float(np.mean(top1)),
            "deviation": float(np.std(top1, ddof=1)) if len(top1) > 1 else None,
        }
        for name, top1 in values.items()
    }


def table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    width = max(map(len, rows))
    lines = [f"{'':{width}}  top-1 ± s.d.   each"]
    for name, row in rows.items():
        deviation = "" if row["deviation"] is None else f"± {100 * row['deviation']:.1f}"
        each = " ".join(f"{100 * top1:5.1f}" for top1 in row["top1"])
        lines.append(f"{name:{width}}  {100 * row['mean']:5.1f} {deviation:8}{each}")
    return "\n".join(lines)
