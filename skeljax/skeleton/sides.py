"""Finds each joint's twin on the other side of the body, by its name."""

import re
from collections.abc import Sequence

_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
# Where a name may say "left" inside a word: leftear, ear_left2, lshoulder, earl.
_LEFT = re.compile(r"left|(?<![^_])l|l(?![a-z])")


def twins_of(joints: Sequence[str], within_words: bool = True) -> tuple[int, ...]:
    """For each of these names, spelt as `joint_key` gives them, its twin's place or its own.

    >>> twins_of(["lshoulder", "tail", "rshoulder", "leftear", "rightear"])
    (2, 1, 0, 4, 3)
    """
    places = {joint: place for place, joint in enumerate(joints)}
    twins = [
        places.get("_".join(_OTHER_SIDE.get(word, word) for word in joint.split("_")), place)
        for joint, place in places.items()
    ]
    for joint, place in places.items() if within_words else ():
        for side in _LEFT.finditer(joint):
            other = places.get(joint[: side.start()] + _OTHER_SIDE[side[0]] + joint[side.end() :])
            if other is not None and (twins[place], twins[other]) == (place, other):
                twins[place], twins[other] = other, place
    return tuple(twins)
