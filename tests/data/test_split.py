import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skeljax.data.split import deal_folds, hold_out


def alone(labels):
    return np.full(len(labels), "")


def test_each_class_gives_its_share():
    labels = np.repeat([0, 1, 2, 3], [100, 20, 2, 1])
    held = hold_out(labels, alone(labels), 0.2, seed=0)
    assert np.bincount(labels[held], minlength=4).tolist() == [20, 4, 1, 0]


def test_the_seed_decides():
    labels = np.arange(60) % 3
    first, again, other = (hold_out(labels, alone(labels), 0.2, seed) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_a_share_of_the_subjects_is_held_out():
    labels, subjects = np.arange(200) % 5, (np.arange(200) // 20).astype(str)
    assert len(set(subjects[hold_out(labels, subjects, 0.2, 0)])) == 2


def test_one_of_two_subjects_is_held_out():
    labels, subjects = np.arange(20) % 2, np.repeat(["ann", "bob"], 10)
    assert len(set(subjects[hold_out(labels, subjects, 0.1, 0)])) == 1


def test_classes_with_two_recordings_each_are_all_scored():
    labels, recordings = np.arange(60) // 20, (np.arange(60) // 10).astype(str)
    assert np.bincount(labels[hold_out(labels, recordings, 0.2, 0)]).tolist() == [10, 10, 10]


def test_a_share_of_zero_holds_nothing_out():
    labels = np.arange(20) % 2
    assert not hold_out(labels, alone(labels), 0, 0).any()


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["", *"abcde"])), min_size=1),
    st.floats(0.05, 0.95),
    st.integers(0, 9),
)
def test_groups_stay_whole_and_every_class_is_trained(clips, share, seed):
    labels, groups = map(np.array, zip(*clips, strict=True))
    held = hold_out(labels, groups, share, seed)
    assert set(groups[held]) & set(groups[~held]) <= {""}
    assert set(labels[~held]) == set(labels)
    units = [
        groups == group if group else np.arange(len(held)) == i for i, group in enumerate(groups)
    ]
    assert held.any() == any(set(labels[~unit]) == set(labels) for unit in units)


def test_folds_share_out_each_class_evenly():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    fold = deal_folds(labels, alone(labels), 5)
    assert [np.bincount(labels[fold == f]).tolist() for f in range(5)] == [[10, 2, 1]] * 5


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abcdefg")), min_size=1))
def test_folds_keep_groups_whole_and_none_is_empty(clips):
    labels, groups = map(np.array, zip(*clips, strict=True))
    count = min(len(set(groups)), 4)
    fold = deal_folds(labels, groups, count)
    assert set(fold) == set(range(count))
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
