"""The streams that derive from joint positions [R, V, T, C]: bones, motion, spherical values."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from skeljax.core.clip import ClipShape
from skeljax.skeleton import Skeleton

Vectors = Float[Array, "R V T C"]
CARTESIAN = ("joint", "bone", "kbone", "joint_motion", "bone_motion", "kbone_motion")
STREAMS = (*CARTESIAN, *(f"{stream}_spherical" for stream in CARTESIAN))
NEGLIGIBLE = 1e-5  # a coordinate that has no direction


def spine(skeleton: Skeleton) -> int:
    """The middle of the spine where there is one, or else the skeleton's centre."""
    return skeleton.joints.index("spine_mid") if "spine_mid" in skeleton.joints else skeleton.centre


def length(vectors: Float[Array, "... C"]) -> Float[Array, "... 1"]:
    """The Euclidean norm, with a gradient of zero at zero."""
    squared = jnp.square(vectors).sum(-1, keepdims=True)
    return jnp.where(squared > 0, jnp.sqrt(jnp.where(squared > 0, squared, 1)), 0)


def centred(x: Vectors, skeleton: Skeleton) -> Vectors:
    """Positions relative to the centre joint of the same frame."""
    return x - x[:, skeleton.centre : skeleton.centre + 1]


def bones(x: Vectors, skeleton: Skeleton) -> Vectors:
    """Each joint minus its parent. The centre's bone is zero."""
    return _minus(x, np.array(skeleton.parents))


def _grandparents(skeleton: Skeleton) -> np.ndarray:
    """The other ends of ProtoGCN's k-bones. A joint that has no grandparent is its own."""
    parents = np.array(skeleton.parents)
    return np.where(parents == skeleton.centre, np.arange(len(parents)), parents[parents])


def from_the_nose(skeleton: Skeleton) -> Skeleton:
    """pyskl's bones for 2-D layouts: the nose is the root, and without a neck it holds the hips."""
    if "nose" not in skeleton.joints:
        return skeleton
    nose = skeleton.joints.index("nose")
    hips = () if "neck" in skeleton.joints else ("left_hip", "right_hip")
    pairs = zip(skeleton.joints, skeleton.rooted_at(nose).parents, strict=True)
    parents = tuple(nose if joint in hips else parent for joint, parent in pairs)
    return dataclasses.replace(skeleton, parents=parents)


def derive(
    stream: str, pose: Vectors, shape: ClipShape, bone_tree: Skeleton
) -> tuple[Vectors, Array | None]:
    """A stream's Cartesian vectors. A difference has the mean confidence of its two ends.

    Args:
        stream: One of `STREAMS`.
        pose: Coordinates and perhaps a confidence. If they come twice, the second are those of
            the clip's next frame. Otherwise motion leads to the next frame of `pose`.
        shape: Says which channels a joint has.
        bone_tree: Gives the other end of each joint's bone.
    """
    axes, channels = shape.dimensions, shape.dimensions + shape.has_confidence
    is_vector = np.arange(pose.shape[-1]) % channels < axes
    if "bone" in stream:
        ends = _grandparents(bone_tree) if "kbone" in stream else np.array(bone_tree.parents)
        pose = jnp.where(is_vector, _minus(pose, ends), (pose + jnp.take(pose, ends, axis=1)) / 2)
    now = pose[..., :channels]
    if "motion" in stream:
        then = pose[..., channels:] if pose.shape[-1] > channels else _following(now)
        now = jnp.where(is_vector[:channels], then - now, (now + then) / 2)
    return now[..., :axes], now[..., axes:] if shape.has_confidence else None


def spherical(vectors: Float[Array, "... C"]) -> Float[Array, "... C"]:
    """(x, y, z) as (r, θ, ψ), or (x, y) as (r, ψ): θ = arccos(z / r) and ψ = atan2(y, x).

    A zero vector gives zeros. Values and gradients are finite there and at the poles.

    >>> spherical(jnp.array([0.0, 0.0, 2.0])).tolist()
    [2.0, 0.0, 0.0]
    """
    azimuth = _angle(vectors[..., 1:2], vectors[..., :1])
    if vectors.shape[-1] == 2:
        return jnp.concatenate([length(vectors), azimuth], -1)
    polar = _angle(length(vectors[..., :2]), vectors[..., 2:])
    return jnp.concatenate([length(vectors), polar, azimuth], -1)


def _angle(y: Array, x: Array) -> Array:
    # With fused multiply-adds, equal positions differ by a rounding error. Its direction, or the
    # sign of -0.0, must not decide an angle.
    level = jnp.abs(y) < NEGLIGIBLE
    origin = level & (jnp.abs(x) < NEGLIGIBLE)
    return jnp.arctan2(jnp.where(level, 0, y), jnp.where(origin, 1, x))


def _minus(x: Vectors, partners: np.ndarray) -> Vectors:
    is_own = partners == np.arange(len(partners))
    return jnp.where(is_own[:, None, None], 0, x - jnp.take(x, partners, axis=1))


def _following(x: Array) -> Array:
    return jnp.concatenate([x[:, :, 1:], x[:, :, -1:]], 2)
