import numpy as np
import pytest

from skeljax.data.arrays import clips_from_arrays
from skeljax.data.memory import in_memory
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import motion

CLIPS = clips_from_arrays([motion(seed=seed) for seed in range(24)], "coco17", Reading())
LABELS, SUBJECTS = ["kick", "wave"] * 12, np.repeat([1, 2, 10, 11], 6)


def held_out(dataset):
    return dataset.ids[dataset.test].astype(int).tolist()


def test_twins_stay_on_one_side_of_a_random_split_that_follows_the_fold():
    splits = [held_out(in_memory(CLIPS * 2, LABELS * 2, Reading(), fold=f)) for f in (1, 2)]
    assert splits[0] != splits[1]
    for test in splits:
        assert sorted((clip + 24) % 48 for clip in test) == test


def test_a_given_split_has_its_twins_and_shared_subjects_noted():
    dataset = in_memory(
        CLIPS + CLIPS[:1], [*LABELS, "kick"], Reading(), np.arange(25) > 21, [*SUBJECTS, 1]
    )
    assert dataset.ids[dataset.subsets["clean"]].tolist() == ["22", "23"]
    assert "both sides of the given split: 2, such as 1." in " ".join(dataset.notes)
    assert dataset.folds == 1


def test_spellings_are_one_class_and_numbers_keep_their_order():
    dataset = in_memory(CLIPS, ["Kick ", *LABELS[1:]], Reading())
    assert dataset.classes == ("kick", "wave") and dataset.labels.tolist() == [0, 1] * 12
    assert in_memory(CLIPS, np.array([10, 9] * 12), Reading()).classes == ("9", "10")


@pytest.mark.parametrize(("folds", "groups"), [("4", None), ("2", SUBJECTS)])
def test_folds_test_every_clip_once(folds, groups):
    datasets = [
        in_memory(CLIPS, LABELS, Reading(), None, groups, fold + 1, folds)
        for fold in range(int(folds))
    ]
    assert sorted(clip for dataset in datasets for clip in held_out(dataset)) == list(range(24))
    for dataset in datasets:
        assert dataset.folds == int(folds) and len(dataset.train) + len(dataset.test) == 24
        assert dataset.labels[dataset.test].mean() == 0.5
        assert groups is None or not set(groups[dataset.train]) & set(groups[dataset.test])


def test_each_subject_is_left_out_in_turn():
    for fold in range(4):
        dataset = in_memory(CLIPS, LABELS, Reading(), None, SUBJECTS, fold + 1, "subjects")
        assert held_out(dataset) == list(range(6 * fold, 6 * fold + 6)) and dataset.folds == 4


def test_a_clip_of_nobody_is_tested_but_not_trained_on():
    arrays = [None, motion(), motion(seed=1), None, motion(seed=2)]
    clips = clips_from_arrays(arrays, "coco17", Reading())
    dataset = in_memory(clips, list("aabab"), Reading(), [0, 0, 0, 1, 1])
    assert dataset.ids[dataset.train].tolist() == ["1", "2"] and held_out(dataset) == [3, 4]
    (batch,) = dataset.fetch([dataset.test])
    assert not batch.joints[0].any()
    np.testing.assert_array_equal(batch.joints[1, 0], arrays[4][..., :2])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": [*LABELS[1:], None]}, "Clip 23 has no label"),
        ({"labels": np.array([np.nan, *range(23)])}, "Clip 0 has no label"),
        ({"labels": [float("nan"), *LABELS[1:]]}, "Clip 0 has no label"),
        ({"labels": np.eye(24)}, "Clip 0 has several labels"),
        ({"labels": ["Wave", "wave"] * 12}, "only the class"),
        ({"is_test": ["train", "test"] * 12}, "Give True or False"),
        ({"is_test": [0, 1] * 12}, "'wave' has test clips but no training clip"),
        ({"is_test": np.arange(24) < 4, "fold": 2}, "split of its own, so there is no fold 2"),
        ({"is_test": np.arange(24) < 4, "folds": "3"}, "Leave one out"),
        ({"folds": "1"}, "a number from 2"),
        ({"folds": "3", "fold": 4}, "folds 1 to 3, and no fold 4"),
        ({"folds": "5", "groups": SUBJECTS}, "only 4 subjects"),
        ({"folds": "subjects"}, "24 of 24 clips have no subject"),
        ({"folds": "2", "groups": LABELS}, "'kick' is all in one fold"),
        ({"reading": Reading(fps=30)}, "reading.fps"),
        ({"reading": Reading(split="xsub")}, "reading.split"),
        ({"reading": Reading(skeleton="h36m17")}, "reading.skeleton is h36m17"),
    ],
)
def test_mistakes_are_named(changes, cause):
    with pytest.raises(UserError, match=cause):
        in_memory(CLIPS, **{"labels": LABELS, "reading": Reading()} | changes)
