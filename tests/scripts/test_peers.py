import numpy as np
import pytest
from scipy.special import softmax

from skeljax.skeleton import graph, load_skeleton

torch = pytest.importorskip("torch")

import peers  # noqa: E402

PUBLISHED = [name for name in peers.MODELS if name != "stgcn_connectivity"]


@pytest.fixture(autouse=True)
def _one_thread_and_a_seed():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def as_joints(x):
    return torch.from_numpy(x).permute(0, 4, 2, 3, 1).contiguous()


@pytest.mark.reference
@pytest.mark.parametrize("name", PUBLISHED)
def test_logits_loss_and_gradients_match_the_published_model(name, shared):
    golden = dict(np.load(shared / "reference" / "golden" / f"{name}.npz"))
    state = {key[6:]: torch.from_numpy(golden[key]) for key in golden if key.startswith("state/")}
    model = peers.build(name, load_skeleton("ntu25"), 60).eval()
    for key, own in model.named_buffers():
        if key.endswith("A"):
            np.testing.assert_allclose(own, state[key], atol=1e-7)
    model.load_state_dict(state, strict=True)
    with torch.no_grad():
        logits = model(as_joints(golden["x_padded"]).float())
    np.testing.assert_allclose(logits, golden["logits_padded"], atol=1e-4)

    for module in model.double().modules():
        module.training = not isinstance(module, torch.nn.Dropout)
    logits = model(as_joints(golden["x"]).double())
    loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(golden["labels"]))
    loss.backward()
    np.testing.assert_allclose(logits.detach(), golden["train_logits"], atol=1e-8)
    assert loss.item() == pytest.approx(golden["train_loss"], abs=1e-8)
    norms = {key: value.grad.norm().item() for key, value in model.named_parameters()}
    expected = dict(zip(golden["param_names"], golden["param_grad_l2"], strict=True))
    assert norms == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("name", ["efficientgcn_b0", "stgcn_connectivity", "stgcnpp", "ctrgcn"])
def test_another_skeleton_runs_alike_in_channels_last_and_bfloat16(name):
    model, joints = (
        peers.build(name, load_skeleton("coco17"), 7).eval(),
        torch.randn(1, 2, 6, 17, 3),
    )
    with torch.no_grad():
        expected = model(joints)
        with torch.autocast("cpu", torch.bfloat16):
            logits = model.to(memory_format=torch.channels_last)(joints)
    assert logits.shape == (1, 7) and logits.dtype == torch.bfloat16
    assert (logits - expected).norm() < 0.05 * expected.norm()


def test_the_connectivity_modules_follow_their_equations():
    skeleton = load_skeleton("coco17")
    model = peers.build("stgcn_connectivity", skeleton, 7).double()
    model.backbone = torch.nn.Identity()
    w1, w2, w3, w4, w5, w6, w7 = (w.detach().numpy().T for w in model.parameters())
    x = 3 * np.random.default_rng(0).normal(size=(8, 17, 3))

    def relu(x):
        return np.maximum(x, 0)

    implicit = softmax((x @ w1) @ (x @ w2).mT / 4, axis=-1)
    features = relu((relu(graph.symmetric(skeleton) @ w3) + 0.5 * relu(implicit @ w4)) @ w5)
    difference = relu(relu((x[[0, 0, 0, 0, 0, 0, 1, 2]] - x) @ w6) @ w7)
    assert features.any() and difference.any()
    result = model(torch.from_numpy(x)[None, None])[0, 0].detach()
    np.testing.assert_allclose(result, x + features + difference, atol=1e-6)
