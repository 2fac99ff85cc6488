import pytest

from skeljax.skeleton import Skeleton, builtin_skeletons
from skeljax.skeleton.limbs import parts_of


def named(skeleton):
    return [[skeleton.joints[joint] for joint in part] for part in parts_of(skeleton)]


@pytest.mark.parametrize("skeleton", builtin_skeletons().values(), ids=builtin_skeletons())
def test_parts_are_connected_and_hold_each_joint_once(skeleton):
    parts = parts_of(skeleton)
    assert sorted(joint for part in parts for joint in part) == [*range(len(skeleton))]
    assert all(skeleton.parents[joint] in part for part in parts for joint in part[1:])
    assert len(parts) > 1


def test_a_hand_has_its_fingers_and_a_fish_its_thirds():
    assert [part[-1] for part in named(builtin_skeletons()["hand21"])] == [
        "wrist",
        *(f"{name}_tip" for name in ("thumb", "index_finger", "middle_finger", "ring_finger")),
        "pinky_tip",
    ]
    fish = Skeleton.from_tree("fish", dict(zip("abcdef", [None, *"abcde"], strict=True)))
    assert named(fish) == [["a", "b"], ["c", "d"], ["e", "f"]]
