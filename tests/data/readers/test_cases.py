"""Small files with the structure of those that people save, against their right readings."""

import numpy as np
import pytest

from skeljax.data import cleaning
from skeljax.data.datasets import custom
from skeljax.data.readers import read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading

pytestmark = pytest.mark.reference
MOUSE = {"skeleton": "mouse.json"}
POSE = {"skeleton": "mediapipe33"}


@pytest.fixture(autouse=True)
def _among_the_cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")


def expected(name):
    return np.load(f"{name.split('.')[0]}.expected.npy")


def cleaned(name, **settings):
    reading = Reading(**settings)
    return cleaning.clean(read_clip(name, reading), reading).clip


def entries(shared, name, **settings):
    listing = custom.catalogue(shared / "cases" / name, Reading(**settings), 1).list_clips()
    return [(listing.classes[entry.label], entry.read()) for entry in listing.entries]


@pytest.mark.parametrize(
    ("name", "settings", "skeleton"),
    [
        ("brief_ghost.skeleton", {}, "ntu25"),
        ("dlc_labels.csv", MOUSE, "mouse"),
        ("flattened.npy", {}, "mediapipe33"),
        ("halpe26.json", {}, "halpe26"),
        ("holistic_long.csv", POSE, "mediapipe33"),
        ("holistic_long.parquet", POSE, "mediapipe33"),
        ("no_header.csv", {"columns": "time_ms,25*xyz-", "skeleton": "ntu25"}, "ntu25"),
        ("one_clip.pkl", {}, "coco17"),
        ("pose_and_hands.csv", POSE, "mediapipe33"),
        ("simba_two_animals.csv", MOUSE, "mouse"),
        ("sleap.analysis.h5", MOUSE, "mouse"),
        ("yolo_txt", {}, "coco17"),
    ],
)
def test_a_file_is_read_as_it_should_be(name, settings, skeleton):
    clip = read_clip(name, Reading(**settings))
    assert clip.skeleton.name == skeleton
    np.testing.assert_allclose(clip.joints, expected(name), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("low_likelihood.csv", MOUSE),
        ("mediapipe_image_z.csv", {}),
        ("movenet_yx.npy", {"skeleton": "coco17", "axes": "y,x", "dimensions": 2}),
        ("zero_padded.npy", {"skeleton": "coco17"}),
    ],
)
def test_a_flawed_file_is_cleaned_as_it_should_be(name, settings):
    np.testing.assert_allclose(cleaned(name, **settings).joints, expected(name), atol=1e-4)


@pytest.mark.parametrize(
    ("flawed", "sound"),
    [("drink_padded.npy", "drink.npy"), ("ghost_one_frame.csv", "ghost_none.csv")],
)
def test_padding_and_ghosts_change_nothing(flawed, sound):
    first, second = (cleaned(name, skeleton="ntu25").joints for name in (flawed, sound))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("name", "joints"),
    [("pose_and_hands.csv", 54), ("holistic_long.csv", 75), ("holistic_long.parquet", 75)],
)
def test_holistic_is_the_body_and_its_hands(name, joints):
    clip = read_clip(name, Reading(columns="hand_0_*=left_hand_*"))
    assert len(clip.skeleton) == joints and clip.joints[:, :, 33:54].any(-1).all()
    np.testing.assert_allclose(clip.joints[:, :, :33], expected(name), atol=1e-4)


def test_a_numbered_hand_has_the_side_that_it_is_given():
    with pytest.raises(UserError, match="does not say which hand hand_0 is"):
        read_clip("pose_and_hands.csv", Reading())
    clip = read_clip("pose_and_hands.csv", Reading(columns="hand_0_*=right_hand_*"))
    assert len(clip.skeleton) == 54
    assert all(joint.startswith("right_") for joint in clip.skeleton.joints[33:])


def test_frames_keep_their_numbers():
    late = read_clip("late_start.csv", Reading())
    assert late.start == 100
    np.testing.assert_allclose(late.joints, expected("late_start")[:, 100:], atol=1e-4)
    shown = read_clip("lost_frames_no_frame_column.csv", Reading()).joints.any((0, 2, 3))
    assert len(shown) == 265 and shown[190:].all() and not shown[189]


def test_datasets_give_their_clips(shared):
    labels, clips = zip(*entries(shared, "class_column.csv"), strict=True)
    assert labels == ("wave", "kick", "wave", "kick")
    np.testing.assert_allclose([c.joints for c in clips], expected("class_column"), atol=1e-4)
    found = dict(entries(shared, "npy_per_frame"))
    assert found["wave"].skeleton.name == "holistic75"
    poses = [found[label].joints[:, :, :33] for label in ("wave", "kick")]
    np.testing.assert_allclose(poses, expected("npy_per_frame"), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "fps", "span"),
    [
        ("boris.tsv", 0, (15, 30)),
        ("start_time.csv", 10, (15, 30)),
        ("whole_seconds.csv", 10, (10, 30)),
    ],
)
def test_an_index_in_seconds_marks_the_right_frames(shared, name, fps, span):
    clips = [clip for _, clip in entries(shared, f"labels_in_seconds/{name}", fps=fps)]
    assert [(clip.start, len(clip)) for clip in clips] == [span] * 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("class_column.csv", "holds 4 clips, by its column 'class'"),
        ("list_in_a_cell.csv", "It begins with 'frame,keypoints'.*numpy.save"),
        ("long_rows.csv", "line 2: 67 cells, but the header has 7.*numpy.save"),
        ("many_clips.npy", "look like separate clips"),
        ("no_header.csv", r"its 101 unnamed columns.*columns=-,25\*xyzc"),
        ("own_json.json", "JSON with the keys metadata, data.*numpy.save"),
        ("thousands.tsv", "'1,102' may mark thousands or decimals"),
    ],
)
def test_a_refusal_says_what_was_found_and_what_to_do(name, cause):
    with pytest.raises(UserError, match=cause):
        read_clip(name, Reading())
