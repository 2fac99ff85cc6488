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
from skeljax.data.readers.arrays import clip_from_array
from skeljax.data.readers.recording import PIECE_FRAMES
from skeljax.errors import UserError, blaming
from skeljax.inference.inputs import Reader, clip_from_frame, require_axes
from skeljax.inference.segments import Segment, segments
from skeljax.inference.windows import Sliding, Stream, Window
from skeljax.models import scoring
from skeljax.runtime import caches, sharding
from skeljax.settings import Reading
from skeljax.settings.spec import Trained
from skeljax.skeleton import load_skeleton
from skeljax.storage.workdir import fused_runs

Layout = str | Path | None  # a built-in skeleton's name or a JSON file, for joints without names


@dataclasses.dataclass(frozen=True)
class Prediction:
    classes: tuple[str, ...] = dataclasses.field(repr=False)
    probabilities: Float[np.ndarray, " classes"] = dataclasses.field(repr=False)
    label: str
    probability: float

    def top(self, count: int = 5) -> dict[str, float]:
        """The likeliest classes, with their probabilities."""
        ranking = np.argsort(-self.probabilities, kind="stable")[:count]
        return {self.classes[index]: float(self.probabilities[index]) for index in ranking}


class Model:
    """One run, or several that are fused. It brings the preprocessing that it was trained with."""

    def __init__(
        self, runs: Mapping[str, Trained], weights: Sequence[float], dtype: Any = "float32"
    ):
        self.runs, self.weights, self._dtype = dict(runs), list(weights), dtype
        spec = next(iter(runs.values())).spec
        self.classes, self.shape, self.typical_frames = (
            spec.classes,
            spec.shape,
            spec.typical_frames,
        )
        self.reading: Reading = dataclasses.replace(spec.reading, dimensions=spec.shape.dimensions)

    @classmethod
    def load(cls, path: str | Path, dtype: Any = "float32") -> "Model":
        caches.cache_compilations()
        runs = fused_runs(path)
        return cls({run.path.name: run.load_model() for run in runs}, list(runs.values()), dtype)

    @functools.cached_property
    def _scorer(self) -> scoring.Scorer:
        return scoring.Scorer(self.runs, self._dtype)

    def predict(self, joints: Any, confidence: Any = None, skeleton: Layout = None) -> Prediction:
        """Classifies one clip: an array [T, V, C] or [M, T, V, C], a `Clip`, or a file's path."""
        return self.predict_many([self.clip(joints, confidence, skeleton)])[0]

    def predict_many(self, clips: Sequence[Any]) -> list[Prediction]:
        """Classifies clips of any lengths, in batches."""
        return [
            Prediction(self.classes, row, self.classes[row.argmax()], float(row.max()))
            for row in self.probabilities([self.clip(clip) for clip in clips])
        ]

    def stream(self, **options: Any) -> Stream:
        """A predictor that takes a frame at a time. The options are those of `Sliding.choose`."""
        sliding = Sliding.choose(self.typical_frames, **options)
        return Stream(self.probabilities, self.shape, self.classes, sliding)

    def windows(self, recording: Any, skeleton: Layout = None, **options: Any) -> Iterator[Window]:
        """The scores of a window that slides over a file, array, `Clip` or iterator of frames."""
        stream = self.stream(**options)
        for piece in self._pieces(recording, skeleton, stream.sliding):
            yield from stream.extend(piece)
        yield from stream.finish()

    def segments(
        self, recording: Any, skeleton: Layout = None, **options: Any
    ) -> Iterator[Segment]:
        """What happens when, in whatever `windows` takes."""
        sliding = Sliding.choose(self.typical_frames, **options)
        return segments(self.windows(recording, skeleton, **options), self.classes, sliding)

    def _pieces(self, recording: Any, skeleton: Layout, sliding: Sliding) -> Iterator[Clip]:
        if isinstance(recording, str | Path):
            reading = self.reading
            if sliding.per_person:
                reading = dataclasses.replace(reading, bodies="tracked", slots=sliding.people)
            if reading.bodies == "tracked" and Path(recording).suffix.lower() == ".skeleton":
                # NTU's tracking drops the empty frames, which would shift every later time.
                reading = dataclasses.replace(reading, bodies="energy")
            for piece in Reader(reading, self.shape.skeleton).told(skeleton).chunks(recording):
                yield self.conform(piece, str(recording))
        elif isinstance(recording, Iterator):
            layout = load_skeleton(skeleton) if skeleton else self.shape.skeleton
            shape = dataclasses.replace(self.shape, skeleton=layout)
            for frame in recording:
                yield self.conform(clip_from_frame(frame, None, shape), "The frame")
        else:
            clip = self._wrapped(recording, None, skeleton)
            for start in range(0, len(clip), PIECE_FRAMES):
                piece = clip.take(frames=slice(start, start + PIECE_FRAMES))
                yield self.conform(piece, "The recording")

    def clip(self, joints: Any, confidence: Any = None, skeleton: Layout = None) -> Clip:
        """Reads or wraps a clip that shows somebody, and puts it on the model's skeleton."""
        origin = str(joints) if isinstance(joints, str | Path) else "The clip"
        clip = self.conform(self._wrapped(joints, confidence, skeleton), origin)
        present = np.flatnonzero(clip.joints.any((1, 2, 3)))
        if not present.size:
            raise UserError(f"{origin}: nobody is seen in any frame, so there is nothing to name.")
        return clip if present[0] < self.shape.slots else clip.take(present)

    def _wrapped(self, joints: Any, confidence: Any, skeleton: Layout) -> Clip:
        if isinstance(joints, Clip):
            return joints
        if isinstance(joints, str | Path):
            return Reader(self.reading, self.shape.skeleton).told(skeleton).clip(joints)
        layout = load_skeleton(skeleton) if skeleton else self.shape.skeleton
        with blaming("The array"):
            return clip_from_array(joints, layout, confidence, self.shape.dimensions)

    def conform(self, clip: Clip, origin: str) -> Clip:
        """The clip on the model's skeleton; `origin` names it in errors."""
        require_axes(clip.joints.shape[-1], self.shape, origin)
        with blaming(origin):
            return clip.on(self.shape.skeleton)

    def probabilities(self, clips: Sequence[Clip]) -> Float[np.ndarray, "clips classes"]:
        """The fused probabilities of clips that are on the model's skeleton.

        Batches have one of two sizes and one length, so at most two programs are ever compiled.
        """
        size = sharding.round_up(1) if len(clips) == 1 else scoring.batch_size()
        parts = [np.zeros((0, len(self.classes)), np.float32)]
        for start in range(0, len(clips), size):
            some = clips[start : start + size]
            scores = self._scorer(self.shape.batch(some, size))
            fused = weighted_mean([scores[name] for name in self.runs], self.weights)
            parts.append(fused[: len(some)])
            if not np.isfinite(parts[-1]).all():
                raise UserError("The scores are not numbers. Are some coordinates far too large?")
        return np.concatenate(parts)
