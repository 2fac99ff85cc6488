import json

import pytest

from skeljax.data.readers.layout import by_count, by_name
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton, load_skeleton

COCO, H36M = load_skeleton("coco17"), load_skeleton("h36m17")
MOUSE = {"snout": None, "paw": "snout", "tail": "snout"}


@pytest.fixture
def mouse(tmp_path):
    (tmp_path / "mouse.json").write_text(json.dumps(MOUSE))
    return Reading(skeleton=str(tmp_path / "mouse.json"))


def test_a_count_is_settled_by_the_model_then_the_setting_then_the_built_ins():
    assert by_count(17, Reading(skeleton="coco17"), H36M) == H36M
    assert by_count(17, Reading(skeleton="coco17"), load_skeleton("ntu25")) == COCO
    assert by_count(17, Reading(skeleton="h36m17")) == H36M
    assert by_count(33, Reading()).name == "mediapipe33"


def test_a_model_does_not_need_the_skeleton_file_of_its_training():
    gone, model = Reading(skeleton="gone.json"), Skeleton.from_tree("mouse", MOUSE)
    assert by_count(3, gone, model) == model
    assert by_count(33, gone, model).name == "mediapipe33"
    assert by_name(list(MOUSE), gone, model)[0] == model


def test_a_model_of_a_part_settles_the_whole():
    assert by_count(17, Reading(), H36M.only(H36M.joints[:7])) == H36M


def test_a_format_knows_better_than_a_model_with_as_many_joints():
    assert by_count(17, Reading(), H36M, written=["coco17"]) == COCO


@pytest.mark.parametrize(
    ("count", "setting", "message"),
    [
        (17, "", "skeleton=coco17 or --config.reading.skeleton=h36m17"),
        (7, "", "fits its 7 joints. Give --config.reading.skeleton=FILE.json"),
        (33, "coco17", "has 33 joints, but the skeleton coco17 has 17"),
    ],
)
def test_an_unsettled_count_says_what_to_do(count, setting, message):
    with pytest.raises(UserError, match=message):
        by_count(count, Reading(skeleton=setting))


def test_a_format_does_not_take_an_unrelated_skeleton_of_its_size():
    with pytest.raises(UserError, match="fits its 15 joints"):
        by_count(15, Reading(), written=["body25", "openpose18"])


@pytest.mark.parametrize("spelling", ["{side}_{part}", "{S}{part}", "{part} {side}", "{part}.{S}"])
def test_names_are_found_in_any_order_and_spelling(spelling):
    def spelt(joint):
        side, _, part = joint.partition("_")
        return spelling.format(side=side, S=side[0].upper(), part=part.title()) if part else joint

    names = [spelt(joint) for joint in reversed(COCO.joints)]
    assert by_name(names, Reading()) == (COCO, list(range(16, -1, -1)))


def test_an_upper_body_is_the_part_of_a_built_in():
    skeleton, order = by_name(["right_wrist", "nose", "right_shoulder"], Reading())
    assert order == [1, 2, 0]
    assert skeleton.tree == {
        "nose": None,
        "right_shoulder": "nose",
        "right_wrist": "right_shoulder",
    }


def test_numbered_names_are_a_count_in_numeric_order():
    names = sorted(f"L{number}" for number in range(1, 34))
    skeleton, order = by_name(names, Reading())
    assert skeleton.name == "mediapipe33"
    assert [names[place] for place in order] == [f"L{number}" for number in range(1, 34)]


def test_numbers_with_holes_are_not_a_count():
    with pytest.raises(UserError, match="no built-in skeleton has the joints L0, L11"):
        by_name(["L0", *(f"L{number}" for number in range(11, 23))], Reading())


def test_a_skeleton_file_picks_its_joints(mouse):
    skeleton, order = by_name(["Tail", "corner", "Snout", "Paw"], mouse)
    assert (skeleton.tree, order) == (MOUSE, [2, 3, 0])
    with pytest.raises(UserError, match="lacks paw of the skeleton mouse"):
        by_name(["tail", "corner", "snout"], mouse)
