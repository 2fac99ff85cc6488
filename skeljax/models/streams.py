"""The streams that derive from joint positions [R, V, T, C]: bones, motion, spherical values."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from skeljax.skeleton import Skeleton

Vectors = Float[Array, "R V T C"]
CARTESIAN = ("joint", "bone", "joint_motion", "bone_motion")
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
    is_centre = np.arange(len(skeleton)) == skeleton.centre
    return jnp.where(is_centre[:, None, None], 0, x - _parents(x, skeleton))


def derive(
    stream: str, x: Vectors, confidence: Array | None, skeleton: Skeleton
) -> tuple[Vectors, Array | None]:
    """A stream's Cartesian vectors. A difference has the mean confidence of its two ends."""
    if stream.startswith("bone"):
        x = bones(x, skeleton)
        if confidence is not None:
            confidence = (confidence + _parents(confidence, skeleton)) / 2
    if "motion" in stream:
        x = _following(x) - x
        if confidence is not None:
            confidence = (confidence + _following(confidence)) / 2
    return x, confidence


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


def _parents(x: Array, skeleton: Skeleton) -> Array:
    return jnp.take(x, np.array(skeleton.parents), axis=1)


def _following(x: Array) -> Array:
    return jnp.concatenate([x[:, :, 1:], x[:, :, -1:]], 2)
