"""Transfer and the closed-form head, from `fit` to every use of the model."""

import dataclasses
import json
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import skeljax
from skeljax.core.clip import Clip
from skeljax.errors import UserError
from skeljax.inference import explanation
from skeljax.interchange.onnx_file import export
from skeljax.models import scoring
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Fisher, Inputs, Network
from skeljax.skeleton import load_skeleton
from skeljax.storage.run import RunDirectory
from skeljax.storage.workdir import load_scores
from skeljax.tasks import ridge
from skeljax.training.transfer import retargeted
from tests.checkpoint_files import random_weights
from tests.gestures import run
from tests.inference import tiny

OWN, CONFIG = load_skeleton("penn13"), "configs/transfer.py:custom"
MOVERS = {"left": "left_wrist", "right": "right_wrist", "kick": "left_ankle", "new": "right_ankle"}
POSE = np.array(
    [
        [0, 0],
        *[
            [side * x, y]
            for x, y in [(2, 2), (3, 4), (3, 6), (1, 7), (1, 10), (1, 13)]
            for side in (-1, 1)
        ],
    ]
)
LABELS = ["left", "right", "kick"] * 24
TESTED = np.arange(len(LABELS)) >= 48


def clip(label, seed):
    """In pixels. One joint swings out and back in the third quarter of the clip."""
    rng = np.random.default_rng(seed)
    joints = POSE + rng.normal(0, 0.1, POSE.shape) + rng.normal(0, 0.05, (16, *POSE.shape))
    joints[8:12, OWN.joints.index(MOVERS[label])] += rng.uniform(3, 4) * np.array([1, -1])
    return 200 + 10 * joints


CLIPS = [clip(label, seed) for seed, label in enumerate(LABELS)]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A random network for another skeleton, which also takes a confidence."""
    spec, folder = tiny.trained().spec, RunDirectory(tmp_path_factory.mktemp("origin"))
    folder.save_model(tiny.trained()._replace(weights=random_weights(spec)))
    return folder.path


def fit(workdir, origin, settings=None, clips=CLIPS, labels=LABELS, is_test=TESTED):
    settings = {"start_from": origin} | (settings or {})
    return skeljax.fit(
        clips, labels, "penn13", workdir, is_test=is_test, config=CONFIG, settings=settings
    )


@pytest.fixture(scope="module")
def workdir(origin, tmp_path_factory):
    folder, maps = tmp_path_factory.mktemp("transfer"), scoring.Mapper.__call__
    with (
        mock.patch.object(ridge, "GMM_CLIPS", 32),
        mock.patch.object(scoring.Mapper, "__call__", autospec=True, side_effect=maps) as mapped,
    ):
        fit(folder, origin)
    # The backbone sees each training clip once.
    assert mapped.call_count == -(-48 // scoring.batch_size(Hardware.here()))
    return folder


@pytest.fixture(scope="module")
def model(workdir):
    return skeljax.load(workdir)


def test_the_network_is_kept_whole_and_takes_the_users_skeleton(model, origin, workdir):
    (frozen,) = model.runs.values()
    for name, value in RunDirectory(origin).load_model().weights.items():
        assert name.startswith("head/") or np.array_equal(frozen.weights[name], value)
    assert (model.shape.skeleton, frozen.spec.network_shape.skeleton.name) == (OWN, "coco17")
    scores, found = load_scores(workdir), model.predict_many(CLIPS[48:])
    assert [each.label for each in found] == LABELS[48:]
    np.testing.assert_allclose([f.probabilities for f in found], scores.probabilities, atol=1e-4)


def test_the_export_holds_the_retargeting_and_the_head(model, tmp_path):
    assert export(model, tmp_path / "model.onnx", [Clip(CLIPS[50][None], OWN)]) < 1e-4


def test_a_training_clip_is_its_own_nearest(model):
    assert model.embed(CLIPS[:3]).shape == (3, 5 * 7 * 16)
    first, second = model.nearest(CLIPS[7], 2)
    assert (first.id, first.label, second.label) == ("7", LABELS[7], LABELS[7])
    assert first.distance < 1e-5 < second.distance


def test_an_unknown_movement_is_unfamiliar_to_predict_and_show(model, workdir, tmp_path, capsys):
    known = model.predict_many([clip(label, 100 + i) for i, label in enumerate(LABELS)])
    assert np.mean([each.familiar for each in known]) >= 0.9
    files = [tmp_path / "new.npy", tmp_path / "left.npy"]
    np.save(files[0], clip("new", 0)), np.save(files[1], CLIPS[0])

    def printed(*words):
        capsys.readouterr()
        run(*words, f"--model={workdir}")
        return capsys.readouterr().out.splitlines()

    assert [json.loads(x)["familiar"] for x in printed("predict", "--json", *files)] == [
        False,
        True,
    ]
    assert [x.split(",")[-1] for x in printed("predict", "--csv", *files)] == [
        "familiar",
        "False",
        "True",
    ]
    assert [x.split("\t")[3:] for x in printed("predict", *files)] == [["unfamiliar"], []]
    assert printed("show", files[0], f"--output={tmp_path}/a.gif")[0].endswith("\tunfamiliar")


def test_a_class_is_added_from_two_clips_and_stored(model, tmp_path):
    model.with_class("new", [clip("new", 0), clip("new", 1)], tmp_path / "more")
    more, labels = skeljax.load(tmp_path / "more"), [*MOVERS] * 3
    found = more.predict_many([clip(label, 200 + i) for i, label in enumerate(labels)])
    assert [each.label for each in found] == labels
    assert "new" not in model.classes and more.nearest(clip("new", 1))[0].id == "new/added1"
    assert more.with_class("New ", [clip("new", 2)]).classes == more.classes
    with pytest.raises(UserError, match="already holds a model"):
        model.with_class("new", [clip("new", 0)], tmp_path / "more")


def test_the_first_reason_is_the_limb_that_moves_when_it_moves(model, workdir, tmp_path, capsys):
    for label in ("left", "right", "kick"):
        first = model.explain(clip(label, 300))[0]
        assert OWN.joints.index(MOVERS[label]) in first.joints and first.frames == range(8, 12)
    np.save(tmp_path / "a.npy", clip("left", 300))
    run("show", tmp_path / "a.npy", f"--model={workdir}", f"--output={tmp_path}/a.gif", "--why")
    assert "left_elbow to left_wrist, frames 8 to 12" in capsys.readouterr().out.splitlines()[1]
    with Image.open(tmp_path / "a.gif") as gif:
        gif.seek(4)
        red, _, blue = np.asarray(gif.convert("RGB"), int).T
    assert (red - blue > 80).sum() > 500  # the halos


def test_without_examples_a_model_still_predicts(workdir, tmp_path):
    copy = shutil.copytree(workdir, tmp_path / "copy")
    (copy / "frozen/examples/checkpoint.json").write_text("{")
    with pytest.raises(UserError, match="Delete it to predict"):
        skeljax.load(copy)
    shutil.rmtree(copy / "frozen/examples")
    bare = skeljax.load(copy)
    assert (bare.predict(CLIPS[0]).label, bare.predict(CLIPS[0]).familiar) == ("left", None)
    with pytest.raises(UserError, match="has not kept"):
        bare.nearest(CLIPS[0])


def test_one_clip_a_class_is_enough_and_a_transfer_can_be_started_from(workdir, tmp_path):
    found = fit(tmp_path, workdir, None, CLIPS[:9], LABELS[:9], np.arange(9) >= 3)
    assert found.runs["frozen"].spec.network_shape.skeleton.name == "coco17"
    assert load_scores(tmp_path).metrics()["top1"] == 1


def test_tuning_moves_a_copy_and_fuses_it(origin, model, tmp_path):
    runs = fit(tmp_path, origin, {"tune": True, "tuning.epochs": 1, "tuning.optimiser": "sgd"}).runs
    name = "encoder/backbone/blocks/0/temporal/layer/kernel"
    kept = [
        np.array_equal(each.weights[name], model.runs["frozen"].weights[name])
        for each in runs.values()
    ]
    assert dict(zip(runs, kept, strict=True)) == {"frozen": True, "gcn": False, "tefv": False}
    # Scores say little of unfamiliarity on clips that the backbone was trained on.
    examples = skeljax.load(tmp_path).examples
    assert examples["frozen"].temperature and examples["tefv"].temperature is None
    assert runs["gcn"].spec.retargeting == runs["frozen"].spec.retargeting


def test_what_cannot_be_transferred_is_refused_before_anything_is_stored(origin, tmp_path):
    (tmp_path / "notes.pth").write_text("no weights")
    with pytest.raises(UserError, match="needs a model to start from"):
        fit(tmp_path / "a", "")
    with pytest.raises(UserError, match=r"notes\.pth"):
        fit(tmp_path / "a", tmp_path / "notes.pth")
    hands = list(np.random.default_rng(0).normal(size=(10, 8, 21, 2)))
    with pytest.raises(UserError, match=r"cannot be retargeted.*0 of the 17"):
        skeljax.fit(
            hands,
            [0, 1] * 5,
            "hand21",
            tmp_path / "a",
            config=CONFIG,
            settings={"start_from": origin},
        )
    with mock.patch.object(ridge, "LARGEST_SYSTEM", 47), pytest.raises(UserError, match="too much"):
        fit(tmp_path / "a", origin)
    with pytest.raises(UserError, match="keep_best would do nothing"):
        fit(tmp_path / "a", origin, {"keep_best": True})
    assert not (tmp_path / "a").exists()


def test_a_network_that_has_no_slot_for_a_second_person_is_refused():
    two = dataclasses.replace(tiny.trained().spec, network=Network("ctrgcn"))
    one = dataclasses.replace(two, shape=dataclasses.replace(two.shape, slots=1))
    assert retargeted(one, two, "run").shape.slots == 2
    with pytest.raises(UserError, match="up to 2 people"):
        retargeted(two, one, "run")


def test_a_held_posture_has_no_reasons(model):
    still = model.clip(CLIPS[0][[9] * 16])
    reasons = model.explain(still)
    assert "no single movement" in explanation.describe(still, reasons)
    assert explanation.emphasis(still, reasons).max() < 0.1


def recipe(choice, origin=None, **overrides):
    return resolve(load_config(f"configs/{choice}", overrides), origin=origin)


def test_the_kind_of_head_follows_the_size_and_the_settings_that_are_given():
    assert recipe("tefv.py:utd_mhad").runs[1].fisher.kind == "parts"
    papers = [recipe("tefv.py:utd_mhad,paper"), recipe("tefv.py:ntu60_xsub")]
    papers += [
        recipe("tefv.py", **{k: v}) for k, v in [("head.epochs", 2), ("fisher.kind", "paper")]
    ]
    assert {(each.runs[1].task, each.runs[1].fisher) for each in papers} == {("fisher", Fisher())}


def test_a_network_that_resampled_its_clips_keeps_its_frames():
    resampled = tiny.trained().spec
    padded = dataclasses.replace(resampled, inputs=Inputs(300, "pad"))
    for origin, frames in [(resampled, [8, 8, 8]), (padded, [64, 32, 32])]:
        runs = recipe("transfer.py", origin, start_from="a", tune=True).runs
        assert [each.inputs.frames for each in runs] == frames


@pytest.mark.parametrize(
    ("choice", "overrides", "message"),
    [
        ("transfer.py", {"schedule.epochs": 3}, "only with tune"),
        ("transfer.py", {"tuning.epochs": 3}, "tune is off"),
        ("transfer.py", {"head.epochs": 3}, "closed form"),
        ("transfer.py", {"network.width": 9}, "needs it to be 8"),
        ("transfer.py", {"inputs.scale": False}, "needs it to be True"),
        ("transfer.py", {"streams": "joint,bone"}, "one stream"),
        ("tefv.py", {"fisher.kind": "parts", "fisher.hidden": 3}, "fisher.kind is parts"),
        ("tefv.py", {"fisher.kind": "parts", "tune": True}, "kind=paper only"),
        ("tefv.py:sbu,paper", {"fisher.scales": "1,2"}, "fisher.kind is paper"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(choice, overrides, message):
    with pytest.raises(UserError, match=message):
        recipe(choice, tiny.trained().spec, start_from="a", **overrides)
