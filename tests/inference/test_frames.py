import dataclasses
import functools
import itertools
import json
import tracemalloc

import numpy as np
import onnxruntime
import pytest

import skeljax
from skeljax import predict, show
from skeljax.core.clip import Clip
from skeljax.core.events import NO_ACTION
from skeljax.errors import UserError
from skeljax.inference.frame_model import FrameModel
from skeljax.inference.frames import Frame, frame_segments
from skeljax.inference.summary import summary
from skeljax.interchange.onnx_file import export
from skeljax.models.decoding import Decoding
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.settings import Inputs, Network, Segmentation
from skeljax.settings.spec import Spec, Trained
from tests.inference import tiny

pytestmark = pytest.mark.usefixtures("hasty")
DECODING = Decoding(1, 0.5, (3, 2, 1), 2)


@functools.cache
def untrained():
    """It has a strided backbone, and windows of 16 + 32 + 16 frames."""
    spec = Spec(
        dataclasses.replace(tiny.SHAPE, max_frames=64),
        tiny.CLASSES,
        inputs=Inputs(frames=64),
        network=Network("motiongcn", options={"width": 6, "depths": (1, 1)}),
        head="frames",
        segmentation=Segmentation(width=8, stages=1, lookahead=16, fps=30.0),
    )
    weights = {name: np.asarray(value) for name, value in weights_of(Recogniser(spec)).items()}
    weights["head/stages/0/last/kernel"] = 30 * weights["head/stages/0/last/kernel"]
    weights |= {f"head/decoding/{name}": value for name, value in DECODING.arrays().items()}
    return FrameModel({"gcn": Trained(spec, weights)}, [1.0])


def scores(frames):
    return np.array([frame.probabilities for frame in frames])


def test_a_stream_gives_the_offline_scores_and_labels_within_its_delay():
    model, poses = untrained(), tiny.recording(1100)[0]
    poses[:40] = poses[300:304] = poses[500:600] = 0
    offline, stream, live, waits = list(model.windows(poses)), model.stream(), [], []
    for pushed, pose in enumerate(poses):
        given = stream.push(pose if pose.any() else None)
        live, waits = live + given, waits + [pushed - frame.start for frame in given]
    assert max(waits) == stream.delay
    live += stream.finish()
    assert [(frame.start, frame.end) for frame in live] == [(i, i + 1) for i in range(1100)]
    np.testing.assert_allclose(scores(live), scores(offline), atol=1e-5)
    whole = DECODING(scores(offline), overlapping=False)
    expected = [tiny.CLASSES[row.argmax()] if row.any() else NO_ACTION for row in whole]
    assert [frame.label for frame in live] == [frame.label for frame in offline] == expected
    assert len(set(expected)) > 1 and set(expected[:40] + expected[500:600]) == {NO_ACTION}


def test_twice_the_frame_rate_gives_the_same_scores_at_the_same_times():
    model, poses = untrained(), tiny.recording(96)
    usual, doubled = scores(model.windows(poses, repair=False)), poses.repeat(2, 1)
    told = list(model.windows(doubled, fps=60, repair=False))
    np.testing.assert_allclose(scores(told), usual.repeat(2, 0), atol=1e-4)
    assert told[-1].end_seconds == 96 / 30
    assert abs(scores(model.windows(doubled, repair=False)) - scores(told)).max() > 0.01
    with pytest.raises(UserError, match="trained on 30"):
        model.stream(fps=1000)


def test_each_person_is_scored_alone():
    model, poses = untrained(), tiny.recording(96, people=2)
    poses[1, :40] = 0
    frames = list(model.windows(poses, per_person=True))
    for person, first in enumerate((0, 40)):
        own = scores(frame for frame in frames if frame.person == person)
        np.testing.assert_allclose(own, scores(model.windows(poses[person]))[first:], atol=1e-5)


def test_memory_does_not_grow_with_the_recording():
    model, piece = untrained(), tiny.recording(64)
    clip, peaks = Clip(piece[..., :2], tiny.SHAPE.skeleton, piece[..., 2]), []
    for count in (4, 4, 40):
        tracemalloc.start()
        model.summary(itertools.repeat(clip, count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_overlapping_labels_become_segments_and_a_summary():
    def frame(number, text, person):
        labels = dict.fromkeys(text.strip("-"), number / 10)
        seen = range(number, number + 1)
        return Frame(number, number + 1, person, seen, NO_ACTION, 0, None, 2.0, labels=labels)

    frames = [frame(i, text, 0) for i, text in enumerate(["a", "ab", "b", "-", "a"], 2)]
    found = list(frame_segments([*frames, frame(6, "b", 1)]))
    assert [(s.person, s.start, s.end, s.label, s.probability) for s in found] == [
        (0, 2, 4, "a", pytest.approx(0.25)),
        (0, 3, 5, "b", pytest.approx(0.35)),
        (0, 5, 6, NO_ACTION, None),
        (1, 2, 6, NO_ACTION, None),
        (0, 6, 7, "a", 0.6),
        (1, 6, 7, "b", 0.6),
    ]
    assert [list(tally.row().values()) for tally in summary(found, "ab")] == [
        # person, label, count, and then total, mean and first, in frames and in seconds
        [0, "a", 2, 3, 1.5, 2, 1.5, 0.75, 1],
        [0, "b", 1, 2, 2, 3, 1, 1, 1.5],
        [1, "a", 0, 0, None, None, 0, None, None],
        [1, "b", 1, 1, 1, 6, 0.5, 0.5, 3],
    ]


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(skeljax, "load", lambda path: untrained())
    np.save(file := tmp_path / "long.npy", tiny.recording(40))

    def rows(*options):
        predict.main(["--model=tiny", "--json", *options, str(file)])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    found = rows("--segments")
    assert rows() == rows("--threshold=0.5") == found
    assert [0, *(row["end"] for row in found)] == [*(row["start"] for row in found), 40]
    counts = {name: sum(row["label"] == name for row in found) for name in tiny.CLASSES}
    assert {row["label"]: row["count"] for row in rows("--summary")} == counts
    with pytest.raises(UserError, match="`window` is for a model of clips"):
        rows("--segments", "--window=9")
    with pytest.raises(UserError, match="names no whole clip"):
        untrained().predict(file)
    show.main([str(file), "--model=tiny", f"--output={tmp_path}/a.gif"])
    assert np.frombuffer((tmp_path / "a.gif").read_bytes()[6:10], "<u2").tolist() == [400, 455]


def test_an_export_gives_each_frames_scores(tmp_path):
    model, poses = untrained(), tiny.recording(150, people=2, seed=3)
    poses[0, :70] = poses[:, 100:110] = 0
    assert export(model, tmp_path / "frames.onnx") < 1e-4
    feed = {"joints": poses[None, ..., :2], "confidence": poses[None, ..., 2]}
    session = onnxruntime.InferenceSession(tmp_path / "frames.onnx")
    (theirs,) = session.run(None, feed | {"length": np.array([150], np.int32)})
    np.testing.assert_allclose(theirs[0], scores(model.windows(poses)), atol=1e-4)
