"""Our backbones against numbers from the authors' PyTorch implementations."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from skeljax.core.clip import ClipShape
from skeljax.interchange.mapping import imported, stored_arrays
from skeljax.models.backbone import as_clips, as_rows
from skeljax.models.backbones.efficientgcn import EfficientGCN
from skeljax.models.layers import Context
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of, with_weights
from skeljax.ops import cpu, products
from skeljax.settings import Network
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton

FIXTURES = [
    "stgcn",
    "stgcnpp",
    "ctrgcn",
    "efficientgcn_b0",
    "efficientgcn_b0_epsep",
    "efficientgcn_b2",
    "efficientgcn_b4",
]
# Each program runs once, so compiling it quickly matters more than running it quickly.
jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def spec_of(backbone, skeleton="ntu25", classes=60, axes=3, slots=2, **network):
    shape = ClipShape(load_skeleton(skeleton), axes, False, slots, 300)
    return Spec(shape, tuple(map(str, range(classes))), network=Network(backbone, options=network))


def weights_in(file, spec):
    state = {key.removeprefix("state/"): file[key] for key in file if key.startswith("state/")}
    return imported(state, spec)


def by_body(x, dtype):
    """The authors' [N, C, T, V, M] as our [R, V, T, C]."""
    bodies = np.asarray(x, dtype).transpose(0, 4, 3, 2, 1)
    return bodies.reshape(-1, *bodies.shape[2:])


def classify(model, maps):
    bodies = model.head.summarise(maps, None).reshape(-1, model.spec.shape.slots, maps.shape[-1])
    return model.head(model.head.combine(bodies, None))


@functools.partial(jit, static_argnums=(0, 3))
def infer(spec, weights, poses, forms=cpu):
    model = with_weights(Recogniser(spec), weights)
    with jax.default_matmul_precision("highest"):
        clips = poses.reshape(-1, spec.shape.slots, *poses.shape[1:])
        maps = jnp.concatenate(model.encode(clips, Context(forms=forms))[0])
        return classify(model, maps), maps


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("case", "forms"), [("", cpu), ("_padded", products)], ids=["cpu", "plain"]
)
@pytest.mark.parametrize("backbone", FIXTURES)
def test_logits_in_float32(shared, backbone, case, forms):
    golden, spec = np.load(shared / f"reference/golden/{backbone}.npz"), spec_of(backbone)
    logits, maps = infer(
        spec, weights_in(golden, spec), by_body(golden[f"x{case}"], np.float32), forms
    )
    assert logits.dtype == np.float32
    np.testing.assert_allclose(logits, golden[f"logits{case}"], rtol=0, atol=1e-4)
    if "feature_map" in golden and not case:
        np.testing.assert_allclose(maps, by_body(golden["feature_map"], float), rtol=0, atol=2e-4)


@pytest.mark.reference
@pytest.mark.parametrize("backbone", FIXTURES)
def test_training_step_in_float64(shared, backbone):
    forms = products if backbone in ("efficientgcn_b0_epsep", "efficientgcn_b2", "stgcn") else cpu
    golden, spec = np.load(shared / f"reference/golden/{backbone}.npz"), spec_of(backbone)
    weights = {name: np.float64(value) for name, value in weights_in(golden, spec).items()}
    blank = Recogniser(spec)
    # EfficientGCN's input gradient is stored for its three branches, and not for coordinates.
    inputs, expected = golden["x"][:, None], golden["train_grad_input"][:, None]
    if backbone.startswith("efficientgcn"):
        inputs = np.load(shared / "reference/golden/efficientgcn_inputs.npz")["features"]
        expected = golden["train_grad_input"]
    branches = [by_body(branch, np.float64) for branch in inputs.swapaxes(0, 1)]

    def loss_of(parameters, branches, others):
        model = with_weights(blank, others | parameters)
        model.encoder.backbone.train()
        model.encoder.tell(Context(forms=forms))
        if len(branches) > 1:
            maps = model.encoder.backbone.from_branches(branches)
        else:
            maps = as_rows(model.encoder.backbone(as_clips(branches[0], 2)))
        logits = classify(model, maps)
        loss = optax.softmax_cross_entropy_with_integer_labels(logits, golden["labels"]).mean()
        return loss, (logits, weights_of(model, nnx.BatchStat))

    parameters = {name: weights.pop(name) for name in weights_of(blank, nnx.Param)}
    with jax.enable_x64():
        step = jit(jax.value_and_grad(loss_of, (0, 1), has_aux=True))
        outputs = jax.device_get(step(parameters, branches, weights))
    (loss, (logits, statistics)), (gradients, input_gradients) = outputs

    np.testing.assert_allclose(logits, golden["train_logits"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(loss, golden["train_loss"], rtol=0, atol=1e-9)
    for ours, theirs in zip(input_gradients, expected.swapaxes(0, 1), strict=True):
        assert relative_error(ours, by_body(theirs, np.float64)) < 1e-6
    norms = {name: np.linalg.norm(value) for name, value in stored_arrays(gradients, backbone)}
    assert norms == pytest.approx(
        dict(zip(golden["param_names"].tolist(), golden["param_grad_l2"], strict=True)),
        rel=1e-6,
        abs=1e-9,
    )
    after = dict(stored_arrays(gradients | statistics, backbone))
    stored = [key for key in golden if key.startswith("after_step/")]
    assert len(stored) == 4
    for key in stored:
        np.testing.assert_allclose(after[key.partition("/")[2]], golden[key], rtol=0, atol=1e-9)


@pytest.mark.reference
def test_efficientgcn_branches(shared):
    golden = np.load(shared / "reference/golden/efficientgcn_inputs.npz")
    branches = jit(functools.partial(EfficientGCN.branches, skeleton=load_skeleton("ntu25")))
    for case in ("", "_padded"):
        with jax.enable_x64():
            ours = jax.device_get(branches(by_body(golden[f"x{case}"], np.float64)))
        theirs = [by_body(branch, float) for branch in golden[f"features{case}"].swapaxes(0, 1)]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


@pytest.mark.reference
@pytest.mark.parametrize("protocol", ["xsub", "xview"])
@pytest.mark.parametrize(("layer", "suffix"), [("sg", ""), ("epsep", "_epsep")])
def test_trained_efficientgcn(shared, layer, suffix, protocol):
    folder, name = shared / "reference/pretrained", f"{layer}_ntu60_{protocol}"
    expected, spec = np.load(folder / "expected_outputs.npz"), spec_of(f"efficientgcn_b0{suffix}")
    weights = weights_in(np.load(folder / f"efficientgcn_b0_{name}.npz"), spec)
    logits, maps = infer(spec, weights, by_body(expected[f"x_{protocol}"], np.float32))
    np.testing.assert_allclose(logits, expected[f"logits/{name}"], rtol=0, atol=1e-4)
    profile = np.asarray(maps).mean((1, 3)).reshape(2, 2, -1).swapaxes(1, 2)
    np.testing.assert_allclose(profile, expected[f"feature_time_profile/{name}"], rtol=0, atol=1e-4)


@pytest.mark.reference
def test_trained_stgcnpp(shared):
    folder = shared / "reference/pretrained"
    expected = np.load(folder / "expected_outputs.npz")
    spec = spec_of("stgcnpp", "hand21", classes=40, axes=2, slots=1, depths=(5, 1))
    weights = weights_in(np.load(folder / "stgcnpp_hagrid.npz"), spec)
    logits, _ = infer(spec, weights, by_body(expected["x_hagrid"], np.float32))
    np.testing.assert_allclose(logits, expected["logits/hagrid"], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("backbone", "skeleton", "classes", "count"),
    [
        ("stgcn", "ntu25", 60, 3_098_832),
        ("stgcn", "openpose18", 400, 3_177_140),
        ("ctrgcn", "ntu25", 60, 1_446_672),
        ("stgcnpp", "ntu25", 60, 1_403_144),
        ("stgcnpp", "coco17", 120, 1_408_436),
        ("efficientgcn_b0", "ntu25", 60, 306_201),
        ("efficientgcn_b2", "ntu25", 60, 534_465),
        ("efficientgcn_b4", "ntu25", 60, 1_119_945),
        ("efficientgcn_b4", "ntu25", 120, 1_136_325),
        ("efficientgcn_b0_epsep", "ntu25", 60, 345_333),
        ("efficientgcn_b2_epsep", "ntu25", 60, 814_401),
        ("efficientgcn_b4_epsep", "ntu25", 60, 2_055_585),
    ],
)
def test_parameter_counts_are_the_authors(backbone, skeleton, classes, count):
    parameters = weights_of(Recogniser(spec_of(backbone, skeleton, classes)), nnx.Param)
    assert sum(value.size for value in parameters.values()) == count
