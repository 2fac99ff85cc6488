"""Random views of training clips, drawn on the device as a pure function of a key."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from skeljax.core.clip import Batch, ClipShape
from skeljax.data.labels import mirror_classes
from skeljax.errors import UserError
from skeljax.models.normalisation import Joints
from skeljax.models.preprocessing import Poses, View, fixed_views, preprocess
from skeljax.settings import Augmentation, Inputs
from skeljax.settings.spec import Spec
from skeljax.skeleton import Skeleton

Marks = Bool[Array, "B T classes+1"]  # each frame's labels, and then whether it counts in the loss
_LIMB_ROOTS = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")


def augment(
    batch: Batch,
    key: Array,
    augmentation: Augmentation,
    inputs: Inputs,
    shape: ClipShape,
    paired: bool = False,
    view: View | None = None,
) -> Poses:
    """Preprocesses a random view of each clip, then moves it. Unseen joints stay at zero.

    A caller who has to know the `view`, since labels must follow it, draws that itself.
    """
    # One draw for everything, because each call of the generator is a kernel to compile.
    sizes = [1, 1, 1, 3, shape.dimensions, 8, len(shape.skeleton), inputs.frames]
    sizes += [int(augmentation.swap_sides), int(augmentation.drop_limb > 0)]
    sizes += [(inputs.frames + 1) * (inputs.timing == "sample")]
    draws = jax.random.uniform(key, (len(batch.length), sum(sizes)), batch.joints.dtype)
    span, start, side, angles, stretch, camera, hidden, phase, swap, limb, gaps = jnp.split(
        draws, np.cumsum(sizes[:-1]), 1
    )
    view = view or View(
        span=1 - (1 - augmentation.crop) * span,
        start=start,
        phase=phase if augmentation.jitter else jnp.full_like(start, 0.5),
        mirror=side < 0.5 * augmentation.flip,
    )
    if inputs.timing == "sample":
        drawn = view._replace(order=jnp.argsort(gaps, 1))
        view = drawn if augmentation.jitter else fixed_views(inputs)[0]._replace(mirror=view.mirror)
    if augmentation.crop_frames:
        view = _whole_frames(view, batch.length[:, None], augmentation.crop_frames)
    if augmentation.crop < 1:
        inputs = dataclasses.replace(inputs, trim=0.0)  # A crop takes the place of trimming.
    joints, seen, confidence = preprocess(batch, view, inputs, shape, augmentation.window, paired)

    angles = (2 * angles - 1) * np.array(augmentation.rotate, np.float32)
    matrix = jnp.eye(shape.dimensions) * (1 + augmentation.scale * (2 * stretch - 1))[:, None]
    for axis in range(3) if shape.dimensions == 3 else [2]:
        matrix = _rotate(matrix, angles[:, axis, None], axis)
    joints = jnp.einsum("bmtvc,bcd->bmtvd", joints, matrix, precision="highest")
    if augmentation.drift:
        joints = _drift(joints, camera.reshape(-1, 4, 2))
    seen &= (hidden >= augmentation.drop_joints)[:, None, None, :, None]
    if augmentation.drop_limb:
        seen &= ~_limb(limb / augmentation.drop_limb, shape.skeleton)[:, None, None, :, None]
    poses = Poses(joints * seen, seen, None if confidence is None else confidence * seen)
    if augmentation.swap_sides:
        twins = np.array(shape.skeleton.mirror)
        swapped = (swap < 0.5)[:, :, None, None, None]
        poses = jax.tree.map(lambda x: jnp.where(swapped, x[:, :, :, twins], x), poses)
    return poses


def mirrored(
    marks: Marks, drawn: Bool[Array, "B 1"], spec: Spec, flip: bool
) -> tuple[Array, Marks]:
    """Which of the `drawn` stretches are to be mirrored, and the marks after that.

    Classes such as left kick and right kick learn from each other's mirror images. Unless `flip`
    says that sides do not matter, the mirror image of any other action does not count.
    """
    assert spec.segmentation is not None
    labels, counts, twins = marks[..., :-1], marks[..., -1:], np.array(mirror_classes(spec.classes))
    if not flip:
        has_sides = any(joint != twin for joint, twin in enumerate(spec.shape.skeleton.mirror))
        sided = (twins != np.arange(len(twins))) & (spec.segmentation.mirror and has_sides)
        drawn = drawn & (labels & sided).any((1, 2))[:, None]
        counts = counts & ~(labels & ~sided).any(-1, keepdims=True)
    other_side = jnp.concatenate([labels[..., twins], counts], -1)
    return drawn, jnp.where(drawn[..., None], other_side, marks)


def spliced(
    poses: Float[Array, "B M V T C"], marks: Marks, key: Array, share: float
) -> tuple[Array, Array]:
    """Has a share of the stretches go on with their neighbours', and gives poses and marks.

    Both are cut where no action is under way.
    """
    frames, labels = np.arange(marks.shape[1]), marks[..., :-1]
    free = ~(labels & jnp.roll(labels, 1, 1)).any(-1) & marks[..., -1]
    chance, here, there = jax.random.uniform(key, (3, *free.shape))
    cut = (here * free).argmax(1, keepdims=True)
    resumed = (there * jnp.roll(free, 1, 0) * (frames <= cut)).argmax(1, keepdims=True)
    later, index = (frames >= cut) & (chance[:, :1] < share), jnp.maximum(frames - cut + resumed, 0)

    def joined(x: Array) -> Array:
        shape = (len(x), *[1] * (x.ndim - 3), -1, 1)
        other = jax.vmap(lambda row, at: jnp.take(row, at, -2, mode="clip"))(
            jnp.roll(x, 1, 0), index
        )
        return jnp.where(later.reshape(shape), other, x)

    return joined(poses), joined(marks)


def _whole_frames(view: View, length: Array, least: int) -> View:
    """Rounds a crop to whole frames, and lengthens it to `least` of them if the clip has those."""
    frames = jnp.minimum(jnp.maximum(jnp.floor(view.span * length), least), length)
    spare = length - frames
    start = jnp.floor(view.start * (spare + 1)) / jnp.maximum(spare, 1)
    return view._replace(span=frames / jnp.maximum(length, 1), start=start)


def _limb(draws: Float[Array, "B 1"], skeleton: Skeleton) -> Bool[Array, "B V"]:
    """The joints of one limb where a draw is below 1, and none where it is not."""
    roots = [skeleton.joints.index(name) for name in _LIMB_ROOTS if name in skeleton.joints]
    if not roots:
        raise UserError(f"augmentation.drop_limb needs one of the joints {', '.join(_LIMB_ROOTS)}.")

    def limb_of(joint: int) -> int:
        if joint in roots:
            return roots.index(joint)
        return -1 if joint == skeleton.centre else limb_of(skeleton.parents[joint])

    return jnp.floor(draws * len(roots)) == np.array([*map(limb_of, range(len(skeleton)))])


def _rotate(vectors: Float[Array, "... C"], angle: Array, axis: int) -> Float[Array, "... C"]:
    parts = list(jnp.unstack(vectors, axis=-1))
    one, other = parts[(axis + 1) % 3], parts[(axis + 2) % 3]
    parts[(axis + 1) % 3] = jnp.cos(angle) * one - jnp.sin(angle) * other
    parts[(axis + 2) % 3] = jnp.sin(angle) * one + jnp.cos(angle) * other
    return jnp.stack(parts, -1)


def _drift(joints: Joints, draws: Float[Array, "B 4 2"]) -> Joints:
    """A camera that turns, zooms and pans steadily between a first and a last setting."""
    choices = np.array([5, 3, 5, 5])[:, None]
    ends = jnp.floor(draws * choices) - choices // 2
    progress = jnp.linspace(0, 1, joints.shape[2])
    path = ends[..., :1] + (ends[..., 1:] - ends[..., :1]) * progress
    turn, zoom, right, down = jnp.unstack(path[:, :, None, :, None], axis=1)
    moved = _rotate(joints, jnp.deg2rad(5 * turn), 2) * (1 + 0.1 * zoom[..., None])
    return moved.at[..., :2].add(0.1 * jnp.stack([right, down], -1))
