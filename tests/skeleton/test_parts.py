import pytest

from skeljax.errors import UserError
from skeljax.skeleton import Skeleton, load_skeleton
from skeljax.skeleton.parts import part_of

COCO, WHOLE = load_skeleton("coco17"), load_skeleton("wholebody133")


@pytest.mark.parametrize(
    ("skeleton", "wanted", "places"),
    [
        (COCO, "upper_body,-head", range(5, 13)),
        (COCO, "Nose,left_arm", [0, 5, 7, 9]),
        (WHOLE, "-face", [*range(23), *range(91, 133)]),
        (WHOLE, "right_hand", [10, *range(112, 133)]),
        (load_skeleton("mediapipe33"), "hands", range(15, 23)),
        (load_skeleton("ntu25"), "lower_body", [0, *range(12, 20)]),
    ],
)
def test_a_part_has_the_joints_that_its_name_says(skeleton, wanted, places):
    part = part_of(skeleton, tuple(wanted.split(",")))
    assert part.joints == tuple(skeleton.joints[place] for place in places)


@pytest.mark.parametrize(
    ("wanted", "cause"), [("tail", "has no 'tail'"), ("nose", "fewer than two")]
)
def test_a_part_that_is_not_there_is_refused(wanted, cause):
    with pytest.raises(UserError, match=cause):
        part_of(COCO, (wanted,))


@pytest.mark.parametrize(
    "names",
    [
        "leftear rightear",
        "LShoulder RShoulder",
        "LASI RASI",
        "earleft2 earright2",
        "pawFL pawFR",
        "LeftUpLeg RightUpLeg",
    ],
)
def test_twins_are_found_inside_words(names):
    left, right = names.split()
    tree = {left: "tail", "tail": None, right: "tail", "lip": "tail", "rear": "tail"}
    assert Skeleton.from_tree("own", tree).mirror == (2, 1, 0, 3, 4)


def test_a_stored_model_keeps_the_twins_that_it_was_trained_with():
    from skeljax.core.clip import ClipShape
    from skeljax.settings.spec import Spec
    from skeljax.storage.records import as_json, spec_from

    tree = {"back": None, **dict.fromkeys(["leftear", "rightear", "paw_l", "paw_r"], "back")}
    stored = as_json(Spec(ClipShape(Skeleton.from_tree("mouse", tree), 2, False, 1, 9), ("a",)))
    assert spec_from(stored).shape.skeleton.mirror == (0, 2, 1, 4, 3)
    del stored["shape"]["skeleton"]["twins"]  # as earlier versions wrote it
    assert spec_from(stored).shape.skeleton.mirror == (0, 1, 2, 4, 3)


def test_the_faces_twins_are_those_of_the_68_point_scheme():
    pairs = [(0, 16), (7, 9), (17, 26), (21, 22), (31, 35), (36, 45), (39, 42), (40, 47), (41, 46)]
    pairs += [(48, 54), (50, 52), (55, 59), (60, 64), (61, 63), (65, 67), (8, 8), (57, 57)]
    assert [(a, WHOLE.mirror[23 + a] - 23) for a, _ in pairs] == pairs
