"""Writes a model as an ONNX file, once onnxruntime has been seen to agree with it."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core import files
from skeljax.core.clip import Clip, ClipShape
from skeljax.data.conforming import Conventions
from skeljax.errors import UserError
from skeljax.inference.model import Model
from skeljax.interchange.onnx_inputs import input_shape

TOLERANCE = 1e-4


def export(model: Model, output: str | Path, clips: Sequence[Clip] = ()) -> float:
    """Gives the largest difference in probability, on generated clips and on raw ones given."""
    if not all(map(importlib.util.find_spec, ("jax2onnx", "onnxruntime"))):
        raise UserError("Exporting needs the onnx extra: in the checkout, pip install '.[onnx]'")
    if Path(output).suffix.lower() != ".onnx":
        raise UserError(f"{output}: the name of the output must end in .onnx.")
    import onnxruntime

    from skeljax.interchange import onnx_frames
    from skeljax.interchange.onnx_graph import serialised

    content = serialised(model)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    shape, unchecked = input_shape(model.conformer.spec), Conventions(check=False)
    # The graph is not told a file's up axis, and holds only so many bodies.
    clips = [
        dataclasses.replace(clip.on(shape.skeleton).take(slice(shape.slots)), up="")
        for clip in (*trial_clips(shape), *clips)
    ]
    theirs = [session.run(None, feed(shape, some))[0] for some in (clips[:1], clips[1:])]
    ours: Any = (
        onnx_frames.expected(model, clips)
        if model.conformer.spec.segmentation
        else model.probabilities([model.conformer(clip, unchecked).clip for clip in clips])
    )
    pairs = zip([*theirs[0], *theirs[1]], ours, strict=True)
    difference = float(np.max([abs(row[: len(own)] - own).max() for row, own in pairs]))
    if not difference <= TOLERANCE:
        raise UserError(
            f"{output} was not written: onnxruntime's probabilities differ from the model's by "
            f"{difference:.1e}, and {TOLERANCE:.0e} is allowed."
        )
    files.write_bytes(Path(output), content)
    return difference


def feed(shape: ClipShape, clips: Sequence[Clip]) -> dict[str, np.ndarray]:
    """The graph's inputs, padded to the longest of the clips."""
    longest = dataclasses.replace(shape, max_frames=max(1, *map(len, clips)))
    arrays = longest.batch(clips)._asdict()
    return {name: array for name, array in arrays.items() if array is not None}


def trial_clips(shape: ClipShape) -> list[Clip]:
    """Swaying joints, from a moment to longer than the model takes, with every kind of flaw."""
    rng, clips = np.random.default_rng(0), []
    for index, frames in enumerate([37, 3, 90, shape.max_frames, 2 * shape.max_frames - 1]):
        size = (shape.slots if index % 2 else 1, 1, len(shape.skeleton), shape.dimensions)
        phase = rng.uniform(0, 2 * np.pi, size) + np.arange(frames)[:, None, None] / 9
        joints = rng.normal(0, 0.2, size) + 0.05 * np.sin(phase)
        joints[1:, : frames // 3] = 0
        joints[:, 1:][rng.random(joints[:, 1:].shape[:3]) < 0.02] = 0
        confidence = rng.uniform(0.3, 1, joints.shape[:3])
        if frames == 90:
            joints[:, :5], joints[:, 80:], joints[:, 20:30, 0] = 0, 0, -1
            joints[:, 40:42, -1] += 5
            joints[:, 50, 1], confidence[:, 50, 1] = joints[:, 50, 1] + 0.5, 0.01
            if shape.slots > 1:
                ghost = joints * (np.arange(frames) == 60)[:, None, None]
                joints, confidence = np.concatenate([ghost, joints]), confidence.repeat(2, 0)
        clips.append(Clip(joints, shape.skeleton, confidence if shape.has_confidence else None))
    return clips
