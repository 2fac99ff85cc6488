"""Resuming a whole recipe, and what a work directory refuses."""

import contextlib
import dataclasses
import json
import shutil
import signal
from unittest import mock

import pytest

from skeljax.errors import UserError
from skeljax.recipes.planning import plan
from skeljax.settings.spec import Trained
from skeljax.storage.records import as_json, recipe_from
from skeljax.storage.run import RunDirectory
from skeljax.storage.workdir import WorkDirectory
from skeljax.tasks import passes
from skeljax.tasks.fisher import FisherClassification
from skeljax.training import evaluation, results
from tests.training import small

UNTRAINED = {key: None for key in small.SETTINGS if key.startswith("schedule.")}


def stored_results(workdir):
    return json.loads((workdir / "results.json").read_text())


@contextlib.contextmanager
def refused(folder, message):
    """Expects a UserError, which leaves every file as it was."""
    before = small.contents(folder)
    with pytest.raises(UserError, match=message):
        yield
    assert small.contents(folder).items() >= before.items()


def test_breaks_in_every_stage_change_no_bit(stopped, trained, tmp_path):
    workdir = shutil.copytree(stopped, tmp_path / "moved")
    with (
        mock.patch.object(FisherClassification, "examples", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        small.trainer(workdir).train()
    with mock.patch.object(
        FisherClassification, "prepare", side_effect=AssertionError("fitted again")
    ):
        with (
            small.at_step("tefv", 3, lambda: signal.raise_signal(signal.SIGTERM)),
            pytest.raises(SystemExit),
        ):
            small.trainer(workdir).train()
        assert small.trainer(workdir).train() == stored_results(trained)
    small.assert_same_weights(workdir, trained)


def test_a_kill_in_a_checkpoint_changes_no_bit(trained, tmp_path, capsys):
    job = small.spawn(
        "tests.training.jobs", "killed_while_saving", tmp_path, SKELJAX_CHECKPOINT_SECONDS=0
    )
    small.finish(job, status=-signal.SIGKILL)
    assert (tmp_path / "gcn/checkpoints/.partial/arrays").is_dir()
    small.trainer(tmp_path).train(["gcn"])
    assert "resuming at step 1 " in capsys.readouterr().err
    small.assert_same_weights(tmp_path, trained, runs=["gcn"])


def test_a_finished_recipe_only_reports(copy):
    before = small.contents(copy)
    with mock.patch.object(passes, "score", side_effect=AssertionError("scored again")):
        assert small.trainer(copy).train() == stored_results(copy)
    assert small.contents(copy) == before


def test_a_damaged_model_and_damaged_scores_are_made_again(copy, trained, capsys):
    (copy / "tefv/model/checkpoint.json").write_text("{")
    (copy / "gcn/scores.npz").write_bytes(b"PK")
    with refused(copy, "damaged"):
        evaluation.evaluate(copy)
    assert small.trainer(copy).train() == stored_results(trained)
    assert "made again from the last checkpoint" in capsys.readouterr().err
    small.assert_same_weights(copy, trained)


def test_a_head_is_never_continued_on_another_backbone(copy):
    gcn = RunDirectory(copy / "gcn")
    spec, weights = gcn.load_model()
    gcn.save_model(Trained(spec, {name: 2 * value for name, value in weights.items()}))
    shutil.rmtree(copy / "tefv/model")
    with refused(copy, "started from has other weights"):
        small.trainer(copy).train()


def test_jobs_share_a_finished_run_but_not_an_unfinished_one(copy):
    with contextlib.ExitStack() as other_job:
        assert all(RunDirectory(copy / run).claim(other_job) for run in small.RUNS)
        assert list(small.trainer(copy).train(["gcn"])["runs"]) == ["gcn", "tefv"]
        shutil.rmtree(copy / "tefv/model")
        with refused(copy, "tefv: another job is training this run"):
            small.trainer(copy).train()
        assert small.trainer(copy).train(["gcn"])["unfinished"] == ["tefv"]
    assert small.trainer(copy).train(["tefv"])["unfinished"] == []


def test_another_config_or_source_is_refused_with_the_difference(copy):
    with refused(copy, r"another config:\n  runs.tefv.fisher.components: 1 there, 3 now\n"):
        small.trainer(copy, {"fisher.components": 3})
    with refused(copy, "another config"):  # before it looks for the data
        plan(small.config({"seed": 1}), copy, copy / "absent")
    data = small.dataset()
    with refused(copy, r"another source:\n  training clips: 32 there, 31 now\n"):
        small.trainer(copy, data=dataclasses.replace(data, train=data.train[1:]))
    with refused(copy, "another source:\n  checksum of the clips"):
        small.trainer(copy, data=dataclasses.replace(data, fingerprint="changed"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        pytest.param("[" * 100_000, id="deep"),
        '{"format": 1}',
        '{"format": 1, "recipe": {"runs": 1}}',
    ],
)
def test_a_damaged_recipe_is_named(copy, text):
    (copy / "recipe.json").write_text(text)
    with refused(copy, r"recipe\.json: (damaged|not a recipe)"):
        small.trainer(copy)


def test_a_folder_of_something_else_is_left_alone(tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with refused(tmp_path, "no recipe.json says"):
        small.trainer(tmp_path)
    with refused(tmp_path, "this is a file"):
        small.trainer(tmp_path / "results.json")
    assert len(list(tmp_path.iterdir())) == 1


def test_a_record_from_before_a_setting_existed_is_continued(copy):
    assert recipe_from(as_json(small.recipe())) == small.recipe()
    record = json.loads((copy / "recipe.json").read_text())
    del record["recipe"]["runs"]["gcn"]["schedule"]["clip_gradients"]
    (copy / "recipe.json").write_text(json.dumps(record))
    with refused(copy, "clip_gradients: 0.0 there, 0.1 now"):
        small.trainer(copy, {"schedule.clip_gradients": 0.1})
    assert small.trainer(copy).train()["unfinished"] == []


@pytest.mark.parametrize("setting", ["start_from", "reuse"])
def test_an_origin_may_move_but_not_change(copy, tmp_path, setting):
    workdir = tmp_path / "new"
    small.trainer(workdir, UNTRAINED | {setting: copy})
    moved = RunDirectory(copy.rename(tmp_path / "moved") / "gcn")
    small.trainer(workdir, UNTRAINED | {setting: moved.path})
    spec, weights = moved.load_model()
    moved.save_model(Trained(spec, {name: value + 1 for name, value in weights.items()}))
    with refused(workdir, "checksum of the first weights"):
        small.trainer(workdir, UNTRAINED | {setting: moved.path})


def test_a_reused_run_that_could_not_be_fused_is_refused_at_once(trained, tmp_path):
    data = dataclasses.replace(small.dataset(), classes=("c", "b", "a"))
    with refused(tmp_path, "cannot be fused"):
        small.trainer(tmp_path, UNTRAINED | {"reuse": trained}, data)


def test_results_say_that_gradients_were_accumulated(copy):
    recipe = small.recipe({"schedule.micro_batches": 2})
    results.record(WorkDirectory(copy), recipe, {}, small.dataset())
    stored = stored_results(copy)
    assert stored["recipe"]["runs"]["gcn"]["schedule"]["micro_batches"] == 2
    assert ["gcn accumulated gradients over 2 " in note for note in stored["notes"]] == [True]


def test_evaluate_explains_a_run_that_was_trained_from_arrays(copy):
    with refused(copy, "trained from arrays"):
        evaluation.evaluate(copy)


def test_results_record_what_was_used(trained):
    stored = stored_results(trained)
    assert stored["precision"] == stored["recipe"]["runs"]["gcn"]["precision"] != "auto"
    assert "a changed recipe (backbone=stgcn, " in results.describe(stored)


def test_a_corrected_skeleton_does_not_return_the_old_model(copy):
    data = small.dataset()
    skeleton = dataclasses.replace(data.shape.skeleton, parents=(0,) * 15)
    data = dataclasses.replace(data, shape=dataclasses.replace(data.shape, skeleton=skeleton))
    with refused(copy, "another skeleton:\n  parents"):
        small.trainer(copy, data=data)


def test_a_test_clip_that_shows_nobody_counts_as_wrong(copy):
    data = small.dataset()
    data.bodies[data.test[:7]] = 0  # the whole first class, which a tie would favour
    scores = passes.score({"gcn": RunDirectory(copy / "gcn").load_model()}, data)["gcn"]
    assert scores.metrics()["per_class"]["a"] == 0
    assert scores.metrics()["top5"] == pytest.approx(12 / 19)
