"""Heads: each body's feature map becomes a vector, and a clip's vectors become logits."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from skeljax.fisher import GMM, familiarity, fisher_vectors, fit_ridge, normalise, pyramid
from skeljax.models.encoder import Encoder
from skeljax.models.frame_head import FrameHead
from skeljax.models.layers import Constant, Dropout, Init
from skeljax.ops.products import Features
from skeljax.settings import Fisher
from skeljax.settings.spec import Spec, Weights
from skeljax.skeleton.limbs import parts_of

Valid = Bool[Array, "R T"]  # the steps of a feature map that show a body, and are not padding
MapShape = tuple[int, int, int]  # the joints, steps and channels of one body's feature map


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, deviation: float, init: Init):
        self.kernel = init.normal((inputs, outputs), deviation)
        self.bias = init.bias((outputs,), inputs)

    def __call__(self, x: Float[Array, "B F"]) -> Float[Array, "B D"]:
        return x @ self.kernel[...] + self.bias[...]


class PooledHead(nnx.Module):
    """The backbones' own classifier. Like the originals, it averages empty slots too."""

    def __init__(self, spec: Spec, encoder: Encoder, map_shape: MapShape, rngs: nnx.Rngs):
        backbone, classes, channels = encoder.backbone, len(spec.classes), map_shape[2]
        deviation = getattr(backbone, "head_deviation", lambda _: channels**-0.5)(classes)
        self.output = Dense(channels, classes, deviation, Init.of(rngs))
        self.dropout = Dropout(getattr(backbone, "head_dropout", 0.0), rngs)

    def summarise(self, maps: Features, valid: Valid) -> Float[Array, "R F"]:
        return maps.mean((1, 2), dtype=jnp.promote_types(maps.dtype, jnp.float32))

    def combine(self, bodies: Float[Array, "B M F"], present: Array) -> Float[Array, "B F"]:
        return bodies.mean(1)

    def __call__(self, x: Float[Array, "B F"]) -> Float[Array, "B classes"]:
        return self.output(self.dropout(x))


class _Mixtures(nnx.Module):
    """What the Fisher heads share. Their GMMs are fitted, and never trained."""

    def __init__(self, fisher: Fisher, mixtures: int, width: int):
        shape, self.fisher = (mixtures, fisher.components, width), fisher
        self.weights = Constant(np.full(shape[:2], 1 / fisher.components, np.float32))
        self.means = Constant(np.zeros(shape, np.float32))
        self.variances = Constant(np.ones(shape, np.float32))

    @property
    def gmm(self) -> GMM:
        return GMM(self.weights[...], self.means[...], self.variances[...])

    def combine(self, bodies: Float[Array, "B M F"], present: Array) -> Float[Array, "B F"]:
        # A clip's bodies have equally many descriptors, so this is the vector of them all.
        mean = bodies.sum(1) / jnp.maximum(present.sum(1, keepdims=True), 1)
        return normalise(mean, self.fisher.normalisation)


class FisherHead(_Mixtures):
    """TEFV or classic FV, then two dense layers."""

    def __init__(self, spec: Spec, encoder: Encoder, map_shape: MapShape, rngs: nnx.Rngs):
        assert spec.fisher is not None
        fisher, init, (joints, steps, channels) = spec.fisher, Init.of(rngs), map_shape
        mixtures, width = (steps, channels) if fisher.temporal else (1, joints * channels)
        super().__init__(fisher, mixtures, width)
        size = 2 * self.means.size
        self.hidden = Dense(size, fisher.hidden, size**-0.5, init)
        self.output = Dense(fisher.hidden, len(spec.classes), fisher.hidden**-0.5, init)
        self.dropout = Dropout(fisher.dropout, rngs)

    def descriptors(
        self, maps: Features, valid: Valid
    ) -> tuple[Float[Array, "R S N D"], Bool[Array, "R S N"]]:
        """What each GMM sees: the joints of its step, or for classic FV whole frames."""
        steps = maps.swapaxes(1, 2)
        if self.fisher.temporal:
            return steps, jnp.broadcast_to(valid[..., None], steps.shape[:3])
        return steps.reshape(len(steps), 1, steps.shape[1], -1), valid[:, None]

    def summarise(self, maps: Features, valid: Valid) -> Float[Array, "R F"]:
        return fisher_vectors(self.gmm, *self.descriptors(maps, valid), "none")

    def __call__(self, x: Float[Array, "B F"]) -> Float[Array, "B classes"]:
        return self.output(self.dropout(jax.nn.relu(self.hidden(x))))


class PartsHead(_Mixtures):
    """Fisher vectors of each body part over stretches of time, then one linear layer.

    Each part has a GMM. Only the gradients of its means are kept.
    """

    def __init__(self, spec: Spec, encoder: Encoder, map_shape: MapShape, rngs: nnx.Rngs):
        assert spec.fisher is not None
        skeleton, (joints, _, channels) = encoder.shape.skeleton, map_shape
        # A backbone that pools joints leaves no parts to tell apart.
        parts = parts_of(skeleton) if joints == len(skeleton) else [range(joints)]
        self.parts = tuple(map(tuple, parts))
        super().__init__(spec.fisher, len(parts), channels)
        self.size = sum(spec.fisher.scales) * self.means.size
        self.output = Dense(self.size, len(spec.classes), self.size**-0.5, Init.of(rngs))

    def descriptors(
        self, maps: Features, valid: Valid
    ) -> tuple[Float[Array, "R*T parts N D"], Bool[Array, "R*T parts N"]]:
        """A row for each step of each body. Short parts are filled up with invalid joints."""
        sizes = np.array([[len(part)] for part in self.parts])
        members = np.array([np.resize(part, sizes.max()) for part in self.parts])
        steps = maps.swapaxes(1, 2).reshape(-1, *maps.shape[1::2])
        is_member = np.arange(sizes.max()) < sizes
        return jnp.take(steps, members, axis=1, mode="clip"), valid.reshape(-1, 1, 1) & is_member

    def summarise(self, maps: Features, valid: Valid) -> Float[Array, "R F"]:
        steps = fisher_vectors(self.gmm, *self.descriptors(maps, valid), "none")
        of_means = steps.reshape(*valid.shape, -1, 2, maps.shape[-1])[:, :, :, 0]
        stretches = pyramid(self.fisher.scales, valid) @ of_means.reshape(*valid.shape, -1)
        return stretches.reshape(len(maps), -1)

    def __call__(self, x: Float[Array, "B F"]) -> Float[Array, "B classes"]:
        return self.output(x)


def solved(
    vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray, classes: int, seen: bool
) -> tuple[Weights, float | None, float]:
    """A `PartsHead`'s last layer, and the temperature and the limit that unfamiliarity needs.

    A backbone that has `seen` the clips in training scores them too well even when they are held
    out of the head. Then only distances count, and there is no temperature.
    """
    ridge = fit_ridge(vectors, labels, classes)
    head = {"head/output/kernel": ridge.kernel, "head/output/bias": ridge.bias}
    if seen:
        return head, None, familiarity.limit(vectors, labels, groups)
    return head, ridge.temperature, familiarity.limit(vectors, labels, groups, ridge)


def _fisher_head(spec: Spec, *others: Any) -> nnx.Module:
    return (PartsHead if spec.fisher and spec.fisher.kind == "parts" else FisherHead)(spec, *others)


HEADS = {"pooled": PooledHead, "fisher": _fisher_head, "frames": FrameHead}
