"""The names that estimators and people give to the joints of the built-in layouts."""

import collections
import functools
import re
from collections.abc import Sequence

from skeljax.skeleton import builtin_skeletons, joint_key

# The parts of MediaPipe Holistic and COCO-WholeBody, whose joints are numbered within each.
PARTS = {
    **dict.fromkeys(("pose", "body"), "pose"),
    **dict.fromkeys(("left_hand", "hand_left", "lefthand", "lhand", "l_hand", "lh"), "left_hand"),
    **dict.fromkeys(("right_hand", "hand_right", "righthand", "rhand", "r_hand"), "right_hand"),
    **{"rh": "right_hand", "left": "left_hand", "right": "right_hand", "face": "face"},
}
PART_SIZES = {"pose": 33, "left_hand": 21, "right_hand": 21}
_NOUN = r"(?:landmarks?|lm|keypoints?|kpt?s?|joint(?:_type)?)"
_NUMBERED = re.compile(rf"({'|'.join(PARTS)})(?:_{_NOUN}_?|_|(?<!\d))(\d{{1,3}})")
_PREFIX = re.compile(rf"(?:(?:pose|hand|body)_?)?{_NOUN}_|pose_|body_")
_FINGERS = {  # in MMPose, whose joints count from the palm
    "thumb": "thumb",
    "index_finger": "forefinger",
    "middle_finger": "middle_finger",
    "ring_finger": "ring_finger",
    "pinky": "pinky_finger",
}
_SYNONYMS = {
    "spine_base": ("root", "pelvis", "midhip", "hip", "hipcenter"),
    "spine_mid": ("spine",),
    "spine_shoulder": ("thorax", "shouldercenter"),
    "neck": ("neckbase",),
    "shoulder": ("sho",),
    "elbow": ("elb",),
    "wrist": ("wr", "wri"),
    "knee": ("kne",),
    "ankle": ("ank",),
    "hand_root": ("handwrist",),
}


def plain(names: Sequence[str]) -> list[str]:
    """The names without prefixes such as PoseLandmark, and with numbered parts' joints named.

    `pose_11` becomes `left_shoulder`. The points of a face mesh, which no layout has, become "".
    """
    keys = [joint_key(name) for name in names]
    parts: dict[str, dict[int, int]] = collections.defaultdict(dict)
    for place, key in enumerate(keys):
        if match := _NUMBERED.fullmatch(key):
            parts[PARTS[match[1]]][int(match[2])] = place
        elif match := _PREFIX.match(key):
            keys[place] = key[match.end() :]
    for part, places in parts.items():
        joints, first = _joints_of(part), min(*places, 1)
        is_whole = sorted(places) == list(range(first, first + len(joints)))
        for number, place in places.items():
            if is_whole:
                keys[place] = joints[number - first]
            elif part == "face":
                keys[place] = ""
    return keys


def _joints_of(part: str) -> Sequence[str]:
    builtin = builtin_skeletons()
    if part == "pose":
        return builtin["mediapipe33"].joints
    layout = builtin["wholebody133" if part == "face" else "hands42"]
    return [joint for joint in layout.joints if joint.startswith(part.removesuffix("hand"))]


@functools.lru_cache(maxsize=4096)
def squashed(name: str) -> str:
    return joint_key(name).replace("_", "")


@functools.lru_cache(maxsize=4096)
def spellings(joint: str) -> tuple[str, ...]:
    """Other squashed names of a joint: `left_wrist` is also `LWrist`, `WristLeft` and `L-Wr`."""
    side, _, rest = joint.partition("_")
    if side not in ("left", "right"):
        return _synonyms(joint)
    return tuple(
        spelt
        for word in (squashed(rest), *_synonyms(rest))
        for spelt in (side + word, side[0] + word, word + side, word + side[0])
    )


def _synonyms(joint: str) -> tuple[str, ...]:
    finger = joint.rpartition("_")[0]
    knuckles = [name for name in builtin_skeletons()["hand21"].joints if name.startswith(finger)]
    if finger in _FINGERS and joint in knuckles:
        return squashed(f"{_FINGERS[finger]}{knuckles.index(joint) + 1}"), squashed(f"hand_{joint}")
    return _SYNONYMS.get(joint, ())
