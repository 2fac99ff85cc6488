"""Runs the examples of docs/extending.md, as a researcher who has only that page would."""

import contextlib
import json
import re
import shlex
import sys

import numpy as np
import onnxruntime
import pytest

import skeljax
from skeljax.core import extensions
from skeljax.errors import UserError
from skeljax.interchange.onnx_file import feed
from skeljax.storage.metrics import read_metrics
from skeljax.storage.workdir import load_scores
from tests.conftest import ROOT
from tests.gestures import gesture, results_in, run, save_csv

PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = [shlex.split(c) for c in re.findall(r"^skeljax (.*)", PAGE.replace("\\\n", ""), re.M)]
SHORT = ["--config.inputs.frames=8", "--config.schedule.epochs=40"]


def forget_extensions():
    extensions._added.clear()
    extensions._installed.cache_clear()


def pair(label, seed):
    """Every third clip has a second person, who does the same further to the right."""
    clip = gesture(label, seed)
    return np.stack([clip, clip + 400]) if seed % 9 < 3 else clip


@pytest.fixture(scope="module")
def folder(tmp_path_factory, hasty):
    """The page's files, generated clips, and what the page's first command trains on them."""
    folder = tmp_path_factory.mktemp("extending")
    for name, code in FILES.items():
        (folder / name).write_text(code)
    for seed in range(45):
        (folder / f"clips/{'abc'[seed % 3]}").mkdir(parents=True, exist_ok=True)
        np.save(folder / f"clips/{'abc'[seed % 3]}/take{seed}.npy", pair(seed % 3, seed))
    save_csv(folder / "new.csv", gesture(1, 99))
    with contextlib.chdir(folder):
        run(*COMMANDS[0], *SHORT, "--config.reading.skeleton=coco17", "--config.fisher.hidden=16")
    return folder


@pytest.fixture(autouse=True)
def _as_a_new_process(folder, monkeypatch):
    monkeypatch.chdir(folder)
    forget_extensions()
    yield
    forget_extensions()


def test_a_backbone_and_a_loss_train_reload_and_export(folder, capsys):
    assert len(FILES["mine.py"].splitlines()) < 60
    workdir = folder / "runs/pair"
    trained, last = results_in(workdir), read_metrics(workdir / "gcn/metrics.jsonl")[-1]
    assert trained["runs"]["gcn"]["top1"] >= 0.8
    assert last["loss"] == pytest.approx(last["cross_entropy"] + 0.5 * last["focal"], rel=1e-4)
    for words in COMMANDS[1:4]:
        forget_extensions()
        run(*words)
    assert results_in(workdir) == trained
    assert re.search(r"new\.csv\s+b", capsys.readouterr().out)

    model, scores = skeljax.load(workdir), load_scores(workdir)
    assert model.shape.slots == 2
    assert model.runs["gcn"].weights["encoder/backbone/norm/mean"].any()
    assert model.runs["gcn"].weights["encoder/backbone/spatial/kernel"].shape == (4, 32)
    clips = [model.clip(folder / "clips" / name) for name in scores.ids]
    session = onnxruntime.InferenceSession(folder / "pair.onnx")
    for found in (model.probabilities(clips), session.run(None, feed(model.shape, clips))[0]):
        np.testing.assert_allclose(found, scores.probabilities, atol=1e-4)


def test_a_checkpoint_alone_imports_nothing(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    for name in ("mine", "skeljax_extension_mine"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(UserError, match=r"no backbone 'pairnet'.*--extension=FILE\.py"):
        skeljax.load("runs/pair")
    with pytest.raises(UserError, match=r"no backbone 'pairnet'.*--extension=FILE\.py"):
        run("evaluate", "--workdir=runs/pair")
    assert not [name for name in sys.modules if re.search(r"(^|[._])mine$", name)]


def test_an_entry_point_is_found(folder, tmp_path, monkeypatch, capsys):
    group, point = re.search(r'entry-points\."(.*)"\]\n(.*)', PAGE).groups()
    (about := tmp_path / "mine-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(f"[{group}]\n" + point.replace('"', ""))
    (tmp_path / "mine.py").write_text(FILES["mine.py"])
    monkeypatch.syspath_prepend(tmp_path)
    run("predict", "--model=runs/pair", "--json", "new.csv")
    assert json.loads(capsys.readouterr().out)["label"] == "b"
    assert sys.modules.pop("mine").__file__ == str(tmp_path / "mine.py")


def test_a_task_a_head_an_auxiliary_loss_an_optimiser_and_a_logger(folder):
    run(*COMMANDS[4], *SHORT, "--config.reading.skeleton=coco17")
    records = read_metrics(folder / "runs/margin/gcn/metrics.jsonl")
    logged = [f"gcn {each['step']} {each['clear_wins']}" for each in records]
    assert (folder / "progress.txt").read_text().splitlines() == logged
    assert records[0]["auxiliary_loss"] > 0
    assert results_in(folder / "runs/margin")["fused"]["top1"] >= 0.8
    forget_extensions()
    with pytest.raises(UserError, match="no head 'cosine'"):
        skeljax.load("runs/margin", extensions=["centres.py"])
    model = skeljax.load("runs/margin", extensions=["margin.py"])
    assert model.predict("new.csv").label == "b"
    assert {"head/directions", "auxiliary/centres"} < set(model.runs["gcn"].weights)
    assert model.runs["gcn"].weights["auxiliary/centres"].any()


def test_the_python_example(capsys):
    names = {"clips": [gesture(seed % 2, seed) for seed in range(20)], "labels": [0, 1] * 10}
    exec(re.search(r"```python\n(import skeljax\n.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["model"].runs["gcn"].spec.network.options == {"width": 16, "dropout": 0.1}
    assert capsys.readouterr().out.count("'learning_rate'") == 3
