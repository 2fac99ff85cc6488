"""A work directory: the record of its recipe, a folder for each run, and the results."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import filelock

from skeljax import files, sharding
from skeljax.errors import UserError
from skeljax.recipe import Recipe, differences
from skeljax.scores import Scores, fuse
from skeljax.spec import Trained
from skeljax.training.run_directory import RunDirectory

FORMAT = 1


def as_json(recipe: Recipe) -> dict[str, Any]:
    values = json.loads(json.dumps(dataclasses.asdict(recipe)))
    return values | {"runs": {run.pop("name"): run for run in values["runs"]}}


class WorkDirectory:
    def __init__(self, path: str | Path):
        self.path = Path(path)
        self.recipe, self.results = self.path / "recipe.json", self.path / "results.json"

    def run(self, name: str) -> RunDirectory:
        return RunDirectory(self.path / name)

    def lock(self) -> filelock.BaseFileLock:
        """For the files that all jobs of this directory share."""
        return filelock.FileLock(self.path / ".lock")

    def record(self) -> dict[str, Any]:
        """What `begin` wrote: the `recipe`, the `data` that it saw, and that data's `source`."""
        if not self.recipe.is_file():
            raise UserError(f"{self.path}: not a work directory, since it has no recipe.json.")
        record = files.read_json(self.recipe)
        if not isinstance(record, dict) or record.get("format") not in range(1, FORMAT + 1):
            raise UserError(f"{self.recipe}: not a recipe that this version of skeljax can read.")
        return record

    def check(self, recipe: Recipe) -> None:
        """Refuses a directory that belongs to another config."""
        if self.path.is_file():
            raise UserError(f"{self.path}: this is a file, and cannot be a work directory.")
        if self.recipe.exists():
            self._refuse("config", self.record()["recipe"], as_json(recipe))
        elif taken := [
            path
            for path in (self.results, *(self.path / run.name for run in recipe.runs))
            if path.exists()
        ]:
            raise UserError(f"{taken[0]} is not of a known recipe. Choose another --workdir.")

    def begin(self, recipe: Recipe, data: dict[str, Any] | None, source: str | Path | None) -> None:
        """Records the recipe and data, or checks them against those already there."""
        if sharding.is_leader():
            with self.lock():
                self.check(recipe)
                if self.recipe.exists():
                    self._refuse("source", self.record()["data"], data)
                place = source and str(Path(source).absolute())
                record = {"recipe": as_json(recipe), "data": data, "source": place}
                files.write_json(self.recipe, {"format": FORMAT} | record)
        sharding.barrier()

    def _refuse(self, what: str, stored: Any, wanted: Any) -> None:
        if lines := differences(stored, wanted):
            shown = "".join(f"\n  {line}" for line in lines[:8])
            more = f"\n  and {len(lines) - 8} more" if len(lines) > 8 else ""
            raise UserError(
                f"{self.path} belongs to another {what}:{shown}{more}\nChoose another --workdir."
            )


def fused_runs(path: str | Path) -> dict[RunDirectory, float]:
    """The runs behind a work directory's result with their weights, or the one run at `path`."""
    path = Path(path)
    if (path / "recipe.json").is_file():
        workdir = WorkDirectory(path)
        weights = workdir.record()["recipe"]["fusions"]["fused"]
        return {workdir.run(name): weight for name, weight in weights.items() if weight}
    if (path / "model").is_dir() or (path / "metrics.jsonl").is_file():
        return {RunDirectory(path): 1.0}
    raise UserError(f"{path}: not a work directory, nor a run in one.")


def first_model(path: str | Path) -> Trained:
    """The run at `path`, or the first run of that work directory."""
    return next(iter(fused_runs(path))).load_model()


def load_scores(path: Path) -> Scores:
    """The scores in a file, of a run, or of a work directory's fusion."""
    if path.is_file():
        return Scores.load(path)
    runs = fused_runs(path)
    for run in runs:
        if not run.scores.is_file():
            raise UserError(f"{run.path}: this run has no scores yet. Run `train` or `evaluate`.")
    return fuse({str(run.path): Scores.load(run.scores) for run in runs}, list(runs.values()))
