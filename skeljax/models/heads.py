"""Heads: each body's feature map becomes a vector, and a clip's vectors become logits."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from skeljax.fisher import GMM, fisher_vectors, normalise
from skeljax.models.encoder import Encoder
from skeljax.models.frame_head import FrameHead
from skeljax.models.layers import Constant, Dropout, Init
from skeljax.ops.products import Features
from skeljax.settings.spec import Spec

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


class FisherHead(nnx.Module):
    """TEFV or classic FV, then two dense layers. The GMMs are fitted, and never trained."""

    def __init__(self, spec: Spec, encoder: Encoder, map_shape: MapShape, rngs: nnx.Rngs):
        assert spec.fisher is not None
        fisher, init, (joints, steps, channels) = spec.fisher, Init.of(rngs), map_shape
        mixtures, width = (steps, channels) if fisher.temporal else (1, joints * channels)
        shape = (mixtures, fisher.components, width)
        self.weights = Constant(np.full(shape[:2], 1 / fisher.components, np.float32))
        self.means = Constant(np.zeros(shape, np.float32))
        self.variances = Constant(np.ones(shape, np.float32))
        size = 2 * int(np.prod(shape))
        self.hidden = Dense(size, fisher.hidden, size**-0.5, init)
        self.output = Dense(fisher.hidden, len(spec.classes), fisher.hidden**-0.5, init)
        self.dropout, self.fisher = Dropout(fisher.dropout, rngs), fisher

    def descriptors(
        self, maps: Features, valid: Valid
    ) -> tuple[Float[Array, "R S N D"], Bool[Array, "R S N"]]:
        """What each GMM sees: the joints of its step, or for classic FV whole frames."""
        steps = maps.swapaxes(1, 2)
        if self.fisher.temporal:
            return steps, jnp.broadcast_to(valid[..., None], steps.shape[:3])
        return steps.reshape(len(steps), 1, steps.shape[1], -1), valid[:, None]

    def summarise(self, maps: Features, valid: Valid) -> Float[Array, "R F"]:
        gmm = GMM(self.weights[...], self.means[...], self.variances[...])
        return fisher_vectors(gmm, *self.descriptors(maps, valid), "none")

    def combine(self, bodies: Float[Array, "B M F"], present: Array) -> Float[Array, "B F"]:
        # A clip's bodies have equally many descriptors, so this is the vector of them all.
        mean = bodies.sum(1) / jnp.maximum(present.sum(1, keepdims=True), 1)
        return normalise(mean, self.fisher.normalisation)

    def __call__(self, x: Float[Array, "B F"]) -> Float[Array, "B classes"]:
        return self.output(self.dropout(jax.nn.relu(self.hidden(x))))


HEADS = {"pooled": PooledHead, "fisher": FisherHead, "frames": FrameHead}
