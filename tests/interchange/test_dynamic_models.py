"""DG-STGCN and ProtoGCN on their way in from PyTorch and out to ONNX."""

import numpy as np
import pytest

import skeljax
from skeljax.errors import UserError
from skeljax.interchange import onnx_file
from skeljax.settings import Network
from tests.interchange.test_conversion import converted, model
from tests.interchange.test_onnx_file import NTU, assert_agrees, people, saved

SMALL = {"width": 12, "depths": (1, 2)}
MEMORY = "auxiliary/memory"


@pytest.mark.parametrize(
    "network",
    [
        Network("dgstgcn", options=SMALL),
        Network("protogcn", options=SMALL | {"prototypes": 7, "contrastive_width": 5}),
    ],
    ids=lambda network: network.backbone,
)
def test_all_but_the_class_memory_comes_from_the_file(tmp_path, network):
    weights, state = model(network)
    trained = converted(tmp_path, state, "--dataset=ntu60_xview", "--stream=bone")
    assert trained.spec.network.backbone == network.backbone
    assert trained.spec.network.options.items() >= network.options.items()
    assert trained.spec.inputs.align == (network.backbone == "dgstgcn")
    if MEMORY in weights:
        assert trained.weights[MEMORY].std() == pytest.approx(1, abs=0.15)
        weights[MEMORY] = trained.weights[MEMORY]
    np.testing.assert_equal(trained.weights, weights)


def test_a_smaller_skeleton_takes_the_first_of_25_shares(tmp_path):
    weights, state = model(Network("dgstgcn", options=SMALL), "coco17", axes=2)
    state |= {name: np.pad(v, (0, 8)) for name, v in state.items() if name.endswith("add_coeff")}
    options = ["--dataset=custom", "--skeleton=coco17"]
    options += ["--config.inputs.frames=20", "--config.reading.slots=2"]
    np.testing.assert_equal(converted(tmp_path, state, *options).weights, weights)


def test_the_bone_streams_prototypes_are_not_taken_for_the_joint_streams(tmp_path):
    _, state = model(Network("protogcn", options=SMALL | {"prototypes": 100}))
    with pytest.raises(UserError, match=r"100 prototypes.*--stream"):
        converted(tmp_path, state, "--dataset=ntu60_xsub")


def test_an_exported_model_agrees(tmp_path):
    """ProtoGCN runs every layer of DG-STGCN."""
    settings = {"streams": "kbone", "inputs.views": 2, "network.depths": (1,)}
    loaded = skeljax.load(saved(tmp_path, "protogcn.py:ntu60_xsub,paper", NTU, **settings))
    onnx_file.export(loaded, tmp_path / "model.onnx")
    assert_agrees(loaded, tmp_path / "model.onnx", people(NTU))
