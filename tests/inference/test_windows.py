import dataclasses
import itertools
import tracemalloc

import jax
import numpy as np
import pytest

from skeljax.errors import UserError
from skeljax.inference.model import Model
from skeljax.inference.windows import NO_ACTION, Sliding
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests.inference import tiny


def spans(windows):
    return [(window.start, window.end) for window in windows]


def rows(windows):
    return np.array([window.probabilities for window in windows])


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (1, [(0, 1)]),
        (9, [(0, 9)]),
        (10, [(0, 10)]),
        (18, [(0, 10), (4, 14), (8, 18)]),
        (19, [(0, 10), (4, 14), (8, 18), (9, 19)]),
    ],
)
def test_windows_cover_the_recording_and_are_scored_as_clips(model, frames, expected):
    values = tiny.recording(frames, people=2)
    windows = list(model.windows(values, window=10, stride=4))
    assert spans(windows) == expected
    alone = [model.predict(values[:, start:end]).probabilities for start, end in expected]
    np.testing.assert_allclose(rows(windows), alone, atol=1e-6)


@pytest.mark.parametrize("per_person", [False, True])
def test_a_stream_gives_the_scores_of_a_file(model, tmp_path, per_person):
    values = tiny.recording(1030, people=2)  # more than one of the reader's pieces
    values[:, 100:200] = 0
    values[0, 500:600, :, 2] = 0
    values[1, 700:] = np.nan
    np.save(tmp_path / "long.npy", values)
    options = {"window": 60, "stride": 35, "per_person": per_person}
    offline = list(model.windows(tmp_path / "long.npy", **options))
    stream, live = model.stream(**options), []
    for time, frame in enumerate(values.swapaxes(0, 1)):
        fresh = stream.push(frame[..., :2], frame[..., 2]) if frame.any() else stream.push(None)
        assert all(window.end == time + 1 for window in fresh)
        live += fresh
    live += stream.finish()
    assert spans(live) == spans(offline)
    assert [window.seen for window in live] == [window.seen for window in offline]
    assert rows(offline).std(0).min() > 1e-3
    np.testing.assert_allclose(rows(live), rows(offline), atol=1e-6)


def test_a_finished_stream_starts_afresh(model):
    stream, passes = model.stream(), []
    for _ in range(2):
        found = [window for frame in tiny.recording(19)[0] for window in stream.push(frame)]
        passes.append(spans(found + stream.finish()))
    assert passes == [[(0, 16), (2, 18), (3, 19)]] * 2
    assert stream.finish() == []


def test_a_window_with_nobody_is_no_action_at_any_threshold(model):
    values = tiny.recording(30)
    values[:, 8:23] = 0
    windows = list(model.windows(values, window=10, stride=10, threshold=0))
    assert [window.label == NO_ACTION for window in windows] == [False, True, False]
    assert [window.seen for window in windows] == [range(8), range(0), range(23, 30)]


def test_people_are_scored_alone_and_may_arrive_late(model):
    values = tiny.recording(20, people=3)
    frames = (values[: 1 if time < 10 else 3, time] for time in range(20))
    windows = list(model.windows(frames, window=10, stride=10, per_person=True))
    assert [(w.start, w.person) for w in windows] == [(0, 0), (10, 0), (10, 1), (10, 2)]
    alone = [model.predict(values[w.person, w.start : w.end]).probabilities for w in windows]
    np.testing.assert_allclose(rows(windows), alone, atol=1e-6)


def test_a_lone_body_takes_the_first_slot(model):
    values = tiny.recording(16, people=3)
    values[:2] = 0
    expected = model.predict(values[2]).probabilities
    np.testing.assert_allclose(rows(model.windows(values))[0], expected, atol=1e-6)
    np.testing.assert_allclose(model.predict(values).probabilities, expected, atol=1e-6)


def test_empty_frames_of_a_kinect_file_keep_their_time(tmp_path):
    joint = "{} 0.2 3" + " 0" * 9
    body = ["1", "7" + " 0" * 9, "25", *(joint.format(0.01 * j) for j in range(25))]
    (tmp_path / "late.skeleton").write_text("\n".join(["50", *["0"] * 30, *body * 20, ""]))
    spec = tiny.trained().spec
    shape = dataclasses.replace(spec.shape, skeleton=load_skeleton("ntu25"), dimensions=3)
    spec = dataclasses.replace(spec, shape=shape, reading=Reading(bodies="tracked"))
    model = Model({"tiny": tiny.trained()._replace(spec=spec)}, [1.0])
    model.probabilities = lambda clips: np.tile([0, 1.0, 0], (len(clips), 1))
    found = [(s.start, s.end, s.label) for s in model.segments(tmp_path / "late.skeleton")]
    assert found == [(0, 30, NO_ACTION), (30, 50, tiny.CLASSES[1])]


def test_no_length_compiles_anything_new(model, caplog):
    model.predict_many([tiny.recording(5)] * 2)
    model.predict(tiny.recording(5))
    with jax.log_compiles():
        for frames in (3, 17, 41, 90):
            model.predict(tiny.recording(frames))
            list(model.segments(tiny.recording(frames, people=2), window=frames // 2))
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


@pytest.mark.parametrize("source", ["file", "frames"])
def test_memory_does_not_grow_with_the_recording(tmp_path, source):
    model = Model({"tiny": tiny.trained()}, [1.0])
    model.probabilities = lambda clips: np.tile([0, 1.0, 0], (len(clips), 1))
    peaks = []
    for frames in (3000, 30_000) if source == "file" else (200, 3000):
        values = tiny.recording(frames)
        np.save(tmp_path / "long.npy", values)
        recording = tmp_path / "long.npy" if source == "file" else iter(values[0])
        tracemalloc.start()
        (segment,) = model.segments(recording, window=40, stride=20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert segment.end == frames
    assert peaks[1] - peaks[0] < values.nbytes / 3  # Garbage adds a little, but no frame is kept.


def test_an_endless_source_gives_windows_as_it_goes(model):
    windows = model.windows(itertools.cycle(tiny.recording(7)[0]))
    assert spans(itertools.islice(windows, 2)) == [(0, 16), (2, 18)]


def test_defaults_follow_the_training_clips():
    assert dataclasses.astuple(Sliding.choose(80))[:3] == (80, 10, 80)
    assert dataclasses.astuple(Sliding.choose(0))[:3] == (64, 8, 64)
    assert dataclasses.astuple(Sliding.choose(80, window=3))[:3] == (3, 1, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("window", 0),
        ("window", 2.5),
        ("stride", 17),
        ("smoothing", -1),
        ("threshold", 50),
        ("threshold", float("nan")),
        ("people", 0),
    ],
)
def test_impossible_options_are_refused(model, name, value):
    with pytest.raises(UserError, match=name):
        model.stream(**{name: value})


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ([np.ones((18, 2))], r"\[17, values\]"),
        ([np.ones((17, 4))], "3-D, but the model takes 2-D"),
        ([np.ones((17, 3)), np.ones(17)], "3-D, but the model takes 2-D"),
        ([np.ones((17, 2)), np.ones(5)], "confidence of shape"),
        (["pose"], "array of numbers"),
    ],
)
def test_a_bad_frame_is_refused_and_not_counted(model, frame, message):
    stream = model.stream()
    with pytest.raises(UserError, match=message):
        stream.push(*frame)
    assert stream.finish() == []
