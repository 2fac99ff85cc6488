"""The settings of the groups `inputs` and `augmentation`."""

import dataclasses
import math

from skeljax.settings.fields import setting

SIZES = ("radius", "bone")


@dataclasses.dataclass(frozen=True)
class Inputs:
    """How a clip becomes a network's input. It is stored with the weights."""

    frames: int = setting(64, "The frames that the network takes.", within=(4, 10_000))
    timing: str = setting(
        "resample",
        "How a clip gets that length: it is resampled, has frames sampled as pyskl does, is padded "
        "with zeros, holds its last pose, or is looped.",
        ("resample", "sample", "pad", "hold", "loop"),
    )
    trim: float = setting(
        0.0,
        "The share left off each end of a resampled clip that is not cropped.",
        within=(0, 0.49),
    )
    fill_gaps: bool = setting(True, "A joint that is lost stays where it was last seen.")
    centre: str = setting(
        "clip",
        "The origin: the clip's mean; the spine at the clip's start, in the first frame that is "
        "used, or in every frame; or as recorded.",
        ("clip", "clip_start", "first_frame", "every_frame", "none"),
    )
    align: bool = setting(False, "Turns the first frame's spine onto z and its shoulders onto x.")
    scale: bool = setting(True, "Measures in body sizes, so that units do not matter.")
    size: str = setting(
        "bone", "A body's size is its mean radius, or its mean bone in any posture.", SIZES
    )
    views: int = setting(1, "Test views, whose probabilities are averaged.", within=(1, math.inf))
    mirror_views: bool = setting(False, "Mirrors every second test view.")


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Random changes to training clips. The defaults change nothing."""

    crop: float = setting(1.0, "Keeps at least this share of a resampled clip.", within=(0.01, 1))
    crop_frames: int = setting(
        0, "If not 0, a crop is of whole frames, and of at least so many if the clip has them."
    )
    jitter: bool = setting(False, "Draws the moments of a resampled or sampled clip at random.")
    window: int = setting(0, "Trains on a window of so many frames, under pad, hold or loop.")
    rotate: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "Turns by up to so many radians about x, y and z. 2-D data uses z."
    )
    scale: float = setting(0.0, "Stretches each axis by 1 ± this.")
    flip: bool = setting(False, "Mirrors half of the clips.")
    swap_sides: bool = setting(
        False, "Exchanges left and right joints in half of the clips, without mirroring them."
    )
    drop_joints: float = setting(
        0.0, "The chance that a joint is hidden for a whole clip.", within=(0, 0.99)
    )
    drop_limb: float = setting(
        0.0, "The chance that one arm or leg is hidden for a whole clip.", within=(0, 1)
    )
    drift: bool = setting(False, "Adds ST-GCN's moving camera.")
