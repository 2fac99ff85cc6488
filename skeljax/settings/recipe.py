"""A recipe: named runs on one dataset, and the weights that fuse them. Every default is filled."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from skeljax.settings import Augmentation, Fisher, Inputs, Network, Reading, Schedule, Segmentation


@dataclasses.dataclass(frozen=True)
class Run:
    """One model, and how it is trained."""

    name: str
    network: Network = dataclasses.field(default_factory=Network)
    schedule: Schedule = dataclasses.field(default_factory=Schedule)
    inputs: Inputs = dataclasses.field(default_factory=Inputs)
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    task: str = "classification"
    losses: tuple[str, ...] = ("cross_entropy",)
    precision: str = "auto"
    fisher: Fisher | None = None
    parent: str = ""  # an earlier run whose weights it starts from
    segmentation: Segmentation | None = None


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that a job does. The fields that are also in `Job` mean the same."""

    name: str
    paper: bool
    dataset: str
    seed: int
    reading: Reading
    runs: tuple[Run, ...]
    # The weight of each run in each fusion. The one named "fused" is the recipe's result.
    fusions: Mapping[str, Mapping[str, float]]
    fold: int = 1
    folds: str = ""
    validation: bool = False
    validate_every: int = 0
    keep_best: bool = False
    start_from: str = ""
    reuse: str = ""
    transfer: bool = False
    # What the user changed in a packaged config, or None where that is not known.
    changes: tuple[str, ...] | None = None

    @property
    def description(self) -> str:
        """Such as "the default recipe", which it is only if nothing was changed."""
        kind = "the paper's recipe" if self.paper else "the default recipe"
        if self.changes is None:
            return "the stored recipe"
        if not self.changes:
            return kind
        return f"a changed recipe ({', '.join(self.changes)})"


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
