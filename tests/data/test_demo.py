import itertools

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from skeljax.data import demo, demo_body

JOINT = {name: index for index, name in enumerate(demo_body.SKELETON.joints)}
SUBJECTS = demo.TRAIN_SUBJECTS + demo.TEST_SUBJECTS


@pytest.fixture(scope="module")
def clips():
    keys = itertools.product(range(len(demo.CLASSES)), SUBJECTS, range(demo.TAKES))
    return {key: demo.perform(*key) for key in keys}


def takes_of(clips, name):
    return [clip.joints for key, clip in clips.items() if demo.CLASSES[key[0]] == name]


def bone_lengths(joints):
    children, parents = np.transpose(demo_body.SKELETON.edges)
    return np.linalg.norm(joints[..., children, :] - joints[..., parents, :], axis=-1)


def test_clips_are_distinct_upright_people_before_a_camera(clips):
    assert len(set(SUBJECTS)) == len(SUBJECTS)
    assert len({clip.joints.tobytes() for clip in clips.values()}) == 384 + 144
    assert len({key[0] for key, clip in clips.items() if len(clip.joints) == 2}) == 3
    for clip in clips.values():
        assert clip.skeleton.name == "ntu25" and 40 <= len(clip) <= 90
        assert 2 < clip.joints[..., 2].mean() < 4
        height = clip.joints[:, :, JOINT["head"], 1] - clip.joints[:, :, JOINT["left_foot"], 1]
        assert 1.25 < height.max() < 1.9


def test_a_clip_is_reproducible(clips):
    np.testing.assert_array_equal(demo.perform(9, 3, 1).joints, clips[9, 3, 1].joints)


def test_bones_keep_their_lengths_at_any_angles():
    rng = np.random.default_rng(0)
    angles = {name: rng.uniform(-90, 90, 20) for name in demo_body.ANGLES}
    lengths = bone_lengths(demo_body.animate(angles, demo_body.physique(rng)))
    assert np.ptp(lengths, axis=0).max() < 1e-12 and lengths.min() > 0.02


def test_a_subject_keeps_a_body_that_differs_from_the_others(clips):
    def body(action, subject):
        return bone_lengths(clips[action, subject, 0].joints[0]).mean(0)

    assert np.abs(body(0, 0) - body(4, 0)).max() < 0.01 < np.abs(body(0, 0) - body(0, 1)).max()


@pytest.mark.parametrize(("name", "sign"), [("sit down", -1), ("stand up", 1)])
def test_sitting_and_standing_move_the_hips_over_planted_feet(clips, name, sign):
    for (joints,) in takes_of(clips, name):
        moved = joints[-1] - joints[0]
        assert sign * moved[JOINT["spine_base"], 1] > 0.2
        assert np.linalg.norm(moved[JOINT["left_ankle"]]) < 0.08


@pytest.mark.parametrize(("name", "sign"), [("walk together", -1), ("step apart", 1)])
def test_walkers_change_their_distance_and_never_collide(clips, name, sign):
    for one, other in takes_of(clips, name):
        distance = np.linalg.norm(one[:, 0] - other[:, 0], axis=-1)
        assert sign * (distance[-1] - distance[0]) > 0.8 and distance.min() > 0.5


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("shake hands", (0, "right_hand"), (1, "right_hand")),
        ("clap", (0, "left_hand"), (0, "right_hand")),
    ],
)
def test_hands_meet(clips, name, one, other):
    gaps = [
        np.linalg.norm(x[one[0], :, JOINT[one[1]]] - x[other[0], :, JOINT[other[1]]], axis=-1).min()
        for x in takes_of(clips, name)
    ]
    assert np.median(gaps) < 0.12


def test_the_classes_can_be_learnt_but_not_by_rote(clips):
    def side(subjects):
        chosen = {
            key: clip.thinned(8).joints[0] for key, clip in clips.items() if key[1] in subjects
        }
        return [(x - x[0, 0]).ravel() for x in chosen.values()], [key[0] for key in chosen]

    nearest = KNeighborsClassifier(1).fit(*side(demo.TRAIN_SUBJECTS))
    assert 0.7 < nearest.score(*side(demo.TEST_SUBJECTS)) < 0.99
