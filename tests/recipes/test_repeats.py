"""Studies over folds. Training is replaced by scores that are right on every second clip."""

import json

import numpy as np
import pytest

from skeljax.core.scores import Scores
from skeljax.recipes import repeats
from skeljax.training import results
from skeljax.training.trainer import Trainer
from tests.gestures import gesture, run, save_csv


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for take in range(24):
        person = ("ann", "bob", "cy", "di")[take // 6]
        save_csv(folder / f"{'ab'[take % 2]}/{person}/t{take:02}.csv", gesture(take % 2, take))
    return folder


@pytest.fixture
def study(source, tmp_path, monkeypatch):
    def train(self):
        data = self.dataset
        ids, labels = data.ids[data.test], data.labels[data.test]
        answers = np.where([int(name[-6:-4]) < 18 for name in ids], labels, 1 - labels)
        scores = Scores(ids, labels, np.eye(2)[answers], data.classes)
        return results.record(self.workdir, self.recipe, {"gcn": scores}, data)

    def study(*words):
        config = "--config=configs/stgcn.py:custom"
        run("study", "repeat", config, f"--source={source}", f"--workdir={tmp_path}", *words)
        return json.loads((tmp_path / "study.json").read_text())

    monkeypatch.setattr(Trainer, "_program", lambda *_: None)
    monkeypatch.setattr(Trainer, "train", train)
    return study


def test_each_subject_is_left_out_once_and_the_folds_are_pooled(study, tmp_path, capsys):
    found = study("--config.folds=subjects", "--seeds=0,1")
    assert found["repeats"] == [f"fold{fold}_seed{seed}" for seed in "01" for fold in "1234"]
    assert found["rows"]["gcn"]["top1"] == [1, 1, 1, 0] * 2
    assert [found["pooled"]["seed1"]["fused"][key] for key in ("clips", "top1")] == [24, 0.75]
    assert len(Scores.load(tmp_path / "pooled_seed0/gcn.npz").ids) == 24
    assert "The folds of seed0 pooled, 24 clips" in capsys.readouterr().out
    assert not [note for note in found["notes"] if note.startswith("Fold 1")]


def test_listed_folds_of_custom_data_share_no_clip(study, capsys):
    assert study("--folds=1,2,3")["pooled"]["seed0"]["gcn"]["clips"] == 24
    assert "divided into 3 folds" in capsys.readouterr().err


def test_a_study_of_random_splits_continues_and_says_that_they_overlap(study):
    study("--folds=5")
    found = study("--folds=1,2,3,4,5")
    assert (found["repeats"][:2], found["pooled"]) == (["seed0", "fold2_seed0"], {})
    assert "not pooled" in found["notes"][-1]


def test_one_fold_can_be_chosen(study):
    assert study("--config.folds=3", "--config.fold=2")["repeats"] == ["fold2_seed0"]


def test_mean_and_spread():
    summaries = [
        {"runs": {}, "other_fusions": {}, "fused": {"top1": top1, "subsets": {"clean": 0.5}}}
        for top1 in (0.8, 0.9, 1.0)
    ]
    lines = repeats.table(repeats.spread(summaries)).splitlines()
    assert lines[1].split() == ["fused", "90.0", "±", "10.0", "80.0", "90.0", "100.0"]
    assert lines[2].split()[:5] == ["fused", "(clean)", "50.0", "±", "0.0"]
    assert repeats.spread(summaries[:1])["fused"]["deviation"] is None
