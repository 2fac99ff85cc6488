import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeljax.data.readers.tracking import follow
from tests.pose_files import motion


def shuffled(people, seed=0):
    """Each frame's present people, in a random order."""
    rng = np.random.default_rng(seed)
    return [rng.permutation(frame[frame.any((1, 2))]) for frame in np.stack(people, 1)]


def crowd(frames=30):
    """Three people, the largest first."""
    return np.stack(
        [motion(frames=frames, seed=1, at=300 + 500 * k, scale=1 - 0.2 * k) for k in range(3)]
    )


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_the_largest_people_keep_their_slots_in_any_unit(unit):
    people = crowd() * np.float32([unit, unit, 1])
    np.testing.assert_array_equal(follow(shuffled(people), 2), people[:2])


def test_people_who_pass_each_other_are_not_swapped():
    people = np.stack([motion(frames=60, seed=1), motion(frames=60, seed=2, scale=0.7)])
    path = np.linspace(-200, 200, 60, dtype=np.float32)[:, None]
    people[0, ..., 0] += path
    people[1, ..., 0] -= path
    np.testing.assert_array_equal(follow(shuffled(people), 2), people)


def test_a_bystander_does_not_fill_a_gap():
    people = crowd()
    people[0, 10:13] = people[:, 20] = 0
    np.testing.assert_array_equal(follow(shuffled(people), 2), people[:2])


def test_lost_joints_do_not_break_a_track():
    people = crowd()
    people[np.random.default_rng(0).random(people.shape[:3]) < 0.3] = 0
    np.testing.assert_array_equal(follow(shuffled(people), 3), people)


def test_after_a_cut_the_new_person_takes_the_free_slot():
    people = crowd()
    people[0, 15:] = people[1, :15] = people[2, 5:] = 0
    np.testing.assert_array_equal(follow(shuffled(people), 1)[0], people[0] + people[1])


def test_nobody_gives_one_empty_slot():
    result = follow([np.zeros((0, 17, 3))] * 4, 2)
    assert result.shape == (1, 4, 17, 3) and not result.any()


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 3))
def test_poses_are_only_chosen_and_never_made_or_repeated(counts, slots):
    rng = np.random.default_rng(sum(counts))
    frames = [rng.uniform(0.1, 1, (count, 5, 4)).astype(np.float32) for count in counts]
    result = follow(frames, slots)
    assert 1 <= len(result) <= slots and result.any() == any(counts)
    for frame, chosen in zip(frames, result.swapaxes(0, 1), strict=True):
        kept = [pose.tobytes() for pose in chosen if pose.any()]
        assert len(set(kept)) == len(kept)
        assert set(kept) <= {pose.tobytes() for pose in frame}
