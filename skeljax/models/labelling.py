"""Labels a recording's frames as they arrive. Validation, files and live streams all use this.

Each block of frames is scored in a window of its own, with the frames before it and a few after.
So the scores do not depend on how the frames arrive, and memory does not grow with their number.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from skeljax.core.clip import Clip, joined
from skeljax.data.untrimmed.dataset import focused
from skeljax.data.untrimmed.store import BLOCK
from skeljax.errors import UserError
from skeljax.models import scoring
from skeljax.models.decoding import Decoding
from skeljax.models.frame_head import by_class
from skeljax.runtime import hosts
from skeljax.runtime.hardware import Hardware
from skeljax.settings.spec import Spec, Trained

MOST_PACE = 16  # the factor by which a frame rate may differ from that of training


class Framing(NamedTuple):
    """A window's lengths: the block that it labels, and the frames of context on either side."""

    before: int
    block: int
    after: int

    @classmethod
    def of(cls, spec: Spec, pace: float = 1) -> "Framing":
        """`pace` is the recording's frame rate over that of training."""
        assert spec.segmentation is not None
        after = spec.segmentation.lookahead
        block, after = max(round(pace * BLOCK), 1), round(pace * after)
        return cls(max(round(pace * spec.inputs.frames) - block - after, 0), block, after)


class Labels(NamedTuple):
    """The final scores and labels of some consecutive frames."""

    start: int  # the place of the first frame in the recording
    probabilities: Float[np.ndarray, "people T classes"]  # all zero where nobody is seen
    active: Bool[np.ndarray, "people T classes"]


class WindowScorer:
    """The probabilities of each frame of windows that are equally long."""

    def __init__(self, model: Trained, hardware: Hardware, precision: Any = "float32"):
        self.model, self._scorer = model, scoring.Scorer({"": model}, hardware, precision)

    def __call__(self, windows: Sequence[Clip]) -> Float[np.ndarray, "windows T classes"]:
        spec, frames = self.model.spec, len(windows[0])
        shape = dataclasses.replace(spec.shape, max_frames=frames)
        size = scoring.batch_size(self._scorer.hardware, len(windows))
        batches = (
            shape.batch(windows[at : at + size], size) for at in range(0, len(windows), size)
        )
        parts = [self._scorer(jax.tree.map(hosts.own_part, batch))[""] for batch in batches]
        scores = by_class(np.concatenate(parts)[: len(windows)])
        if not np.isfinite(scores).all():
            raise UserError("The scores are not numbers. Are some coordinates far too large?")
        return scores[:, ((np.arange(frames) + 0.5) * spec.inputs.frames / frames).astype(int)]


class Labeller:
    """Follows one recording, whose frames are on the model's skeleton and axes.

    Args:
        score: The model.
        rate: The recording's frames a second, or 0 if that is not known.
        people: The rows to label. None stands for everybody together.
        threshold: In place of the model's own.
    """

    def __init__(
        self,
        score: WindowScorer,
        rate: float,
        people: Sequence[int | None],
        threshold: float | None = None,
    ):
        spec, weights = score.model
        assert spec.segmentation is not None
        self._score, self._people, self._settings = score, people, spec.segmentation
        pace = rate / self._settings.fps if rate and self._settings.fps else 1
        if not 1 / MOST_PACE <= pace <= MOST_PACE:
            raise UserError(
                f"it has {rate:g} frames a second, and the model was trained on "
                f"{self._settings.fps:g}, which is too far from that. Check --fps."
            )
        self._framing, self._decoding = Framing.of(spec, pace), Decoding.of(weights, pace)
        if threshold is not None:
            self._decoding = dataclasses.replace(self._decoding, threshold=threshold)
        self._poses = [self.nobody(self._framing.before)]  # from the next window's start on
        self._scores = np.zeros((len(people), 0, len(spec.classes)), np.float32)  # the latest
        self._frames = self._scored = self._given = 0

    @property
    def delay(self) -> int:
        """The most frames that follow a frame before it is labelled, if they come in blocks."""
        _, block, after = self._framing
        waiting = BLOCK - math.gcd(BLOCK, block, after)
        return block - 1 + after + waiting + self._decoding.reach

    def extend(self, clips: Sequence[Clip]) -> Labels:
        """Takes the next frames, and gives the labels that no later frame can change."""
        self._poses += clips
        self._frames += sum(map(len, clips))
        ready = self._frames - self._framing.after - self._scored
        self._score_blocks(ready // self._framing.block)
        return self._labels(self._scored - self._decoding.reach)

    def finish(self) -> Labels:
        """The labels of the remaining frames."""
        self._poses.append(self.nobody(self._framing.block + self._framing.after))
        self._score_blocks(math.ceil((self._frames - self._scored) / self._framing.block))
        return self._labels(self._frames)

    def _score_blocks(self, count: int) -> None:
        if count <= 0:
            return
        (before, block, _), window, poses = self._framing, sum(self._framing), joined(self._poses)
        scores = np.zeros((len(self._people), count, block, self._scores.shape[2]), np.float32)
        shown = {}
        for index in range(count):
            whole = poses.take(frames=slice(index * block, index * block + window))
            for row, person in enumerate(self._people):
                clip = focused(whole, person)
                own = clip.joints[: self._score.model.spec.shape.slots if person is None else 1]
                if (seen := own[:, before : before + block].any((0, 2, 3))).any():
                    is_alone = person is not None and not self._settings.by_person
                    shown[row, index] = clip.take(slice(1)) if is_alone else clip
                    scores[row, index, seen] = 1
        if shown:
            rows, indices = zip(*shown, strict=True)
            scores[rows, indices] *= self._score([*shown.values()])[:, before : before + block]
        by_frame = scores.reshape(len(scores), count * block, -1)
        self._scores = np.concatenate([self._scores, by_frame], 1)
        self._poses = [poses.take(frames=slice(count * block, None))]
        self._scored += count * block

    def _labels(self, end: int) -> Labels:
        start, first = self._given, self._scored - self._scores.shape[1]
        self._given = max(end, start)
        wanted = np.s_[:, start - first : self._given - first]
        scores = self._scores
        active = self._decoding(scores, self._settings.overlapping) if end > start else scores > 0
        self._scores = scores[:, max(self._given - self._decoding.reach - first, 0) :]
        return Labels(start, scores[wanted], active[wanted])

    def nobody(self, frames: int) -> Clip:
        """So many empty frames."""
        shape = self._score.model.spec.shape
        return Clip(np.zeros((1, frames, len(shape.skeleton), shape.dimensions)), shape.skeleton)
