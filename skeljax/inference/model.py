"""A trained model, ready to predict."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax import runtime, sharding
from skeljax.clip import Clip
from skeljax.data.readers import read_clip
from skeljax.data.readers.arrays import clip_from_array
from skeljax.errors import UserError
from skeljax.models import scoring
from skeljax.scores import weighted_mean
from skeljax.settings import Reading
from skeljax.spec import Trained
from skeljax.training.workdir import fused_runs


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
        self.classes, self.shape = spec.classes, spec.shape
        self.reading: Reading = dataclasses.replace(spec.reading, dimensions=spec.shape.dimensions)

    @classmethod
    def load(cls, path: str | Path, dtype: Any = "float32") -> "Model":
        runtime.cache_compilations()
        runs = fused_runs(path)
        return cls({run.path.name: run.load_model() for run in runs}, list(runs.values()), dtype)

    @functools.cached_property
    def _scorer(self) -> scoring.Scorer:
        return scoring.Scorer(self.runs, self._dtype)

    def predict(self, joints: Any, confidence: Any = None) -> Prediction:
        """Classifies one clip: an array [T, V, C] or [M, T, V, C], a `Clip`, or a file's path."""
        return self.predict_many([self.clip(joints, confidence)])[0]

    def predict_many(self, clips: Sequence[Any]) -> list[Prediction]:
        """Classifies clips of any lengths, in batches."""
        return [
            Prediction(self.classes, row, self.classes[row.argmax()], float(row.max()))
            for row in self.probabilities([self.clip(clip) for clip in clips])
        ]

    def clip(self, joints: Any, confidence: Any = None) -> Clip:
        """Reads or wraps a clip and puts it on the model's skeleton."""
        skeleton, origin = self.shape.skeleton, "The clip"
        if isinstance(joints, str | Path):
            clip, origin = read_clip(joints, self.reading, skeleton), str(joints)
        elif isinstance(joints, Clip):
            clip = joints
        else:
            clip = clip_from_array(joints, skeleton, confidence, self.shape.dimensions)
        return self.conform(clip, origin)

    def conform(self, clip: Clip, origin: str) -> Clip:
        """The clip on the model's skeleton; `origin` names it in errors."""
        if (axes := clip.joints.shape[-1]) != self.shape.dimensions:
            raise UserError(f"{origin} is {axes}-D, but the model takes {self.shape.dimensions}-D.")
        try:
            return clip.on(self.shape.skeleton)
        except UserError as error:
            raise UserError(f"{origin}: {error}") from error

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
        return np.concatenate(parts)
