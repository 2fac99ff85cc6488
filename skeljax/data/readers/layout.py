"""Works out a file's skeleton from its joints' names, or from their number."""

import re
from collections.abc import Sequence

import numpy as np

from skeljax.data.readers.spellings import plain, spellings, squashed
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, builtin_skeletons, joint_key, load_skeleton

_SETTING = "--config.reading.skeleton"
_NUMBERED_HAND = re.compile(r"(hand_?\d)_.+")
_TOO_LONG = 1.3  # times the mean bone of the best tree


def by_count(
    count: int, reading: Reading, expected: Skeleton | None = None, written: Sequence[str] = ()
) -> Skeleton:
    """The skeleton of unnamed joints. `written`: their format's built-ins, the usual one first."""
    builtin = builtin_skeletons()
    fits = [builtin[name] for name in written or builtin if len(builtin[name]) == count]
    if expected is not None and not written:  # A model may know a part of the files' layout.
        fits = [each for each in fits if expected.name == f"part of {each.name}"] or fits
    settled = len(fits) == 1 or (written and fits)
    given = expected
    # A model needs no skeleton file, and the one that it was trained with may be gone.
    if reading.skeleton and (expected is None or (len(expected) != count and not settled)):
        given = load_skeleton(reading.skeleton)
    if given is not None and len(given) == count:
        overruled = written and fits and given in builtin.values() and given not in fits
        return fits[0] if overruled else given
    if given is not None and expected is None:
        raise UserError(f"has {count} joints, but the skeleton {given.name} has {len(given)}.")
    if settled:
        return fits[0]
    if fits:
        choices = " or ".join(f"{_SETTING}={skeleton.name}" for skeleton in fits)
        raise UserError(f"its {count} joints fit more than one skeleton. Say which: {choices}.")
    if expected is not None:
        raise UserError(
            f"has {count} joints of no known layout; the model has {len(expected)}. Describe its "
            f"joints with {_SETTING}=FILE.json."
        )
    raise UserError(
        f"no built-in skeleton fits its {count} joints. Give {_SETTING}=FILE.json, with each "
        'joint in order and its parent: {"neck": null, "head": "neck", ...}.'
    )


def plausible(written: Sequence[str], poses: np.ndarray) -> list[str]:
    """Those of a format's built-ins that suit these poses, which are [N, V, C].

    OpenPose's files do not say which of two 25-joint models wrote them, but the wrong tree joins
    eyes to feet, and so has far longer bones.
    """
    poses = np.where(poses.any(-1, keepdims=True) & (abs(poses) < 1e15), poses, np.nan)
    lengths = {}
    for name in written:
        skeleton = builtin_skeletons()[name]
        if len(skeleton) == poses.shape[1]:
            joints, parents = np.transpose(skeleton.edges)
            bones = np.linalg.norm(poses[:, joints] - poses[:, parents], axis=-1)
            if np.isfinite(bones).any():
                lengths[name] = bones[np.isfinite(bones)].mean()
    longest = _TOO_LONG * min(lengths.values(), default=0)
    return [name for name in written if lengths.get(name, 0) <= longest]


def by_name(
    names: Sequence[str],
    reading: Reading,
    expected: Skeleton | None = None,
    own: Skeleton | None = None,
) -> tuple[Skeleton, list[int]]:
    """The skeleton of named joints, and the place in `names` of each of its joints.

    `own` is the tree that the file gives them. It counts if no other is given or built in.
    """
    given = expected
    if expected is None and reading.skeleton:
        given = load_skeleton(reading.skeleton)
    usual = plain(names)
    count = len(names) - usual.count("")
    if given is not None:
        places = max(_places(names, given), _places(usual, given), key=len)
        if len(places) in (len(given), count) and places:
            return _part(given, places)
    if not own and (order := _numbered(names)):
        return by_count(len(names), reading, expected), order
    if not own and (hand := next(filter(None, map(_NUMBERED_HAND.match, usual)), None)):
        raise UserError(
            f"does not say which hand {hand[1]} is, and MediaPipe numbers them as it finds them. "
            f"If it is always the left, give '--config.reading.columns={hand[1]}_*=left_hand_*', "
            f"and so for any other. {_SETTING}=mediapipe33 reads a pose without its hands."
        )
    if given is not None and expected is None:
        absent = [joint for joint in given.joints if joint not in places]
        raise UserError(
            f"lacks {_listed(absent)} of the skeleton {given.name}. Its joints are "
            f"{_listed(names)}."
        )
    for skeleton in sorted(builtin_skeletons().values(), key=len):
        if len(skeleton) >= count > 1 and len(found := _places(usual, skeleton)) == count:
            return _part(skeleton, found)
    if expected is not None:
        if len(places) < 2:
            raise UserError(f"has the joints {_listed(names)}, not {_listed(expected.joints)}.")
        return _part(expected, places)
    if own:
        return _part(own, _places(names, own))
    raise UserError(
        f"no built-in skeleton has the joints {_listed(names)}. Give {_SETTING}=FILE.json, with "
        f'each joint and its parent: {{"{names[0]:.40}": null, "{names[-1]:.40}": '
        f'"{names[0]:.40}", ...}}.'
    )


def _places(names: Sequence[str], skeleton: Skeleton) -> dict[str, int]:
    """Where each of a skeleton's joints is found among the names, in the skeleton's order."""
    spelt = {squashed(name): place for place, name in enumerate(names)}
    own = {squashed(joint) for joint in skeleton.joints}
    places = {}
    for joint in skeleton.joints:
        others = spellings(joint)
        if "thorax" in spelt and joint.endswith("_ankle"):  # Human3.6M calls its ankles feet
            others += spellings(f"{joint[:-5]}foot")
        if joint.endswith("_hand_root"):  # hands by themselves begin at the wrists
            others += spellings(f"{joint[:-9]}wrist")
        for spelling in (squashed(joint), *(other for other in others if other not in own)):
            if spelling in spelt:
                places[joint] = spelt.pop(spelling)
                break
    return places


def _part(skeleton: Skeleton, places: dict[str, int]) -> tuple[Skeleton, list[int]]:
    return skeleton.only(places), list(places.values())


def _numbered(names: Sequence[str]) -> list[int]:
    """The order of names such as L0, L1, L2, which count from 0 or 1. Otherwise nothing."""
    matches = [re.fullmatch(r"(\D*)(\d{1,4})", joint_key(name)) for name in names]
    if not all(matches) or len({match[1] for match in matches if match}) != 1:
        return []
    numbers = [int(match[2]) for match in matches if match]
    first = min(*numbers, 1)
    if sorted(numbers) != list(range(first, first + len(numbers))):
        return []
    return sorted(range(len(numbers)), key=numbers.__getitem__)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:8]) + (", ..." if len(names) > 8 else "")
