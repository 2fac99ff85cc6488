"""Clips as readers give them, and batches as models take them.

A joint that was not seen has all its coordinates at zero. So has every joint of an absent body.
"""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from skeljax.errors import UserError
from skeljax.skeleton import Skeleton


@dataclasses.dataclass(frozen=True)
class Clip:
    """One recording at its true length. Bodies are in order of importance.

    The fields from `up` on are what the file states. Frame `i` of the clip is the file's frame
    `start + i * step`, and that number divided by `fps` is its time in seconds.
    """

    joints: Float[np.ndarray, "M T V C"]
    skeleton: Skeleton
    confidence: Float[np.ndarray, "M T V"] | None = None
    up: str = ""  # the axis that points up, such as "y", "-y" or "z"; "" if it is not stated
    fps: float = 0.0  # the file's frame numbers per second; 0 if unknown
    start: float = 0  # the file's number of the first frame
    step: float = 1  # 5 if the file holds only every fifth frame
    estimator: str = ""  # what found the poses, if the file is a video

    def __post_init__(self) -> None:
        """Stores float32, and turns joints that are not finite into unseen ones."""
        with np.errstate(over="ignore"):
            joints = np.asarray(self.joints, np.float32)
        if joints.ndim != 4 or joints.shape[2:] not in [(len(self.skeleton), c) for c in (2, 3)]:
            raise UserError(
                f"joints of shape {joints.shape} are not [bodies, frames, {len(self.skeleton)}, "
                f"2 or 3], as the skeleton {self.skeleton.name} needs."
            )
        if not np.isfinite(joints).all():
            joints = np.where(np.isfinite(joints).all(-1, keepdims=True), joints, np.float32(0))
        object.__setattr__(self, "joints", joints)
        if self.confidence is not None:
            confidence = np.asarray(self.confidence, np.float32)
            if confidence.shape != joints.shape[:3]:
                raise UserError(
                    f"confidence of shape {confidence.shape} does not fit joints of {joints.shape}."
                )
            # Reducing a short last axis is slow.
            usable = np.isfinite(confidence) & np.moveaxis(joints, -1, 0).copy().any(0)
            object.__setattr__(self, "confidence", np.where(usable, confidence, np.float32(0)))

    def __len__(self) -> int:
        return self.joints.shape[1]

    @property
    def digest(self) -> str:
        """Equal for clips with equal values."""
        digest = hashlib.sha256(repr(self.joints.shape).encode() + self.joints.tobytes())
        digest.update(b"" if self.confidence is None else self.confidence.tobytes())
        return digest.hexdigest()[:24]

    def take(self, bodies: Any = slice(None), frames: Any = slice(None)) -> "Clip":
        """Some of the bodies and frames, each given as a slice or as indices.

        `start` and `step` follow, so that the first and the last frame keep their numbers.
        """
        confidence = None if self.confidence is None else self.confidence[bodies][:, frames]
        places = np.arange(len(self))[frames].tolist() or [0]
        spacing = (places[-1] - places[0]) / (len(places) - 1) if places[-1] > places[0] else 1
        return dataclasses.replace(
            self,
            joints=self.joints[bodies][:, frames],
            confidence=confidence,
            start=self.start + places[0] * self.step,
            step=self.step if spacing == 1 else self.step * spacing,
        )

    def thinned(self, frames: int) -> "Clip":
        """At most that many frames, evenly spaced."""
        if len(self) <= frames:
            return self
        return self.take(frames=np.linspace(0, len(self) - 1, frames).round().astype(int))

    def within(self, slots: int, frames: int) -> "Clip":
        """The clip as a dataset keeps it: within these limits, and without empty last slots."""
        clip = self.take(slice(slots)).thinned(frames)
        return clip.take(slice(np.flatnonzero(clip.joints.any((1, 2, 3))).max(initial=0) + 1))

    def on(self, skeleton: Skeleton) -> "Clip":
        """The clip in another layout. Joints map by name; those that it lacks are unseen."""
        if skeleton.joints == self.skeleton.joints:
            return dataclasses.replace(self, skeleton=skeleton)
        place = {joint: index for index, joint in enumerate(self.skeleton.joints)}
        source = np.array([place.get(joint, -1) for joint in skeleton.joints])
        if 2 * (source >= 0).sum() < len(skeleton):
            raise UserError(
                f"its skeleton, {self.skeleton.name}, has only {(source >= 0).sum()} of the "
                f"{len(skeleton)} joints of {skeleton.name}."
            )
        joints = np.where(source[:, None] >= 0, self.joints[:, :, source], 0)
        confidence = None if self.confidence is None else self.confidence[:, :, source]
        return dataclasses.replace(self, joints=joints, skeleton=skeleton, confidence=confidence)


def joined(pieces: Sequence[Clip]) -> Clip:
    """Consecutive clips as one. Bodies that a piece lacks are absent there."""
    first = pieces[0]
    scored = any(piece.confidence is not None for piece in pieces)
    slots = max(len(piece.joints) for piece in pieces)
    shape = ClipShape(first.skeleton, first.joints.shape[-1], scored, slots, 0)
    batches = [dataclasses.replace(shape, max_frames=len(piece)).batch([piece]) for piece in pieces]
    joints = np.concatenate([batch.joints[0] for batch in batches], 1)
    scores = [batch.confidence[0] for batch in batches if batch.confidence is not None]
    confidence = np.concatenate(scores, 1) if scored else None
    return dataclasses.replace(first, joints=joints, confidence=confidence)


class Batch(NamedTuple):
    """Clips padded with zeros to one shape, as NumPy or JAX arrays."""

    joints: Float[Any, "B M T V C"]
    confidence: Float[Any, "B M T V"] | None
    length: Any  # int32 [B]: the true number of frames


@dataclasses.dataclass(frozen=True)
class ClipShape:
    """What a dataset gives and a model takes."""

    skeleton: Skeleton
    dimensions: int  # 2 or 3
    has_confidence: bool
    slots: int  # bodies in a batch; a clip's further bodies are left out
    max_frames: int  # frames in a batch; a longer clip is thinned

    def batch(self, clips: Sequence[Clip], size: int = 0) -> Batch:
        """Pads clips of this skeleton, and adds empty ones up to `size`.

        Where a clip has no confidence, its seen joints get 1.
        """
        shape = (max(size, len(clips)), self.slots, self.max_frames, len(self.skeleton))
        joints = np.zeros((*shape, self.dimensions), np.float32)
        confidence = np.zeros(shape, np.float32) if self.has_confidence else None
        length = np.zeros(shape[0], np.int32)
        for row, whole in enumerate(clips):
            clip = whole.thinned(self.max_frames)
            kept = clip.joints[: self.slots]
            place = np.s_[row, : len(kept), : len(clip)]
            joints[place], length[row] = kept, len(clip)
            if confidence is not None:
                known = clip.confidence
                confidence[place] = kept.any(-1) if known is None else known[: self.slots]
        return Batch(joints, confidence, length)
