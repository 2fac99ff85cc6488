"""Takes the camera out of a clip: its origin, its direction and its units."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from skeljax.errors import UserError
from skeljax.models import streams
from skeljax.settings import Inputs
from skeljax.skeleton import Skeleton

Joints = Float[Array, "B M T V C"]
Seen = Bool[Array, "B M T V 1"]
# Alignment turns the vector from one joint to another onto an axis.
_ALIGNED = (("spine_base", "spine_mid", 2), ("left_shoulder", "right_shoulder", 0))


def seen_in(joints: Joints) -> Seen:
    return (joints != 0).any(-1, keepdims=True)


def normalise(joints: Joints, clip: Joints, inputs: Inputs, skeleton: Skeleton) -> Joints:
    """Centres, aligns and scales. Unseen joints stay at zero.

    Args:
        joints: The frames that were chosen for the network.
        clip: All the frames that they were chosen from.
        inputs: Says which steps to take.
        skeleton: The layout of both.
    """
    seen, spine = seen_in(joints), streams.spine(skeleton)
    first = _first_pose(clip, spine) if inputs.centre == "clip_start" else None
    if inputs.centre == "clip":
        joints -= _mean(joints, seen, (1, 2, 3))
    elif inputs.centre == "every_frame":
        joints -= joints[:, :1, :, spine, None]
    elif inputs.centre != "none":
        joints -= (_first_pose(joints, spine) if first is None else first)[:, :, :, spine, None]
    if inputs.align:
        joints = _align(joints, joints[:, :1, :1] if first is None else first, skeleton)
    if inputs.scale:
        size = _radius(joints, seen) if inputs.size == "radius" else _bone(joints, seen, skeleton)
        joints /= jnp.where(size > 0, size, 1)
    return jnp.where(seen, joints, 0)


def _first_pose(joints: Joints, spine: int) -> Float[Array, "B 1 1 V C"]:
    """The first body, in the first frame that shows its spine."""
    visible = seen_in(joints[:, :1, :, spine, None])
    first = visible & (jnp.cumsum(visible.astype(jnp.int32), 2) == 1)
    return (joints[:, :1] * first).sum(2, keepdims=True)


def _mean(x: Array, seen: Seen, axes: tuple[int, ...]) -> Array:
    return (x * seen).sum(axes, keepdims=True) / jnp.maximum(seen.sum(axes, keepdims=True), 1)


def _radius(joints: Joints, seen: Seen) -> Array:
    spread = jnp.square(joints - _mean(joints, seen, (3,))).sum(-1, keepdims=True)
    return jnp.sqrt(_mean(spread, seen, (1, 2, 3)))


def _bone(joints: Joints, seen: Seen, skeleton: Skeleton) -> Array:
    """The mean length of the bones that have both ends in view, or else the radius."""
    parents = np.array(skeleton.parents)
    of_parent = functools.partial(jnp.take, indices=parents, axis=3, mode="clip")
    whole = seen & of_parent(seen) & (parents != np.arange(len(parents)))[:, None]
    size = _mean(streams.length(joints - of_parent(joints)), whole, (1, 2, 3))
    return jnp.where(size > 0, size, _radius(joints, seen))


def check_alignable(skeleton: Skeleton, dimensions: int) -> None:
    needed = [joint for tail, head, _ in _ALIGNED for joint in (tail, head)]
    if dimensions != 3 or not set(needed) <= set(skeleton.joints):
        raise UserError(
            f"inputs.align needs 3-D data with the joints {', '.join(needed)}. Give "
            "--config.inputs.align=false. pyskl's recipe for 2-D data also has "
            "--config.inputs.centre=none."
        )


def _align(joints: Joints, pose: Joints, skeleton: Skeleton) -> Joints:
    """Turns each clip so that the spine of `pose` lies on z, and then its shoulders on x."""
    check_alignable(skeleton, joints.shape[-1])
    for tail, head, onto in _ALIGNED:
        start, end = (pose[:, :, :, skeleton.joints.index(name), None] for name in (tail, head))
        joints, pose = (_turn(each, end - start, onto) for each in (joints, pose))
    return joints


def _turn(joints: Joints, vector: Float[Array, "B 1 1 1 3"], onto: int) -> Joints:
    """Applies the shortest turn that takes the vector onto an axis."""
    vector = vector / jnp.maximum(streams.length(vector), 1e-12)
    normal = jnp.cross(vector, np.eye(3, dtype=np.float32)[onto])
    sine, cosine = streams.length(normal), vector[..., onto, None]
    axis = normal / jnp.maximum(sine, 1e-6)
    along = axis * (axis * joints).sum(-1, keepdims=True)
    turned = along + (joints - along) * cosine + jnp.cross(normal, joints)
    return jnp.where(sine > 1e-6, turned, joints)
