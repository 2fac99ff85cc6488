"""A frame-wise model as an ONNX graph, from a recording of any length to each frame's scores.

It loops over the blocks twice, to repair each and then to score each in its window, as a stream
does. The scores are those before decoding, for the frame rate of training.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jaxtyping import Array, Float
from onnx import TensorProto, helper, numpy_helper

from skeljax.core.clip import Batch, Clip
from skeljax.data.conforming import Conformer, Conventions
from skeljax.data.flaws import find_flaws
from skeljax.data.untrimmed.store import BLOCK
from skeljax.inference.model import Model
from skeljax.interchange.lowering import replay, to_onnx
from skeljax.interchange.onnx_inputs import input_shape
from skeljax.models.frame_head import by_class
from skeljax.models.labelling import Framing
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import with_weights

Values = Float[Array, "M T V C+1"]  # coordinates and a confidence


def one_recording(model: Model) -> onnx.ModelProto:
    """A graph with the inputs of one clip, whose probabilities are [frames, classes]."""
    spec = model.conformer.spec
    raw, (before, _, after) = input_shape(spec), Framing.of(spec)
    axes, length = (raw.slots, "frames", len(raw.skeleton)), jax.ShapeDtypeStruct((), np.int32)
    inputs = {"clip_joints": jax.ShapeDtypeStruct((*axes, raw.dimensions), np.float32)}
    inputs["clip_length"] = length
    if raw.has_confidence:
        inputs["clip_confidence"] = jax.ShapeDtypeStruct(axes, np.float32)
    block = np.zeros((raw.slots, BLOCK, len(raw.skeleton), raw.dimensions), np.float32)
    example = [block, block[..., 0]][: 1 + raw.has_confidence]
    conform = jax.make_jaxpr(functools.partial(_conformed, model.conformer))(*example)
    values = (raw.slots, spec.inputs.frames, len(raw.skeleton), spec.shape.dimensions + 1)
    score = jax.make_jaxpr(functools.partial(_scores, model))(np.zeros(values, np.float32))

    def conformed(start: Array, joints: Array, length: Array, *confidence: Array) -> Array:
        frames = start + np.arange(BLOCK, dtype=np.int32)
        index = frames * (frames < length)
        joints = jnp.where((frames < length)[:, None, None], joints[:, index], 0.0)
        return replay(conform, [joints, *(each[:, index] for each in confidence)])[0].swapaxes(0, 1)

    def scored(start: Array, poses: Array, length: Array) -> Array:
        frames = start + np.arange(-before, BLOCK + after, dtype=np.int32)
        real = (frames >= 0) & (frames < length)
        window = jnp.where(real[:, None, None, None], poses[frames * real], 0.0)
        return replay(score, [window.swapaxes(0, 1)])[0]

    poses = jax.ShapeDtypeStruct(("rounded", raw.slots, *values[2:]), np.float32)
    first, declared = _by_block(conformed, inputs, "pose_blocks")
    second, _ = _by_block(scored, {"poses": poses, "clip_length": length}, "score_blocks")
    constants = {
        "zero": np.int32(0),
        "block": np.int32(BLOCK),
        "beginning": np.zeros(1, np.int64),
        "pose_shape": np.array([-1, *poses.shape[1:]]),
        "score_shape": np.array([-1, len(spec.classes)]),
    }
    nodes = [
        helper.make_node("Shape", ["clip_joints"], ["frames"], start=1, end=2),
        helper.make_node("Squeeze", ["frames"], ["frame_count"]),
        helper.make_node("Cast", ["frame_count"], ["limit"], to=TensorProto.INT32),
        helper.make_node("Range", ["zero", "limit", "block"], ["starts"]),
        first,
        helper.make_node("Reshape", ["pose_blocks", "pose_shape"], ["poses"]),
        second,
        helper.make_node("Reshape", ["score_blocks", "score_shape"], ["scores"]),
        helper.make_node("Slice", ["scores", "beginning", "frames"], ["clip_probabilities"]),
    ]
    shape: list[str | int] = ["frames", len(spec.classes)]
    output = helper.make_tensor_value_info("clip_probabilities", TensorProto.FLOAT, shape)
    initial = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    declared.graph.CopyFrom(
        helper.make_graph(nodes, "recording", declared.graph.input[1:], [output], initial)
    )
    return declared


def expected(model: Model, clips: Sequence[Clip]) -> list[np.ndarray]:
    """What the graph should give for each: the model's own scores, of the first person."""
    frames = (model.windows(iter([clip]), check=False) for clip in clips)
    return [np.array([f.probabilities for f in each if not f.person]) for each in frames]


def _by_block(
    function: Callable[..., Array], inputs: Mapping[str, Any], output: str
) -> tuple[onnx.NodeProto, onnx.ModelProto]:
    """A loop that calls `function` with each of `starts`, and the model that it is made from.

    The loop finds the other inputs, by their names, in the graph around it.
    """
    start = {"start": jax.ShapeDtypeStruct((), np.int32)}
    whole = to_onnx(function, start | dict(inputs), f"one_of_{output}")
    body = onnx.GraphProto()
    body.CopyFrom(whole.graph)
    del body.input[1:]
    return helper.make_node("Scan", ["starts"], [output], body=body, num_scan_inputs=1), whole


def _conformed(conformer: Conformer, joints: Array, confidence: Any = None) -> Values:
    """What a stream does to a block."""
    skeleton, as_trained = conformer.spec.shape.skeleton, Conventions()
    joints = jnp.where(jnp.isfinite(joints).all(-1, keepdims=True), joints, 0.0)
    if confidence is not None:
        confidence = jnp.where(jnp.isfinite(confidence) & (joints != 0).any(-1), confidence, 0.0)
    if conformer.repairs(as_trained):
        flaws = find_flaws(joints, confidence, skeleton, xp=jnp)
        joints = jnp.where(flaws.all[..., None], 0.0, joints)
    confidence = jnp.where((joints != 0).any(-1), 1.0 if confidence is None else confidence, 0.0)
    matrix, scale, _ = conformer.axes(Clip(np.zeros(joints.shape), skeleton), as_trained)
    return jnp.concatenate([joints @ np.float32(scale * matrix).T, confidence[..., None]], -1)


def _scores(model: Model, window: Values) -> Float[Array, "BLOCK classes"]:
    ((spec, weights),) = model.runs.values()
    assert spec.segmentation is not None
    seen = (window[..., :-1] != 0).any((2, 3))
    if spec.segmentation.by_person:
        seen = seen[:1]
    else:  # The bodies that are there move up.
        slots = np.arange(len(window), dtype=np.int32)
        window = window[jnp.sort(slots + len(slots) * ~seen.any(1)) % len(slots)]
    network, length = with_weights(Recogniser(spec), weights), np.full(1, window.shape[1], np.int32)
    batch = Batch(window[None, ..., :-1], window[None, ..., -1], length)
    logits = network.head(network.vectors(network.maps(batch, fixed_views(spec.inputs)[0])))
    before = Framing.of(spec).before
    return (by_class(jax.nn.softmax(logits[0])) * seen.any(0)[:, None])[before : before + BLOCK]
