"""DG-STGCN and ProtoGCN, against numbers from their authors' code and against their recipes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from skeljax.core.clip import Batch, ClipShape
from skeljax.errors import UserError
from skeljax.interchange.mapping import stored_arrays
from skeljax.models.layers import Context
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Outputs, Recogniser
from skeljax.models.streams import derive
from skeljax.models.weights import weights_of, with_weights
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Inputs, Network
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton
from skeljax.tasks.classification import Classification, Targets
from tests.checkpoint_files import random_weights
from tests.models.test_parity import jit, relative_error, spec_of, weights_in

FIXTURES = {
    "dgstgcn": {"width": 16, "depths": (2, 2)},
    "protogcn": {"width": 24, "depths": (2, 2), "prototypes": 20, "contrastive_width": 32},
}
TINY = {"width": 12, "depths": (1,)}  # not a multiple of the eight groups
MEMORY = "auxiliary/memory"


def fixture(shared, backbone, case):
    """The reference's numbers, and its model, weights and clips in our form."""
    golden = np.load(shared / f"reference/golden/{backbone}_small.npz")
    joints = np.float64(golden[f"x{case}"]).transpose(0, 4, 2, 3, 1)
    clips, _, frames = joints.shape[:3]
    spec = Spec(
        ClipShape(load_skeleton("ntu25"), 3, False, 2, frames),
        tuple(map(str, range(60))),
        inputs=Inputs(frames, "pad", fill_gaps=False, centre="none", scale=False),
        network=Network(backbone, options=FIXTURES[backbone]),
    )
    weights = weights_in(golden, spec)
    if backbone == "protogcn":
        weights[MEMORY] = golden["memory"].T
    batch = Batch(joints, None, np.full(clips, frames, np.int32))
    return golden, Recogniser(spec), jax.tree.map(np.float64, weights), batch


def task_for(model):
    return Classification(Run("gcn", model.spec.network, precision="float32"), Hardware.here())


@pytest.mark.reference
@pytest.mark.parametrize(
    ("backbone", "case", "bodies"), [("dgstgcn", "_padded", 5), ("protogcn", "", 9)]
)
def test_inference_in_float32(shared, backbone, case, bodies):
    golden, blank, weights, batch = fixture(shared, backbone, case)

    @jit
    @jax.default_matmul_precision("highest")
    def infer(weights, batch):
        model = with_weights(blank, weights)
        outputs = task_for(model).forward(model, batch, bodies, None)
        found = {f"logits{case}": outputs.logits}
        for graph in outputs.side.values():
            found["descriptor"] = model.auxiliary.reconstruction(graph.mean(1))
        return found

    for name, ours in infer(weights, batch).items():
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, golden[name], rtol=0, atol=1e-4)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("case", "rows"),
    [("", 0), ("_padded", 7)],  # five bodies, a spare row and one for three empty slots
    ids=["unpacked", "packed"],
)
@pytest.mark.parametrize("backbone", FIXTURES)
def test_training_step_in_float64(shared, backbone, case, rows):
    golden, blank, weights, batch = fixture(shared, backbone, case)
    labels = golden[f"labels{case}"]

    def loss_of(parameters, others, batch):
        model = with_weights(blank, others | parameters)
        model.set_attributes(use_running_average=False)  # training, but with no dropout
        poses = model.poses(batch, fixed_views(model.spec.inputs)[0])
        outputs = model(poses, Context(jnp.float64), rows)
        loss, metrics = task_for(model).loss(model, outputs, Targets(labels, np.ones(len(labels))))
        means = jax.tree.map(jnp.mean, metrics)
        return loss.mean(), (outputs.logits, means, weights_of(model, nnx.BatchStat))

    parameters = {name: weights.pop(name) for name in weights_of(blank, nnx.Param)}
    with jax.enable_x64():
        step = jit(jax.value_and_grad(loss_of, has_aux=True))
        (loss, (logits, terms, state)), gradients = jax.device_get(step(parameters, weights, batch))

    def check(ours, name):
        np.testing.assert_allclose(ours, golden[name], rtol=0, atol=1e-9, err_msg=name)

    check(logits, f"train_logits{case}")
    check(loss, f"train_loss{case}")
    if backbone == "protogcn":
        check(terms["cross_entropy"], f"train_loss_ce{case}")
        check(terms["auxiliary_loss"], f"train_loss_contrastive{case}")
        check(state[MEMORY].T, f"after_step{case}/memory")
    stored = dict(stored_arrays(gradients | state, backbone))
    names = golden["param_names"].tolist()
    norms = [np.linalg.norm(stored[name]) for name in names]
    np.testing.assert_allclose(norms, golden[f"param_grad_l2{case}"], rtol=1e-6, atol=1e-9)
    if not case:  # The second case has only the gradients' norms.
        for name, norm in zip(names, norms, strict=True):
            assert norm < 1e-9 or relative_error(stored[name], golden[f"grad/{name}"]) < 1e-6, name
        for name in stored.keys() - names:
            check(stored[name], f"after_step/{name}")


@pytest.mark.parametrize(
    ("backbone", "classes", "options", "count"),
    [
        ("dgstgcn", 60, {}, 1_701_172),
        ("protogcn", 60, {}, 4_344_860),
        ("protogcn", 120, {"prototypes": 100}, 4_137_560),
    ],
)
def test_parameter_counts_are_the_authors(backbone, classes, options, count):
    parameters = weights_of(Recogniser(spec_of(backbone, classes=classes, **options)), nnx.Param)
    assert sum(value.size for value in parameters.values()) == count


def test_all_blocks_start_from_one_random_graph():
    weights = weights_of(Recogniser(spec_of("dgstgcn", width=8, depths=(2, 1))))
    first, *others = (value for name, value in weights.items() if name.endswith("adjacency"))
    np.testing.assert_equal(others, [first, first])
    assert (first.mean(), first.std()) == pytest.approx((0.04, 0.02), abs=1e-3)


def test_evaluation_only_reads_the_memory():
    spec = spec_of("protogcn", "sbu15", classes=3, **TINY)
    weights, labels = random_weights(spec), np.arange(3)
    graphs = np.random.default_rng(0).normal(size=(3, 2, 15, 15, 8))

    @jit
    def scored(logits):
        model = with_weights(Recogniser(spec), weights)
        loss = model.auxiliary(Outputs(logits, None, {"dynamic_graph": graphs}), labels)
        return loss, weights_of(model, nnx.BatchStat)

    (with_hits, state), (without, _) = scored(np.eye(3)), scored(-np.eye(3))
    np.testing.assert_array_equal(with_hits, without)
    np.testing.assert_equal(jax.device_get(state), {name: weights[name] for name in state})


def test_activations_stay_in_bfloat16_and_the_loss_in_float32():
    def outputs(poses):
        model = Recogniser(spec_of("protogcn", "sbu15", classes=3, **TINY))
        model.train()
        maps, side = model.encode(poses, Context(jnp.bfloat16))
        loss = model.auxiliary(Outputs(jnp.eye(3), None, side), np.arange(3))
        return maps, side["dynamic_graph"], loss, model.auxiliary.memory[...]

    kinds = [each.dtype.name for each in jax.eval_shape(outputs, jnp.ones((3, 2, 15, 8, 3)))]
    assert kinds == ["bfloat16", "bfloat16", "float32", "float32"]


def test_arrays_that_depend_on_the_joints_say_so():
    few, many = (Recogniser(spec_of("protogcn", name, **TINY)) for name in ("sbu15", "ntu25"))
    shapes = {name: value.shape for name, value in weights_of(many).items()}
    resized = {name for name, value in weights_of(few).items() if value.shape != shapes[name]}
    assert resized == set(weights_of(few, lambda _, value: getattr(value, "by_joint", False)))


def test_k_bones_lead_to_the_authors_partners():
    partners = [
        20,
        1,
        2,
        20,
        4,
        20,
        4,
        5,
        8,
        20,
        8,
        9,
        1,
        0,
        12,
        13,
        1,
        0,
        16,
        17,
        20,
        7,
        6,
        11,
        10,
    ]
    shape = ClipShape(load_skeleton("ntu25"), 3, False, 1, 4)
    pose = np.random.default_rng(0).normal(size=(1, 25, 4, 3)).astype(np.float32)
    k_bones = pose - pose[:, partners]
    motion = np.diff(k_bones, axis=2, append=k_bones[:, :, -1:])
    for stream, expected in {"kbone": k_bones, "kbone_motion": motion}.items():
        found, _ = jit(lambda x, name=stream: derive(name, x, shape, shape.skeleton))(pose)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def runs_of(choice, **overrides):
    return resolve(load_config(f"configs/{choice}", overrides)).runs


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("dgstgcn.py:ntu60_xsub", (64, 128, 0.1, False, 0.2)),
        ("dgstgcn.py:ntu60_xview", (64, 128, 0.1, True, 0.3)),
        ("protogcn.py:ntu60_xview", (96, 16, 0.025, False, 0.2)),
    ],
)
def test_the_papers_recipes(choice, expected):
    (run,) = runs_of(f"{choice},paper")
    inputs, schedule = run.inputs, run.schedule
    sizes = run.network.options["width"], schedule.batch_size, schedule.learning_rate
    assert (*sizes, inputs.align, *set(run.augmentation.rotate)) == expected
    assert (inputs.timing, inputs.frames, inputs.views) == ("sample", 100, 10)
    assert (schedule.epochs, schedule.warmup_epochs, schedule.weight_decay) == (150, 0, 5e-4)


def test_each_of_protogcns_streams_has_its_own_settings():
    runs = runs_of("protogcn.py:ntu120_xsub,paper", streams="joint,bone_motion,kbone")
    assert [run.network.options["prototypes"] for run in runs] == [400, 100, 100]
    assert [run.network.options["contrastive_weight"] for run in runs] == [0.2, 0.3, 0.1]
    assert [run.augmentation.swap_sides for run in runs] == [True, True, False]
    assert [run.augmentation.drop_limb for run in runs] == [0, 0, 0.2]


@pytest.mark.parametrize(
    ("choice", "overrides", "message"),
    [
        ("dgstgcn.py", {"network.prototypes": 10}, "not a setting of dgstgcn"),
        ("dgstgcn.py", {"network.width": 7}, "from 8 to"),
        ("protogcn.py", {"network.contrastive_weight": 0}, "at least 0.001"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(choice, overrides, message):
    with pytest.raises(UserError, match=message):
        runs_of(choice, **overrides)
