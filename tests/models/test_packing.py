import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from skeljax.core.clip import Batch, ClipShape
from skeljax.models.augmentation import augment
from skeljax.models.layers import Context, Dropout
from skeljax.models.packing import Packing
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Recogniser, context_for
from skeljax.models.scoring import Scorer, TrainedEncoder
from skeljax.models.weights import weights_of, with_weights
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Augmentation, Fisher, Inputs, Network
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton
from tests.checkpoint_files import random_weights

SHAPE = ClipShape(load_skeleton("sbu15"), 3, False, 2, 12)
PRESENT = np.array([[1, 0], [1, 1], [0, 1], [1, 0], [0, 0], [1, 0]], bool)
LENGTH = np.int32([12, 5, 9, 3, 1, 12])
SMALL = {"options": {"width": 8, "depths": (1, 1)}}
jit = lambda f: jax.jit(f, compiler_options={"xla_backend_optimization_level": 0})  # noqa: E731


def batch(dtype=np.float32):
    real = PRESENT[..., None] & (np.arange(12) < LENGTH[:, None, None])
    joints = np.random.default_rng(0).normal(size=(6, 2, 12, 15, 3)) * real[..., None, None]
    return Batch(joints.astype(dtype), None, LENGTH)


def spec_of(network, fisher=None, **inputs):
    return Spec(SHAPE, tuple("abc"), inputs=Inputs(8, **inputs), network=network, fisher=fisher)


def training_pass(spec, weights, clips, size, dtype):
    names = weights_of(Recogniser(spec), nnx.Param)
    augmentation = Augmentation(crop=0.8, rotate=(0.3, 0.3, 0.3), flip=True, drift=True)

    def loss(parameters, weights, clips):
        model = with_weights(Recogniser(spec), weights | parameters)
        model.train()
        poses = augment(clips, jax.random.key(0), augmentation, spec.inputs, spec.shape)
        logits = model(
            model.located(poses, clips), context_for(Hardware.here(), dtype), size
        ).logits
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, np.arange(6) % 3)
        return losses.mean(), weights_of(model, nnx.BatchStat)

    gradient = jit(jax.value_and_grad(loss, has_aux=True))
    return gradient({name: weights[name] for name in names}, weights, clips)


@pytest.mark.parametrize(
    "spec",
    [
        spec_of(Network("efficientgcn_b0")),
        spec_of(Network("stgcn", "bone_spherical", connectivity=True, difference=True, **SMALL)),
        spec_of(Network("ctrgcn", **SMALL)),
        spec_of(Network("stgcnpp", **SMALL), Fisher(components=2, hidden=8), timing="pad"),
    ],
    ids=lambda spec: spec.network.backbone,
)
def test_packing_changes_no_loss_gradient_or_statistic(spec):
    weights = jax.tree.map(np.float64, random_weights(spec))
    with jax.enable_x64():
        packed, whole = (
            jax.device_get(training_pass(spec, weights, batch(float), size, jnp.float64))
            for size in (9, 0)
        )
    assert np.abs(next(v for k, v in whole[1].items() if k.endswith("kernel"))).max() > 1e-6
    for got, expected in zip(jax.tree.leaves(packed), jax.tree.leaves(whole), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-9, equal_nan=False)


def test_bfloat16_keeps_float32_statistics_and_gradients():
    spec = spec_of(Network("stgcn", **SMALL))
    narrow, wide = (
        training_pass(spec, random_weights(spec), batch(), 9, dtype)
        for dtype in (jnp.bfloat16, jnp.float32)
    )
    assert {leaf.dtype.name for leaf in jax.tree.leaves(narrow)} == {"float32"}
    assert 0 < abs(narrow[0][0] - wide[0][0]) < 0.03 * wide[0][0]


@pytest.mark.parametrize(
    "backbone", ["efficientgcn_b0", "efficientgcn_b0_epsep", "stgcnpp", "ctrgcn"]
)
def test_no_layer_widens_bfloat16_activations(backbone):
    spec = spec_of(Network(backbone, **({} if "efficient" in backbone else SMALL)))
    maps, _ = jax.eval_shape(
        lambda pose: Recogniser(spec).encode(pose, Context(jnp.bfloat16)),
        jnp.ones((1, 2, 15, 8, 3)),
    )
    assert maps.dtype == jnp.bfloat16


@given(st.lists(st.booleans(), min_size=12, max_size=12), st.booleans())
def test_every_slot_is_counted_once_and_no_body_is_dropped(flags, by_slot):
    present = np.reshape(flags, (6, 2))
    packing = Packing.of(jnp.array(present), 9, by_slot)
    if present.sum() > 8 - by_slot:
        assert np.isnan(packing.weight).all()
        return
    values = np.where(present, np.arange(1.0, 13).reshape(6, 2), -by_slot * np.arange(2))[..., None]
    np.testing.assert_array_equal(packing.unpack(packing.pack(jnp.array(values))), values)
    assert packing.weight.sum() == 12
    assert (packing.weight[packing.row[present]] == 1).all()


def test_a_bodys_dropout_mask_does_not_depend_on_its_row():
    masks = []
    for size in (8, 12):
        packing = Packing.of(jnp.array(PRESENT), size)
        dropout = Dropout(0.25, nnx.Rngs(0))
        dropout.context = Context(source=packing.source)
        masks.append(np.asarray(packing.unpack(dropout(jnp.ones((size, 1, 200))))))
    np.testing.assert_array_equal(*masks)
    assert len(np.unique(masks[0][PRESENT], axis=0)) == PRESENT.sum()
    assert masks[0][PRESENT].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("forms", ["auto", "accelerator"])
def test_skipping_empty_slots_changes_no_probability(forms, monkeypatch):
    monkeypatch.setenv("SKELJAX_FORMS", forms)
    network, views = Network("ctrgcn", **SMALL), {"views": 3, "mirror_views": True}
    specs = {"gcn": spec_of(network, **views), "tefv": spec_of(network, Fisher(hidden=8), **views)}
    runs = {name: Trained(spec, random_weights(spec)) for name, spec in specs.items()}
    for name, fast in Scorer(runs, Hardware.here())(batch()).items():

        def plain(clips, view, name=name):
            model = with_weights(Recogniser(specs[name]), runs[name].weights)
            return model(model.poses(clips, view)).logits

        plain = jit(plain)
        each = [jax.nn.softmax(plain(batch(), view)) for view in fixed_views(specs[name].inputs)]
        np.testing.assert_allclose(fast, np.mean(each, 0), atol=1e-5)
        assert np.ptp(fast, axis=0).max() > 1e-3


def test_encoders_share_a_program_only_if_their_weights_are_equal():
    spec = spec_of(Network("stgcn", **SMALL))
    weights = random_weights(spec)
    name = next(name for name in weights if name.startswith("encoder/"))
    frozen = TrainedEncoder.of(Trained(spec, weights))
    assert TrainedEncoder.of(Trained(spec, weights | {"head/output/bias": 0})) == frozen
    assert TrainedEncoder.of(Trained(spec, weights | {name: weights[name] + 1})) != frozen


@pytest.mark.parametrize(
    ("forms", "precision", "is_tuned"),
    [("auto", "float32", True), ("accelerator", "float32", False), ("auto", "bfloat16", False)],
)
def test_one_switch_gives_a_cpu_the_accelerators_forms(forms, precision, is_tuned, monkeypatch):
    monkeypatch.setenv("SKELJAX_FORMS", forms)
    context = context_for(Hardware.of(jax.devices("cpu")), precision)
    spec, poses = spec_of(Network("stgcn", **SMALL)), jnp.ones((1, 2, 15, 8, 3))
    program = str(jax.make_jaxpr(lambda x: Recogniser(spec).encode(x, context))(poses))
    # The CPU's forms have gradients of their own, and no convolution this narrow.
    assert ("custom_vjp" in program, "conv_general" in program) == (is_tuned, not is_tuned)
