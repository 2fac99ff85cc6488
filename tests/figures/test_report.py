import base64
import dataclasses
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from skeljax import report
from skeljax.core.scores import Scores
from skeljax.data.arrays import clips_from_arrays
from skeljax.data.memory import in_memory
from skeljax.errors import UserError
from skeljax.figures import animation
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.settings import Fisher, Reading
from skeljax.storage.workdir import WorkDirectory
from skeljax.training import evaluation
from skeljax.training.results import record
from skeljax.training.trainer import identity
from tests.inference import tiny

LABELS = np.array([0, 1, 2, 0])
IDS = np.array(["x", "y", "<i>a</i>", "b", "c", "d"])
# Fused, the first test clip is wrong with 60%, and the last with 80%.
ANSWERS = {
    "gcn": [[0.3, 0.6, 0.1], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8], [0.1, 0.1, 0.8]],
    "tefv": [[0.3, 0.6, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.1, 0.1, 0.8]],
}


@pytest.fixture
def dataset():
    clips = clips_from_arrays(
        [tiny.recording(3 + i, seed=i) for i in range(6)], "coco17", Reading()
    )
    made = in_memory(clips, [0, 1] * 3, Reading(), is_test=np.arange(6) > 1)
    return dataclasses.replace(
        made, classes=tiny.CLASSES, ids=IDS, labels=np.array([1, 2, *LABELS])
    )


def scores(rows):
    return Scores(IDS[2:], LABELS, np.array(rows), tiny.CLASSES)


def make(path, dataset, source=None, answers=ANSWERS):
    recipe = resolve(load_config("configs/tefv.py:custom", {"network.connectivity": True}))
    workdir = WorkDirectory(path)
    workdir.begin(recipe, identity(dataset), source, dataset.shape.skeleton)
    for name in answers:
        fisher = Fisher(hidden=4) if name == "tefv" else None
        workdir.run(name).save_model(tiny.trained(fisher, connectivity=True))
    line = '{"step": 1, "epoch": 1.0, "loss": 2.0, "accuracy": 0.5, "validation_loss": 3.0}\n'
    workdir.run("gcn").path.mkdir(exist_ok=True)
    workdir.run("gcn").metrics.write_text(line)
    if answers:
        record(workdir, recipe, {k: scores(v) for k, v in answers.items()}, dataset)


def page(path, *words):
    report.main([f"--workdir={path}", *words])
    return (path / "report.html").read_text("utf-8")


def test_the_page_holds_every_figure_and_names_stay_text(tmp_path, dataset, monkeypatch):
    make(tmp_path, dataset, source="clips")
    lengths, draw = [], animation.gif
    monkeypatch.setattr(evaluation, "stored_dataset", lambda workdir, source: dataset)
    monkeypatch.setattr(animation, "gif", lambda c, **k: lengths.append(len(c)) or draw(c, **k))
    text = page(tmp_path)

    pictures = {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()}
    charts = ["accuracy", "learning", "confusion", "pairs", "gains", "adjacency", "fisher"]
    assert set(pictures) == {*(f"{name}.svg" for name in charts), "mistake-1.gif", "mistake-2.gif"}
    assert text.count("<svg") == len(charts)
    assert base64.b64encode(pictures["mistake-1.gif"]).decode() in text
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', text)
    )

    assert not re.search("<(b|i|script)>", text)
    assert set(tiny.CLASSES) <= set(ElementTree.fromstring(pictures["confusion.svg"]).itertext())
    assert "<td>gcn</td><td>25.0</td>" in text
    assert "<td>fused</td><td>50.0</td>" in text
    assert "From the run gcn to the fused model, top-1 changes by +25.0 points" in text
    assert "Top-1 rises in 1 of the 3 classes and falls in 0." in text
    assert "<td>15.0 to 85.0</td>" in text  # Wilson's interval for 2 of 4
    assert "</td><td>1</td><td>50.0</td><td>100.0</td><td>66.7</td>" in text
    assert "learns 3 classes from 2 training clips" in text
    assert "The fusion of gcn, tefv, with equal weights" in text
    assert "Validation loss" in text
    assert re.findall("<div>clip (.*?)</div>", text) == ["d", html.escape("<i>a</i>")]
    assert lengths == [8, 5]


@pytest.mark.parametrize(("source", "reason"), [(None, "from arrays"), ("moved", "--source=PATH")])
def test_figures_that_need_clips_are_left_out_with_a_reason(tmp_path, dataset, source, reason):
    make(tmp_path, dataset, source and tmp_path / source, {"gcn": ANSWERS["gcn"]})
    (tmp_path / "figures").mkdir()
    for name in ("mistake-1.gif", "mine.svg"):
        (tmp_path / "figures" / name).write_text("")
    text = page(tmp_path)
    assert len(re.findall(f"are left out.*{reason}", text)) == 1
    assert "Not finished yet: tefv." in text
    headings = set(re.findall("<h2>(.*?)</h2>", text))
    assert not headings & {"Comparison", "Implicit adjacency", "Fisher values"}
    left = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert left == {"accuracy", "learning", "confusion", "pairs", "mine"}


def test_a_clip_of_nobody_is_a_mistake_but_no_prediction(tmp_path, dataset):
    make(tmp_path, dataset, answers={"gcn": np.eye(3)[LABELS] * [[1], [1], [1], [0]]})
    text = page(tmp_path)
    assert "Wrong answers: 1 of 4 clips." in text
    assert "nobody was found, such as d." in text
    assert "(nobody)" in text
    assert "</td><td>2</td><td>100.0</td><td>50.0</td><td>66.7</td>" in text
    assert "Most confused pairs" not in text


def test_a_run_that_is_still_training_has_its_curves(tmp_path, dataset):
    make(tmp_path, dataset, answers={})
    assert "No run has been scored yet" in page(tmp_path)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["learning.svg"]


def test_gains_can_be_against_other_scores_of_the_same_clips(tmp_path, dataset):
    make(tmp_path, dataset)
    perfect = scores(np.eye(3)[LABELS])
    perfect.save(tmp_path / "perfect.npz")
    text = page(tmp_path, f"--against={tmp_path}/perfect.npz")
    assert "rises in 0 of the 3 classes and falls in 1" in text
    perfect.take(np.arange(3)).save(tmp_path / "fewer.npz")
    for against, message in [(tmp_path / "fewer.npz", "different clips"), ("x", "gcn, tefv")]:
        with pytest.raises(UserError, match=message):
            page(tmp_path, f"--against={against}")


def test_a_source_of_other_data_is_refused(tmp_path, dataset, monkeypatch):
    make(tmp_path, dataset)
    other = dataclasses.replace(dataset, fingerprint="other")
    monkeypatch.setattr(evaluation, "stored_dataset", lambda workdir, source: other)
    with pytest.raises(UserError, match="not the data that this model was trained with"):
        page(tmp_path, "--source=other.zip")
    assert not (tmp_path / "report.html").exists()
