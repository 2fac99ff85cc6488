"""A recipe: named runs on one dataset, and the weights that fuse them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from skeljax.settings import Augmentation, Fisher, Inputs, Network, Reading, Schedule


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    network: Network
    schedule: Schedule
    fisher: Fisher | None = None
    parent: str = ""  # an earlier run whose weights it starts from
    frozen: bool = False  # train the head alone, on vectors that are encoded once


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: str
    paper: bool
    dataset: str
    fold: int
    validation: bool
    seed: int
    reading: Reading
    inputs: Inputs
    augmentation: Augmentation
    runs: tuple[Run, ...]
    # The weight of each run in each fusion. The one named "fused" is the recipe's result.
    fusions: Mapping[str, Mapping[str, float]]
    start_from: str = ""  # another run to fine-tune
    reuse: str = ""  # another run that stands in for the first, untrained


def differences(stored: Any, wanted: Any, place: str = "") -> list[str]:
    """A line for each setting that differs between two JSON values."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return [
            line
            for key in stored | wanted
            for line in differences(stored.get(key), wanted.get(key), f"{place}.{key}".lstrip("."))
        ]
    if stored == wanted:
        return []
    was, now = ("(settings)" if isinstance(v, dict) else repr(v) for v in (stored, wanted))
    return [f"{place}: {was} there, {now} now"]
