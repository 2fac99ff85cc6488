import dataclasses

import jax
import numpy as np
import pytest

from skeljax.core.clip import Batch, Clip
from skeljax.models import scoring
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import with_weights
from skeljax.runtime.hardware import Hardware
from skeljax.settings.spec import Trained
from tests.inference import tiny

CPU = Hardware.of(jax.devices("cpu")[:1])
ACCELERATOR = dataclasses.replace(CPU, on_cpu=False, cpu_forms=False)


def batch(clips, pairs):
    values = tiny.recording(40 * clips, people=2).reshape(2, clips, 40, 17, 3).swapaxes(0, 1).copy()
    values[pairs:, 1] = 0
    return Batch(values[..., :2], values[..., 2], np.full(clips, 40, np.int32))


def program(trained, hardware):
    return scoring.maps_program(scoring.TrainedEncoder.of(trained), "float32", hardware)


def test_a_small_request_gets_a_small_batch():
    sizes = [scoring.batch_size(ACCELERATOR, clips) for clips in (0, 1, 2, 16, 17, 1000)]
    assert sizes == [1, 1, 16, 16, 128, 128]
    assert scoring.batch_size(ACCELERATOR) == 128


def test_on_an_accelerator_one_program_serves_any_weights_and_any_number_of_bodies():
    spec, weights = tiny.trained()
    moved = Trained(spec, {name: 1.1 * value + 0.01 for name, value in weights.items()})
    assert program(moved, ACCELERATOR) is program(tiny.trained(), ACCELERATOR)

    @jax.jit
    def plain(weights, clips):
        model = with_weights(Recogniser(spec), weights)
        return jax.nn.softmax(model(model.poses(clips, fixed_views(spec.inputs)[0])).logits)

    for trained, pairs in [(tiny.trained(), 3), (moved, 3), (moved, 20)]:  # The last: two passes.
        clips = batch(20, pairs)
        found = scoring.Scorer({"gcn": trained}, ACCELERATOR)(clips)["gcn"]
        np.testing.assert_allclose(found, plain(trained.weights, clips), atol=1e-5)


def test_a_batch_is_uploaded_once_for_all_views(monkeypatch):
    spec, weights = tiny.trained()
    spec = dataclasses.replace(spec, inputs=dataclasses.replace(spec.inputs, views=3))
    scorer = scoring.Scorer({"gcn": Trained(spec, weights)}, ACCELERATOR)
    scorer(batch(1, 0))
    uploads, split = [], Hardware.split
    monkeypatch.setattr(Hardware, "split", lambda *both: uploads.append(1) or split(*both))
    scorer(batch(1, 0))
    assert len(uploads) == 1


@pytest.mark.skipif(not CPU.cpu_forms, reason="SKELJAX_FORMS asks for an accelerator's forms")
def test_on_a_cpu_the_encoder_is_compiled_once_for_every_size_and_length_of_batch():
    scorer = scoring.Scorer({"gcn": tiny.trained()}, CPU)
    alone = scorer(jax.tree.map(lambda x: x[2:3], batch(5, 3)))["gcn"]
    compiled = program(tiny.trained(), CPU)._cache_size()
    np.testing.assert_allclose(scorer(batch(5, 3))["gcn"][2:3], alone, atol=1e-6)
    short = Clip(tiny.recording(9)[..., :2], tiny.SHAPE.skeleton)
    tight = dataclasses.replace(tiny.SHAPE, max_frames=9).batch([short])
    np.testing.assert_array_equal(scorer(tight)["gcn"], scorer(tiny.SHAPE.batch([short]))["gcn"])
    assert program(tiny.trained(), CPU)._cache_size() == compiled
