"""A kinematic body in NTU's layout: joint angles go in, and positions come out.

The body stands at the origin, with x to its left, y up and z ahead. Lengths are in metres.
"""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from skeljax.skeleton import load_skeleton

SKELETON = load_skeleton("ntu25")
SIDES = {"left": 1, "right": -1}
# In degrees, all zero when standing to attention. Positive is forwards, outwards or bent.
_SIDE_ANGLES = ("arm", "arm_out", "arm_twist", "elbow", "wrist", "leg", "leg_out", "knee", "toe")
ANGLES = ("lean", "nod", "turn", "tilt", *(f"{s}_{angle}" for s in SIDES for angle in _SIDE_ANGLES))

_X, _Y, _Z = range(3)
_Bones = dict[str, tuple[str, str, tuple[float, float, float]]]
# joint: (the joint it hangs from, the part that turns it, its offset on an adult of 1.75 m)
_TRUNK: _Bones = {
    "spine_mid": ("spine_base", "waist", (0, 0.29, 0)),
    "spine_shoulder": ("spine_mid", "chest", (0, 0.22, 0)),
    "neck": ("spine_shoulder", "chest", (0, 0.07, 0)),
    "head": ("neck", "skull", (0, 0.14, 0.02)),
}
_LEFT_LIMBS: _Bones = {
    "{}_shoulder": ("spine_shoulder", "chest", (0.18, -0.04, 0)),
    "{}_elbow": ("{}_shoulder", "{}_upper_arm", (0, -0.28, 0)),
    "{}_wrist": ("{}_elbow", "{}_forearm", (0, -0.25, 0)),
    "{}_hand": ("{}_wrist", "{}_palm", (0, -0.07, 0)),
    "{}_hand_tip": ("{}_hand", "{}_palm", (0, -0.07, 0)),
    "{}_thumb": ("{}_hand", "{}_palm", (0, -0.02, 0.04)),
    "{}_hip": ("spine_base", "pelvis", (0.09, -0.02, 0)),
    "{}_knee": ("{}_hip", "{}_thigh", (0, -0.42, 0)),
    "{}_ankle": ("{}_knee", "{}_shin", (0, -0.41, 0)),
    "{}_foot": ("{}_ankle", "{}_sole", (0.02, -0.05, 0.13)),
}


def rotation(axis: int, degrees: float | np.ndarray) -> Float[np.ndarray, "*T 3 3"]:
    """Right-handed rotations about x, y or z."""
    one, other = (axis + 1) % 3, (axis + 2) % 3
    angle = np.radians(degrees)
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., one, one] = matrix[..., other, other] = np.cos(angle)
    matrix[..., other, one] = np.sin(angle)
    matrix[..., one, other] = -matrix[..., other, one]
    return matrix


def physique(rng: np.random.Generator) -> dict[str, float]:
    """A factor on the length of each bone, alike on both sides."""
    stature = rng.uniform(0.86, 1.08)
    return {bone: stature * rng.uniform(0.93, 1.07) for bone in (*_TRUNK, *_LEFT_LIMBS)}


def animate(
    angles: Mapping[str, Float[np.ndarray, " T"]], sizes: Mapping[str, float]
) -> Float[np.ndarray, "T 25 3"]:
    """Forward kinematics, with the lower foot planted on the floor: swinging legs walk."""
    parts = _orientations(angles)
    places = {"spine_base": np.zeros((len(angles["lean"]), 3))}
    for joint, (parent, part, offset) in _TRUNK.items():
        places[joint] = places[parent] + parts[part] @ np.multiply(offset, sizes[joint])
    for side, sign in SIDES.items():
        for joint, (parent, part, offset) in _LEFT_LIMBS.items():
            bone = parts[part.format(side)] @ np.multiply(offset, (sign, 1, 1)) * sizes[joint]
            places[joint.format(side)] = places[parent.format(side)] + bone

    ankles = np.stack([places[f"{side}_ankle"] for side in SIDES])
    load = np.exp(-ankles[..., _Y] / 0.01)
    steps = np.diff(ankles, axis=1, prepend=ankles[:, :1])
    slide = np.cumsum((load[..., None] * steps).sum(0) / load.sum(0)[:, None], axis=0)
    slide[:, _Y] = np.minimum(places["left_foot"], places["right_foot"])[:, _Y]
    return np.stack([places[joint] for joint in SKELETON.joints], axis=1) - slide[:, None]


def _orientations(angles: Mapping[str, np.ndarray]) -> dict[str, Float[np.ndarray, "T 3 3"]]:
    chest = rotation(_X, angles["lean"]) @ rotation(_Y, angles["turn"])
    parts = {
        "pelvis": rotation(_Y, angles["turn"] / 3),
        "waist": rotation(_X, 0.75 * angles["lean"]),
        "chest": chest,
        "skull": chest @ rotation(_X, angles["nod"]) @ rotation(_Z, angles["tilt"]),
    }
    for side, sign in SIDES.items():
        limb = {name.removeprefix(f"{side}_"): angle for name, angle in angles.items()}
        upper_arm = chest @ rotation(_X, -limb["arm"]) @ rotation(_Z, sign * limb["arm_out"])
        forearm = upper_arm @ rotation(_Y, sign * limb["arm_twist"]) @ rotation(_X, -limb["elbow"])
        thigh = rotation(_Z, sign * limb["leg_out"]) @ rotation(_X, -limb["leg"])
        parts |= {
            f"{side}_upper_arm": upper_arm,
            f"{side}_forearm": forearm,
            f"{side}_palm": forearm @ rotation(_X, -limb["wrist"]),
            f"{side}_thigh": thigh,
            f"{side}_shin": thigh @ rotation(_X, limb["knee"]),
            f"{side}_sole": rotation(_X, -limb["toe"]),
        }
    return parts
