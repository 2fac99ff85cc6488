"""The axes and units of coordinates, and how one convention becomes another."""

import dataclasses
import re

import numpy as np
from jaxtyping import Float

from skeljax.core.clip import Clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import builtin_skeletons

Matrix = Float[np.ndarray, "new old"]

USUAL_UP = {2: "-y", 3: "y"}  # an image's, and a depth camera's
# From each up axis to the usual one. In 3-D these are rotations, so that no body is mirrored.
_TO_USUAL = {
    2: {"-y": "xy", "y": "x-y", "x": "y-x", "-x": "-yx"},
    3: {"y": "xyz", "-y": "-x-yz", "z": "-xzy", "-z": "x-zy", "x": "-yxz", "-x": "y-xz"},
}


def axes_matrix(axes: str, dimensions: int) -> Matrix:
    """The matrix that picks the named axes from points with so many coordinates.

    >>> axes_matrix("y,-x", 2) @ [1, 2]
    array([ 2., -1.], dtype=float32)
    """
    words = re.findall("-?[xyz]", axes)
    places = ["xyz".index(word[-1]) for word in words]
    if "".join(words) != re.sub("[, ]", "", axes) or not 2 <= len(set(places)) == len(places):
        raise UserError(f"The axes are two or three of x, y and z, as in x,z,-y, not {axes!r}.")
    if max(places) >= dimensions:
        raise UserError(f"it is 2-D, so its axes cannot be {axes}.")
    return np.array([direction(word, dimensions) for word in words])


def ups(dimensions: int) -> tuple[str, ...]:
    """The axes that can point up."""
    return tuple(_TO_USUAL[dimensions])


def direction(axis: str, dimensions: int) -> np.ndarray:
    """The unit vector of an axis such as "-y"."""
    return (-1 if axis[0] == "-" else 1) * np.eye(dimensions, dtype=np.float32)[
        "xyz".index(axis[-1])
    ]


def axes_name(matrix: Matrix) -> list[str]:
    """The axis that each row picks."""
    return [axis_name(row) for row in matrix]


def axis_name(vector: np.ndarray) -> str:
    """The axis that is nearest to a direction, such as "-y"."""
    axis = abs(vector).argmax()
    return f"{'-' if vector[axis] < 0 else ''}{'xyz'[axis]}"


def turn(up: str, wanted: str, dimensions: int) -> Matrix:
    """The matrix that takes coordinates with one axis up to those with another."""
    known = _TO_USUAL[dimensions]
    if up not in known:
        raise UserError(f"it is 2-D, so {up} cannot be its up axis.")
    return axes_matrix(known[wanted], dimensions).T @ axes_matrix(known[up], dimensions)


def transformed(clip: Clip, matrix: Matrix, up: str) -> Clip:
    """The clip with other axes, of which `up` points up."""
    same = np.array_equal(matrix, np.eye(matrix.shape[1]))
    if same and up == clip.up:
        return clip
    return dataclasses.replace(clip, joints=clip.joints if same else clip.joints @ matrix.T, up=up)


def stated_axes(clip: Clip, reading: Reading) -> tuple[Matrix, str]:
    """What the settings do to a clip's axes, and which axis then points up, if that is known."""
    dimensions = clip.joints.shape[-1]
    matrix, up = np.eye(dimensions, dtype=np.float32), clip.up
    if reading.axes:
        matrix, up = axes_matrix(reading.axes, dimensions), ""
    if reading.up:
        up = USUAL_UP[len(matrix)]
        matrix = turn(reading.up, up, len(matrix)) @ matrix
    if reading.dimensions == 2 and len(matrix) == 3:
        if up:  # seen from the front, with the axes of an image
            matrix, up = turn(up, USUAL_UP[2], 3) @ matrix, USUAL_UP[2]
        matrix = matrix[:2]
    return matrix, up


def has_image_depth(clip: Clip) -> bool:
    """Whether these are MediaPipe's image landmarks, whose z is not in the units of x and y.

    Their x and y count from a corner of the image, and z from the hips or the wrist. World
    landmarks have all three axes centred on the body.
    """
    joints = clip.skeleton.joints
    origins = ("wrist",) if "wrist" in joints else ("left_hip", "right_hip")
    if clip.joints.shape[-1] != 3 or clip.up not in ("", "-y") or not _is_mediapipe(joints):
        return False
    seen = clip.joints.any(-1) & (clip.joints[..., 0] != -1)
    if not seen.any():
        return False
    low, middle, high = np.quantile(clip.joints[seen], [0.1, 0.5, 0.9], axis=0)
    places = [place for place, joint in enumerate(joints) if joint in origins]
    known = seen[:, :, places].all(2)
    if len(places) < len(origins) or not known.any():
        return bool(low[:2].min() > 0 and high[:2].max() < 1.5 and middle[2] < 0)
    origin = np.median(abs(clip.joints[:, :, places].mean(2)[known]), 0)
    size = (high - low).max()
    return bool(middle[:2].min() > 0 and origin[:2].max() > size / 10 and origin[2] < size / 50)


def _is_mediapipe(joints: tuple[str, ...]) -> bool:
    """Whether they are some of the pose's or the hands' joints, or all of them and more."""
    names = ("mediapipe33", "hand21", "holistic75")
    layouts = (set(builtin_skeletons()[name].joints) for name in names)
    return any(layout >= set(joints) or layout <= set(joints) for layout in layouts)


def without_depth(clip: Clip) -> Clip:
    """The x and y of image landmarks."""
    return dataclasses.replace(clip, joints=clip.joints[..., :2], up=USUAL_UP[2])
