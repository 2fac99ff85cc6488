import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skeljax.inference.segments import segments
from skeljax.inference.windows import NO_ACTION, Sliding, Window

CLASSES = ("a", "b", "c")
A, B, UNSURE = (0.9, 0.1, 0), (0.2, 0.8, 0), (0.4, 0.3, 0.3)


def window(start, end, row, person=None, seen=None):
    seen = range(start, end if any(row) else start) if seen is None else seen
    return Window(start, end, person, seen, "", max(row), np.array(row))


def found(rows, smoothing=0, threshold=0.5):
    windows = [window(4 * i, 4 * i + 4, row) for i, row in enumerate(rows)]
    sliding = Sliding.choose(4, stride=4, smoothing=smoothing, threshold=threshold)
    return [(s.start, s.end, s.label) for s in segments(windows, CLASSES, sliding)]


def test_smoothing_removes_a_flicker():
    rows = [A, A, B, A, A]
    assert found(rows, smoothing=0) == [(0, 8, "a"), (8, 12, "b"), (12, 20, "a")]
    assert found(rows, smoothing=8) == [(0, 20, "a")]


def test_an_unlikely_class_is_no_action():
    assert found([A, UNSURE, B]) == [(0, 4, "a"), (4, 8, NO_ACTION), (8, 12, "b")]
    assert found([A, UNSURE, B], threshold=0.4) == [(0, 8, "a"), (8, 12, "b")]


def test_a_person_who_never_appears_has_no_segments():
    windows = [window(0, 4, (0, 0, 0), 0), window(0, 4, A, 1), window(4, 8, B, 2)]
    result = segments(windows, CLASSES, Sliding.choose(4, per_person=True))
    assert sorted((s.person, s.start, s.end, s.label) for s in result) == [
        (1, 0, 4, "a"),
        (2, 0, 4, NO_ACTION),
        (2, 4, 8, "b"),
    ]


@settings(max_examples=100)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(0, 20), st.integers(1, 12))
def test_segments_agree_with_labelling_each_frame_by_itself(seed, half_stride, smoothing, count):
    rng, stride, size = np.random.default_rng(seed), 2 * half_stride, 10
    frames = size + stride * (count - 1)
    shown = np.repeat(rng.random(frames) < 0.6, 7)[:frames]
    windows = []
    for start in range(0, frames - size + 1, stride):
        there = start + np.flatnonzero(shown[start : start + size])
        row = rng.dirichlet([0.5] * 3) * bool(there.size)
        seen = range(there[0], there[-1] + 1) if there.size else None
        windows.append(window(start, start + size, row, seen=seen))
    expected = []
    for frame in range(frames):
        own = min(windows, key=lambda w: abs(w.start + size / 2 - frame - 0.5))
        near = [w for w in windows if w.seen and abs(w.start - own.start) <= smoothing / 2]
        row = np.mean([w.probabilities for w in near], 0) if frame in own.seen else np.zeros(3)
        expected.append((CLASSES[row.argmax()] if row.max() >= 0.5 else NO_ACTION, row.max()))

    result = list(segments(windows, CLASSES, Sliding.choose(size, None, stride, smoothing, 0.5)))
    start, groups = 0, [list(group) for _, group in itertools.groupby(expected, lambda e: e[0])]
    for segment, group in zip(result, groups, strict=True):
        labels, probabilities = zip(*group, strict=True)
        assert (segment.start, segment.end, segment.label) == (start, start + len(group), labels[0])
        mean = None if labels[0] == NO_ACTION else pytest.approx(np.mean(probabilities))
        assert segment.probability == mean
        start = segment.end
