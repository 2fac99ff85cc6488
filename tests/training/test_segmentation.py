"""One small frame-wise model, of two animals whose behaviours overlap, from files to the report."""

import dataclasses
import json

import numpy as np
import pytest

import skeljax
from skeljax import evaluate, report
from skeljax.errors import UserError
from skeljax.figures import animation
from skeljax.inference import evaluation
from skeljax.inference.model import Model
from skeljax.recipes import repeats
from skeljax.recipes.config import load_config
from skeljax.recipes.planning import plan
from skeljax.recipes.resolution import resolve
from skeljax.storage.workdir import WorkDirectory
from skeljax.training.evaluation import stored_dataset
from skeljax.training.results import known_to_origin
from tests.inference import tiny
from tests.pose_files import csv_text, deeplabcut, motion, saved

pytestmark = pytest.mark.usefixtures("hasty")
SETTINGS = {
    "inputs.frames": 48,
    "network.width": 6,
    "segmentation.width": 16,
    "segmentation.stages": 1,
    "segmentation.lookahead": 8,
    "schedule.optimiser": "adam",
    "schedule.learning_rate": 0.01,
    "schedule.weight_decay": 0,
    "segmentation.speed": 1.5,
    "schedule.epochs": 12,
    "schedule.norm_group": 0,
}
MOVED = {"<b>reach": [7, 9], "step": [14, 16]}  # the joints that each behaviour displaces


def write_recordings(folder):
    rng, rows = np.random.default_rng(0), [["file", "label", "start", "end", "subject", "split"]]
    for take, side in enumerate(["train", "train", "train", "val", "test"]):
        animals = np.stack([motion(frames=128), motion(frames=128, at=500)])
        animals[..., :2] += rng.normal(0, 1, animals[..., :2].shape)
        for animal in range(2):
            for name, joints in MOVED.items():
                for start in np.array([0, 64]) + rng.integers(2, 36, 2):
                    animals[animal, start : start + 24, joints, :2] += 30
                    rows.append(
                        [f"take{take}.csv", name, start, start + 24, f"mouse{animal}", side]
                    )
        saved(folder / f"take{take}.csv", deeplabcut(animals))
    return saved(folder / "index.csv", csv_text(rows))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, hasty):
    folder = tmp_path_factory.mktemp("segmentation")
    source, config = write_recordings(folder), load_config("configs/segment.py:custom", SETTINGS)
    return folder, plan(config, folder / "work", source).train()


def test_it_learns_each_animals_overlapping_behaviours(trained):
    folder, results = trained
    assert results["segments"]["f1_50"] > 0.85 and results["segments"]["frame_accuracy"] > 0.8
    assert results == json.loads((folder / "work/results.json").read_text())
    found = [
        s for s in skeljax.load(folder / "work").segments(folder / "take4.csv") if s.probability
    ]
    assert {(each.person, each.name) for each in found} == {(0, "mouse0"), (1, "mouse1")}
    assert any(a.person == b.person and a.start < b.start < a.end for a in found for b in found), (
        "some overlap"
    )


def test_a_study_gives_the_spread_of_each_score(trained):
    rows = repeats.spread([trained[1]] * 2)
    assert rows["F1@0.5"]["values"] == [trained[1]["segments"]["f1_50"]] * 2
    assert repeats.table(rows).count("± 0.0") == 5


def test_training_evaluation_and_prediction_agree(trained, tmp_path, capsys):
    folder, results = trained
    evaluate.main([f"--workdir={folder}/work"])
    evaluate.main(
        [f"--workdir={folder}/work", f"--source={folder}/index.csv", f"--output={tmp_path}"]
    )
    for place in (folder / "work", tmp_path):
        assert json.loads((place / "results.json").read_text())["segments"] == results["segments"]
    assert "frame precision" in capsys.readouterr().out


def test_a_training_recording_is_named_when_it_is_scored(trained, tmp_path):
    folder, _ = trained
    index = saved(folder / "again.csv", "file,label,start,end,body\ntake1.csv,step,0,9,mouse1")
    results = evaluation.evaluate_recordings(folder / "work", index, tmp_path, {})
    assert results["trained_on"] == ["take1.csv"]
    with pytest.raises(UserError, match="no class 'sleep'"):
        saved(index, "file,label,start,end\ntake1.csv,sleep,0,9")
        evaluation.evaluate_recordings(folder / "work", index, tmp_path, {})


def test_test_recordings_that_the_first_model_was_trained_on_are_named(trained):
    work = WorkDirectory(trained[0] / "work")
    data, recipe = stored_dataset(work), work.record().recipe
    tracks = tuple(track._replace(side="test") for track in data.tracks)
    recipe = dataclasses.replace(recipe, start_from=str(work.path))
    named = known_to_origin(recipe, dataclasses.replace(data, tracks=tracks))
    assert named == ["take0.csv", "take1.csv", "take2.csv"]


def test_a_model_of_clips_is_scored_with_windows(trained, tmp_path, monkeypatch):
    model = Model({"gcn": tiny.trained()}, [1.0])
    model.probabilities = lambda clips: np.eye(3)[[int(clip.start >= 32) for clip in clips]]
    monkeypatch.setattr(evaluation, "load_model", lambda path: model)
    saved(tmp_path / "long.npy", tiny.recording(64))
    rows = [["file", "label", "start", "end"], ["long.npy", tiny.CLASSES[0], 8, 32]]
    index, options = saved(tmp_path / "index.csv", csv_text(rows)), {"stride": 16, "smoothing": 0}
    results = evaluation.evaluate_recordings(trained[0] / "work", index, tmp_path / "out", options)
    # It finds the first class in the frames 0 to 32, and the second in the rest.
    assert results["segments"]["frame_accuracy"] == 24 / 64
    assert results["segments"]["f1_50"] == pytest.approx(2 / 3)


def test_the_report_animates_the_longest_errors(trained, monkeypatch):
    folder, _ = trained
    drawn = []
    monkeypatch.setattr(animation, "gif", lambda clip, **o: drawn.append((clip, o["bars"])) or b"")
    report.main([f"--workdir={folder}/work"])
    page = (folder / "work/report.html").read_text()
    assert "take4.csv (mouse1), frames 0 to 128" in page and "Longest errors" in page
    assert "&lt;b&gt;reach" in page and "<b>" not in page
    assert drawn and all((c.start, c.start + len(c)) == (b.start, b.end) for c, b in drawn)


@pytest.mark.parametrize(
    ("config", "key", "value"),
    [
        ("segment", "tefv", True),
        ("segment", "streams", "joint,bone"),
        ("segment", "inputs.views", 2),
        ("segment", "augmentation.crop", 0.5),
        ("segment", "inputs.frames", 40),
        ("tefv", "segmentation.width", 8),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(config, key, value):
    with pytest.raises(UserError, match=f"The setting {key}"):
        resolve(load_config(f"configs/{config}.py", {key: value}))
