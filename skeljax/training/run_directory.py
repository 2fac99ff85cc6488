"""One run's folder: its checkpoints while it trains, then its model and scores."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from skeljax import sharding
from skeljax.errors import UserError
from skeljax.spec import Spec, Trained, Weights
from skeljax.training import checkpoint
from skeljax.training.progress import say

KEPT_CHECKPOINTS = 2


class RunDirectory:
    """Every host reads it, and only the leader writes."""

    def __init__(self, path: Path):
        self.path, self.model = path, path / "model"
        self.scores, self.metrics = path / "scores.npz", path / "metrics.jsonl"

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other jobs out. The system frees the lock when its holder dies."""
        with contextlib.ExitStack() as stack:
            taken = False
            if sharding.is_leader():
                try:
                    stack.enter_context(filelock.FileLock(self.path / ".lock", timeout=0))
                except filelock.Timeout:
                    taken = True
            if sharding.any_host(taken):
                raise UserError(f"{self.path}: another job is training this run.")
            yield
            sharding.barrier()

    def load_model(self) -> Trained:
        if not self.model.is_dir():
            raise UserError(f"{self.path}: this run has not finished. Run `train` to continue it.")
        weights, header = checkpoint.load(self.model)
        return Trained(Spec.from_dict(header["spec"]), weights)

    def finished_model(self) -> Trained | None:
        """The model, or None where training has to go on."""
        try:
            return self.load_model() if self.model.is_dir() else None
        except checkpoint.DamagedError as error:
            say(f"{error} It will be made again from the last checkpoint.")
            return None

    def save_model(self, trained: Trained) -> None:
        if sharding.is_leader():
            self.scores.unlink(missing_ok=True)
            checkpoint.save(self.model, trained.weights, {"spec": dataclasses.asdict(trained.spec)})

    def save_state(self, step: int, state: Weights, spec: Spec) -> None:
        if sharding.is_leader():
            description = {"step": step, "spec": dataclasses.asdict(spec)}
            checkpoint.save(self.path / "checkpoints" / str(step), state, description)
            older = [path for path in self._checkpoints() if int(path.name) <= step]
            for path in older[KEPT_CHECKPOINTS:]:
                shutil.rmtree(path)

    def restore_state(self) -> Weights | None:
        """The newest checkpoint that is whole."""
        for path in self._checkpoints():
            try:
                return checkpoint.load(path)[0]
            except checkpoint.DamagedError as error:
                say(f"{error} Going back to the state before it.")
        return None

    def _checkpoints(self) -> list[Path]:
        steps = [path for path in self.path.glob("checkpoints/*") if path.name.isdecimal()]
        return sorted(steps, key=lambda path: -int(path.name))
