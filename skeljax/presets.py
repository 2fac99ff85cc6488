"""The settings that suit each dataset. Config files start from these."""

from typing import Any

from ml_collections import ConfigDict

from skeljax.errors import UserError, require_choice
from skeljax.settings import GROUPS, Job
from skeljax.settings.fields import Setting, settings_of
from skeljax.settings.schedule import SUITED_TO

_SMALL = {
    "inputs.frames": 32,
    "size": "small",
    "augmentation.crop": 0.75,
    "augmentation.rotate": (0.3, 0.3, 0.3),
    "augmentation.scale": 0.1,
    "schedule.optimiser": "muon",
    **{f"schedule.{name}": value for name, value in SUITED_TO["muon"].items()},
    "schedule.label_smoothing": 0.1,
    "schedule.norm_group": 8,
    "fisher.kind": "parts",
}
# We cannot validate at this size, so it keeps the optimiser that is published for it.
_LARGE = {
    "augmentation.crop": 0.5,
    "augmentation.rotate": (0.3, 0.3, 0.3),
    "augmentation.scale": 0.1,
    "schedule.epochs": 70,
    "schedule.batch_size": 128,
    "schedule.norm_group": 16,
    "head.epochs": 30,
    "head.batch_size": 256,
}
_IN_PLANE = {"augmentation.rotate": (0.0, 0.0, 0.2)}
PRESETS: dict[str, dict[str, Any]] = {
    "demo": _SMALL | {"schedule.epochs": 3, "head.epochs": 20},
    "ntu60_xsub": _LARGE,
    "ntu60_xview": _LARGE,
    "ntu120_xsub": _LARGE,
    "ntu120_xset": _LARGE,
    "kinetics": _LARGE | _IN_PLANE | {"augmentation.drift": True, "schedule.weight_decay": 1e-4},
    "utd_mhad": _SMALL,
    # Its protocol tests on another camera, so clips are turned widely about the vertical.
    "nw_ucla": _SMALL | {"augmentation.rotate": (0.3, 1.05, 0.3), "inputs.centre": "first_frame"},
    "penn_action": _SMALL | _IN_PLANE,
    # Its clips are short, and either person may stand on either side.
    "sbu": _SMALL | {"inputs.frames": 16, "augmentation.flip": True},
    "precog": _SMALL,
    "custom": _SMALL,  # or _LARGE, by the number of its clips
}
_COMMON = {
    "head.optimiser": "adam",
    "head.epochs": 100,
    "head.batch_size": 32,
    "head.learning_rate": 1e-3,
    "head.warmup_epochs": 0,
    "head.weight_decay": 0.0,
    "tuning.epochs": 10,
    "tuning.learning_rate": 0.01,
    "tuning.warmup_epochs": 1,
}

# What the publications share: clips as they were recorded, zero-padded and not augmented.
_PAPER = {
    "reading.bodies": "energy",
    "reading.repair": False,
    "inputs.frames": 300,
    "inputs.timing": "pad",
    "inputs.fill_gaps": False,
    "inputs.centre": "none",
    "inputs.scale": False,
    "network.bones": "nose",
    "schedule.warmup_epochs": 0,
    "schedule.weight_decay": 1e-4,
    "head.epochs": 100,
    "head.learning_rate": 1e-4,
}
_PAPER_KINETICS = {"augmentation.window": 150, "augmentation.drift": True}
AGCN_INPUTS = {"inputs.timing": "loop", "inputs.centre": "every_frame", "inputs.align": True}


class Group(ConfigDict):
    """A group of settings. It notes which ones a config file assigns, even to the same value."""

    def __init__(self, *arguments: Any, **options: Any):
        object.__setattr__(self, "assigned", set())
        super().__init__(*arguments, **options)
        self.assigned.clear()

    def __setitem__(self, key: str, value: Any) -> None:
        self.assigned.add(key)
        super().__setitem__(key, value)


def all_settings() -> dict[str, Setting]:
    """Every setting by its full name, apart from those that belong to a backbone."""
    grouped = (settings_of(kind, f"{group}.") for group, kind in GROUPS.items())
    return settings_of(Job) | {key: each for group in grouped for key, each in group.items()}


def base_config(name: str, choice: str) -> ConfigDict:
    """The settings that a config file starts from.

    Args:
        name: The config's name, which the results and the default work directory carry.
        choice: What follows the colon in --config: DATASET, DATASET,paper or custom,large.
    """
    words = [word.strip().lower() for word in choice.split(",") if word.strip()]
    paper, sizes = "paper" in words, [word for word in words if word in ("small", "large")]
    dataset, *others = [word for word in words if word not in ("paper", *sizes)] or ["demo"]
    require_choice("dataset", dataset, PRESETS)
    if others or (sizes and (paper or dataset != "custom" or len(sizes) > 1)):
        raise UserError(
            "Expected DATASET, DATASET,paper, custom,small or custom,large after the config, "
            f"not {choice!r}."
        )
    preset = _PAPER if paper else _LARGE if sizes == ["large"] else PRESETS[dataset]
    if paper and dataset == "kinetics":
        preset = preset | _PAPER_KINETICS
    values: dict[str, Any] = {group: {} for group in GROUPS}
    values |= {"name": name, "dataset": dataset, "paper": paper, "size": "large", "runs": {}}
    defaults = {key: each.default for key, each in all_settings().items()}
    for key, value in (defaults | _COMMON | preset).items():
        group, _, setting = key.rpartition(".")
        (values[group] if group else values)[setting] = value
    return ConfigDict(values | {group: Group(values[group]) for group in GROUPS})
