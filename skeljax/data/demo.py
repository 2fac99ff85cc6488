"""The generated dataset: twelve actions, played by kinematic bodies before an imagined Kinect.

A subject has a physique, a posture and a leading hand. A take has its own speed, timing, extent,
view and sensor noise. Nothing here was recorded from a person.
"""

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.data.demo_actions import ACTIONS, AT_EASE, Curve, Motion
from skeljax.data.demo_body import ANGLES, SKELETON, animate, physique, rotation

VERSION = 1  # raise it whenever the clips change, so that stored copies are prepared again
CLASSES: tuple[str, ...] = tuple(ACTIONS)
TRAIN_SUBJECTS: tuple[int, ...] = tuple(range(16))
TEST_SUBJECTS: tuple[int, ...] = tuple(range(16, 22))
TAKES = 2

# A depth camera is least sure of hands and feet.
_UNSTEADINESS = np.array(
    [1.8 if joint.endswith(("hand", "tip", "thumb", "foot")) else 1 for joint in SKELETON.joints]
)


def perform(action: int, subject: int, take: int) -> Clip:
    """One generated clip of 40 to 90 frames, in metres from the camera with y up.

    >>> perform(CLASSES.index("shake hands"), subject=0, take=0).joints.shape[::2]
    (2, 25)
    """
    rng = np.random.default_rng([action, subject, take])
    script = ACTIONS[CLASSES[action]]
    clock = np.linspace(0, 1, rng.integers(40, 91))
    progress = np.interp(clock ** rng.uniform(0.8, 1.25), rng.uniform([0, 0.88], [0.12, 1]), [0, 1])
    motion = script.motion(progress, rng.uniform(0.8, 1.2))

    if script.gap is None:
        bodies = _play(motion, clock, subject, rng, mirrored=subject % 5 == 3)[None]
        heading = 180 + rng.uniform(-50, 50)
    else:
        # The partner is of nearly the same height, so that their hands can meet.
        one, other = _play(motion, clock, subject, rng), _play(motion, clock, subject, rng)
        other *= rng.uniform(0.96, 1.04)
        back = np.array([0, 0, script.gap / 2 * rng.uniform(0.92, 1.08)])
        bodies = np.stack([body - body[-1, 0] * (1, 0, 1) - back for body in (one, other)])
        bodies[1] *= (-1, 1, -1)
        heading = rng.choice([90, 270]) + rng.uniform(-35, 35)
    joints = _film(bodies[:, ::-1] if script.backwards else bodies, heading, rng)
    return Clip(joints, SKELETON, up="y")


def _play(
    motion: Motion, clock: Curve, subject: int, rng: np.random.Generator, mirrored: bool = False
) -> Float[np.ndarray, "T 25 3"]:
    """The motion in one person's manner."""
    person = np.random.default_rng(subject)
    channels = {name: AT_EASE.get(name, 0) + np.zeros_like(clock) for name in (*ANGLES, "hop")}
    for weight, pose in motion:
        extent = rng.uniform(0.88, 1.1)
        for name, angle in pose.items():
            channels[name] += extent * angle * weight
    for name in ANGLES:
        # The legs carry the body, and have less freedom than the rest.
        freedom = 0.7 if "leg" in name or "knee" in name else 1.5 if name == "lean" else 3.5
        fidget = np.sin(rng.uniform(2, 7) * clock + rng.uniform(0, 2 * np.pi))
        channels[name] += freedom * (person.normal() + rng.normal() * fidget)
    joints = animate(channels, physique(person))
    joints[..., 1] += channels["hop"][:, None]
    return joints[:, SKELETON.mirror] * (-1, 1, 1) if mirrored else joints


def _film(
    bodies: Float[np.ndarray, "M T 25 3"], heading: float, rng: np.random.Generator
) -> Float[np.ndarray, "M T 25 3"]:
    """The scene as a slightly tilted, noisy camera sees it from about three metres."""
    place = rng.uniform([-0.5, -1.1, 2.6], [0.5, -0.8, 3.4])
    seen = (bodies @ rotation(1, heading).T + place) @ rotation(0, rng.uniform(-5, 5)).T
    noise = rng.uniform(0.002, 0.007) * _UNSTEADINESS[:, None]
    return seen + noise * rng.standard_normal(seen.shape)
