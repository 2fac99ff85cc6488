"""`evaluate` on new labelled clips, with models that were trained from arrays."""

import dataclasses
import json
import pickle
import shutil

import numpy as np
import pytest

import skeljax
from skeljax.errors import UserError
from skeljax.storage.workdir import WorkDirectory, load_scores
from skeljax.training import results as summaries
from tests.gestures import results_in, run
from tests.training import small

ARRAYS, LABELS = small.labelled_arrays()
NEW, TRAINED = range(0, small.TEST_CLIPS, 2), (20, 45)


def write(folder, numbers=NEW, change=lambda array: array):
    for number in numbers:
        (folder / LABELS[number].upper()).mkdir(parents=True, exist_ok=True)
        np.save(folder / LABELS[number].upper() / f"{number}.npy", change(ARRAYS[number]))
    return folder


def evaluate(workdir, source, *words, output="out"):
    output = source.parent / output
    run("evaluate", f"--workdir={workdir}", f"--source={source}", f"--output={output}", *words)
    return results_in(output), load_scores(output)


def test_every_clip_is_scored_as_predict_does_and_training_clips_are_named(
    trained, tmp_path, capsys
):
    source = write(tmp_path / "new", [*NEW, *TRAINED])
    np.save(source / "A/padded.npy", np.pad(ARRAYS[1], ((0, 0), (0, 400), (0, 0), (0, 0))))
    np.save(source / "A/nobody.npy", 0 * ARRAYS[1])
    before = small.contents(trained)
    results, scores = evaluate(trained, source)
    assert results["clips"] == len(NEW) + 4
    assert results["trained_on"] == ["A/20.npy", "C/45.npy"]
    assert results["subset_clips"] == {"clean": len(NEW) + 2}
    assert "trained on 2 of these 14 clips: A/20.npy, C/45.npy" in capsys.readouterr().out
    assert small.contents(trained) == before

    assert [scores.classes[label] for label in scores.labels] == [i[0].lower() for i in scores.ids]
    assert not scores.probabilities[scores.ids == "A/nobody.npy"].any()
    seen = scores.take(scores.ids != "A/nobody.npy")
    found = skeljax.load(trained).predict_many([source / name for name in seen.ids], check=False)
    np.testing.assert_allclose(seen.probabilities, [p.probabilities for p in found], atol=1e-4)
    assert results["fused"]["top1"] == seen.right.sum() / 14

    run("report", f"--workdir={tmp_path}/out")
    page = (tmp_path / "out/report.html").read_text()
    assert "are for 14 clips from new." in page
    assert "left out" not in page and str(tmp_path) not in page
    assert (tmp_path / "out/figures/mistake-1.gif").exists()


@pytest.mark.parametrize("sides", [["test"], ["train", "test"]])
def test_a_sources_own_test_side_is_scored(trained, tmp_path, sides):
    for side in sides:
        write(tmp_path / "new" / side, [0, 2] if side == "test" else TRAINED)
    results, scores = evaluate(trained, tmp_path / "new")
    assert (scores.ids.tolist(), results["trained_on"]) == (["test/A/0.npy", "test/A/2.npy"], [])


def test_another_convention_is_refused_and_its_option_cures_it(trained, tmp_path):
    _, expected = evaluate(trained, write(tmp_path / "new"))
    turned = write(tmp_path / "turned", change=lambda array: array * [-1, -1, 1])
    with pytest.raises(UserError, match=r"of 10 clips do not fit the model.*--(up|axes)="):
        evaluate(trained, turned, output="cured")
    _, cured = evaluate(trained, turned, "--axes=-x,-y,z", output="cured")
    np.testing.assert_allclose(cured.probabilities, expected.probabilities, atol=1e-4)


def test_an_index_in_seconds_takes_a_frame_rate(trained, tmp_path):
    source = write(tmp_path / "new", [1])
    (source / "index.csv").write_text("file,label,start (s),end (s)\nA/1.npy,b,0,0.8\n")
    with pytest.raises(UserError, match=" --fps"):
        evaluate(trained, source)
    _, scores = evaluate(trained, source, "--fps=10", "--no-check")
    found = skeljax.load(trained).predict(ARRAYS[1][:, :8], check=False)
    np.testing.assert_allclose(scores.probabilities[0], found.probabilities, atol=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--source=new"], "give --source=PATH and --output=DIR"),
        (["--up=z"], "--up describes new files"),
        (["--source=new", "--output=gs://bucket/out"], "is an address"),
        (["--source=new", "--output=out", "--split=xsub"], "option --split=xsub"),
        (["--source=odd", "--output=out"], "has no class 'd'"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(trained, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "new" / "test")
    shutil.move(write(tmp_path / "odd") / "C", tmp_path / "odd/d")
    with pytest.raises(UserError, match=message):
        run("evaluate", f"--workdir={trained}", *words)
    assert {path.name for path in tmp_path.iterdir()} == {"new", "odd"}


def test_only_the_results_of_the_same_model_and_source_are_replaced(trained, tmp_path):
    source = write(tmp_path / "new", [0])
    evaluate(trained, source)
    assert evaluate(trained, write(source, [2]))[0]["clips"] == 2
    theirs = (tmp_path / "out/results.json").read_text()
    for content in (theirs, json.dumps({"mine": 1}), "[1]", "notes"):
        (tmp_path / "out/results.json").write_text(content)
        with pytest.raises(UserError, match="Choose another --output"):
            evaluate(trained, write(tmp_path / "other", [0]))
        assert (tmp_path / "out/results.json").read_text() == content


def test_a_model_that_kept_no_digests_says_so(copy, tmp_path):
    (copy / "training_clips.txt").unlink()
    results, _ = evaluate(copy, write(tmp_path / "new", TRAINED))
    assert results["trained_on"] is None
    assert "could not be checked" in " ".join(results["notes"])


def test_a_processed_dataset_is_scored_on_the_chosen_split(copy, tmp_path):
    for name in small.RUNS:  # Such a dataset numbers its classes.
        run_folder = WorkDirectory(copy).run(name)
        model = run_folder.load_model()
        numbered = dataclasses.replace(model.spec, classes=("0", "1", "2"))
        run_folder.save_model(model._replace(spec=numbered))
    clips = [
        {"frame_dir": f"c{n}", "label": "abc".index(LABELS[n]), "keypoint": ARRAYS[n]}
        for n in (1, 17, 45)
    ]
    split = {"a_train": ["c17"], "a_val": ["c1"], "b_train": ["c1"], "b_val": ["c17", "c45"]}
    (source := tmp_path / "data.pkl").write_bytes(
        pickle.dumps({"split": split, "annotations": clips})
    )
    with pytest.raises(UserError, match=" --split"):
        evaluate(copy, source)
    results, scores = evaluate(copy, source, "--split=b")
    assert (scores.labels.tolist(), results["trained_on"]) == ([2, 2], ["c45"])


def test_test_clips_that_the_run_to_start_from_was_trained_on_are_named(trained, tmp_path):
    data = small.dataset()
    other = dataclasses.replace(data, train=np.arange(40), test=np.array([45, 50]))
    job = small.trainer(tmp_path, {"start_from": trained}, other)
    assert summaries.record(job.workdir, job.recipe, {}, job.dataset)["trained_on"] == ["45", "50"]
