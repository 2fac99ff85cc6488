"""The annotation of one video, as MMAction2 and pyskl pickle it."""

from typing import Any

import numpy as np

from skeljax.data.readers.documents import within
from skeljax.data.readers.recording import Detections, Recording
from skeljax.data.readers.values import dimensions_of
from skeljax.errors import UserError
from skeljax.settings import Reading

_LAYOUTS = {2: ("coco17", "body25", "openpose18", "halpe26"), 3: ("ntu25",)}


def read(content: Any, reading: Reading) -> Recording:
    entry = content[0] if isinstance(content, list) and len(content) == 1 else content
    if not isinstance(entry, dict) or "keypoint" not in entry:
        raise UserError(
            "is not MMAction2's pickle of one video, with 'keypoint' and 'keypoint_score'. Give a "
            "whole dataset as --source, or save a clip with numpy.save."
        )
    scores = entry.get("keypoint_score")
    values = keypoints(entry["keypoint"], scores)
    width = values.shape[-1]
    dimensions = dimensions_of(values, reading.dimensions) if scores is None else width - 1
    if width == dimensions:
        values = np.concatenate([values, np.full_like(values[..., :1], np.nan)], -1)
    frames, bodies = np.arange(values.shape[1], dtype=float), np.arange(len(values)).astype(str)
    found = Detections.of(frames, values.swapaxes(0, 1), bodies)
    return Recording([found], written=_LAYOUTS[dimensions])


def keypoints(joints: Any, scores: Any) -> np.ndarray:
    """[M, T, V, C], with the scores last if there are any."""
    with within("its keypoint"):
        values = np.asarray(joints, np.float32)
        if (
            values.ndim != 4
            or not 2 <= values.shape[-1] <= 3 + (scores is None)
            or not values.shape[1]
        ):
            raise UserError(f"the shape {values.shape} is not [bodies, frames, joints, values].")
        if scores is None:
            return values
        return np.concatenate([values, np.asarray(scores, np.float32)[..., None]], -1)
