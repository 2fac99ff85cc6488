"""skeljax's side: the same step and the same `Model` that the commands use."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from bench.cases import CLASSES, Case, descriptors
from skeljax.core.clip import Batch, ClipShape
from skeljax.data.order import Order
from skeljax.fisher import fisher_vectors, fit_gmms
from skeljax.inference.model import Model
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.runtime import sharding
from skeljax.settings import Augmentation, Inputs, Network, Schedule
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton
from skeljax.training.step import Descent
from skeljax.training.trainer import backbone_forward


def _recogniser(case: Case) -> Recogniser:
    backbone = case.model.removesuffix("_connectivity")
    modules = backbone != case.model
    shape = ClipShape(load_skeleton(case.skeleton), 3, False, 2, case.frames)
    network = Network(backbone, connectivity=modules, difference=modules)
    classes = tuple(map(str, range(CLASSES)))
    return Recogniser(Spec(shape, classes, inputs=Inputs(case.frames), network=network))


def bare_step(
    model: Recogniser, order: Order, augmentation: Augmentation, batch: Batch
) -> Callable[[], Any]:
    """A whole training step, again and again on a batch that is already on the device."""
    forward = backbone_forward(model, order, augmentation)
    descent = Descent(model, forward, Schedule(epochs=1, learning_rate=0.01), steps=10_000)
    state, key = sharding.replicate((descent.initial(weights_of(model)), jax.random.PRNGKey(0)))
    inputs = sharding.split((batch, np.zeros(order.batch_size, np.int32)))

    def step() -> None:
        nonlocal state
        state, metrics = descent.step(state, key, *inputs)
        metrics.block_until_ready()

    return step


def build(case: Case) -> Callable[[], Any]:
    """Unlike the peer's, each of these resamples and normalises its clips as well."""
    recogniser, joints = _recogniser(case), case.joints()
    if case.work == "train":
        order = Order(np.arange(case.batch), case.bodies, case.batch, 0)
        batch = Batch(joints, None, np.full(case.batch, case.frames, np.int32))
        return bare_step(recogniser, order, Augmentation(), batch)
    trained = Trained(recogniser.spec, weights_of(recogniser))
    model = Model({"gcn": trained}, [1], "float32" if sharding.on_cpu() else "bfloat16")
    clips = [clip[:bodies] for clip, bodies in zip(joints, case.bodies, strict=True)]
    if case.work == "predict":
        return lambda: model.predict(clips[0])
    return lambda: model.predict_many(clips)


def fisher(components: int) -> Callable[[], Any]:
    """In batches of 16 clips, as they come from a backbone."""
    parts = np.split(descriptors(), 25)
    batches = jax.device_put([(part, np.ones(part.shape[:3], bool)) for part in parts])
    encode = jax.jit(fisher_vectors)

    def fit_and_encode() -> list[np.ndarray]:
        gmm = fit_gmms(batches, components)
        return [np.asarray(encode(gmm, *batch)) for batch in batches]

    return fit_and_encode


def matrix_product(size: int) -> Callable[[], Any]:
    x = jax.numpy.ones((size, size), "float32" if sharding.on_cpu() else "bfloat16")
    return lambda: (x @ x).block_until_ready()


def copy(size: int) -> Callable[[], Any]:
    x = jax.numpy.ones(size // 4, "float32")
    return lambda: (-x).block_until_ready()


def device_peak() -> int:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
