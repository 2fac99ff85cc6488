"""skeljax's side: the same step and the same `Model` that the commands use."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from bench.cases import CLASSES, Case, descriptors
from skeljax.core.clip import Batch, ClipShape
from skeljax.data import demo
from skeljax.data.appearance import Appearance
from skeljax.data.order import Order
from skeljax.fisher import fisher_vectors, fit_gmms
from skeljax.inference.model import Model
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.runtime import memory
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Inputs, Network, Schedule
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton
from skeljax.tasks import task_of
from skeljax.tasks.classification import Targets
from skeljax.training.step import TrainStep


def schedule(batch: int) -> Schedule:
    """That of the default recipe which has batches of about this size, with the peer's SGD."""
    dataset, clips = ("ntu60_xsub", 40_091) if batch >= 64 else ("nw_ucla", 1020)
    settings = {"schedule.optimiser": "sgd", "schedule.batch_size": batch}
    return resolve(load_config(f"configs/tefv.py:{dataset}", settings), clips).runs[0].schedule


def _recogniser(case: Case) -> Recogniser:
    backbone = case.model.removesuffix("_connectivity")
    modules = backbone != case.model
    shape = ClipShape(load_skeleton(case.skeleton), 3, False, 2, case.frames)
    network = Network(backbone, connectivity=modules, difference=modules)
    classes = tuple(map(str, range(CLASSES)))
    return Recogniser(Spec(shape, classes, inputs=Inputs(case.frames), network=network))


def bare_step(program: TrainStep, batch: Batch) -> Callable[[], Any]:
    """A whole training step, again and again on a batch that is already on the device."""
    hardware, clips = program.task.hardware, len(batch.length)
    initial = program.initial(weights_of(program.model))
    state, key = hardware.replicate((initial, np.zeros(2, np.uint32)))
    targets = Targets(np.zeros(clips, np.int32), np.ones(clips, np.float32))
    inputs = hardware.split((batch, targets))

    def step() -> None:
        nonlocal state
        state, metrics = program.update(state, key, *inputs)
        jax.block_until_ready(metrics)

    # As in the training loop. The memory is kept for as long as the step exists.
    with memory.compiling_in_pieces():
        step()
    step.memory = contextlib.ExitStack()
    step.memory.enter_context(memory.freed_memory_kept())
    return step


def build(case: Case, precision: str) -> Callable[[], Any]:
    """Unlike the peer's, each of these resamples and normalises its clips as well."""
    recogniser, joints = _recogniser(case), case.joints()
    if case.work == "train":
        run = Run("gcn", recogniser.spec.network, schedule(case.batch), precision=precision)
        order = Order(np.arange(case.batch), case.bodies, case.batch, 0, run.schedule.groups)
        program = TrainStep(recogniser, task_of(run, Hardware.here()), 10_000, order.most_bodies)
        joints = joints[order.epoch(0)[0]]
        return bare_step(program, Batch(joints, None, np.full(case.batch, case.frames, np.int32)))
    model = Model({"gcn": Trained(recogniser.spec, weights_of(recogniser))}, [1], precision)
    clips = [clip[:bodies] for clip, bodies in zip(joints, case.bodies, strict=True)]
    return _prediction(case, model, clips, repair=False, check=False)


def checked(case: Case) -> Callable[[], Any]:
    """Inference by default, which first repairs each clip and compares it with training clips."""
    recogniser, people = _recogniser(case), [demo.perform(0, take, take) for take in range(16)]
    appearance = Appearance.of(people, "y").to_json()
    spec = dataclasses.replace(recogniser.spec, appearance=appearance)
    model, clips = Model({"gcn": Trained(spec, weights_of(recogniser))}, [1]), []
    for person, bodies in zip(itertools.cycle(people), case.bodies):
        body = person.joints[0, np.linspace(0, len(person) - 1, case.frames).astype(int)]
        clips.append(np.stack([body + np.float32([metres, 0, 0]) for metres in range(bodies)]))
    return _prediction(case, model, clips)


def _prediction(case: Case, model: Model, clips: list, **options: bool) -> Callable[[], Any]:
    if case.work == "predict":
        return lambda: model.predict(clips[0], **options)
    return lambda: model.predict_many(clips, **options)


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
    x = jax.numpy.ones((size, size), Hardware.here().precision("auto"))
    return lambda: (x @ x).block_until_ready()


def copy(size: int) -> Callable[[], Any]:
    """In place, since fresh pages would take most of the time."""
    x, negate = jax.numpy.ones(size // 4, "float32"), jax.jit(jax.numpy.negative, donate_argnums=0)

    def again() -> None:
        nonlocal x
        x = negate(x).block_until_ready()

    return again


def device_peak() -> int:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
