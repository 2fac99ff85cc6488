import dataclasses
import json
import shutil

import numpy as np
import pytest

import skeljax
from skeljax import convert, evaluate, export, predict, train
from skeljax.core.clip import ClipShape
from skeljax.data import demo
from skeljax.errors import UserError
from skeljax.interchange import conversion
from skeljax.interchange.mapping import stored_arrays
from skeljax.settings import Network
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton
from skeljax.storage.workdir import first_model
from tests import ntu_files
from tests.checkpoint_files import random_weights, write_checkpoint

SMALL = Network("stgcn", options={"width": 8, "depths": (1,)})


def model(network=SMALL, skeleton="ntu25", classes=60, axes=3, slots=2):
    """Random weights, and the same as the authors' code would store them."""
    shape = ClipShape(load_skeleton(skeleton), axes, False, slots, 300)
    weights = random_weights(Spec(shape, tuple(map(str, range(classes))), network=network))
    if network.backbone == "stgcn":  # its blocks share one graph
        graph = weights["encoder/backbone/blocks/0/spatial/adjacency"]
        weights |= {name: graph for name in weights if name.endswith("adjacency")}
    return weights, dict(stored_arrays(weights, network.backbone))


def converted(folder, state, *options, name="released.pt"):
    file = write_checkpoint(folder / name, state)
    convert.main([str(file), f"--workdir={folder / 'run'}", *options])
    return first_model(folder / "run")


@pytest.mark.parametrize(
    "network",
    [
        Network("efficientgcn_b0"),
        Network("efficientgcn_b2_epsep"),
        Network("efficientgcn_b4"),
        Network("stgcn", options={"width": 8, "depths": (2, 1), "dropout": 0.5}),
        Network(
            "stgcn",
            options={"width": 8, "partition": "distance", "edge_importance": False, "dropout": 0.5},
        ),
        Network("stgcnpp", options={"width": 17, "depths": (1, 2, 1, 1)}),
        Network("ctrgcn", options={"width": 16}),
    ],
    ids=lambda network: network.backbone,
)
def test_the_architecture_and_every_array_come_from_the_file(tmp_path, network):
    weights, state = model(network)
    trained = converted(tmp_path, state, "--dataset=ntu60_xsub")
    assert trained.spec.network.backbone == network.backbone
    assert trained.spec.network.options.items() >= network.options.items()
    np.testing.assert_equal(trained.weights, weights)


@pytest.mark.parametrize(
    ("backbone", "name", "classes", "expected"),
    [
        ("efficientgcn_b0", "B0_ntu-xsub.tar", 60, ("energy", 288, "pad", "none", False)),
        ("efficientgcn_b0", "B0_ntu-xview.tar", 60, ("energy", 288, "loop", "every_frame", True)),
        ("efficientgcn_b0", "B0_ntu-xset120.tar", 120, ("energy", 288, "pad", "none", False)),
        ("stgcn", "st_gcn.ntu-xview.pt", 60, ("first", 300, "pad", "none", False)),
        ("stgcnpp", "ntu120_XSub.pth", 120, ("tracked", 100, "sample", "clip_start", True)),
        ("ctrgcn", "ntu60_xsub_joint.pt", 60, ("tracked", 64, "resample", "clip_start", False)),
    ],
)
def test_the_preprocessing_is_the_publications(tmp_path, capsys, backbone, name, classes, expected):
    options = {} if "efficient" in backbone else {"width": 8, "depths": (1,)}
    _, state = model(Network(backbone, options=options), classes=classes)
    spec = converted(tmp_path, state, name=name).spec
    inputs = spec.inputs
    assert (spec.reading.bodies, inputs.frames, inputs.timing, inputs.centre) == expected[:4]
    assert (inputs.align, inputs.scale, inputs.fill_gaps) == (expected[4], False, False)
    assert (len(spec.classes), spec.classes[0]) == (classes, "drink water")
    assert "as the file's name says" in capsys.readouterr().out


def test_kinetics_has_two_coordinates_and_confidence(tmp_path):
    _, state = model(skeleton="openpose18", classes=400)
    spec = converted(tmp_path, state, name="st_gcn.kinetics.pt").spec
    assert spec.shape == ClipShape(load_skeleton("openpose18"), 2, True, 2, 300)
    assert spec.classes[0] == "abseiling"


def test_a_model_of_other_data(tmp_path):
    _, state = model(Network("stgcnpp", options={"width": 12, "depths": (1,)}), "coco17", classes=2)
    state = {name.replace("fc_cls", "fc"): value for name, value in state.items()}
    (tmp_path / "classes.txt").write_bytes("\ufeffwave\r\n\r\nsit down \r\n".encode())
    options = ["--dataset=custom", "--stream=bone", f"--classes={tmp_path}/classes.txt"]
    with pytest.raises(UserError, match=r"frames.*slots.*dimensions.*--skeleton \(of 17 joints"):
        converted(tmp_path, state, *options)
    options += ["--config.inputs.frames=20", "--config.reading.slots=1", "--skeleton=coco17"]
    spec = converted(tmp_path, state, *options, "--config.reading.dimensions=2").spec
    assert spec.shape == ClipShape(load_skeleton("coco17"), 2, True, 1, 300)
    assert spec.classes == ("wave", "sit down")
    assert (spec.network.stream, spec.inputs.frames) == ("bone", 20)


def test_a_setting_of_training_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no setting of a conversion 'schedule\.epochs'"):
        conversion.convert(tmp_path / "ntu-xsub.pt", tmp_path, settings={"schedule.epochs": 3})


def test_converted_weights_refuse_other_units_and_axes(tmp_path):
    converted(tmp_path, model()[1], name="ntu-xsub.pt")
    conformer, clip = skeljax.load(tmp_path / "run").conformer, demo.perform(0, 20, 0)
    assert conformer(clip).clip.digest == clip.digest
    for factor, cure in [(1000, "--scale=0.001"), ((-1, -1, 1), "--up=-y")]:
        with pytest.raises(UserError, match=cure):
            conformer(dataclasses.replace(clip, joints=clip.joints * factor, up=""))


KERNEL = "st_gcn_networks.0.tcn.2.weight"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({KERNEL: None}, [], f"no {KERNEL}, which stgcn needs"),
        ({KERNEL: np.ones((8, 8, 5, 1))}, [], r"\(8, 8, 5, 1\), where stgcn has \(8, 8, 9, 1\)"),
        ({KERNEL: np.full((8, 8, 9, 1), np.nan)}, [], f"{KERNEL} has values that are not finite"),
        ({"attention.weight": np.ones(3)}, [], "attention.weight, for which stgcn has no place"),
        ({"st_gcn_networks.1.tcn.0.weight": np.ones(24)}, [], "24 channels, and not 8 or 16"),
        ({"st_gcn_networks.0.tcn.0.weight": np.ones(5000)}, [], "1024 channels"),
        ({"A": np.ones((3, 25, 25))}, [], "graph A links different joints in its first subset"),
        ({"A": np.ones((3, 17, 17))}, [], "17 joints, but ntu25 has 25"),
        ({"A": None, "st_gcn_networks.0.gcn.conv.weight": None}, [], "first array, .* is not of"),
        ({}, ["--backbone=ctrgcn"], "no l1.gcn1.*, which ctrgcn needs"),
        ({}, ["--dataset=ntu120_xsub"], "60 classes, but ntu120_xsub has 120"),
        ({}, ["--dataset=ntu"], "no dataset 'ntu'"),
        ({}, ["--skeleton=coco17"], "Give --dataset=custom"),
        ({}, ["--stream=joint,bone"], "one stream"),
        ({}, ["--config.reading.dimensions=2"], "is 3-D"),
    ],
)
def test_the_first_mismatch_is_named(tmp_path, change, options, message):
    state = {name: value for name, value in (model()[1] | change).items() if value is not None}
    with pytest.raises(UserError, match=f"ntu-xsub.pt: .*{message}"):
        converted(tmp_path, state, *options, name="ntu-xsub.pt")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "option"),
    [("best.pt", "--dataset"), ("xsub_xview.pt", "--dataset"), ("xsub_bone.pt", "--stream")],
)
def test_nothing_is_guessed(tmp_path, name, option):
    with pytest.raises(UserError, match=option):
        converted(tmp_path, model()[1], name=name)


def test_a_run_is_never_overwritten(tmp_path):
    weights, state = model()
    converted(tmp_path, state, "--dataset=ntu60_xsub")
    with pytest.raises(UserError, match="already holds a model"):
        converted(tmp_path, state | {KERNEL: 2 * state[KERNEL]}, "--dataset=ntu60_xsub")
    np.testing.assert_equal(first_model(tmp_path / "run").weights, weights)


def test_the_other_commands_accept_the_result(tmp_path, capsys):
    weights, state = model()
    converted(tmp_path, state, "--dataset=ntu60_xsub", "--config.inputs.frames=16")
    names = [f"S001C001P00{who}R001A0{action}" for who in (1, 2, 3) for action in ("01", "50")]
    run, source = tmp_path / "run", ntu_files.write_tree(tmp_path / "ntu", names, frames=12)

    evaluate.main([f"--workdir={run}", f"--source={source}"])
    scores = np.load(run / "gcn/scores.npz")
    assert scores["ids"].tolist() == names[4:]
    capsys.readouterr()
    predict.main([f"--model={run}", "--json", "--no-check", f"{source}/{names[4]}.skeleton"])
    found = json.loads(capsys.readouterr().out)
    assert found["probability"] == pytest.approx(scores["probabilities"][0].max(), abs=1e-4)
    export.main([f"--model={run}", f"--output={tmp_path}/model.onnx"])
    assert (tmp_path / "model.onnx").is_file()

    def trained(name, config, *settings):
        options = [f"--config=configs/{config}.py:ntu60_xsub", f"--source={source}"]
        options += [f"--config.{setting}" for setting in settings]
        train.main([*options, f"--workdir={tmp_path / name}"])
        return skeljax.load(tmp_path / name).runs

    kernel = "encoder/backbone/blocks/0/temporal/layer/kernel"
    runs = trained("tefv", "tefv", f"reuse={run}", "head.epochs=1", "head.batch_size=4")
    np.testing.assert_equal(runs["gcn"].weights, weights)
    np.testing.assert_equal(runs["tefv"].weights[kernel], weights[kernel])
    assert runs["tefv"].spec.inputs == first_model(run).spec.inputs

    file = shutil.copy(tmp_path / "released.pt", tmp_path / "released_xsub.pt")
    (frozen,) = trained("frozen", "transfer", f"start_from={file}", "inputs.frames=8").values()
    np.testing.assert_equal(frozen.weights[kernel], weights[kernel])

    schedule = ("epochs=2", "batch_size=4", "warmup_epochs=0", "learning_rate=0.001")
    runs = trained("tuned", "stgcn", f"start_from={run}", *(f"schedule.{s}" for s in schedule))
    assert 0 < np.abs(runs["gcn"].weights[kernel] - weights[kernel]).max() < 0.01


def assert_logits(model, x, expected):
    """Of [N, C, T, V, M] clips. Probabilities give logits up to a constant."""
    predictions = model.predict_many(list(np.float32(x).transpose(0, 4, 2, 3, 1)))
    errors = np.log([each.probabilities for each in predictions]) - expected
    assert np.abs(errors - errors.mean(1, keepdims=True)).max() < 1e-4


@pytest.mark.reference
def test_the_released_efficientgcn(shared, tmp_path):
    folder, golden = shared / "reference/pretrained", shared / "reference/golden"
    convert.main([f"{folder}/2001_EfficientGCN-B0_ntu-xsub.pth.tar", f"--workdir={tmp_path}"])
    released, expected = skeljax.load(tmp_path), np.load(folder / "expected_outputs.npz")
    assert_logits(released, expected["x_xsub"], expected["logits/epsep_ntu60_xsub"])
    # From a raw file, the bodies are those that the authors' own program selects.
    selected = np.load(golden / "preprocess.npz")["A050/agcn_selected"].transpose(3, 1, 2, 0)
    file = golden / "skeleton/S001C001P001R001A050.skeleton"
    ours, theirs = released.predict_many([file, selected])
    np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-4)


@pytest.mark.reference
def test_the_released_hand_model(shared, tmp_path):
    folder = shared / "reference/pretrained"
    settings = ("inputs.frames=10", "inputs.views=1", "reading.slots=1")
    options = ["--dataset=custom", "--skeleton=hand21", *(f"--config.{s}" for s in settings)]
    convert.main([f"{folder}/stgcnpp_hagrid.pth", f"--workdir={tmp_path}", *options])
    expected = np.load(folder / "expected_outputs.npz")
    assert_logits(skeljax.load(tmp_path), expected["x_hagrid"], expected["logits/hagrid"])
    hand = expected["x_hagrid"][0, :, :, :, 0].transpose(1, 2, 0)
    with pytest.raises(UserError, match="depends on units"):
        skeljax.load(tmp_path).predict(hand * 1000)
