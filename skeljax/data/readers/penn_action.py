"""Penn Action's `labels/NNNN.mat`: one person's 13 joints, in pixels, with y down."""

import numpy as np

from skeljax.core.clip import Clip
from skeljax.data.readers.matlab import load_arrays
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton


def read(data: bytes, reading: Reading) -> Clip:
    """Visibility is the confidence. A hidden joint keeps its position, unless it has none."""
    arrays = load_arrays(data, ["x", "y", "visibility"])
    for name, array in zip(["x", "y", "visibility"], arrays, strict=True):
        if array.shape != (*arrays[0].shape[:1], 13) or not array.size:
            raise UserError(f"{name} has the shape {array.shape}, not [frames, 13].")
    x, y, visibility = arrays
    placeholder = (visibility == 0) & (x <= 1) & (y <= 1)
    joints = np.where(placeholder[..., None], 0, np.dstack([x, y]))
    return Clip(joints[None], load_skeleton("penn13"), visibility[None] > 0, up="-y")
