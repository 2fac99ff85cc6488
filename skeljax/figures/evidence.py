"""What a work directory has to show: its results, its scores and, if they can be had, its clips."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skeljax.core import files
from skeljax.core.clip import Clip
from skeljax.core.scores import Scores, fuse
from skeljax.data.arrays import clips_from_batch
from skeljax.data.dataset import Dataset
from skeljax.errors import UserError
from skeljax.settings.spec import Trained
from skeljax.storage.workdir import WorkDirectory, load_scores
from skeljax.training import evaluation, results
from skeljax.training.trainer import identity

SAMPLE_CLIPS = 32


class NoClipsError(Exception):
    """The dataset is out of reach. The message says why, as a sentence for the page."""


class Evidence:
    def __init__(self, path: Path, source: Path | None = None):
        self.workdir, self._source = WorkDirectory(path), source
        self.record = self.workdir.record()
        self.recipe = self.record.recipe
        self.runs = {run.name: self.workdir.run(run.name) for run in self.recipe.runs}
        stored = self.workdir.results
        self.results = files.read_json(stored) if stored.is_file() else {}
        self.rows = results.rows(self.results) if self.results else {}
        self.scores = {
            name: Scores.load(run.scores) for name, run in self.runs.items() if run.scores.is_file()
        }
        fused = self.recipe.fusions["fused"]
        if len(fused) > 1 and set(fused) <= set(self.scores):
            self.scores["fused"] = load_scores(path)
        # The result that the page looks into: the fusion, or until then the last run.
        self.subject = next(reversed(self.scores), "")

    def baseline(self, against: str | None) -> tuple[str, Scores] | None:
        """What the result is compared with: a run here, a path, or else the first run."""
        name = against or next(iter(self.scores), "")
        if not against and name == self.subject:
            return None
        if not self.subject:
            raise UserError(f"{self.workdir.path} has no scores yet to compare with {against}.")
        if name not in self.scores and not Path(name).exists():
            raise UserError(
                f"--against={name}: no such run. Name one of {', '.join(self.scores)}, or give "
                "the path of another work directory, run or score file."
            )
        scores = self.scores.get(name) or load_scores(Path(name))
        fuse({name: scores, str(self.workdir.path): self.scores[self.subject]})  # the same clips?
        return name, scores

    def models(self, part: str) -> dict[str, Trained]:
        """The finished runs that have a `fisher` head, or the `connectivity` module."""
        return {
            run.name: self.runs[run.name].load_model()
            for run in self.recipe.runs
            if (vars(run) | vars(run.network))[part] and self.runs[run.name].model.is_dir()
        }

    def clips(self, ids: Sequence[str]) -> list[Clip]:
        dataset = self.dataset()
        place = {name: position for position, name in enumerate(dataset.ids)}
        if absent := [name for name in ids if name not in place]:
            raise NoClipsError(f"the dataset has no clip {absent[0]}.")
        batch = next(dataset.fetch([np.array([place[name] for name in ids])]))
        return clips_from_batch(batch, dataset.shape.skeleton)

    @functools.cached_property
    def sample(self) -> list[Clip]:
        """Test clips that show somebody, the same ones every time."""
        dataset = self.dataset()
        shown = dataset.test[dataset.bodies[dataset.test] > 0]
        return self.clips(dataset.ids[np.random.default_rng(0).permutation(shown)[:SAMPLE_CLIPS]])

    def dataset(self) -> Dataset:
        if isinstance(self._opened, str):
            raise NoClipsError(self._opened)
        return self._opened

    @functools.cached_property
    def _opened(self) -> Dataset | str:
        """The dataset, or why there is none. A --source that does not work is an error."""
        if self.recipe.dataset == "custom" and not (self._source or self.record.source):
            return "this model was trained from arrays, which a work directory does not keep."
        try:
            dataset = evaluation.stored_dataset(self.workdir, self._source)
            then = self.record.data
            if any(then.get(key, now) != now for key, now in identity(dataset).items()):
                place = self._source or self.record.source or dataset.name
                raise UserError(f"{place}: not the data that this model was trained with.")
            next(dataset.fetch([dataset.test[:1]]))
        except (UserError, OSError, ImportError) as error:
            if self._source:
                raise UserError(str(error)) from error
            return f"the clips could not be read. {error} If they have moved, give --source=PATH."
        return dataset
