"""A work directory: the record of its recipe, a folder for each run, and the results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from skeljax.core import files
from skeljax.core.scores import Scores, fuse
from skeljax.errors import UserError
from skeljax.settings.recipe import Recipe, differences
from skeljax.settings.spec import Trained
from skeljax.skeleton import Skeleton
from skeljax.storage import migration
from skeljax.storage.records import FORMAT, as_json, recipe_from
from skeljax.storage.run import RunDirectory


class Record(NamedTuple):
    """What a work directory was begun with."""

    recipe: Recipe
    data: dict[str, Any]  # counts and checksums; empty for converted weights
    source: str | None
    format: int


def _compared(recipe: Recipe) -> dict[str, Any]:
    """A run to start from may move, since `data` holds the checksum of its weights."""
    origins = {"start_from": bool(recipe.start_from), "reuse": bool(recipe.reuse)}
    return as_json(recipe) | origins | {"changes": None}


def _shape(skeleton: Skeleton) -> dict[str, Any]:
    """A skeleton's file may be renamed, but not changed."""
    return vars(skeleton) | {"name": ""}


class WorkDirectory:
    """With several hosts, only the leader uses it, through `hosts.by_leader`."""

    def __init__(self, path: str | Path):
        self.path = files.local_path(path)
        self.recipe, self.results = self.path / "recipe.json", self.path / "results.json"
        self._digests = self.path / "training_clips.txt"

    def run(self, name: str) -> RunDirectory:
        return RunDirectory(self.path / name)

    def lock(self) -> filelock.BaseFileLock:
        """For the files that all jobs of this directory share."""
        return filelock.FileLock(self.path / ".lock")

    def record(self) -> Record:
        if not self.recipe.is_file():
            raise UserError(f"{self.path}: not a work directory, since it has no recipe.json.")
        stored = files.read_json(self.recipe)
        try:
            data, version = stored["data"] or {}, stored["format"]
            if version > FORMAT:
                raise UserError(f"{self.recipe}: written in format {version}. Upgrade skeljax.")
            recipe = (
                migration.recipe(stored["recipe"], data.get("training clips", 0))
                if version == 1
                else recipe_from(stored["recipe"])
            )
            return Record(recipe, data, stored["source"], version)
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{self.recipe}: not a recipe that skeljax can read.") from error

    def begun(self) -> Record | None:
        """The record, unless nothing has been begun here."""
        return self.record() if self.recipe.exists() else None

    def check(self, recipe: Recipe) -> None:
        """Refuses a directory that belongs to another config."""
        if self.path.is_file():
            raise UserError(f"{self.path}: this is a file, and cannot be a work directory.")
        # Looked for first, since another job may be beginning, and it writes the recipe first.
        outputs = (self.results, *(self.path / run.name for run in recipe.runs))
        taken = [path for path in outputs if path.exists()]
        if self.recipe.exists():
            self._refuse("config", _compared(self.record().recipe), _compared(recipe))
        elif taken:
            raise UserError(
                f"{taken[0]} exists, and no recipe.json says that skeljax made it. Choose another "
                "--workdir, so that it is not overwritten."
            )

    def begin(
        self, recipe: Recipe, data: dict[str, Any], source: Path | None, skeleton: Skeleton
    ) -> None:
        """Records the recipe and data, or checks them against those already there."""
        self.check(recipe)  # before the lock, which would leave its file in a stranger's folder
        with self.lock():
            self.check(recipe)
            record = {"format": FORMAT, "recipe": as_json(recipe), "data": data}
            if self.recipe.exists():
                self._refuse("source", self.record().data, data)
                if spec := self.run(recipe.runs[0].name).stored_spec():
                    self._refuse("skeleton", _shape(spec.shape.skeleton), _shape(skeleton))
                record = files.read_json(self.recipe)
            place = source and str(Path(source).absolute())
            files.write_json(self.recipe, record | {"source": place})

    def training_digests(self) -> set[str] | None:
        """Those of the clips that its models were trained on, or None if it has not kept them."""
        if not self._digests.is_file():
            return None
        return set(self._digests.read_text("ascii", "replace").split()) or None

    def keep_training_digests(self, digests: Iterable[str], origin: str = "") -> None:
        """Stores them, with those of the run or work directory that training starts from."""
        if not self._digests.exists():
            run = next(iter(fused_runs(origin))) if origin else None
            earlier = run and WorkDirectory(run.path.absolute().parent).training_digests()
            lines = (f"{digest}\n" for digest in sorted({*digests, *(earlier or ())}))
            files.write_bytes(self._digests, "".join(lines).encode())

    def stored_results(self) -> dict[str, Any]:
        """The content of results.json, or nothing where skeljax has not written one."""
        stored = files.read_json(self.results) if self.results.is_file() else {}
        return stored if isinstance(stored, dict) and {"runs", "recipe"} <= set(stored) else {}

    def scored_recipe(self) -> Recipe:
        """Its own recipe or, in the output of `evaluate`, that of the model which was scored."""
        if self.recipe.exists() or "evaluated" not in (stored := self.stored_results()):
            return self.record().recipe
        try:
            return recipe_from(stored["recipe"])
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{self.results}: not results that skeljax can read.") from error

    def stored_scores(self) -> dict[str, Scores]:
        """The scores of each run that has been scored."""
        runs = {run.name: self.run(run.name) for run in self.scored_recipe().runs}
        return {name: Scores.load(run.scores) for name, run in runs.items() if run.scores.is_file()}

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
        weights = workdir.record().recipe.fusions["fused"]
        return {workdir.run(name): weight for name, weight in weights.items() if weight}
    if (path / "model").is_dir() or (path / "metrics.jsonl").is_file():
        return {RunDirectory(path): 1.0}
    raise UserError(f"{path}: not a work directory, nor a run in one.")


def first_model(path: str | Path) -> Trained:
    """The run at `path`, or the first run of that work directory."""
    return next(iter(fused_runs(path))).load_model()


def load_scores(path: Path) -> Scores:
    """The scores in a file, of a run, or of the fusion in a work directory or an --output."""
    for file in (path, RunDirectory(path).scores):
        if file.is_file():
            return Scores.load(file)
    if (workdir := WorkDirectory(path)).results.is_file():
        weights = workdir.scored_recipe().fusions["fused"]
        runs = {workdir.run(name): weight for name, weight in weights.items() if weight}
    else:
        runs = fused_runs(path)
    for run in runs:
        if not run.scores.is_file():
            raise UserError(f"{run.path}: this run has no scores yet. Run `train` or `evaluate`.")
    return fuse({str(run.path): Scores.load(run.scores) for run in runs}, list(runs.values()))
