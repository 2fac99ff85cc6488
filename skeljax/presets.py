"""The settings that suit each dataset. Config files start from these."""

import dataclasses
from typing import Any

from ml_collections import ConfigDict

from skeljax.errors import UserError, require_choice
from skeljax.settings import Augmentation, Fisher, Inputs, Network, Reading, Schedule

_SMALL = {
    "inputs.frames": 32,
    "network.width": 32,
    "network.depths": (2, 1, 1),
    "network.initialisation": "he",
    "augmentation.crop": 0.75,
    "augmentation.rotate": (0.3, 0.3, 0.3),
    "augmentation.scale": 0.1,
}
_LARGE = {
    "augmentation.crop": 0.5,
    "augmentation.rotate": (0.3, 0.3, 0.3),
    "augmentation.scale": 0.1,
    "schedule.epochs": 70,
    "schedule.batch_size": 128,
    "head.epochs": 30,
    "head.batch_size": 256,
}
_IN_PLANE = {"augmentation.rotate": (0.0, 0.0, 0.2)}
PRESETS: dict[str, dict[str, Any]] = {
    "demo": _SMALL | {"schedule.epochs": 12, "schedule.warmup_epochs": 2, "head.epochs": 40},
    "ntu60_xsub": _LARGE,
    "ntu60_xview": _LARGE,
    "ntu120_xsub": _LARGE,
    "ntu120_xset": _LARGE,
    "kinetics": _LARGE | _IN_PLANE | {"augmentation.drift": True, "schedule.weight_decay": 1e-4},
    "utd_mhad": _SMALL,
    # Its protocol tests on another camera, so clips are turned widely about the vertical.
    "nw_ucla": _SMALL
    | {
        "augmentation.rotate": (0.3, 1.05, 0.3),
        "inputs.centre": "first_frame",
        "inputs.scale": False,
    },
    "penn_action": _SMALL | _IN_PLANE,
    # Its clips are short, and either person may stand on either side.
    "sbu": _SMALL | {"inputs.frames": 16, "augmentation.flip": True},
    "custom": _SMALL,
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
    "schedule.warmup_epochs": 0,
    "schedule.weight_decay": 1e-4,
    "head.epochs": 100,
    "head.learning_rate": 1e-4,
}
_PAPER_KINETICS = {"augmentation.window": 150, "augmentation.drift": True}
AGCN_INPUTS = {"inputs.timing": "loop", "inputs.centre": "every_frame", "inputs.align": True}


def base_config(name: str, choice: str) -> ConfigDict:
    """The settings for `choice`, which is DATASET or DATASET,paper."""
    words = [word.strip().lower() for word in choice.split(",") if word.strip()]
    paper = "paper" in words
    dataset, *others = [word for word in words if word != "paper"] or ["demo"]
    require_choice("dataset", dataset, PRESETS)
    if others:
        raise UserError(f"Expected DATASET or DATASET,paper after the config, not {choice!r}.")
    network = dataclasses.asdict(Network())
    head = Schedule("adam", 100, 32, learning_rate=1e-3, warmup_epochs=0, weight_decay=0.0)
    config = ConfigDict(
        {
            "name": name,
            "dataset": dataset,
            "paper": paper,
            "seed": 0,
            "fold": 1,
            "validation": False,
            "backbone": network.pop("backbone"),
            "streams": (network.pop("stream"),),
            "fusion": (),
            "tefv": False,
            "tune": False,
            "start_from": "",
            "reuse": "",
            "reading": dataclasses.asdict(Reading()),
            "inputs": dataclasses.asdict(Inputs()),
            "augmentation": dataclasses.asdict(Augmentation()),
            "network": network,
            "fisher": dataclasses.asdict(Fisher()),
            "schedule": dataclasses.asdict(Schedule()),
            "head": dataclasses.asdict(head),
            "tuning": dataclasses.asdict(Schedule(epochs=10, learning_rate=0.01, warmup_epochs=1)),
        }
    )
    config.update_from_flattened_dict(_PAPER if paper else PRESETS[dataset])
    if paper and dataset == "kinetics":
        config.update_from_flattened_dict(_PAPER_KINETICS)
    return config
