import dataclasses
import functools
import io
import json
import sys

import numpy as np
import pytest

import skeljax
from skeljax import predict, show, stress
from skeljax.core.clip import Clip
from skeljax.data import store
from skeljax.data.appearance import Appearance
from skeljax.data.memory import in_memory
from skeljax.errors import UserError
from skeljax.figures import animation
from skeljax.inference.model import Model
from skeljax.inference.output import Printer
from skeljax.inference.windows import MISFIT, NO_ACTION
from skeljax.settings import Reading
from tests.inference import tiny

COCO = tiny.SHAPE.skeleton
HALF = [(9, 0), (18, 0), (55, 80), (75, 165), (85, 240), (26, 230), (30, 355), (34, 470)]
STANDING = np.array([(0, 5), *((side * x, y) for x, y in HALF for side in (1, -1))])


def person(frames, seed=0):
    """[1, frames, 17, 3]: somebody standing, in pixels, with a confidence."""
    joints = STANDING + np.random.default_rng(seed).normal((900, 200), 6, (1, frames, 17, 2))
    return np.concatenate([joints, np.full((1, frames, 17, 1), 0.9)], -1, dtype="f")


def as_clip(values):
    return Clip(values[..., :2], COCO, values[..., 2])


@functools.cache
def knowing(**reading):
    appearance = Appearance.of([as_clip(person(9, seed)) for seed in range(8)]).to_json()
    spec = dataclasses.replace(
        tiny.trained().spec, appearance=appearance, reading=Reading(**reading)
    )
    return Model({"tiny": tiny.trained()._replace(spec=spec)}, [1.0])


@pytest.fixture(autouse=True)
def _command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(skeljax, "load", lambda path: knowing())


def rows(capsys, *words):
    predict.main(["--model=tiny", "--json", *words])
    out, errors = capsys.readouterr()
    return [json.loads(line) for line in out.splitlines()], errors


def test_files_arrays_and_windows_get_the_same_repair(capsys):
    clean = person(30)
    clean[0, 9, 3] = clean[0, 12, 9] = 0
    flawed = np.pad(clean, [(0, 1), (5, 25), (0, 0), (0, 0)])
    flawed[0, 14, 3], flawed[0, 17, 9] = (-1, -1, 0.9), (5000, 70, 0.9)
    flawed[1, 20] = flawed[0, 20] + (400, 0, 0)
    np.save("flawed.npy", flawed)
    expected = knowing().predict(clean)
    (row,), errors = rows(capsys, "flawed.npy")
    assert (row["top5"], list(row["repairs"].values())) == (expected.top(5), [30, 1, 1, 1])
    assert "note: flawed.npy: Repair removed empty frames at the ends (30)" in errors
    (window,) = knowing().windows(iter(flawed.swapaxes(0, 1)), window=60)
    assert (window.seen, window.repairs) == (range(5, 35), row["repairs"])
    np.testing.assert_allclose(window.probabilities, expected.probabilities, atol=1e-6)
    assert knowing().predict(flawed, repair=False).top(5) != expected.top(5)
    assert [s.person for s in knowing().segments(flawed, window=60, per_person=True)] == [0] * 3


def test_swapped_axes_get_an_error_whose_option_gives_the_right_answer(capsys):
    np.save("yx.npy", person(12)[..., [1, 0, 2]])
    with pytest.raises(SystemExit):
        predict.main(["--model=tiny", "yx.npy"])
    assert "yx.npy: its x and y seem to be swapped" in capsys.readouterr().err
    (row,), _ = rows(capsys, "--axes=y,x", "yx.npy")
    assert row["top5"] == knowing().predict(person(12)).top(5)


def test_the_settings_of_training_apply_once():
    model, swapped = knowing(axes="y,x"), person(12)[..., [1, 0, 2]]
    expected = knowing().predict(person(12)).top(5)
    assert model.predict(swapped).top(5) == model.predict(model.clip(swapped)).top(5) == expected


def test_a_recording_marks_what_does_not_fit_and_goes_on(capsys):
    np.save("long.npy", np.concatenate([person(32)[..., [1, 0, 2]], person(32)], 1))
    (first, *rest), errors = rows(capsys, "--segments", "--stride=16", "--threshold=0", "long.npy")
    assert (first["label"], first["end"], first["probability"]) == (MISFIT, 32, None)
    assert rest[-1]["end"] == 64
    assert {row["label"] for row in rest} <= set(tiny.CLASSES)
    assert errors.count("--axes=y,x") == 1


def test_somebody_who_has_stood_may_then_lie():
    values = np.concatenate([person(16), person(32)[..., [1, 0, 2]]], 1)
    assert not any(window.misfit for window in knowing().windows(values, stride=16))


def test_times_are_the_files_own(capsys):
    values = person(20)[0, :, :, :2].reshape(20, -1)
    header = ",".join(["frame", *(f"{joint}_{axis}" for joint in COCO.joints for axis in "xy")])
    table = np.column_stack([100 + 5 * np.arange(20), values])
    np.savetxt("late.csv", table, "%.1f", ",", header=header, comments="")
    found, _ = rows(capsys, "--segments", "--threshold=0", "--fps=25", "late.csv")
    assert (found[0]["start"], found[0]["start_seconds"]) == (100, 4)
    assert (found[-1]["end"], found[-1]["end_seconds"]) == (200, 8)

    timed = dataclasses.replace(as_clip(person(20)), start=30, step=2, fps=10)
    timed.joints[:, :4] = 0
    first, *_, last = knowing(fps=99.0).segments(timed, threshold=0)
    assert (first.label, first.start_seconds, first.end, last.end_seconds) == (NO_ACTION, 3, 38, 7)
    assert next(knowing(fps=99.0).segments("late.csv")).start_seconds is None


def test_show_draws_the_repaired_clip_on_the_stated_axes(monkeypatch):
    drawn = []
    monkeypatch.setattr(animation, "gif", lambda clip, *_, **__: drawn.append(clip) or b"")
    np.save("yx.npy", np.pad(person(6)[..., [1, 0, 2]], [(0, 0), (0, 9), (0, 0), (0, 0)]))
    for words in (["--skeleton=coco17"], ["--model=tiny"]):
        show.main(["yx.npy", "--output=a.gif", "--axes=y,x", *words])
        np.testing.assert_array_equal(drawn.pop().joints, person(6)[..., :2])


def test_csv_is_utf8_on_any_console(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    Printer("csv", heading=True).print({"label": "挥手"})
    assert sys.stdout.buffer.getvalue().decode() == "label\n挥手\n"


def test_stress_counts_right_wrong_and_refused_answers(monkeypatch, capsys):
    clips = [as_clip(person(20, seed)) for seed in range(8)]
    labels = [tiny.CLASSES[place] for place in (0, 1, 0, 1, 0, 0, 0, 1)]
    dataset = in_memory(clips, labels, Reading(), np.arange(8) > 3)
    monkeypatch.setattr(store, "open_for_scoring", lambda *_: dataset)

    def first_class_unless_padded(clips):
        return np.eye(3)[[0 if len(clip) <= 20 else 2 for clip in clips]]

    monkeypatch.setattr(knowing(), "probabilities", first_class_unless_padded)
    with pytest.raises(UserError, match="Give labelled ones with --source"):
        stress.main(["--model=tiny"])
    stress.main(["--model=tiny", "--source=clips", "--json"])
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    table = {row.pop("input"): list(row.values()) for row in lines}
    assert table["Clean"] == [0.75, 0.75, 0, 0.25, 0.75]
    assert table["Padded with zeros to 300 frames"] == [0, 0.75, 0, 0.25, 0.75]
    assert table["x and y swapped"] == table["y reversed"] == [0.75, 0, 1, 0, 0.75]
    assert table["Joints in a random order"][2] > 0.5
