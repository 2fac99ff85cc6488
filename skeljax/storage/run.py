"""One run's folder: its checkpoints while it trains, then its model and scores."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

import filelock

from skeljax.core import extensions, files
from skeljax.core.scores import Scores
from skeljax.errors import UserError, errors_at
from skeljax.models.backbones import find_backbone
from skeljax.models.heads import HEADS
from skeljax.runtime.hosts import say
from skeljax.settings.spec import Spec, Trained, Weights
from skeljax.storage import checkpoint, migration
from skeljax.storage.records import as_json, spec_from

KEPT_CHECKPOINTS = 2


class RunDirectory:
    """With several hosts, only the leader uses it, through `hosts.by_leader`."""

    def __init__(self, path: Path):
        self.path, self.model = path, path / "model"
        self.scores, self.metrics = path / "scores.npz", path / "metrics.jsonl"

    def claim(self, until: contextlib.ExitStack) -> bool:
        """Keeps other jobs out, unless one is in. The system frees the lock of a job that dies."""
        try:
            until.enter_context(filelock.FileLock(self.path / ".lock", timeout=0))
        except filelock.Timeout:
            return False
        return True

    def load_model(self) -> Trained:
        if not self.model.is_dir():
            raise UserError(f"{self.path}: this run has not finished. Run `train` to continue it.")
        weights, header = checkpoint.load(self.model)
        spec = _spec(header, self.model)
        with errors_at(
            self.path
        ):  # A missing extension is reported now, and not at the first clip.
            find_backbone(spec.network.backbone)
            extensions.find("head", spec.head or "pooled", HEADS)
        return Trained(spec, weights)

    def stored_spec(self) -> Spec | None:
        """What the run was begun with, if it has stored anything that can be read."""
        for path in (self.model, *self._checkpoints()):
            with contextlib.suppress(UserError, FileNotFoundError):
                return _spec(files.read_json(path / checkpoint.DESCRIPTION), path)
        return None

    def finished_model(self) -> Trained | None:
        """The model, or None where training has to go on."""
        try:
            return self.load_model() if self.model.is_dir() else None
        except checkpoint.DamagedError as error:
            say(f"{error} It will be made again from the last checkpoint.")
            return None

    def stored_scores(self) -> Scores | None:
        """The model's scores, or None where they have to be computed."""
        with contextlib.suppress(UserError):
            if self.model.is_dir() and self.scores.is_file():
                return Scores.load(self.scores)
        return None

    def save_model(self, trained: Trained) -> None:
        self.scores.unlink(missing_ok=True)
        checkpoint.save(self.model, trained.weights, {"spec": as_json(trained.spec)})

    def save_state(self, step: int, state: Weights, spec: Spec, parent: str) -> None:
        """`parent` is the checksum of the weights that the run started from, if there were any."""
        description = {"step": step, "parent": parent, "spec": as_json(spec)}
        checkpoint.save(self.path / "checkpoints" / str(step), state, description)
        older = [path for path in self._checkpoints() if int(path.name) <= step]
        for path in older[KEPT_CHECKPOINTS:]:
            shutil.rmtree(path)

    def restore_state(self, parent: str = "") -> Weights | None:
        """The newest checkpoint that is whole."""
        for path in self._checkpoints():
            try:
                state, header = checkpoint.load(path)
            except checkpoint.DamagedError as error:
                say(f"{error} Going back to the state before it.")
                continue
            if header["parent"] != parent:
                raise UserError(
                    f"{self.path}: the run that this one started from has other weights now. "
                    "Move this folder away, and it will be trained anew."
                )
            return state
        return None

    def _checkpoints(self) -> list[Path]:
        steps = [path for path in self.path.glob("checkpoints/*") if path.name.isdecimal()]
        return sorted(steps, key=lambda path: -int(path.name))


def _spec(header: dict[str, Any], folder: Path) -> Spec:
    try:
        return (migration.spec if header["format"] == 1 else spec_from)(header["spec"])
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{folder / checkpoint.DESCRIPTION}: not a model that this version of skeljax can "
            f"build ({error})."
        ) from error
