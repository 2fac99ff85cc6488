"""Cuts any skeleton down to some of its parts or joints."""

import functools
import re

from skeljax.errors import UserError
from skeljax.skeleton import Skeleton, joint_key

_LOWER_LEG = "knee|ankle|foot|heel|toe|leg"
PARTS = {  # what the names of a part's joints contain
    "head": "head|nose|eye|(?<!for)ear|mouth|face",
    "face": "^face_",
    "arms": "(?<!spine_)shoulder|elbow|wrist|arm",
    "hands": "hand|wrist|thumb|finger|pinky|(?<!foot_)index",
    "legs": f"hip|{_LOWER_LEG}",
    "feet": "ankle|foot|heel|toe",
    "upper_body": f"^(?!.*(?:{_LOWER_LEG}))",
    "lower_body": f"spine_base|hip|{_LOWER_LEG}",
}
_ONE_SIDED = {"arm": "arms", "hand": "hands", "leg": "legs", "foot": "feet"}


@functools.lru_cache(maxsize=64)
def part_of(skeleton: Skeleton, wanted: tuple[str, ...]) -> Skeleton:
    """The tree of the joints that are wanted.

    Args:
        skeleton: Any layout.
        wanted: Names of joints, of `PARTS`, or of one side's part, such as left_hand. Those after
            a minus sign are left out, of the others or else of the whole.
    """
    added = [_joints(skeleton, name) for name in wanted if not name.startswith("-")]
    removed = [_joints(skeleton, name) for name in wanted if name.startswith("-")]
    kept = set().union(*added or [list(skeleton.joints)]).difference(*removed)
    if len(kept) < 2:
        raise UserError(
            f"--config.reading.joints={','.join(wanted)} leaves fewer than two joints of "
            f"{skeleton.name}."
        )
    return skeleton.only(kept)


def _joints(skeleton: Skeleton, name: str) -> list[str]:
    key = joint_key(name)
    side, _, rest = key.partition("_")
    pattern = PARTS.get(key, f"^{key}$")
    if side in ("left", "right") and rest in _ONE_SIDED:
        pattern = f"^(?=.*{side}).*(?:{PARTS[_ONE_SIDED[rest]]})"
    if found := [joint for joint in skeleton.joints if re.search(pattern, joint)]:
        return found
    raise UserError(
        f"the skeleton {skeleton.name} has no {key!r}. --config.reading.joints takes its joints "
        f"({', '.join(skeleton.joints[:4])}, ...) and the parts {', '.join(PARTS)}."
    )
