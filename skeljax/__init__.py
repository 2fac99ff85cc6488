"""Skeleton-based action recognition in JAX. Importing this is quick; JAX loads on first use."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skeljax.core.extensions import Extension
from skeljax.core.extensions import add as _add_extensions
from skeljax.core.version import __version__
from skeljax.errors import UserError, require_choice

if TYPE_CHECKING:
    from skeljax.inference.model import Model

__all__ = ["UserError", "__version__", "fit", "load"]


def load(
    path: str | Path,
    dtype: str = "float32",
    *,
    extensions: Sequence[Extension] = (),
    **reading: Any,
) -> "Model":
    """Loads a trained model. It needs no dataset, and nothing in the folder is executed.

    Args:
        path: A work directory, for its fused result, or one run in it.
        dtype: float32; or for speed, bfloat16 on an accelerator and mixed on a CPU.
        extensions: The files or modules that define its backbone or head, if they are your own.
        **reading: `columns` for tables, and `estimator`, `pose_model` or `pose_people` for videos,
            if not as in training.
    """
    from skeljax.data.video import SETTINGS, overridden
    from skeljax.inference.frame_model import load_model

    _add_extensions(*extensions)
    for name in reading:
        require_choice("option", name, ("columns", *SETTINGS))
    model = load_model(path, dtype)
    model.reading = overridden(model.reading, **reading)
    return model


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
    extensions: Sequence[Extension] = (),
    logger: Callable[[str, int, dict[str, float]], object] | None = None,
) -> "Model":
    """Trains on arrays, and gives the model. The same call again resumes, as the command does.

    Args:
        clips: Arrays [frames, joints, values] or [bodies, frames, joints, values], of any length.
        labels: Each clip's class.
        skeleton: The order of the joints: a built-in layout such as "coco17", or a JSON file.
        workdir: The folder for the model and its results.
        is_test: Which clips are scored. Without it, a stratified fifth is held out.
        groups: Each clip's subject, say. The clips of one group stay on one side of a split.
        config: As on the command line.
        settings: Overrides, such as {"schedule.epochs": 10}.
        extensions: Files or modules with your own backbones, tasks or losses.
        logger: Is called with a run's name, the step and its metrics, at least once an epoch.
    """
    from skeljax.data.arrays import clips_from_arrays
    from skeljax.data.dataset import Dataset
    from skeljax.data.memory import in_memory
    from skeljax.recipes.config import load_config
    from skeljax.recipes.planning import plan
    from skeljax.runtime import hosts
    from skeljax.settings.recipe import Recipe
    from skeljax.training import results

    def dataset(recipe: Recipe) -> Dataset:
        wrapped = clips_from_arrays(clips, skeleton, recipe.reading)
        return in_memory(
            wrapped, labels, recipe.reading, is_test, groups, recipe.fold, recipe.folds
        )

    _add_extensions(*extensions)
    chosen = load_config(config, settings)
    chosen.preset["dataset"] = "custom"  # whichever dataset's defaults it has
    hosts.say(results.describe(plan(chosen, workdir, dataset, logger=logger).train()))
    return load(workdir)
