"""From a config file and overrides to a checked recipe."""

import ast
import difflib
import math
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from skeljax.errors import UserError, require_choice
from skeljax.settings import (
    BODY_CHOICES,
    NORMALISATIONS,
    SIZES,
    Augmentation,
    Fisher,
    Inputs,
    Network,
    Reading,
    Schedule,
)
from skeljax.settings.recipe import Recipe, Run

_HERE = Path(__file__).parents[1]
# A wheel holds the configs inside the package, and a checkout beside it.
PACKAGED = _HERE / "configs" if (_HERE / "configs").is_dir() else _HERE.parent / "configs"

# What a setting may be, by the last part of its name. No other number may be negative.
_CHOICES = {
    "bodies": BODY_CHOICES,
    "timing": ("resample", "sample", "pad", "hold", "loop"),
    "centre": ("clip", "clip_start", "first_frame", "every_frame", "none"),
    "size": SIZES,
    "partition": ("uniform", "distance", "spatial"),
    "normalisation": NORMALISATIONS,
    "initialisation": ("authors", "he"),
    "optimiser": ("sgd", "adam"),
}
_RANGES = {
    **dict.fromkeys(["fold", "slots", "max_frames", "views", "depths", "gap"], (1, math.inf)),
    **dict.fromkeys(["attention", "hidden", "components", "micro_batches"], (1, math.inf)),
    **dict.fromkeys(["dropout", "drop_joints", "label_smoothing"], (0, 0.99)),
    **{"frames": (4, 10_000), "width": (6, 4096), "crop": (0.01, 1), "trim": (0, 0.49)},
    **{"averaging": (0, 1), "seed": (0, 2**31 - 1)},
}


def load_config(argument: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Loads FILE[:DATASET[,paper]]. Overrides are values, or text as on a command line."""
    head, _, choice = argument.partition(".py:")
    path = Path(head.removesuffix(".py") + ".py")
    if not path.is_file() and path.parent.as_posix() in ("configs", "."):
        path = PACKAGED / path.name
    if not path.is_file():
        packaged = ", ".join(f"configs/{file.name}" for file in sorted(PACKAGED.glob("*.py")))
        raise UserError(f"{head}: no such config. The packaged ones are {packaged}.")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path}: a config defines get_config(choice).")
    config = get_config(choice)
    settings = dict(_flatten(config.to_dict()))
    for key, value in (overrides or {}).items():
        if key not in settings:
            endings = [name for name in settings if name.endswith(f".{key}")]
            near = endings or difflib.get_close_matches(key, settings, 3)
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise UserError(f"There is no setting {key}.{hint}")
        if key in ("dataset", "paper"):
            raise UserError(f"Choose {key} with the config, as in {head}.py:utd_mhad,paper.")
        config.update_from_flattened_dict({key: _like(settings[key], value, key)})
    return config


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _like(default: Any, value: Any, key: str) -> Any:
    """The value, in the type of the setting's default."""
    if isinstance(default, tuple):
        if isinstance(value, str):
            value = [word.strip(" '\"") for word in value.strip("()[]").split(",") if word.strip()]
        if not isinstance(value, list | tuple):
            raise UserError(f"The setting {key} takes a list, not {value!r}.")
        example = default[0] if default else (0.0 if key == "fusion" else 0)
        return tuple(_like(example, item, key) for item in value)
    if isinstance(default, str):
        return str(value)
    try:
        parsed = ast.literal_eval(value.capitalize()) if isinstance(value, str) else value
    except (ValueError, SyntaxError):
        parsed = None
    if type(parsed) not in ((int, float) if isinstance(default, float) else (type(default),)):
        kind = {bool: "true or false", int: "a whole number", float: "a number"}[type(default)]
        raise UserError(f"The setting {key} takes {kind}, not {value!r}.")
    return type(default)(parsed)


def _check(config: ConfigDict) -> None:
    for key, value in _flatten(config.to_dict()):
        last = key.rpartition(".")[2]
        if last in _CHOICES:
            require_choice(key, value, _CHOICES[last])
        low, high = _RANGES.get(last, (0, math.inf))
        for number in value if isinstance(value, tuple) else [value]:
            if type(number) in (int, float) and not low <= number <= high:
                raise UserError(f"The setting {key} must be from {low} to {high}, not {number}.")
    streams, window = config.streams, config.augmentation.window
    mistakes = {
        "streams must name at least one stream, and each once": len(set(streams) or [0])
        != len(streams),
        "fusion needs one weight for each stream, not all zero": config.fusion
        and (len(config.fusion) != len(streams) or not any(config.fusion)),
        "augmentation.rotate takes three angles": len(config.augmentation.rotate) != 3,
        "network.depths needs at least one stage": not config.network.depths,
        "augmentation.window needs padded or looped inputs of at least its length": window
        and (config.inputs.timing == "resample" or window > config.inputs.frames),
        "tune needs tefv, and no augmentation.window": config.tune and (window or not config.tefv),
        "reuse takes one stream, and no start_from": config.reuse
        and (config.start_from or len(streams) > 1),
        "start_from or reuse brings its own backbone, so streams cannot name one": (
            config.start_from or config.reuse
        )
        and ":" in "".join(streams),
        "fold applies only to sbu and custom": config.fold != 1
        and config.dataset not in ("sbu", "custom"),
    }
    for message, made in mistakes.items():
        if made:
            raise UserError(f"The setting {message}.")


def resolve(config: ConfigDict) -> Recipe:
    """The runs that a config asks for: for each [BACKBONE:]STREAM a backbone, and perhaps TEFV."""
    _check(config)
    runs, fused = [], {}
    for index, entry in enumerate(config.streams):
        backbone, _, stream = entry.rpartition(":")
        network = Network(backbone=backbone or config.backbone, stream=stream, **config.network)
        name = entry.replace(":", "_")
        gcn, tefv = ("gcn", "tefv") if len(config.streams) == 1 else (name, f"{name}_tefv")
        weight = config.fusion[index] if config.fusion else 1.0
        runs.append(Run(gcn, network, Schedule(**config.schedule)))
        fused[gcn] = weight
        if config.tefv:
            fisher = Fisher(**config.fisher)
            runs.append(Run(tefv, network, Schedule(**config.head), fisher, gcn, frozen=True))
            if config.tune:
                runs.append(Run(f"{tefv}_tuned", network, Schedule(**config.tuning), fisher, tefv))
            fused[runs[-1].name] = weight
    return Recipe(
        **{key: config[key] for key in ("name", "paper", "dataset", "fold", "validation", "seed")},
        reading=Reading(**config.reading),
        inputs=Inputs(**config.inputs),
        augmentation=Augmentation(**config.augmentation),
        runs=tuple(runs),
        fusions={"fused": fused},
        start_from=config.start_from,
        reuse=config.reuse,
    )


def default_workdir(
    config: ConfigDict, overrides: Mapping[str, Any], repeated: bool = False
) -> Path:
    """runs/CONFIG_DATASET, with the common choices but those that a study is repeated over."""
    parts = [config.name, config.dataset]
    parts += [flag for flag in ("paper", "validation") if config[flag]]
    parts += [config.backbone] * ("backbone" in overrides)
    if not repeated:
        parts += [f"fold{config.fold}"] * (config.dataset == "sbu" or config.fold != 1)
        parts += [f"seed{config.seed}"] * (config.seed != 0)
    return Path("runs", "_".join(parts))
