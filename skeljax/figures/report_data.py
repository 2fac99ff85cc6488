"""What a report is drawn from: results, scores, models and, if they can be read, the clips."""

import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core.clip import Clip, joined
from skeljax.core.events import Timeline
from skeljax.core.scores import Scores
from skeljax.data import cleaning, video
from skeljax.data.arrays import clips_from_batch
from skeljax.data.dataset import Dataset
from skeljax.data.new_clips import NewClips
from skeljax.data.opening import find_corpus
from skeljax.data.untrimmed.sources import Source
from skeljax.errors import UserError, errors_at
from skeljax.figures.video import dataset_gifs
from skeljax.inference.evaluation import corpus_for
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec, Trained
from skeljax.storage.workdir import WorkDirectory, load_scores
from skeljax.training import evaluation, results
from skeljax.training.segment_results import Timelines
from skeljax.training.trainer import identity

SAMPLE_CLIPS = 32


class NoClipsError(Exception):
    """The clips cannot be read. The message says why, as a sentence for the page."""


class ReportData:
    """A work directory, or the output of `evaluate`.

    Args:
        path: That folder.
        source: Where its clips are, if they have moved.
        frames: Whether the page may show frames of their videos.
    """

    def __init__(self, path: Path, source: Path | None = None, frames: bool = False):
        folder, self._source = WorkDirectory(path), source
        self.path, self.recipe, self.results = path, folder.scored_recipe(), folder.stored_results()
        self._frames = frames
        self._read: dict[Callable, Any] = {}
        self.evaluated = self.results.get("evaluated", {})
        # It holds the models and their logs, and may be gone if it is another folder.
        is_own = folder.recipe.exists()
        self.workdir = folder if is_own else WorkDirectory(self.evaluated["workdir"])
        self.record = self.workdir.begun()
        self.timelines = Timelines.load(folder.run(self.recipe.runs[0].name).path)
        self.scores = results.with_fusions(self.recipe, folder.stored_scores())
        if len(self.recipe.fusions["fused"]) == 1:  # It only repeats that run.
            self.scores.pop("fused", None)
        # The page looks most closely at the fusion or, until there is one, at the last run.
        self.main = "fused" if "fused" in self.scores else next(reversed(self.scores), "")
        if frames and (self.timelines or not self._may_be_videos()):
            raise UserError(
                "--frames is for a model of clips that was scored on videos. Leave it out."
            )

    def _may_be_videos(self) -> bool:
        return bool(self.evaluated.get("new_clips") or (self.spec and self.spec.estimator))

    def on_frames(self, ids: Sequence[str]) -> dict[str, bytes]:
        """If frames were asked for, a GIF of each of these clips that is from a video."""
        if not self._frames or not self.spec:
            return {}
        options = self.evaluated.get("options", {})
        given = {name: value for name, value in options.items() if name in video.SETTINGS}
        reading = self.spec.reading if self.evaluated.get("new_clips") else self.recipe.reading
        reading = video.overridden(reading, **given)
        return self._opened(lambda source: dataset_gifs(source, reading, ids) if source else {})

    def called(self, name: str) -> str:
        """A run or a fusion, as a sentence names it."""
        if name == "fused":
            return "the fused model"
        return f"the fusion {name}" if name in self.recipe.fusions else f"the run {name}"

    @functools.cached_property
    def spec(self) -> Spec | None:
        """That of the first run, once it has stored anything."""
        return self.workdir.run(self.recipe.runs[0].name).stored_spec()

    def baseline(self, against: str | None) -> tuple[str, Scores] | None:
        """What the main result is compared with: a run here, a path, or else the first run."""
        name = against or next(iter(self.scores), "")
        if not against and name == self.main:
            return None
        if not self.main:
            raise UserError(f"{self.path} has no scores yet to compare with {against}.")
        if name not in self.scores and not Path(name).exists():
            raise UserError(
                f"--against={name}: no such run. Name one of {', '.join(self.scores)}, or give "
                "the path of another work directory, run or score file."
            )
        return name, self.scores.get(name) or load_scores(Path(name))

    def models(self, wanted: Callable[[Run], object]) -> dict[str, Trained]:
        """The finished runs for which `wanted` is true."""
        runs = {run.name: self.workdir.run(run.name) for run in self.recipe.runs if wanted(run)}
        return {name: run.load_model() for name, run in runs.items() if run.model.is_dir()}

    def clips(self, ids: Sequence[str]) -> list[Clip]:
        dataset = self.dataset()
        place = {name: position for position, name in enumerate(dataset.ids)}
        if absent := [name for name in ids if name not in place]:
            raise NoClipsError(f"The dataset has no clip {absent[0]}.")
        batch = next(dataset.fetch([np.array([place[name] for name in ids])]))
        return clips_from_batch(batch, dataset.shape.skeleton)

    def stretch(self, timeline: Timeline, start: int, end: int) -> Clip:
        """Those frames of a scored recording, read again from its source."""
        source = self.recordings().get(timeline.recording)
        if not source or not self.spec:
            raise NoClipsError(f"The data has no recording {timeline.recording}.")
        low, high, parts = timeline.number(start), timeline.number(end), []
        with errors_at(source.origin):
            for piece in itertools.takewhile(lambda piece: piece.start < high, source.read()):
                numbers = np.round(piece.start + piece.step * np.arange(len(piece)))
                if (inside := (low <= numbers) & (numbers < high)).any():
                    parts.append(piece.take(frames=inside))
        if not parts:
            raise NoClipsError(f"The recording {timeline.recording} has changed.")
        return cleaning.clean(joined(parts), self.spec.reading, in_place=True).clip

    @functools.cached_property
    def sample(self) -> list[Clip]:
        """Test clips that show somebody, the same ones every time."""
        dataset = self.dataset()
        shown = dataset.test[dataset.bodies[dataset.test] > 0]
        return self.clips(dataset.ids[np.random.default_rng(0).permutation(shown)[:SAMPLE_CLIPS]])

    def dataset(self) -> Dataset:
        return self._opened(self._dataset)

    def recordings(self) -> dict[str, Source]:
        return self._opened(self._recordings)

    def _opened(self, read: Callable[[Path | None], Any]) -> Any:
        """What `read` gives for the source, once. A --source that does not work is an error."""
        if not self.record:
            raise NoClipsError(f"The model is no longer in {self.workdir.path}.")
        place = self._source or self.evaluated.get("source") or self.record.source
        if self.recipe.dataset == "custom" and not place:
            raise NoClipsError(
                "The model was trained from arrays, which a work directory does not keep."
            )
        if read not in self._read:
            try:
                self._read[read] = read(Path(place) if place else None)
            except (UserError, OSError, ImportError) as error:
                if self._source:
                    raise UserError(str(error)) from error
                self._read[read] = NoClipsError(
                    f"They could not be read. {error} If they have moved, give --source=PATH."
                )
        if isinstance(self._read[read], NoClipsError):
            raise self._read[read]
        return self._read[read]

    def _dataset(self, source: Path | None) -> Dataset:
        assert self.record is not None
        if source and self.spec and self.evaluated.get("new_clips"):
            dataset = NewClips(source, self.spec, self.evaluated["options"]).dataset()
        else:
            dataset = evaluation.stored_dataset(self.workdir, source)
        then = self.evaluated.get("data", self.record.data)
        if any(then.get(key, now) != now for key, now in identity(dataset).items()):
            use = "scored on" if self.evaluated else "trained with"
            raise UserError(f"{source or dataset.name}: not the data that this model was {use}.")
        next(dataset.fetch([dataset.test[:1]]))
        return dataset

    def _recordings(self, source: Path | None) -> dict[str, Source]:
        if "options" in self.evaluated and self.spec:
            corpus = corpus_for(self.workdir, self.spec, source, self.evaluated["options"])
        else:
            self._dataset(source)  # It refuses other data.
            corpus = find_corpus(self.recipe.dataset, source, self.recipe.reading)
        return {each.id: each for each in corpus.list_sources()}
