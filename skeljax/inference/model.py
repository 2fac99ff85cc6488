"""A trained model, ready to predict."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.core.scores import weighted_mean
from skeljax.data.conforming import Conformed, Conformer, Conventions
from skeljax.data.readers.arrays import chosen_bodies, clip_from_array
from skeljax.data.readers.recording import PIECE_FRAMES
from skeljax.errors import UserError, errors_at
from skeljax.inference import examples as stored
from skeljax.inference.explanation import Reason, reasons
from skeljax.inference.inputs import Reader
from skeljax.inference.segments import Segment, segments
from skeljax.inference.summary import Tally, summary
from skeljax.inference.windows import Sliding, Stream, Window
from skeljax.models import scoring
from skeljax.runtime.cores import prefetched
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Reading
from skeljax.settings.spec import Trained
from skeljax.skeleton import Skeleton, load_skeleton
from skeljax.storage.examples import Examples
from skeljax.storage.workdir import fused_runs

Layout = str | Path | None  # a built-in skeleton's name or a JSON file, for joints without names


@dataclasses.dataclass(frozen=True)
class Prediction:
    classes: tuple[str, ...] = dataclasses.field(repr=False)
    probabilities: Float[np.ndarray, " classes"] = dataclasses.field(repr=False)
    label: str
    probability: float
    repairs: dict[str, int] = dataclasses.field(default_factory=dict)  # flaws removed, by kind
    notes: tuple[str, ...] = ()  # what else was done to the clip: its axes, its layout
    # Above 1 for a clip that is unlike the training clips. None if the model has not kept those.
    unfamiliarity: float | None = None

    @property
    def familiar(self) -> bool | None:
        """False for a clip that is unlike the training clips. None if the model cannot tell."""
        return None if self.unfamiliarity is None else self.unfamiliarity <= 1

    def top(self, count: int = 5) -> dict[str, float]:
        """The likeliest classes, with their probabilities."""
        ranking = np.argsort(-self.probabilities, kind="stable")[:count]
        return {self.classes[index]: float(self.probabilities[index]) for index in ranking}


class Model:
    """One run, or several that are fused. It brings the preprocessing that it was trained with."""

    def __init__(
        self,
        runs: Mapping[str, Trained],
        weights: Sequence[float],
        dtype: Any = "float32",
        examples: Mapping[str, Examples] | None = None,
    ):
        self.runs, self.weights, self._dtype = dict(runs), list(weights), dtype
        self.examples = dict(examples or {})  # of the runs that have kept their training clips
        fishers = (name for name, run in runs.items() if run.spec.fisher)
        self._embedded = [*self.examples, *fishers, *runs][0]
        spec = next(iter(runs.values())).spec
        self.classes, self.shape, self.typical_frames = (
            spec.classes,
            spec.shape,
            spec.typical_frames,
        )
        # The frame rate of the training files says nothing of a new recording's.
        self.reading: Reading = dataclasses.replace(
            spec.reading, dimensions=spec.shape.dimensions, fps=0.0
        )
        self.conformer = Conformer(spec)

    @classmethod
    def load(cls, path: str | Path, dtype: Any = "float32") -> "Model":
        runs = fused_runs(path)
        models = {run.path.name: run.load_model() for run in runs}
        examples = {run.path.name: kept for run in runs if (kept := Examples.load(run.path))}
        return cls(models, list(runs.values()), dtype, examples)

    @functools.cached_property
    def _scorer(self) -> scoring.Scorer:
        return scoring.Scorer(self.runs, Hardware.here(), self._dtype)

    @functools.cached_property
    def _embedder(self) -> scoring.Scorer:
        embedded = {self._embedded, *self.examples}
        return scoring.Scorer(self.runs, Hardware.here(), self._dtype, embedded)

    def predict(
        self, joints: Any, confidence: Any = None, skeleton: Layout = None, **conventions: Any
    ) -> Prediction:
        """Classifies one clip.

        Args:
            joints: An array [T, V, C] or [M, T, V, C], a `Clip`, or a file's path.
            confidence: That of each joint, if it is not the last of the array's values.
            skeleton: The layout of joints that have no names, if it is not the model's.
            **conventions: `up`, `axes`, `scale`, `repair` and `check`, as in `Conventions`.
        """
        return self.predictions([self._conformed(joints, confidence, skeleton, conventions)])[0]

    def predict_many(
        self, clips: Sequence[Any], skeleton: Layout = None, **conventions: Any
    ) -> list[Prediction]:
        """Classifies clips of any lengths, in batches. The options are those of `predict`."""
        return self.predictions(self._all_conformed(clips, skeleton, conventions))

    def embed(
        self, clips: Sequence[Any], skeleton: Layout = None, **conventions: Any
    ) -> Float[np.ndarray, "clips features"]:
        """The clips' Fisher vectors, or else pooled features. The options are as for `predict`."""
        return self._vectors(clips, skeleton, conventions)[self._embedded]

    def nearest(
        self, clip: Any, count: int = 5, skeleton: Layout = None, **conventions: Any
    ) -> list[stored.Neighbour]:
        """The `count` training clips that are most like a clip, the nearest first."""
        examples = stored.required(self.examples)[self._embedded]
        (vector,) = self.embed([clip], skeleton, **conventions)
        return stored.nearest(examples, self.classes, vector, count)

    def with_class(
        self,
        name: str,
        clips: Sequence[Any],
        workdir: str | Path | None = None,
        skeleton: Layout = None,
        **conventions: Any,
    ) -> "Model":
        """A new model that also knows the class `name`, from a few `clips` of it.

        It consists of this one's closed-form runs, solved again, and is stored in `workdir` if
        that is given. The other options are those of `predict`.
        """
        examples = stored.required(self.examples)
        vectors = self._vectors(clips, skeleton, conventions)
        new = {
            run: stored.with_class(self.runs[run], kept, str(name), vectors[run])
            for run, kept in examples.items()
        }
        weights = {run: w for run, w in zip(self.runs, self.weights, strict=True) if run in new}
        if workdir is not None:
            stored.save(workdir, new, weights)
        runs = {run: model for run, (model, _) in new.items()}
        examples = {run: kept for run, (_, kept) in new.items()}
        return Model(runs, list(weights.values()), self._dtype, examples)

    def explain(self, clip: Any, skeleton: Layout = None, **conventions: Any) -> list[Reason]:
        """The parts and moments of `self.clip(clip)`, by how much the answer depends on them."""
        return reasons(self.clip(clip, None, skeleton, **conventions), self.probabilities)

    def clip(
        self, joints: Any, confidence: Any = None, skeleton: Layout = None, **conventions: Any
    ) -> Clip:
        """What `predict` scores: the clip repaired, and on the model's axes and skeleton."""
        return self._conformed(joints, confidence, skeleton, conventions).clip

    def attempts(
        self, clips: Sequence[Any], skeleton: Layout = None, **conventions: Any
    ) -> Iterator[Prediction | UserError]:
        """Like `predict_many`, but a bad clip gives its error, and the others their predictions.

        One batch is read while the one before it is scored.
        """

        def read(clip: Any) -> Conformed | UserError:
            try:
                return self._conformed(clip, None, skeleton, conventions)
            except UserError as error:
                return error

        Reader(self.reading).extract(clips)
        size = scoring.batch_size(self._scorer.hardware)
        batches = ([*map(read, clips[at : at + size])] for at in range(0, len(clips), size))
        for batch in prefetched(batches):
            scored = iter(self._scored([each for each in batch if isinstance(each, Conformed)]))
            yield from (next(scored) if isinstance(each, Conformed) else each for each in batch)

    def _scored(self, clips: Sequence[Conformed]) -> Sequence[Prediction | UserError]:
        try:
            return self.predictions(clips)
        except UserError as error:  # Only scoring them apart tells which is at fault.
            return [error] if len(clips) == 1 else [self._scored([each])[0] for each in clips]

    def predictions(self, clips: Sequence[Conformed]) -> list[Prediction]:
        """Classifies clips that `self.conformer` has given."""
        rows, doubts = self._judged([each.clip for each in clips])
        return [
            Prediction(
                self.classes,
                row,
                self.classes[row.argmax()],
                float(row.max()),
                each.repairs,
                each.notes,
                doubt,
            )
            for row, each, doubt in zip(rows, clips, doubts, strict=True)
        ]

    def _judged(self, clips: Sequence[Clip]) -> tuple[Any, Sequence[float | None]]:
        """Each clip's probabilities and unfamiliarity, from one pass."""
        if not self.examples:
            return self.probabilities(clips), [None] * len(clips)
        name, rows, doubts = self._embedded, [], []
        for scores in self._batches(clips, self._embedder):
            rows += list(self._fused(scores))
            vectors = scores[f"{name}/vectors"]
            doubts += stored.relative_unfamiliarity(self.runs[name], self.examples[name], vectors)
        return rows, doubts

    def stream(self, skeleton: Layout = None, fps: float | None = None, **options: Any) -> Stream:
        """A predictor that takes a frame at a time.

        Args:
            skeleton: The layout of the frames, if it is not the model's.
            fps: The frame rate, which gives times in seconds as well.
            **options: Those of `Sliding.choose` and of `Conventions`.
        """
        stated = Conventions.taken_from(options)
        sliding = Sliding.choose(self.typical_frames, **options)
        shape = dataclasses.replace(self.shape, skeleton=self._layout(skeleton))
        return Stream(self.probabilities, self.conformer, shape, sliding, stated, fps)

    def windows(self, recording: Any, skeleton: Layout = None, **options: Any) -> Iterator[Window]:
        """The scores of a window that slides over a file, array, `Clip` or iterator of frames.

        The options are those of `stream`.
        """
        stream = self.stream(skeleton, **_at_its_word(recording, options))
        if isinstance(recording, Iterator):
            for frame in recording:
                yield from stream.push(frame)
        else:
            for piece in self._pieces(recording, skeleton, stream.sliding):
                yield from stream.extend(piece, _origin(recording, "The recording"))
        yield from stream.finish()

    def segments(
        self, recording: Any, skeleton: Layout = None, **options: Any
    ) -> Iterator[Segment]:
        """What happens when, in whatever `windows` takes."""
        sliding = self.stream(skeleton, **options).sliding
        return segments(self.windows(recording, skeleton, **options), self.classes, sliding)

    def summary(self, recording: Any, skeleton: Layout = None, **options: Any) -> list[Tally]:
        """How often and for how long each action happens, by what `segments` finds."""
        return summary(self.segments(recording, skeleton, **options), self.classes)

    def _pieces(self, recording: Any, skeleton: Layout, sliding: Sliding) -> Iterator[Clip]:
        if isinstance(recording, str | Path):
            reading = self.reading
            if sliding.per_person:
                people: dict[str, Any] = dict.fromkeys(("slots", "pose_people"), sliding.people)
                reading = dataclasses.replace(reading, bodies="tracked", **people)
            yield from (
                Reader(reading, self.shape.skeleton).with_skeleton(skeleton).chunks(recording)
            )
            return
        clip = recording
        if not isinstance(clip, Clip):
            with errors_at("The array"):
                clip = clip_from_array(clip, self._layout(skeleton), None, self.shape.dimensions)
        for start in range(0, len(clip), PIECE_FRAMES):
            yield clip.take(frames=slice(start, start + PIECE_FRAMES))

    def _conformed(
        self,
        joints: Any,
        confidence: Any,
        skeleton: Layout,
        conventions: Mapping[str, Any],
        name: str = "The clip",
    ) -> Conformed:
        stated, clip = Conventions(**_at_its_word(joints, conventions)), joints
        if isinstance(joints, str | Path):
            clip = Reader(self.reading, self.shape.skeleton).with_skeleton(skeleton).clip(joints)
        with errors_at(_origin(joints, name)):
            if not isinstance(clip, Clip):
                clip = clip_from_array(
                    clip, self._layout(skeleton), confidence, self.shape.dimensions
                )
                clip = chosen_bodies(clip, self.reading)
            return self.conformer.somebody(clip, stated)

    def _all_conformed(
        self, clips: Sequence[Any], skeleton: Layout, conventions: Mapping[str, Any]
    ) -> list[Conformed]:
        Reader(self.reading).extract(clips)
        return [
            self._conformed(clip, None, skeleton, conventions, f"Clip {index}")
            for index, clip in enumerate(clips)
        ]

    def _vectors(
        self, clips: Sequence[Any], skeleton: Layout, conventions: Mapping[str, Any]
    ) -> dict[str, np.ndarray]:
        if self.conformer.spec.segmentation:
            raise UserError("This model labels every frame, and has no vector for a whole clip.")
        if isinstance(clips, str | Path) or not len(clips):
            raise UserError("Give a list of at least one clip.")
        conformed = [each.clip for each in self._all_conformed(clips, skeleton, conventions)]
        parts = list(self._batches(conformed, self._embedder))
        return {
            run: np.concatenate([part[f"{run}/vectors"] for part in parts])
            for run in {self._embedded, *self.examples}
        }

    def _layout(self, skeleton: Layout) -> Skeleton:
        return load_skeleton(skeleton) if skeleton else self.shape.skeleton

    def probabilities(self, clips: Sequence[Clip]) -> Float[np.ndarray, "clips classes"]:
        """The fused probabilities of clips that are on the model's skeleton."""
        parts = map(self._fused, self._batches(clips, self._scorer))
        return np.concatenate([np.zeros((0, len(self.classes)), np.float32), *parts])

    def _fused(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        return weighted_mean([scores[name] for name in self.runs], self.weights)

    def _batches(
        self, clips: Sequence[Clip], scorer: scoring.Scorer
    ) -> Iterator[dict[str, np.ndarray]]:
        """Batches have one length and one of a few sizes, so only a few programs are compiled."""
        size = scoring.batch_size(scorer.hardware, len(clips))
        for start in range(0, len(clips), size):
            some = clips[start : start + size]
            scores = scorer(self.shape.batch(some, size))
            scores = {name: rows[: len(some)] for name, rows in scores.items()}
            if not all(np.isfinite(rows).all() for rows in scores.values()):
                raise UserError("The scores are not numbers. Are some coordinates far too large?")
            yield scores


def _origin(given: Any, otherwise: str) -> str:
    return str(given) if isinstance(given, str | Path) else otherwise


def _at_its_word(given: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A `Clip` may be the model's own, to which the settings of training must not apply twice."""
    return {**({"up": "", "scale": 1.0} if isinstance(given, Clip) else {}), **options}
