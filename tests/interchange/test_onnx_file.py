import dataclasses
import importlib.util
import json
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest

import skeljax
from skeljax import export as command
from skeljax.core.clip import Clip, ClipShape
from skeljax.data.readers import utd_mhad
from skeljax.errors import UserError
from skeljax.inference.model import Model
from skeljax.interchange import onnx_file, onnx_graph
from skeljax.models.weights import part
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton
from skeljax.storage.workdir import WorkDirectory
from tests import ntu_files
from tests.checkpoint_files import random_weights

NTU = ClipShape(load_skeleton("ntu25"), 3, False, 2, 48)
FLAT = ClipShape(load_skeleton("openpose18"), 2, True, 2, 41)
SMALL = {"inputs.frames": 16, "network.width": 12, "network.depths": (1, 1), "fisher.hidden": 16}


def saved(folder, config, shape, **settings):
    """A work directory of the config's runs, small and with random weights."""
    sized, first = SMALL | settings, resolve(load_config(f"configs/{config}", settings)).runs
    if not first[0].network.options:
        del sized["network.width"], sized["network.depths"]
    if not first[-1].fisher:
        del sized["fisher.hidden"]
    recipe = resolve(load_config(f"configs/{config}", sized))
    workdir, weights = WorkDirectory(folder), {}
    workdir.begin(recipe, {}, None, shape.skeleton)
    for seed, run in enumerate(recipe.runs):
        spec = Spec(shape, ("sit", "stand", "größer"), recipe.reading, run.inputs, run.network)
        spec = dataclasses.replace(spec, fisher=run.fisher)
        inherited = part(weights[run.parent], "encoder") if run.parent else {}
        weights[run.name] = random_weights(spec, seed) | inherited
        workdir.run(run.name).save_model(Trained(spec, weights[run.name]))
    return folder


def people(shape, lengths=(1, 9, 30, 48, 62)):
    joints, axes = len(shape.skeleton), shape.dimensions
    return [
        Clip(
            np.stack([ntu_files.person(frames, frames + body) for body in range(1 + index % 2)])[
                :, :, :joints, :axes
            ],
            shape.skeleton,
        )
        for index, frames in enumerate(lengths)
    ]


def run(file, feed):
    return onnxruntime.InferenceSession(file).run(None, feed)[0]


def assert_agrees(model, file, clips):
    expected = model.probabilities(clips)
    assert np.ptp(expected, axis=0).max() > 2e-3, "the model should tell these clips apart"
    np.testing.assert_allclose(run(file, onnx_file.feed(model.shape, clips)), expected, atol=1e-4)


@pytest.fixture(scope="module")
def tefv(tmp_path_factory):
    """EfficientGCN with both heads, and its file as the command writes it."""
    folder = tmp_path_factory.mktemp("tefv")
    saved(folder, "tefv.py:ntu60_xsub,paper", NTU, backbone="efficientgcn_b0")
    command.main([f"--model={folder}", f"--output={folder}/model.onnx"])
    return skeljax.load(folder), folder / "model.onnx"


@pytest.fixture(scope="module")
def connectivity(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connectivity")
    settings = {"fusion": (2.0, 1.0, 1.0, 3.0), "network.depths": (1,)}
    model = skeljax.load(saved(folder, "connectivity.py:ntu60_xsub,paper", NTU, **settings))
    onnx_file.export(model, folder / "model.onnx")
    return model, folder / "model.onnx"


@pytest.mark.parametrize("recipe", ["tefv", "connectivity"])
def test_the_papers_recipes(request, recipe):
    assert_agrees(*request.getfixturevalue(recipe), people(NTU))


@pytest.mark.reference
@pytest.mark.parametrize("recipe", ["tefv", "connectivity"])
def test_the_papers_recipes_on_real_clips(request, shared, recipe):
    model, file = request.getfixturevalue(recipe)
    with zipfile.ZipFile(shared / "datasets/utd_mhad/Skeleton.zip") as archive:
        names = [f"Skeleton/a{action}_s2_t1_skeleton.mat" for action in (1, 7, 13, 22, 27)]
        clips = [model.clip(utd_mhad.read(archive.read(name), model.reading)) for name in names]
    assert len({len(clip) for clip in clips}) > 1
    assert_agrees(model, file, clips)


@pytest.mark.parametrize(
    ("config", "shape", "settings"),
    [
        ("ctrgcn.py:ntu60_xsub,paper", NTU, {"network.depths": (1,)}),
        (
            "stgcnpp.py:ntu60_xsub,paper",
            NTU,
            {"network.depths": (1,), "inputs.views": 2, "streams": "joint,bone_motion"},
        ),
        ("best.py", NTU, {"network.depths": (1,), "streams": "stgcnpp:joint", "fusion": (1.0,)}),
        # Scaled clips, where rounding must not give the centre's zero vector a direction.
        ("connectivity.py", NTU, {"network.depths": (1,), "streams": "joint_spherical"}),
        (
            "stgcnpp.py:kinetics",
            FLAT,
            {
                "streams": "bone_motion_spherical",
                "inputs.views": 3,
                "inputs.mirror_views": True,
                "tefv": True,
                "fisher.temporal": False,
                "fisher.components": 2,
            },
        ),
    ],
)
def test_other_backbones_and_inputs(tmp_path, config, shape, settings):
    model = skeljax.load(saved(tmp_path, config, shape, **settings))
    onnx_file.export(model, tmp_path / "model.onnx")
    assert_agrees(model, tmp_path / "model.onnx", people(shape))


def test_lost_joints_and_whatever_pads_a_clip_are_ignored(tefv):
    model, file = tefv
    joints = np.random.default_rng(0).normal(size=(1, 2, 20, 25, 3)).astype(np.float32)
    joints[0, 0, 3, 7, 1] = np.nan
    expected = model.predict(joints[0, :, :9]).probabilities
    found = run(file, {"joints": joints, "length": np.int32([9])})
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_the_graph_repairs_and_turns_clips_as_predict_does(tmp_path):
    settings = {"network.depths": (1,), "reading.up": "z", "tefv": False, "backbone": "stgcn"}
    model = skeljax.load(saved(tmp_path, "tefv.py:custom", NTU, **settings))
    onnx_file.export(model, tmp_path / "model.onnx")
    clean = ntu_files.person(60, 0)[None].astype(np.float32)
    clean[0, 7, 3] = clean[0, 20:22, 11] = 0
    flawed = np.pad(clean, [(1, 0), (40, 900), (0, 0), (0, 0)])
    flawed[1, 47, 3], flawed[1, 60:62, 11], flawed[0, 70] = -1, (9, 3, 1), clean[0, 0] + 1
    found = run(tmp_path / "model.onnx", {"joints": flawed[None], "length": np.int32([1000])})
    expected = model.predict(clean).probabilities
    assert abs(model.predict(flawed, repair=False).probabilities - expected).max() > 1e-4
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_the_file_describes_itself_and_shares_the_encoder(tefv):
    _, file = tefv
    proto = onnx.load(file)
    onnx.checker.check_model(proto, full_check=True)
    metadata = {entry.key: json.loads(entry.value) for entry in proto.metadata_props}
    assert metadata["classes"] == ["sit", "stand", "größer"]
    assert list(metadata["skeleton"].items()) == list(NTU.skeleton.tree.items())
    inputs = onnxruntime.InferenceSession(file).get_inputs()
    assert [(each.name, each.shape) for each in inputs] == [
        ("joints", ["batch", 2, "frames", 25, 3]),
        ("length", ["batch"]),
    ]
    # The only arccosine is in the encoder's bone branch.
    (scan,) = proto.graph.node
    body = onnx.helper.get_node_attr_value(scan, "body")
    assert [node.op_type for node in body.node].count("Acos") == 1


ALONE = """
import sys
import numpy, onnxruntime
output = onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))[0]
assert not {"jax", "skeljax", "onnx"} & set(sys.modules)
print(output.tolist())
"""


def test_the_file_needs_only_onnxruntime(tefv, tmp_path):
    (model, file), clips = tefv, people(NTU)
    np.savez(tmp_path / "feed.npz", **onnx_file.feed(NTU, clips))
    arguments = [sys.executable, "-I", "-c", ALONE, file, tmp_path / "feed.npz"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    np.testing.assert_allclose(json.loads(done.stdout), model.probabilities(clips), atol=1e-4)
    assert "graph.cc" not in done.stderr, "loading it should give no warnings"


def test_a_graph_that_disagrees_is_not_written(tefv, tmp_path, monkeypatch):
    model, file = tefv
    monkeypatch.setattr(onnx_graph, "serialised", lambda _: file.read_bytes())
    with pytest.raises(UserError, match=r"was not written.*differ"):
        onnx_file.export(Model(model.runs, [1.0, 1.1]), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_mistakes(tefv, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"must end in \.onnx"):
        onnx_file.export(tefv[0], tmp_path / "recipe.json")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '\.\[onnx\]'"):
        onnx_file.export(tefv[0], tmp_path / "model.onnx")
