import dataclasses

import numpy as np
import pytest

from skeljax.core.clip import Clip
from skeljax.data import cleaning, demo
from skeljax.data.arrays import clips_from_arrays
from skeljax.data.catalogue import Catalogue, Entry, Listing
from skeljax.data.cleaning import repair
from skeljax.data.preparation import prepare
from skeljax.data.prepared import Prepared
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton

WAVE = demo.perform(demo.CLASSES.index("wave"), 0, 0)
PAIR = demo.perform(demo.CLASSES.index("shake hands"), 0, 0)
UNITS = pytest.mark.parametrize("unit", [0.001, 1, 1000])


def like(joints, confidence=None):
    return Clip(joints, WAVE.skeleton, confidence)


def padded(joints, before, after, value=0):
    return np.pad(joints, [(0, 0), (before, after), (0, 0), (0, 0)], constant_values=value)


def assert_unseen(found, joints, wrong):
    np.testing.assert_array_equal(found.joints, np.where(wrong[..., None], 0, joints))


@pytest.mark.parametrize("axes", [2, 3])
def test_clean_clips_are_left_alone(axes):
    for action in range(len(demo.CLASSES)):
        clip = like(demo.perform(action, action, 1).joints[..., :axes])
        assert repair(clip) == (clip, {})


@pytest.mark.parametrize("value", [0, np.nan, -1, 9999])
def test_padding_is_cut_off_and_frames_keep_their_numbers(value):
    found, counts = repair(like(padded(PAIR.joints, 7, 200, value)))
    np.testing.assert_array_equal(found.joints, PAIR.joints)
    assert (found.start, counts[cleaning.PADDING]) == (7, 207)


def test_padding_that_was_normalised_with_the_clip_is_cut_off():
    joints = padded(WAVE.joints, 0, 200) - (0.1, 0.2, 2.9)
    assert len(repair(like(joints))[0]) == len(WAVE)


@UNITS
@pytest.mark.parametrize("value", [-1, -999, 1e30])
def test_placeholders_become_unseen(unit, value):
    wrong = np.random.default_rng(0).random(WAVE.joints.shape[:3]) < 0.08
    wrong[:, :, 15] = True  # a foot that is never in view
    joints = np.float32(WAVE.joints * unit)
    found, counts = repair(like(np.where(wrong[..., None], value, joints)))
    assert_unseen(found, joints, wrong)
    assert counts == {cleaning.PLACEHOLDERS: wrong.sum()}


@UNITS
@pytest.mark.parametrize("metres", [1.5, 50])
@pytest.mark.parametrize("frames", [slice(0, 2), slice(20, 22), slice(10, 25)])
def test_any_stray_joint_becomes_unseen_and_no_other(unit, metres, frames):
    joints = np.float32(WAVE.joints * unit)
    for joint in range(25):
        wrong = np.zeros(joints.shape[:3], bool)
        wrong[0, frames, joint] = True
        found, counts = repair(like(joints + wrong[..., None] * np.float32([0, 0, metres * unit])))
        assert_unseen(found, joints, wrong)
        assert counts == {cleaning.STRAY: wrong.sum()}


def test_a_stray_joint_is_found_although_most_bones_in_view_are_its_own():
    joints = np.zeros_like(WAVE.joints)
    joints[:, :, [1, 2, 4, 5, 8, 20]] = WAVE.joints[:, :, [1, 2, 4, 5, 8, 20]]
    wrong = np.zeros(joints.shape[:3], bool)
    wrong[0, 20:22, 20] = True
    assert_unseen(repair(like(joints + 9 * wrong[..., None]))[0], joints, wrong)


@pytest.mark.parametrize("full", [1, 100])
def test_low_confidence_removes_a_joint_only_where_it_is_misplaced(full):
    rng, joints = np.random.default_rng(0), WAVE.joints[..., :2]
    wrong = rng.random(joints.shape[:3]) < 0.1
    wrong[:, :, 12:16] = False
    confidence = np.where(wrong, 0.01, 0.9) * full
    confidence[:, :, 13:16] = 0.01 * full  # a hidden leg, whose place is guessed well
    angle = rng.uniform(0, 7, wrong.shape)
    moved = joints + 0.4 * np.stack([np.cos(angle), np.sin(angle)], -1) * wrong[..., None]
    assert_unseen(repair(like(moved, confidence))[0], joints, wrong)


@pytest.mark.parametrize("frames", [[0], [20, 21], [5, 15, 25, 35], [-2, -1]])
@pytest.mark.parametrize("slot", [0, 1])
def test_a_false_person_loses_their_slot(frames, slot):
    ghost = np.zeros_like(WAVE.joints[0])
    ghost[frames] = WAVE.joints[0, frames] + 1
    found, counts = repair(like(np.insert(WAVE.joints, slot, ghost, 0)))
    np.testing.assert_array_equal(found.joints, WAVE.joints)
    assert counts == {cleaning.FALSE_PEOPLE: len(frames)}


def test_somebody_else_in_a_persons_slot_is_removed():
    wrong = np.zeros(WAVE.joints.shape[:3], bool)
    wrong[0, 20:22] = True
    assert_unseen(repair(like(WAVE.joints + 3 * wrong[..., None]))[0], WAVE.joints, wrong)


@pytest.mark.parametrize(
    "there", [slice(-4, None), slice(5), slice(30, None), slice(15, 25), slice(None, None, 3)]
)
def test_a_person_who_comes_late_leaves_early_or_flickers_stays(there):
    joints = PAIR.joints.copy()
    joints[1] = 0
    joints[1, there] = PAIR.joints[1, there]
    assert repair(like(joints))[1] == {}


def test_a_false_sighting_goes_although_somebody_comes_later():
    joints = PAIR.joints.copy()
    joints[1, :30] = 0
    haunted = joints.copy()
    haunted[1, 3] = joints[0, 3] + 2
    np.testing.assert_array_equal(repair(like(haunted))[0].joints, joints)


def turned(points, about, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return (points - about) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + about


@pytest.mark.parametrize("axes", [2, 3])
def test_a_limb_that_swings_out_and_back_in_one_frame_stays(axes):
    joints = WAVE.joints.copy()
    for root, limb in [(4, [5, 6, 7, 21, 22]), (12, [13, 14, 15])]:
        joints[0, 20, limb] = turned(joints[0, 20, limb], joints[0, 20, root], 2.8)
    assert abs(joints - WAVE.joints).max() > 1.5
    assert repair(like(joints[..., :axes]))[1] == {}


@pytest.mark.parametrize("frames", [1, 4])
def test_a_sudden_fall_stays(frames):
    angles = np.interp(np.arange(len(WAVE)), [30, 30 + frames], [0, np.pi / 2])
    poses = [turned(pose, pose[14], a) for pose, a in zip(WAVE.joints[0], angles, strict=True)]
    assert repair(like(np.array([poses])))[1] == {}


def test_somebody_who_runs_up_to_the_camera_stays():
    depth = np.interp(np.arange(len(WAVE)), [len(WAVE) - 9, len(WAVE)], [12, 1])[:, None, None]
    assert repair(like(WAVE.joints[..., :2] / depth))[1] == {}


def test_a_hand_that_comes_into_a_close_view_stays():
    joints = np.zeros((1, 30, 17, 2))
    joints[..., :5, :] = [(300, 100), (310, 90), (290, 90), (325, 95), (275, 95)]
    joints[..., 5:7, :] = [(370, 190), (230, 190)]
    joints[:, 20:24, [7, 9]] = [(480, 220), (560, 130)]
    assert repair(Clip(joints, load_skeleton("coco17")))[1] == {}


def test_arrays_are_cleaned_unless_repair_is_off():
    arrays = [None, padded(WAVE.joints, 0, 9), np.zeros((0, 25, 3)), np.full((5, 25, 3), -1)]
    cleaned = clips_from_arrays(arrays, "ntu25", Reading())
    assert [len(each.clip) for each in cleaned] == [1, len(WAVE), 1, 1]
    assert cleaning.summary(each.repairs for each in cleaned) == [
        "Repair changed 1 of 4 clips. It removed empty frames at the ends (9)."
    ]
    (kept,) = clips_from_arrays(arrays[1:2], "ntu25", Reading(repair=False))
    assert (len(kept.clip), kept.repairs) == (len(WAVE) + 9, [])


def test_preparation_repairs_before_thinning_and_keeps_clips_of_nobody(tmp_path):
    y_down = dataclasses.replace(like(WAVE.joints * (-1, -1, 1)), up="-y")
    nobody = Clip(np.zeros((1, 4, 17, 2)), load_skeleton("coco17"))
    clips = [nobody, WAVE, like(padded(WAVE.joints, 3, 300)), y_down]
    entries = [Entry(f"c{i}", 0, "", lambda clip=clip: clip) for i, clip in enumerate(clips)]
    catalogue = Catalogue("own", [], lambda: Listing(["a"], entries))
    prepare(catalogue, Reading(max_frames=20), tmp_path / "clips", tmp_path / "damaged.txt")
    prepared = Prepared.load(tmp_path / "clips")
    assert prepared.index.bodies.tolist() == [0, 1, 1, 1]
    assert prepared.index.lengths[1:].tolist() == [len(WAVE)] * 3
    assert prepared.index.digests[1] == prepared.index.digests[2]
    assert (prepared.shape.skeleton, prepared.shape.max_frames) == (WAVE.skeleton, 20)
    assert "empty frames at the ends (303)" in prepared.notes[0]
    assert prepared.index.digests[3] == prepared.index.digests[1]
