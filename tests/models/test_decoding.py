import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeljax.core.events import Event
from skeljax.models.augmentation import mirrored, spliced
from skeljax.models.decoding import Decoding, choose
from skeljax.settings import Segmentation
from skeljax.settings.spec import Spec
from tests.inference import tiny

ROWS = {"a": (0.9, 0.05), "b": (0.05, 0.9), "-": (0.1, 0.1), "?": (0.35, 0.3), " ": (0, 0)}


def decoded(text, overlapping=False, **changes):
    decoding = Decoding(**vars(Decoding.plain(2)) | changes)
    active = decoding(np.array([ROWS[letter] for letter in text], np.float32), overlapping)
    return "".join("-ab&"[a + 2 * b] for a, b in active)


@pytest.mark.parametrize(
    ("text", "changes", "expected"),
    [
        ("-aa?b-", {}, "-aaab-"),  # Together, the actions are likelier than none.
        ("-aa?b-", {"overlapping": True}, "-aa-b-"),
        ("-aa?b-", {"overlapping": True, "threshold": 0.3}, "-aa&b-"),
        ("aaabaaa", {"smoothing": 1}, "aaaaaaa"),
        ("aa-bb-aaa", {"least": (3, 2)}, "---bb-aaa"),
        ("-aa-a--a-", {"gap": 1}, "-aaaa--a-"),
        ("aabaa", {"gap": 1}, "aabaa"),
        ("aabaa", {"gap": 1, "least": (2, 2)}, "aaaaa"),
        ("  aa   aa  ", {}, "--aaaaaaa--"),
        ("a" + " " * 9 + "a", {}, "a" + "-" * 9 + "a"),
    ],
)
def test_cases_worked_out(text, changes, expected):
    assert decoded(text, **changes) == expected


@given(st.integers(0, 999), st.integers(0, 9), st.integers(1, 9), st.integers(0, 6), st.booleans())
def test_a_label_depends_only_on_frames_within_reach(seed, smoothing, least, gap, overlapping):
    rng, decoding = np.random.default_rng(seed), Decoding(smoothing, 0.5, (least, 2), gap)
    runs = rng.dirichlet([0.3] * 3, 30)[:, 1:] * (rng.random((30, 1)) < 0.8)
    scores = np.repeat(runs, rng.integers(1, 11, 30), 0).astype(np.float32)
    whole, reach = decoding(scores, overlapping), decoding.reach
    assert overlapping or whole.sum(1).max() <= 1
    for frame in range(reach, len(scores), 5):
        near = decoding(scores[frame - reach : frame + reach + 1], overlapping)
        assert near[reach].tolist() == whole[frame].tolist()


def test_validation_chooses_what_mends_its_errors():
    truth = [Event(start, start + 20, 0) for start in range(20, 400, 40)]
    scores = np.full((420, 1), 0.05, np.float32)
    for start, end, _ in truth:
        scores[start:end] = 0.33
    assert choose([(scores, truth)], truth, ["a"], False).threshold <= 0.3
    assert choose([], truth, ["a"], False) == Decoding(2, 0.5, (10,), 4)


def test_spliced_labels_follow_their_poses_and_no_action_is_cut():
    numbers = np.arange(8 * 40).reshape(8, 40)
    marks = np.stack([numbers % 10 >= 4, numbers >= 0], -1)
    poses, after = spliced(1.0 * numbers[:, None, None, :, None], marks, jax.random.key(0), 1.0)
    moved = np.asarray(poses, int)[:, 0, 0, :, 0]
    np.testing.assert_array_equal(after[..., 0], moved % 10 >= 4)
    rows, frames = np.nonzero(np.diff(moved) != 1)
    assert len(set(rows)) == len(rows) >= 6
    assert (moved[rows, frames + 1] % 10 <= 4).all()
    assert np.isin(moved[rows, frames] % 10, [9, 0, 1, 2, 3]).all()


def test_only_classes_with_a_twin_learn_from_mirror_images():
    spec = Spec(tiny.SHAPE, ("left jab", "right jab", "wave"), segmentation=Segmentation())
    left, right, wave, idle = np.eye(4, dtype=bool) | [False, False, False, True]
    marks, drawn = np.array([[left, wave, idle], [wave, wave, idle]]), np.ones((2, 1), bool)
    chosen, after = mirrored(marks, drawn, spec, flip=False)
    assert chosen.ravel().tolist() == [True, False]
    np.testing.assert_array_equal(after, [[right, wave & ~idle, idle], marks[1]])
    chosen, after = mirrored(marks, drawn, spec, flip=True)
    assert chosen.all()
    np.testing.assert_array_equal(after, [[right, wave, idle], marks[1]])
