"""What a model's training clips looked like: which way is up, their proportions and their size."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.data import conventions, postures
from skeljax.data.postures import Postures
from skeljax.skeleton import Skeleton

POSTURES = 64
MOMENTS = 8  # of a clip that is compared with them
LEAST_MARGIN = 5.0  # degrees


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The degrees from each moment of a clip to its nearest training posture, after each turn."""

    turns: Float[np.ndarray, "A C C"]
    angles: Float[np.ndarray, "A moments"]
    ups: np.ndarray  # str [A]: the clip's axis that each turn puts where the model's up is
    vertical: str

    def nearest(self, up: str) -> Float[np.ndarray, " moments"]:
        """If that axis is up, whichever way the body faces."""
        return self.angles[self.ups == up].min(0)

    @functools.cached_property
    def rival(self) -> str:
        """The axis that fits best as up, apart from the model's."""
        others = np.unique(self.ups[self.ups != self.vertical]).tolist()
        return min(others, key=lambda up: self.nearest(up).mean())

    @property
    def gain(self) -> float:
        """By how many degrees the clip comes nearer with the rival axis up."""
        return float((self.nearest(self.vertical) - self.nearest(self.rival)).mean())


@dataclasses.dataclass(frozen=True)
class Appearance:
    """`Spec.appearance` as arrays. Whatever is not known is empty, and is not checked."""

    up: str = ""
    size: tuple[float, ...] = ()  # the least, the median and the greatest mean bone of a clip
    image_depth: bool | None = None  # whether z was that of MediaPipe's image landmarks
    postures: Postures | None = None
    # For each bone, its least, median and greatest length among those of a typical clip.
    proportions: Float[np.ndarray, "3 edges"] | None = None
    margin: float = LEAST_MARGIN  # more than training clips gain from another up axis
    furthest: float = 0.0  # degrees, from the oddest training clip to the others' postures
    position: tuple[float, ...] = ()  # where a body typically is

    @classmethod
    def of(cls, clips: Sequence[Clip], up: str = "") -> "Appearance":
        """Measures clips of one skeleton. `up` is the axis that their files state, if any."""
        samples = [poses for clip in clips if len(poses := postures.sample(clip, MOMENTS))]
        skeleton = clips[0].skeleton
        lengths = [postures.bones(poses, skeleton) for poses in samples]
        sizes = [np.nanmean(each) for each in lengths if np.nansum(each) > 0]
        if not sizes:
            return cls(up)
        depths = [conventions.has_image_depth(dataclasses.replace(c, up=up)) for c in clips]
        shapes = [postures.normalised(poses) for poses in samples]
        pool = np.concatenate([each[::3] for each in shapes])
        owners = np.repeat(np.arange(len(shapes)), [len(each[::3]) for each in shapes])
        chosen = postures.typical(pool, POSTURES)
        known = cls(
            up or _measured_up(shapes, skeleton),
            tuple(np.quantile(sizes, [0, 0.5, 1]).tolist()),
            bool(np.mean(depths) > 0.5),
            pool[chosen],
            _proportions(np.array([postures.bones(each, skeleton) for each in shapes])),
            position=tuple(np.median([p[p.any(-1)].mean(0) for p in samples], 0).tolist()),
        )
        # Each clip is compared with the postures of the others, as a new clip would be.
        apart = [
            dataclasses.replace(known, postures=others).compare(each, skeleton)
            for clip, each in enumerate(shapes)
            if len(others := pool[chosen[owners[chosen] != clip]])
        ]
        if not apart:
            return dataclasses.replace(known, postures=None)
        middle, most = np.quantile([each.gain for each in apart], [0.5, 0.99]).tolist()
        margin = most + 10 * (most - middle) / len(apart)  # few clips say little of the rarest
        furthest = np.quantile([each.angles.min(0).mean() for each in apart], 0.99).item()
        return dataclasses.replace(known, margin=max(margin, LEAST_MARGIN), furthest=furthest)

    @classmethod
    def of_statistics(
        cls, mean: Float[np.ndarray, "V C"], variance: Float[np.ndarray, "V C"], skeleton: Skeleton
    ) -> "Appearance":
        """What the statistics of a network's raw input say.

        Averaging shortens bones that turn, so the coordinates' own magnitude is the upper limit.
        """
        size = np.nan_to_num(postures.bones(mean[None], skeleton)).mean().item()
        most = max(size, np.sqrt((mean**2 + abs(variance)).sum(1).mean()).item())
        up, position = _measured_up([mean[None]], skeleton), tuple(mean.mean(0).tolist())
        return cls(up, (size / 2, size, most) if size else (), position=position)

    def compare(self, shapes: Postures, skeleton: Skeleton) -> Comparison:
        known = self.postures
        assert known is not None
        if shapes.shape[-1] == 2:  # an image does not tell the front from the back
            known = np.concatenate([known, known[:, skeleton.mirror]])
        turns = postures.arrangements(shapes.shape[-1])
        vertical = self.up or conventions.USUAL_UP[shapes.shape[-1]]
        angles = postures.angles(shapes, known, turns).min(2)
        return Comparison(turns, angles, _ups(vertical, shapes.shape[-1]), vertical)

    def to_json(self) -> dict[str, Any]:
        """Each row of an array is one text of thousandths, which keeps a checkpoint readable."""
        values = dict(vars(self))
        for name in ("postures", "proportions"):
            if values[name] is not None:
                rows = np.round(1000 * values[name]).astype(int).reshape(len(values[name]), -1)
                values[name] = [" ".join(map(str, row)) for row in rows]
        return values | {"size": list(self.size), "position": list(self.position)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any], skeleton: Skeleton) -> "Appearance":
        arrays: dict[str, Any] = {
            name: np.array([row.split() for row in values[name]], np.float32) / 1000
            for name in ("postures", "proportions")
            if values.get(name)
        }
        if "postures" in arrays:
            arrays["postures"] = arrays["postures"].reshape(
                len(values["postures"]), len(skeleton), -1
            )
        arrays |= {name: tuple(values.get(name, ())) for name in ("size", "position")}
        return cls(**{**values, **arrays})


@functools.cache
def _ups(vertical: str, dimensions: int) -> np.ndarray:
    turned = conventions.direction(vertical, dimensions) @ postures.arrangements(dimensions)
    return np.array(conventions.axes_name(turned))


def in_proportion(lengths: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Bones' lengths, scaled so that those which are seen add up to their usual sum."""
    wanted = (usual * np.isfinite(lengths)).sum(-1, keepdims=True)
    return lengths * wanted / np.maximum(np.nansum(lengths, -1, keepdims=True), 1e-30)


def _proportions(lengths: Float[np.ndarray, "clips edges"]) -> Float[np.ndarray, "3 edges"]:
    lengths = np.where(np.isfinite(lengths).any(0), lengths, 0)
    usual = np.nanmedian(lengths, 0)
    low, high = np.nanquantile(in_proportion(lengths, usual), [0.02, 0.98], axis=0)
    return np.stack([low, usual, high])


def _measured_up(shapes: Sequence[Postures], skeleton: Skeleton) -> str:
    """The axis along which most clips have shoulders above hips, if it is one that is in use."""
    rises = [conventions.axis_name(rise) for s in shapes if (rise := torso(s, skeleton)).any()]
    usual = ("y", "-y", "z")
    return next((up for up in usual if rises.count(up) > 0.6 * len(rises)), "")


def torso(poses: Float[np.ndarray, "... V C"], skeleton: Skeleton) -> Float[np.ndarray, " C"]:
    """The sum of the vectors from hips to shoulders, or zero if the skeleton has none."""
    rise = np.zeros(poses.shape[-1])
    for side in ("left", "right"):
        if {f"{side}_shoulder", f"{side}_hip"} <= set(skeleton.joints):
            top, hip = (
                poses[..., skeleton.joints.index(f"{side}_{part}"), :]
                for part in ("shoulder", "hip")
            )
            rise += (top - hip)[top.any(-1) & hip.any(-1)].sum(0)
    return rise
