"""The generated dataset: twelve actions, played by kinematic bodies before an imagined Kinect.

A subject has a physique, a posture and a leading hand. A take has its own speed, timing, extent,
view and sensor noise. Nothing here was recorded from a person.
"""

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.core.events import Event
from skeljax.data.demo_actions import ACTIONS, AT_EASE, Curve, Motion
from skeljax.data.demo_body import ANGLES, SKELETON, animate, physique, rotation

VERSION = 1  # raise it whenever the clips change, so that stored copies are prepared again
CLASSES: tuple[str, ...] = tuple(ACTIONS)
TRAIN_SUBJECTS: tuple[int, ...] = tuple(range(16))
TEST_SUBJECTS: tuple[int, ...] = tuple(range(16, 22))
TAKES = 2
UNTRIMMED = ("drink", "answer the phone", "wave", "clap", "kick", "jump", "pick up")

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


def record(subject: int, take: int) -> tuple[Clip, list[Event]]:
    """A generated recording of one person, who does each of `UNTRIMMED` once, and is mostly idle.

    The labels of its events are places in `CLASSES`.
    """
    rng = np.random.default_rng([len(CLASSES), subject, take])
    events = [Event(0, 0, 0)]
    for name in rng.permutation(UNTRIMMED):
        start = events[-1].end + int(rng.integers(15, 150))
        events.append(Event(start, start + int(rng.integers(40, 91)), CLASSES.index(name)))
    frames = np.arange(events[-1].end + rng.integers(15, 150))
    # Between actions, the person looks around and shifts their arms.
    motion: Motion = [
        (np.sin(frames / rng.uniform(12, 40) + rng.uniform(0, 7)) ** 5, {name: 14})
        for name in ("turn", "nod", "left_arm", "right_elbow")
    ]
    for start, end, action in events[1:]:
        progress = np.clip((frames - start) / (end - start), 0, 1)
        fade = np.interp(frames, [end - 8, end], [1, 0])  # Some actions end in another pose.
        script = ACTIONS[CLASSES[action]].motion(progress, rng.uniform(0.8, 1.2))
        motion += [(weight * fade, pose) for weight, pose in script]
    body = _play(motion, frames / 65, subject, rng, mirrored=subject % 5 == 3)
    joints = _film(body[None], 180 + rng.uniform(-50, 50), rng)
    return Clip(joints, SKELETON, up="y", fps=30), events[1:]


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
