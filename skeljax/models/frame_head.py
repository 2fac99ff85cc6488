"""The head that labels every frame: MS-TCN (Abu Farha and Gall, CVPR 2019) on a backbone's map.

Its logits are [B, T, questions, answers], and answer 0 is "no". Where actions exclude each other
there is one question, with an answer for each class. Otherwise each class is a question.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from skeljax.models.decoding import Decoding
from skeljax.models.encoder import Encoder
from skeljax.models.layers import Constant, Dropout, Init, Pointwise
from skeljax.ops.products import Features, taps
from skeljax.settings.spec import Spec

Logits = Float[Array, "B T questions answers"]


def answers(labels: Bool[Any, "... classes"], overlapping: bool, xp: Any = jnp) -> Any:
    """Each frame's labels as one-hot answers. `xp` is the array library."""
    if overlapping:
        return xp.stack([~labels, labels], -1).astype(np.float32)
    idle = ~labels.any(-1, keepdims=True)
    shares = xp.concatenate([idle, labels], -1)[..., None, :].astype(np.float32)
    return shares / shares.sum(-1, keepdims=True)


def by_class(probabilities: Float[Any, "... questions answers"]) -> Float[Any, "... classes"]:
    """The probability of each class, from the softmax of the logits."""
    return probabilities[..., 1:].reshape(*probabilities.shape[:-2], -1)


class Stage(nnx.Module):
    """Residual convolutions whose dilation doubles, until they reach across the window."""

    def __init__(self, inputs: int, width: int, outputs: int, frames: int, init: Init):
        layers = range(max(frames.bit_length() - 2, 1))
        self.first, self.last = Pointwise(inputs, width, init), Pointwise(width, outputs, init)
        self.dilated = nnx.List([Pointwise(3 * width, width, init) for _ in layers])
        self.mixing = nnx.List([Pointwise(width, width, init) for _ in layers])

    def __call__(self, x: Features, dropout: Dropout) -> Features:
        x = self.first(x)
        for layer, (dilated, mixing) in enumerate(zip(self.dilated, self.mixing, strict=True)):
            x += mixing(jax.nn.relu(dilated(jnp.concatenate(taps(x, 3, 1, 2**layer), -1))))
        return self.last(dropout(x))


class FrameHead(nnx.Module):
    """It also holds the `Decoding`, which is chosen on validation and never trained."""

    def __init__(self, spec: Spec, encoder: Encoder, map_shape: tuple[int, ...], rngs: nnx.Rngs):
        assert spec.segmentation is not None
        settings, init, classes = spec.segmentation, Init.of(rngs, "uniform"), len(spec.classes)
        (joints, steps, channels), width, frames = map_shape, settings.width, spec.inputs.frames
        self.frames, self.stride, self.by_person = frames, frames / steps, settings.by_person
        self.questions = (classes, 2) if settings.overlapping else (1, classes + 1)
        size = (joints * channels, width)
        self.joint_kernel = init.normal(size, size[0] ** -0.5, by_joint=True)
        outputs = int(np.prod(self.questions))
        sizes = [(width * (1 + self.by_person), width)]
        sizes += [(outputs, width // 2)] * (settings.stages - 1)
        self.stages = nnx.List([Stage(*size, outputs, frames, init) for size in sizes])
        self.dropout = Dropout(settings.dropout, rngs)
        self.decoding = nnx.Dict(
            {name: Constant(value) for name, value in Decoding.plain(classes).arrays().items()}
        )

    def summarise(self, maps: Features, valid: Array) -> Float[Array, "R T F"]:
        """A map with fewer steps than frames is interpolated."""
        steps = maps.swapaxes(1, 2).reshape(len(maps), maps.shape[2], -1).astype(jnp.float32)
        features = jax.nn.relu(steps @ self.joint_kernel[...])
        if self.stride == 1:
            return features
        moments, known = np.arange(self.frames) / self.stride, np.arange(steps.shape[1])
        shares = [np.interp(moments, known, row) for row in np.eye(len(known))]
        return jnp.einsum("st,rsf->rtf", np.array(shares, np.float32), features)

    def combine(self, bodies: Float[Array, "B M T F"], present: Array) -> Float[Array, "B T F"]:
        """What anybody shows. A model of one person takes the first body, and then the others."""
        bodies = bodies * present[:, :, None, None]
        if not self.by_person:
            return bodies.max(1)
        others = bodies * (np.arange(bodies.shape[1]) > 0)[:, None, None]
        return jnp.concatenate([bodies[:, 0], others.max(1)], -1)

    def by_stage(self, features: Float[Array, "B T F"]) -> list[Logits]:
        x, logits = self.dropout(features[:, None]), []
        for stage in self.stages:
            logits.append(stage(x, self.dropout).reshape(*features.shape[:2], *self.questions))
            x = jax.nn.softmax(logits[-1]).reshape(*x.shape[:3], -1)
        return logits

    def __call__(self, features: Float[Array, "B T F"]) -> Logits:
        return self.by_stage(features)[-1]
