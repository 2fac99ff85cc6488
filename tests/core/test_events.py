import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeljax.core import events
from skeljax.core.events import Event, Timeline

CLASSES = "abc"


def spelt(*rows):
    """Events from rows of text with a letter for each frame, or a dash."""
    mask = np.array([[[c == name for name in CLASSES] for c in row] for row in rows]).any(0)
    return events.from_mask(mask)


def test_a_case_worked_out():
    truth, found = "aaaaabbbbb--cccc----", "aa-aacbbbb---------c"
    scores = events.metrics([Timeline("", 20, spelt(truth), spelt(found))], CLASSES)
    # The frames 2, 5, 12 to 15 and 19 are wrong.
    assert scores["frame_accuracy"] == pytest.approx(13 / 20)
    # abc becomes aacbc by two insertions.
    assert scores["edit"] == pytest.approx(1 - 2 / 5)
    # Each half of a has an overlap of 0.4, but only one can count. That of b is 0.8.
    assert [scores[f"f1_{least}"] for least in (10, 25, 50)] == [4 / 8, 4 / 8, 2 / 8]
    assert {name: list(row.values()) for name, row in scores["per_class"].items()} == {
        # actions, found, precision, recall, and the same by frames
        "a": [1, 2, 0, 0, 1, 0.8],
        "b": [1, 1, 1, 1, 1, 0.8],
        "c": [1, 2, 0, 0, 0, 0],
    }


def test_overlapping_actions_and_several_recordings():
    both = Timeline("", 8, spelt("aaaa----", "--bbbb--"), spelt("aaaa----", "----bb--"))
    idle = Timeline("", 12, [], [])
    scores = events.metrics([both, idle], CLASSES)
    assert (scores["frame_accuracy"], scores["edit"], scores["f1_50"]) == (18 / 20, 1, 1)
    assert scores["per_class"]["c"]["precision"] is scores["per_class"]["c"]["recall"] is None


def test_always_answering_idle_earns_only_frame_accuracy():
    scores = events.metrics([Timeline("", 10, spelt("--aa--b---"), [])], CLASSES)
    assert (scores["frame_accuracy"], scores["edit"], scores["f1_10"]) == (0.7, 0, 0)


@given(st.text(CLASSES, max_size=7), st.text(CLASSES, max_size=7))
def test_the_edit_score_is_levenshteins(one, other):
    @functools.cache
    def distance(a, b):
        if not a or not b:
            return len(a + b)
        changed = distance(a[1:], b[1:]) + (a[0] != b[0])
        return min(changed, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)

    expected = 1 - distance(one, other) / max(len(one), len(other), 1)
    assert events.edit_score(spelt("-".join(one) + "-"), spelt("-".join(other) + "-")) == expected


def test_events_of_one_class_that_touch_are_one():
    given = [Event(4, 6, 0), Event(0, 4, 0), Event(1, 2, 0), Event(3, 5, 1), Event(7, 8, 0)]
    assert events.merged(given) == [(0, 6, 0), (3, 5, 1), (7, 8, 0)]
