"""A model as one ONNX graph, from padded clips to fused probabilities.

The graph loops over its clips, and takes a clip's test views together. Inside that loop the layers'
shapes are fixed, so they need not be written for symbolic ones, and working memory does not grow
with the batch.
"""

import dataclasses
import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jaxtyping import Array, Float
from onnx import helper

from skeljax.core.clip import Batch
from skeljax.core.scores import weighted_mean
from skeljax.inference.model import Model
from skeljax.interchange.lowering import replay, to_onnx
from skeljax.interchange.onnx_frames import one_recording
from skeljax.interchange.onnx_inputs import conformed, held, held_frames, input_shape
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Recogniser
from skeljax.models.scoring import TrainedEncoder
from skeljax.models.weights import with_weights


def serialised(model: Model) -> bytes:
    """The content of an ONNX file."""
    clip = one_recording(model) if model.conformer.spec.segmentation else _one_clip(model)
    inputs = [_batched(value) for value in clip.graph.input]
    output = _batched(clip.graph.output[0])
    names = [value.name for value in inputs]
    scan = helper.make_node(
        "Scan", names, [output.name], body=clip.graph, num_scan_inputs=len(inputs)
    )
    whole = helper.make_model(
        helper.make_graph([scan], "skeljax", inputs, [output]),
        ir_version=clip.ir_version,
        opset_imports=clip.opset_import,
        producer_name="skeljax",
    )
    metadata = {
        "classes": model.classes,
        "skeleton": model.shape.skeleton.tree,
        "reading": dataclasses.asdict(model.reading) | {"pose_model": ""},  # a private path
        "up": model.conformer.spec.reading.up or model.conformer.appearance.up,
    }
    helper.set_model_props(whole, {key: json.dumps(value) for key, value in metadata.items()})
    return whole.SerializeToString()


def _batched(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    tensor = value.type.tensor_type
    axes = ["batch", *(axis.dim_param or axis.dim_value for axis in tensor.shape.dim)]
    return helper.make_tensor_value_info(value.name.removeprefix("clip_"), tensor.elem_type, axes)


def _one_clip(model: Model) -> onnx.ModelProto:
    conformer, shape = model.conformer, input_shape(model.conformer.spec)
    axes = (shape.slots, "frames", len(shape.skeleton))
    inputs = {
        "clip_joints": jax.ShapeDtypeStruct((*axes, shape.dimensions), np.float32),
        "clip_length": jax.ShapeDtypeStruct((), np.int32),
    }
    if shape.has_confidence:
        inputs["clip_confidence"] = jax.ShapeDtypeStruct(axes, np.float32)
    example = dataclasses.replace(shape, max_frames=held_frames(conformer)).batch([], 1)
    program = jax.make_jaxpr(lambda batch: _fused(model, conformed(conformer, batch)))(example)

    def classify(*arrays: Array) -> Array:
        return replay(program, jax.tree.leaves(held(conformer, *arrays)))[0]

    return to_onnx(classify, inputs, "clip_probabilities")


def _fused(model: Model, batch: Batch) -> Float[Array, " classes"]:
    probabilities: dict[str, Array] = {}
    encoders = {name: TrainedEncoder.of(trained) for name, trained in model.runs.items()}
    for name, trained in model.runs.items():
        if name in probabilities:
            continue
        sharing = {
            other: with_weights(Recogniser(run.spec), run.weights)
            for other, run in model.runs.items()
            if encoders[other] == encoders[name]
        }
        views = fixed_views(trained.spec.inputs)
        copies = jax.tree.map(functools.partial(jnp.repeat, repeats=len(views), axis=0), batch)
        maps = sharing[name].maps(copies, jax.tree.map(lambda *rows: np.concatenate(rows), *views))
        for other, run in sharing.items():
            probabilities[other] = jax.nn.softmax(run.head(run.vectors(maps))).mean(0)
    return weighted_mean([probabilities[name] for name in model.runs], model.weights)
