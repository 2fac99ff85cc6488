"""The choreography of the generated actions, for a right-handed person.

An action maps progress t, from 0 to 1, and a tempo near 1 to poses with their weights over time.
A pose holds angles of the body, added to those at ease; `hop` is a height in metres.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Curve = Float[np.ndarray, " T"]
Pose = dict[str, float]
Motion = list[tuple[Curve, Pose]]


class Action(NamedTuple):
    motion: Callable[[Curve, float], Motion]
    backwards: bool = False  # the motion, reversed in time
    gap: float | None = None  # for two people, the metres between them when the motion ends


def _on(side: str, **angles: float) -> Pose:
    return {f"{side}_{name}": angle for name, angle in angles.items()}


def _both(**angles: float) -> Pose:
    return _on("left", **angles) | _on("right", **angles)


AT_EASE = _both(arm_out=9, arm_twist=-10, elbow=14, leg=2, leg_out=3, knee=4)


def _rise(t: Curve, start: float, end: float) -> Curve:
    """From 0 to 1 with the least jerk, as people reach."""
    u = np.clip((t - start) / (end - start), 0, 1)
    return u**3 * (10 - 15 * u + 6 * u * u)


def _hold(t: Curve, start: float, end: float, ramp: float) -> Curve:
    return _rise(t, start, start + ramp) - _rise(t, end - ramp, end)


def _beat(t: Curve, cycles: float) -> Curve:
    return np.sin(2 * np.pi * cycles * t)


def _drink(t: Curve, tempo: float) -> Motion:
    cup_at_mouth = _on("right", arm=48, arm_out=4, arm_twist=-28, elbow=118, wrist=20)
    sip = _on("right", arm=16, elbow=-4) | {"nod": -24, "lean": -4}
    return [(_hold(t, 0.05, 0.97, 0.33), cup_at_mouth), (_hold(t, 0.3, 0.75, 0.2 / tempo), sip)]


def _answer_phone(t: Curve, tempo: float) -> Motion:
    hand_at_ear = _on("right", arm=52, arm_out=12, arm_twist=-6, elbow=132, wrist=8) | {"tilt": 12}
    talking = _hold(t, 0.05, 1.1, 0.33)
    return [(talking, hand_at_ear), (talking * _beat(t, 2 * tempo), {"nod": 5, "turn": 4})]


def _wave(t: Curve, tempo: float) -> Motion:
    raised = _hold(t, 0.03, 0.98, 0.27)
    return [
        (raised, _on("right", arm=20, arm_out=58, arm_twist=80, elbow=80)),
        (raised**2 * _beat(t, 3.5 * tempo), _on("right", arm_out=6, elbow=-24, wrist=-14)),
    ]


def _clap(t: Curve, tempo: float) -> Motion:
    raised = _hold(t, 0.03, 0.98, 0.25)
    return [
        (raised, _both(arm=24, arm_out=-4, arm_twist=-8, elbow=72)),
        (raised**2 * _beat(t, 4.5 * tempo), _both(arm_out=3, arm_twist=14)),
    ]


def _kick(t: Curve, tempo: float) -> Motion:
    wind_up = _on("right", leg=-18, knee=65, toe=-45) | {"lean": 6}
    strike = _on("right", leg=68, knee=10, toe=40, arm=-25) | _on("left", arm=35, elbow=30)
    return [
        (_hold(t, 0.1, 0.52, 0.21), wind_up),
        (_hold(t, 0.33, 0.8, 0.19 / tempo), strike | {"lean": -12}),
        (_hold(t, 0.55, 0.92, 0.18), _on("right", leg=12, knee=40)),
    ]


def _jump(t: Curve, tempo: float) -> Motion:
    crouch = _both(leg=48, knee=80, arm=-15) | {"lean": 30}
    flight = np.maximum(1 - ((t - 0.52) / 0.11) ** 2, 0)
    return [
        (_hold(t, 0.08, 0.44, 0.16) + 0.7 * _hold(t, 0.6, 0.92, 0.14), crouch),
        (_hold(t, 0.32, 0.76, 0.2), _both(arm=75 * tempo, arm_out=12, elbow=35)),
        (flight, {"hop": 0.2, **_both(toe=-35)}),
    ]


def _pick_up(t: Curve, tempo: float) -> Motion:
    stoop = _both(leg=68, knee=88) | _on("right", arm=72) | _on("left", arm=35, elbow=45)
    return [
        (_hold(t, 0.05, 0.92, 0.36 / tempo), stoop | {"lean": 76, "turn": 14}),
        (_rise(t, 0.55, 0.95), _on("right", elbow=55)),
    ]


def _sit(t: Curve, tempo: float) -> Motion:
    seated = _both(leg=82, leg_out=3, knee=86, arm=18, arm_twist=-8, elbow=36) | {"lean": 4}
    return [
        (_rise(t, 0.12, 0.72), seated),
        (_hold(t, 0.1, 0.95, 0.4), _both(arm=18) | {"lean": 34 * tempo, "nod": -12}),
    ]


def _shake_hands(t: Curve, tempo: float) -> Motion:
    offered = _on("right", arm=42, arm_out=-20, arm_twist=-6, elbow=34) | {"lean": 7, "turn": 8}
    return [
        (_hold(t, 0.03, 0.98, 0.3), offered),
        (_hold(t, 0.27, 0.75, 0.1) * _beat(t, 5 * tempo), _on("right", elbow=11)),
    ]


def _walk(t: Curve, tempo: float) -> Motion:
    walking, phase = _hold(t, 0, 1, 0.2), 2 * np.pi * 1.3 * tempo * t
    stride = _on("right", leg=17, arm=-16) | _on("left", leg=-17, arm=16) | {"turn": -4}
    return [
        (walking * np.sin(phase), stride),
        (walking * np.maximum(np.cos(phase), 0), _on("right", leg=22, knee=52, toe=-12)),
        (walking * np.maximum(-np.cos(phase), 0), _on("left", leg=22, knee=52, toe=-12)),
    ]


ACTIONS = {
    "drink": Action(_drink),
    "answer the phone": Action(_answer_phone),
    "wave": Action(_wave),
    "clap": Action(_clap),
    "kick": Action(_kick),
    "jump": Action(_jump),
    "pick up": Action(_pick_up),
    "sit down": Action(_sit),
    "stand up": Action(_sit, backwards=True),
    "shake hands": Action(_shake_hands, gap=1.05),
    "walk together": Action(_walk, gap=0.7),
    "step apart": Action(_walk, backwards=True, gap=0.7),
}
