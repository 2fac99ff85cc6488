"""The library's own jitted functions, with the shapes of the default job on NTU-60."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from skeljax.core.clip import Batch, ClipShape
from skeljax.data.untrimmed.dataset import Stretches
from skeljax.fisher import fitting, gmm
from skeljax.models import scoring
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Maps, Recogniser
from skeljax.models.weights import part, weights_of
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.runtime.hardware import SPLIT, WHOLE, Hardware
from skeljax.settings import Fisher
from skeljax.settings.recipe import Run
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton
from skeljax.tasks import task_of
from skeljax.tasks.classification import Targets
from skeljax.training.step import TrainStep

RECIPE, TRAINING_CLIPS = "configs/tefv.py:ntu60_xsub", 40_091
BODIES_A_CLIP = 1.18
COMPONENTS = 5  # for EM, which the default of one component does not need
SHAPE = ClipShape(load_skeleton("ntu25"), 3, has_confidence=False, slots=2, max_frames=300)
CLASSES = tuple(map(str, range(60)))

# A jitted function, its arguments that every device has whole, and those that are split.
Program = tuple[Any, tuple, tuple]


def trace(name: str, model: str, hardware: Hardware) -> jax.stages.Traced:
    """One of `PROGRAMS`, for a backbone whose name may end in _connectivity."""
    backbone = model.removesuffix("_connectivity")
    modules = (
        {"network.connectivity": True, "network.difference": True} if backbone != model else {}
    )
    gcn, tefv = resolve(load_config(RECIPE, {"backbone": backbone} | modules), TRAINING_CLIPS).runs
    run = gcn if name in ("train", "infer", "predict") else tefv
    if name == "parts":
        run = dataclasses.replace(tefv, fisher=Fisher(kind="parts"))
    if name == "segment":
        (run,) = resolve(load_config("configs/segment.py:custom,large", {}), TRAINING_CLIPS).runs
    function, whole, split = PROGRAMS[name](run, hardware)

    def placed(tree: Any, spec: Any) -> Any:
        where = hardware.sharding(spec)
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=where), tree)

    return function.trace(*placed(whole, WHOLE), *placed(split, SPLIT))


def _array(*shape: int, dtype: Any = np.float32) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype)


def _batch(clips: int) -> Batch:
    joints = _array(clips, SHAPE.slots, SHAPE.max_frames, len(SHAPE.skeleton), SHAPE.dimensions)
    return Batch(joints, None, _array(clips, dtype=np.int32))


def _maps(model: Recogniser, hardware: Hardware) -> Maps:
    slots = scoring.batch_size(hardware), SHAPE.slots
    frames = _array(slots[0], dtype=np.int32)
    return Maps(_array(*slots, *model.map_shape), _array(*slots, dtype=bool), frames)


def _model(run: Run) -> Recogniser:
    return Recogniser(
        Spec(SHAPE, CLASSES, inputs=run.inputs, network=run.network, fisher=run.fisher)
    )


def train(run: Run, hardware: Hardware) -> Program:
    """The training step of a backbone, or of a Fisher head."""
    model, task, clips = _model(run), task_of(run, hardware), run.schedule.batch_size
    steps = run.schedule.epochs * (TRAINING_CLIPS // clips)
    step = TrainStep(model, task, steps, math.ceil(BODIES_A_CLIP * clips / run.schedule.groups))
    state = step.initial(task.trained(weights_of(model)))
    examples: Any = _batch(clips)
    if run.fisher:
        examples = _array(clips, jax.eval_shape(model.vectors, _maps(model, hardware)).shape[1])
    targets = Targets(_array(clips, dtype=np.int32), _array(clips))
    return step.update, (state, _array(2, dtype=np.uint32)), (examples, targets)


def segment(run: Run, hardware: Hardware) -> Program:
    """The training step of the frame-wise model, which has a backbone of its own."""
    task, clips, frames = task_of(run, hardware), run.schedule.batch_size, SHAPE.max_frames
    spec = Spec(SHAPE, CLASSES, inputs=run.inputs, network=run.network, head=task.head)
    model = Recogniser(dataclasses.replace(spec, segmentation=run.segmentation))
    step = TrainStep(model, task, 10_000, clips * SHAPE.slots)
    examples = Stretches(_batch(clips), _array(clips, frames, len(CLASSES), dtype=bool))
    whole = step.initial(weights_of(model)), _array(2, dtype=np.uint32)
    return step.update, whole, (examples, _array(clips, *model.head.questions))


def infer(run: Run, hardware: Hardware, clips: int = TRAINING_CLIPS) -> Program:
    """From a batch of so many clips, or of as many as fit, to their feature maps."""
    model = _model(run)
    encoder = scoring.TrainedEncoder.of(Trained(model.spec, weights_of(model)))
    weights, view = scoring.weight_arguments(encoder, hardware), fixed_views(run.inputs)[0]
    whole = weights, _array(SHAPE.slots, *model.map_shape), np.False_, view
    batch = _batch(scoring.batch_size(hardware, clips))
    return scoring.maps_program(encoder, "float32", hardware), whole, (batch,)


def from_maps(run: Run, hardware: Hardware, output: str) -> Program:
    model = _model(run)
    head = part(weights_of(model), "head")
    return scoring.head_program(model.spec, output), (head,), (_maps(model, hardware),)


def moments(run: Run, hardware: Hardware) -> Program:
    """The one pass that fits GMMs of one component."""
    model = _model(run)
    maps = _maps(model, hardware)
    return gmm.moments, (), jax.eval_shape(lambda m: model.head.descriptors(*model.bodies(m)), maps)


def seed(run: Run, hardware: Hardware) -> Program:
    sample = _array(fitting._SAMPLE_PER_COMPONENT * COMPONENTS, _model(run).map_shape[2])
    return fitting._seed, (sample, np.int32(0), _array(COMPONENTS, fitting._SEED_CANDIDATES)), ()


def expect(run: Run, hardware: Hardware) -> Program:
    return gmm.expect, _results(seed(run, hardware)), ()


def maximise(run: Run, hardware: Hardware) -> Program:
    return gmm.maximise, (_results(expect(run, hardware)),), ()


def _results(program: Program) -> Any:
    function, whole, split = program
    return jax.eval_shape(function, *whole, *split)


PROGRAMS: dict[str, Callable[[Run, Hardware], Program]] = {
    "train": train,
    "infer": infer,
    "predict": functools.partial(infer, clips=1),
    "classify": functools.partial(from_maps, output="probabilities"),
    "encode": functools.partial(from_maps, output="vectors"),
    "parts": functools.partial(from_maps, output="probabilities"),
    "head": train,
    "segment": segment,
    "moments": moments,
    "em_seed": seed,
    "em_expect": expect,
    "em_maximise": maximise,
}
