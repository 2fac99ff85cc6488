"""A work directory: the record of its recipe, a folder for each run, and the results."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import filelock

from skeljax.core import files
from skeljax.core.scores import Scores, fuse
from skeljax.errors import UserError
from skeljax.settings import Augmentation, Fisher, Inputs, Network, Reading, Schedule
from skeljax.settings.recipe import Recipe, Run, differences
from skeljax.settings.spec import Trained, settings_from
from skeljax.storage.run import RunDirectory

FORMAT = 1
_SETTINGS: dict[str, type] = {
    kind.__name__.lower(): kind
    for kind in (Reading, Inputs, Augmentation, Network, Schedule, Fisher)
}


def as_json(recipe: Recipe) -> dict[str, Any]:
    values = json.loads(json.dumps(dataclasses.asdict(recipe)))
    return values | {"runs": {run.pop("name"): run for run in values["runs"]}}


def from_json(values: dict[str, Any]) -> Recipe:
    """The inverse of `as_json`. A setting that is newer than the record takes its default."""

    def with_settings(values: dict[str, Any]) -> dict[str, Any]:
        stored = {key: kind for key, kind in _SETTINGS.items() if values.get(key) is not None}
        return values | {key: settings_from(kind, values[key]) for key, kind in stored.items()}

    runs = tuple(Run(name, **with_settings(run)) for name, run in values["runs"].items())
    return Recipe(**with_settings(values | {"runs": runs}))


def _compared(recipe: Recipe) -> dict[str, Any]:
    """A run to start from may move, since `data` holds the checksum of its weights."""
    return as_json(recipe) | {"start_from": bool(recipe.start_from), "reuse": bool(recipe.reuse)}


class WorkDirectory:
    """With several hosts, only the leader uses it, through `hosts.by_leader`."""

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
        try:
            from_json(record["recipe"])
            known = record["format"] <= FORMAT and {"data", "source"} <= set(record)
        except (KeyError, TypeError, AttributeError):
            known = False
        if not known:
            raise UserError(f"{self.recipe}: not a recipe that this version of skeljax can read.")
        return record

    def check(self, recipe: Recipe) -> None:
        """Refuses a directory that belongs to another config."""
        if self.path.is_file():
            raise UserError(f"{self.path}: this is a file, and cannot be a work directory.")
        # Looked for first, since another job may be beginning, and it writes the recipe first.
        outputs = (self.results, *(self.path / run.name for run in recipe.runs))
        taken = [path for path in outputs if path.exists()]
        if self.recipe.exists():
            self._refuse("config", _compared(from_json(self.record()["recipe"])), _compared(recipe))
        elif taken:
            raise UserError(f"{taken[0]} is not of a known recipe. Choose another --workdir.")

    def begin(self, recipe: Recipe, data: dict[str, Any] | None, source: str | Path | None) -> None:
        """Records the recipe and data, or checks them against those already there."""
        self.check(recipe)  # before the lock, which would leave its file in a stranger's folder
        with self.lock():
            self.check(recipe)
            if self.recipe.exists():
                self._refuse("source", self.record()["data"], data)
            place = source and str(Path(source).absolute())
            record = {"format": FORMAT, "recipe": as_json(recipe), "data": data, "source": place}
            files.write_json(self.recipe, record)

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
