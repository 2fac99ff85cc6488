"""Saves and restores a run's state, for every host."""

import dataclasses
from typing import Any

import jax
import numpy as np

from skeljax.core import flat
from skeljax.errors import UserError
from skeljax.runtime import hosts
from skeljax.settings.recipe import differences
from skeljax.settings.spec import Spec, Weights
from skeljax.storage.run import RunDirectory
from skeljax.training.step import TrainState

_BEST = "best/"


@dataclasses.dataclass
class Checkpoints:
    directory: RunDirectory
    spec: Spec
    parent: str = ""  # the checksum of the weights that the run starts from
    # With `keep_best`, the weights that were best on validation so far, and their `standing`.
    best: Weights = dataclasses.field(default_factory=dict)

    def save(self, state: TrainState) -> None:
        state = flat.by_name(jax.device_get(state))
        step = int(state.step)
        arrays = {_name(path): value for path, value in jax.tree.leaves_with_path(state)}
        if not all(np.isfinite(value).all() for value in arrays.values()):
            raise diverged(self.directory, "weights are", step)
        arrays |= {_BEST + name: value for name, value in self.best.items()}
        hosts.by_leader(self.directory.save_state, step, arrays, self.spec, self.parent)

    def restore(self, like: TrainState) -> TrainState | None:
        """The newest saved state, in the structure of another."""
        saved = hosts.by_leader(self.directory.restore_state, self.parent)
        if saved is None:
            return None
        kept = [name for name in saved if name.startswith(_BEST)]
        self.best = {name.removeprefix(_BEST): saved.pop(name) for name in kept}
        named = flat.by_name(like)
        shapes = {_name(path): value.shape for path, value in jax.tree.leaves_with_path(named)}
        if lines := differences({name: value.shape for name, value in saved.items()}, shapes):
            raise UserError(
                f"{self.directory.path}: its checkpoints hold other arrays ({lines[0]}). Finish "
                "it with the code that began it, or choose another --workdir."
            )
        return flat.shaped_like(like, jax.tree.map_with_path(lambda at, _: saved[_name(at)], named))

    def keep_if_best(self, state: TrainState, metrics: dict[str, float], epoch: float) -> None:
        """The highest accuracy wins, and the lowest loss breaks a tie."""
        standing = np.array([metrics.get("accuracy", 0), -metrics["loss"], epoch], np.float32)
        if not self.best or tuple(standing) > tuple(self.best["standing"]):
            self.best = jax.tree.map(np.array, state._replace(optimiser=None)).weights | {
                "standing": standing
            }


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def diverged(directory: RunDirectory, what: str, step: int) -> UserError:
    return UserError(
        f"{directory.path}: the {what} not finite at step {step}. Its checkpoints hold the last "
        "good state. Try a lower learning rate, in another work directory."
    )
