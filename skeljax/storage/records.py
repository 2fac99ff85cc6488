"""Recipes and specs as JSON values, and back."""

import dataclasses
import json
from typing import Any

from skeljax.core.clip import ClipShape
from skeljax.settings import GROUPS, Network
from skeljax.settings.recipe import Recipe, Run
from skeljax.settings.spec import Retargeting, Spec
from skeljax.skeleton import Skeleton

FORMAT = 2  # of checkpoints, scores and work directories; `migration` reads the earlier one


def as_json(record: Recipe | Spec) -> dict[str, Any]:
    """Runs go by name, and a backbone's options stand in `network`, where users set them."""

    def flattened(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        options = values.pop("options", {})
        return values | options

    values = json.loads(json.dumps(dataclasses.asdict(record, dict_factory=flattened)))
    if isinstance(record, Recipe):
        values["runs"] = {run.pop("name"): run for run in values["runs"]}
    return values


def recipe_from(values: dict[str, Any]) -> Recipe:
    runs = tuple(Run(name, **_typed(run)) for name, run in values["runs"].items())
    return Recipe(**_typed(values | {"runs": runs}))


def spec_from(values: dict[str, Any]) -> Spec:
    retargeting = values.get("retargeting")
    retargeting = retargeting and Retargeting(**_typed(_with_shape(retargeting)))
    return Spec(**_typed(_with_shape(values) | {"retargeting": retargeting}))


def _with_shape(values: dict[str, Any]) -> dict[str, Any]:
    skeleton = Skeleton(**_tuples(values["shape"]["skeleton"]))
    return values | {"shape": ClipShape(**values["shape"] | {"skeleton": skeleton})}


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in values.items()}


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    """Turns each group into its dataclass. A setting that is not there takes its default."""
    typed = _tuples(values)
    for group, kind in GROUPS.items():
        if isinstance(values.get(group), dict):
            fields = _tuples(values[group])
            if kind is Network:
                own = {field.name for field in dataclasses.fields(Network)}
                fields["options"] = {key: fields.pop(key) for key in list(fields) if key not in own}
            typed[group] = kind(**fields)
    return typed
