"""Values from inside a trained model, measured on some clips."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, Float

from skeljax.core.clip import Batch, Clip
from skeljax.fisher import normalise
from skeljax.models import scoring
from skeljax.models.preprocessing import fixed_views, preprocess
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import part, with_weights
from skeljax.runtime.hardware import Hardware
from skeljax.settings.spec import Trained


def implicit_adjacency(trained: Trained, clips: Sequence[Clip]) -> Float[np.ndarray, "V V"]:
    """A_hid of the first input branch, averaged over every frame that shows a body."""
    spec = trained.spec
    model = with_weights(Recogniser(spec), trained.weights)
    encoder, front = model.encoder, model.encoder.fronts[0]

    @jax.jit
    def mean(batch: Batch) -> Array:
        assert front.connectivity is not None
        view = fixed_views(spec.inputs)[0]
        poses, bodies = (
            preprocess(batch, view, spec.inputs, spec.shape),
            model.poses(batch, view).values,
        )
        branches, _, _ = encoder.inputs(bodies.reshape(-1, *bodies.shape[2:]))
        each = front.connectivity.implicit_adjacency(front.embed(branches[0]))
        return each.mean((0, 1), where=poses.seen.any((3, 4)).reshape(*each.shape[:2], 1, 1))

    return np.asarray(mean(spec.shape.batch(clips)))


def fisher_values(trained: Trained, clips: Sequence[Clip]) -> tuple[np.ndarray, np.ndarray]:
    """The entries of unit-length Fisher vectors, without power normalisation and with it."""
    spec = trained.spec
    assert spec.fisher is not None
    plain = dataclasses.replace(spec, fisher=dataclasses.replace(spec.fisher, normalisation="none"))
    hardware = Hardware.here()
    mapper = scoring.Mapper(scoring.TrainedEncoder.of(trained), hardware)
    maps = mapper(spec.shape.batch(clips, hardware.round_up(len(clips))), mapper.views[0])
    vectors = scoring.head_program(plain, "vectors")(part(trained.weights, "head"), maps)
    real = np.asarray(vectors) != 0  # Padding gives zeros, which say nothing about the encoding.
    without, powered = (np.asarray(normalise(vectors, kind))[real] for kind in ("l2", "power_l2"))
    return without, powered
