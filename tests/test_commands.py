"""The commands from end to end, on a network that is small enough to compile quickly."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import skeljax
from skeljax.__main__ import COMMANDS
from skeljax.core.scores import Scores
from skeljax.errors import UserError
from tests import ntu_files
from tests.conftest import ROOT
from tests.gestures import gesture, results_in, run, save_csv

TINY = {"backbone": "stgcn", "network.width": 8, "network.depths": (1,), "inputs.frames": 8}
TINY |= {"schedule.epochs": 12, "schedule.optimiser": "sgd"}
GCN_FLAGS = [f"--config.{key}={value}" for key, value in TINY.items()]
TINY |= {"head.epochs": 100, "fisher.hidden": 64}
FLAGS = [f"--config.{key}={value}" for key, value in TINY.items()]


@pytest.fixture(scope="module")
def ntu(tmp_path_factory):
    """A source with a few of NTU's files, and the TEFV recipe trained on it."""
    folder = tmp_path_factory.mktemp("ntu")
    names = [
        f"S001C00{c}P00{p}R001A0{a}" for c in "123" for p in "1234" for a in ("01", "02", "50")
    ]
    source, workdir = ntu_files.write_tree(folder / "source", names), folder / "run"
    words = ["--config=configs/tefv.py:ntu60_xsub", f"--source={source}", f"--workdir={workdir}"]
    run("train", *words, *FLAGS, "--config.tune=true", "--config.tuning.epochs=1")
    return source, workdir


def test_results_keep_their_contract(ntu):
    results = results_in(ntu[1])
    assert (results["dataset"], results["clips"], results["seed"]) == ("ntu60_xsub", 9, 0)
    assert list(results["runs"]) == ["gcn", "tefv", "tefv_tuned"]
    assert 0 <= results["fused"]["top1"] <= results["fused"]["top5"] <= 1
    assert "partial" in " ".join(results["notes"])
    assert {"recipe", "test_views", "versions"} <= set(results)
    assert list((ntu[1] / "gcn").glob("events.out.tfevents.*"))


def test_the_head_leaves_the_backbone_frozen_and_tuning_moves_it(ntu):
    gcn, tefv, tuned = (
        skeljax.load(ntu[1] / name).runs[name].weights for name in results_in(ntu[1])["runs"]
    )
    encoder = [name for name in gcn if name.startswith("encoder/")]
    assert all(np.array_equal(gcn[name], tefv[name]) for name in encoder)
    assert not any(np.array_equal(gcn[name], tuned[name]) for name in encoder if "kernel" in name)
    np.testing.assert_array_equal(tuned["head/means"], tefv["head/means"])


def test_evaluate_in_a_new_process_and_predict_agree_with_training(ntu, capsys):
    source, workdir = ntu
    trained = results_in(workdir)
    command = [sys.executable, "-m", "skeljax", "evaluate", f"--workdir={workdir}"]
    assert "drink water" in subprocess.check_output(command, text=True)
    assert results_in(workdir) == trained
    run("fuse", workdir / "gcn", workdir / "tefv_tuned", f"--output={source.parent}/fused.npz")
    scores = Scores.load(source.parent / "fused.npz")
    capsys.readouterr()
    run(
        "predict", f"--model={workdir}", "--json", *(f"{source}/{id}.skeleton" for id in scores.ids)
    )
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    for line, row in zip(lines, scores.probabilities, strict=True):
        assert line["label"] == scores.classes[row.argmax()]
        assert line["probability"] == pytest.approx(row.max(), abs=1e-4)


def test_a_built_in_datasets_model_scores_class_folders_and_its_own_data(ntu, tmp_path):
    source, workdir = ntu[0], shutil.copytree(ntu[1], tmp_path / "run")
    (workdir / "training_clips.txt").unlink()  # as in format 1, where the source is opened again
    (tmp_path / "new/Drink Water").mkdir(parents=True)
    for file in source.glob("S001C001*A001.skeleton"):
        shutil.copy(file, tmp_path / "new/Drink Water")
    words = [f"--workdir={workdir}", f"--output={tmp_path}/a", f"--source={tmp_path}/new"]
    run("evaluate", *words, "--no-check")
    found = results_in(tmp_path / "a")
    assert found["clips"] == 4
    assert [name[-21:-17] for name in found["trained_on"]] == ["P001", "P002", "P004"]
    run("evaluate", f"--workdir={workdir}", f"--output={tmp_path}/b", f"--source={source}")
    assert results_in(tmp_path / "b")["runs"] == results_in(workdir)["runs"]


def test_help_describes_the_commands_and_lists_what_can_be_set():
    def helped(*words):
        command = [sys.executable, "-m", "skeljax", *words, "--help"]
        return subprocess.check_output(command, text=True)

    assert re.findall(r"^  (\w+) +[A-Z]", helped(), re.MULTILINE) == list(COMMANDS)
    assert {"configs/tefv.py", "utd_mhad,", "keep_best", "inputs.frames"} < {
        *helped("train").split()
    }


def test_a_study_repeats_on_a_validation_split_of_training_subjects(ntu, tmp_path, capsys):
    words = ["--config=configs/stgcn.py:ntu60_xsub", f"--source={ntu[0]}", f"--workdir={tmp_path}"]
    run("study", "repeat", *words, *GCN_FLAGS, "--seeds=0,1", "--config.validation=true")
    assert "validation split, 2 repeats" in capsys.readouterr().out
    first, second = (Scores.load(tmp_path / f"seed{seed}/gcn/scores.npz") for seed in (0, 1))
    assert {id[8:12] for id in first.ids} in ({"P001"}, {"P002"}, {"P004"})
    assert first.ids.tolist() == second.ids.tolist()
    assert not np.allclose(first.probabilities, second.probabilities)


@pytest.mark.reference
def test_the_papers_kinetics_recipe_runs_on_real_clips(shared, tmp_path):
    words = ["--config=configs/connectivity.py:kinetics,paper", f"--workdir={tmp_path}", *GCN_FLAGS]
    source = f"--source={shared}/formats/kinetics_skeleton"
    run("train", *words, source, "--config.inputs.frames=160", "--runs=bone_spherical")
    results = results_in(tmp_path)
    assert (list(results["runs"]), results["fused"]) == (["bone_spherical"], None)
    assert results["unfinished"] == ["joint", "bone", "joint_spherical"]


def test_training_from_arrays_learns_and_transfers_to_another_skeleton(tmp_path, capsys):
    labels = np.arange(60) % 3
    clips = [gesture(label, seed) for seed, label in enumerate(labels)]
    model = skeljax.fit(clips, labels, "coco17", tmp_path / "first", settings=TINY)
    assert results_in(tmp_path / "first")["fused"]["top1"] >= 0.9
    assert [model.predict(gesture(label, 99) / 640).label for label in range(3)] == ["0", "1", "2"]

    clips = [gesture(label % 2, seed, 13) for seed, label in enumerate(labels)]
    settings = {"start_from": tmp_path / "first", "tefv": False, "inputs.frames": 8}
    settings |= {"schedule.learning_rate": 0.0, "schedule.epochs": 1}
    tuned = skeljax.fit(clips, labels % 2, "penn13", tmp_path / "second", settings=settings)
    assert re.search(r"\d+ of \d+ arrays were carried over", capsys.readouterr().err)
    name = "encoder/backbone/blocks/0/temporal/layer/kernel"
    np.testing.assert_array_equal(tuned.runs["gcn"].weights[name], model.runs["gcn"].weights[name])
    assert (tuned.classes, tuned.shape.skeleton.name) == (("0", "1"), "penn13")


@pytest.mark.parametrize(
    ("clips", "labels", "message"),
    [
        ([gesture(0, 0), gesture(1, 1)], [0], "2 clips but 1 labels"),
        ([gesture(0, 0), gesture(1, 1)], [0, 0], "two classes"),
        ([gesture(0, 0), gesture(1, 1, 13)], [0, 1], "Clip 1"),
    ],
)
def test_bad_arrays_are_named(tmp_path, clips, labels, message):
    with pytest.raises(UserError, match=message):
        skeljax.fit(clips, labels, "coco17", tmp_path)


def test_the_tutorials_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate(["squat", "wave", "ÿoga"]):
        for take in range(20):
            save_csv(
                tmp_path / f"videos/{name}/anna_{take:02}.csv", gesture(label, 3 * take + label)
            )
    for name in ("new.csv", "workout.csv"):
        save_csv(tmp_path / name, gesture(1, 99))
    # Pose files stand in for its videos, as it allows.
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    text = re.sub(r"(--output=\w+)\.mp4", r"\1.gif", text).replace(".mp4", ".csv")
    text = text.replace("=more", "=videos").replace("=WEIGHTS", "=runs/mine")
    for command, rest in re.findall(r"^skeljax (\w+) (?!.*--camera)(.*)$", text, re.MULTILINE):
        run(command, *shlex.split(rest), *FLAGS * ("tefv.py" in rest))
    assert re.search(r"new\.csv\s+wave", capsys.readouterr().out)
    assert all((tmp_path / made).exists() for made in ("wave.gif", "runs/mine/report.html"))
    assert results_in(tmp_path / "runs/tuned")["fused"]["top1"] >= 0.9


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--config=configs/tefv.py", "--config.sede=1"], "Did you mean seed"),
        (["--config=configs/tefv.py", "--sorce=x"], "--sorce"),
        (["--config=configs/tefv.py:utd_mhad", "--source=absent"], "absent"),
    ],
)
def test_a_mistake_ends_with_a_message_and_stores_nothing(tmp_path, words, message):
    command = [sys.executable, "-m", "skeljax.train", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and message in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
