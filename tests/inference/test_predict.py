import copy
import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import skeljax
from skeljax import predict
from skeljax.errors import UserError
from skeljax.inference.output import spreadsheet_text
from skeljax.runtime import caches
from skeljax.skeleton import load_skeleton
from skeljax.storage.run import RunDirectory
from tests.inference import tiny


@pytest.fixture
def command(model, tmp_path, monkeypatch, capsys):
    """Runs `predict` beside clip.npy, and gives its exit status, lines and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(skeljax, "load", lambda path: model)
    np.save("clip.npy", tiny.recording(40))

    def run(*words):
        status = 0
        try:
            predict.main(["--model=tiny", *words])
        except SystemExit as stop:
            status = stop.code
        out, errors = capsys.readouterr()
        return status, out.splitlines(), errors

    return run


def test_json_has_the_prediction_of_the_python_api(command, model):
    status, (line,), _ = command("--json", "clip.npy")
    expected = model.predict(tiny.recording(40))
    assert status == 0
    assert json.loads(line) == {
        "file": "clip.npy",
        "label": expected.label,
        "probability": expected.probability,
        "top5": expected.top(5),
        "familiar": None,
        "repairs": {},
        "notes": [],
    }


@pytest.mark.parametrize("mode", [[], ["--segments", "--window=40"]])
def test_a_bad_file_loses_no_other_line(command, mode):
    np.save("nobody.npy", np.zeros((9, 17, 3)))
    status, lines, errors = command(*mode, "--json", "gone.npy", "clip.npy", "nobody.npy")
    assert status == 1
    assert [json.loads(line)["file"] for line in lines] == ["clip.npy"]
    assert [line.split(": ")[1] for line in errors.splitlines()] == ["gone.npy", "nobody.npy"]


def test_many_files_keep_their_order_and_their_own_errors(command, model):
    clips = {f"{index}.npy": tiny.recording(12, seed=index) for index in range(20)}
    for name, clip in (clips | {"3.npy": tiny.recording(9)[..., :2] * 1e36}).items():
        np.save(name, clip)
    status, lines, errors = command("--json", "gone.npy", *clips)
    del clips["3.npy"]
    found = {row["file"]: row["probability"] for row in map(json.loads, lines)}
    assert status == 1 and list(found) == list(clips)
    assert found == pytest.approx({k: model.predict(x).probability for k, x in clips.items()})
    assert [line.split(": ")[1] for line in errors.splitlines()] == ["gone.npy", "3.npy"]


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_clip_of_nobody_gets_no_label(model, value):
    with pytest.raises(UserError, match="nobody is seen"):
        model.predict(np.full((9, 17, 2), value))


def test_scores_that_overflow_get_no_label(model):
    with pytest.raises(UserError, match="too large"):
        model.predict(tiny.recording(9)[..., :2] * 1e36)


def test_the_three_styles_give_the_same_timed_segments(command):
    values = tiny.recording(40)
    values[:, :10] = 0
    np.save("@late.npy", values)
    words = ("--segments", "--fps=20", "--threshold=0", "--smoothing=200", "@late.npy")
    first, second = map(json.loads, command("--json", *words)[1])
    times = {"start": 0, "end": 10, "start_seconds": 0, "end_seconds": 0.5}
    assert first == {"file": "@late.npy", **times, "label": "no action", "probability": None}
    assert (second["start"], second["end"], second["end_seconds"]) == (10, 40, 2)

    heading, _, row = csv.reader(command("--csv", *words)[1])
    assert heading == list(second)
    label = spreadsheet_text(second["label"])
    assert row == ["'@late.npy", "10", "40", "0.5", "2.0", label, str(second["probability"])]
    shown = f"@late.npy\t10\t40\t0.50\t2.00\t{second['label']}\t{second['probability']:.1%}"
    assert command(*words)[1][::2] == ["\t".join(second), shown]


def test_per_person_follows_more_people_than_the_model_has_slots(command):
    np.save("three.npy", tiny.recording(16, people=3))
    lines = command("--segments", "--per-person", "--json", "three.npy")[1]
    assert [json.loads(line)["person"] for line in lines] == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=A1", "'=A1"), (" +1", "' +1"), ("-x", "'-x"), ("\t=1\n", r"\t=1\n"), ("挥手=", "挥手=")],
)
def test_names_stay_text_in_a_spreadsheet(name, cell):
    assert spreadsheet_text(name) == cell


def test_skeleton_names_the_joints_even_if_the_model_has_as_many(command, tmp_path):
    backwards = dict(reversed(load_skeleton("coco17").tree.items()))
    (tmp_path / "backwards.json").write_text(json.dumps(backwards))
    np.save("backwards.npy", tiny.recording(40)[:, :, ::-1])

    def scores(*words):
        return json.loads(command("--json", *words)[1][0])["top5"]

    assert scores("--skeleton=backwards.json", "backwards.npy") == scores("clip.npy")
    assert scores("backwards.npy") != scores("clip.npy")


@pytest.mark.parametrize(
    ("shape", "remedy"), [((9, 25, 2), "--skeleton=ntu25"), ((9, 16, 2), "--skeleton=FILE.json")]
)
def test_remedies_name_this_commands_options(command, shape, remedy):
    np.save("other.npy", np.ones(shape))
    errors = command("other.npy")[2]
    assert remedy in errors
    assert "--config" not in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--threshold=0"], "needs --segments"),
        (["--segments", "--people=3"], "needs --per-person"),
        (["--segments", "--stride=99"], "from 1 to 16"),
        (["--skeleton=octopus"], "no such skeleton"),
    ],
)
def test_a_wrong_option_is_refused_before_any_file(command, words, message):
    with pytest.raises(UserError, match=message):
        command(*words, "clip.npy")


def test_a_saved_run_predicts_without_importing_tensorflow(model, tmp_path):
    RunDirectory(tmp_path / "run").save_model(tiny.trained())
    np.save(tmp_path / "clip.npy", tiny.recording(12))
    code = (
        "import sys; from skeljax import predict;"
        "predict.main(['--model=run', '--segments', '--threshold=0', '--json', 'clip.npy']);"
        "assert not [name for name in sys.modules if name.startswith('tensorflow')]"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    line = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    expected = model.predict(tiny.recording(12)).probability
    assert json.loads(line)["probability"] == pytest.approx(expected, abs=1e-6)


def test_loading_leaves_jaxs_cache_alone(tmp_path, monkeypatch):
    RunDirectory(tmp_path / "run").save_model(tiny.trained())
    changed = []
    monkeypatch.setattr(caches, "cache_compilations", lambda: changed.append(True))
    skeljax.load(tmp_path / "run")
    assert not changed
    predict.load_model(tmp_path / "run")
    assert changed


def test_columns_are_stated_and_a_shared_fault_is_said_once(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("skeljax.inference.frame_model.load_model", lambda *_: copy.copy(model))
    poses, paths = tiny.recording(20)[0], [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    for path in paths:
        np.savetxt(path, np.c_[np.arange(20), poses.reshape(20, -1)], delimiter=",")
    with pytest.raises(SystemExit):
        predict.main(["--model=tiny", *paths])
    first, second = capsys.readouterr().err.splitlines()
    assert "'--columns=-,17*xyc'" in first and second.endswith(f"the same fault as {paths[0]}.")
    predict.main(["--model=tiny", "--json", "--columns=frame,17*xyc", paths[0]])
    found = json.loads(capsys.readouterr().out)["probability"]
    assert found == pytest.approx(model.predict(poses).probability, abs=1e-4)
