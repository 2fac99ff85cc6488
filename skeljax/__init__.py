"""Skeleton-based action recognition in JAX. Importing this is quick; JAX loads on first use."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skeljax.core.version import __version__
from skeljax.errors import UserError

if TYPE_CHECKING:
    from skeljax.inference.model import Model

__all__ = ["UserError", "__version__", "fit", "load"]


def load(path: str | Path, dtype: str = "float32") -> "Model":
    """The fused model of a work directory, or one run in it."""
    from skeljax.inference.model import Model

    return Model.load(path, dtype)


def fit(
    clips: Sequence[Any],
    labels: Sequence[str | int],
    skeleton: str | Path,
    workdir: str | Path,
    *,
    is_test: Sequence[bool] | None = None,
    groups: Sequence[str | int] | None = None,
    config: str = "configs/tefv.py:custom",
    settings: Mapping[str, Any] | None = None,
) -> "Model":
    """Trains on arrays, each [T, V, C] or [M, T, V, C], and resumes as the command does.

    Without `is_test`, a stratified fifth is held out for the results, and the clips of one group
    (a subject, say) stay on one side. `settings` are overrides, such as {"schedule.epochs": 10}.
    """
    from skeljax.data.arrays import clips_from_arrays
    from skeljax.data.memory import in_memory
    from skeljax.recipes.config import load_config, resolve
    from skeljax.runtime import caches, hosts
    from skeljax.training import results
    from skeljax.training.trainer import Trainer

    caches.keep_freed_memory()
    caches.cache_compilations()
    recipe = dataclasses.replace(resolve(load_config(config, settings)), dataset="custom")
    wrapped = clips_from_arrays(clips, skeleton, recipe.reading)
    dataset = in_memory(wrapped, labels, recipe.reading, is_test, groups)
    hosts.say(results.describe(Trainer(recipe, dataset, Path(workdir)).train()))
    return load(workdir)
