import jax
import numpy as np
import pytest
from flax import nnx

from skeljax.core.clip import Batch, ClipShape
from skeljax.models.encoder import Encoder
from skeljax.runtime import cores
from skeljax.runtime.hardware import Hardware
from skeljax.settings import Network
from skeljax.skeleton import load_skeleton


@pytest.mark.parametrize(("forms", "part"), [("auto", 1), ("accelerator", 7)])
def test_cores_take_a_clip_at_a_time_and_clips_keep_their_order(forms, part, monkeypatch):
    monkeypatch.setenv("SKELJAX_FORMS", forms)
    cpu, clips = Hardware.of(jax.devices("cpu")[:1]), 7
    batch = Batch(np.arange(3.0 * clips).reshape(clips, 3), None, np.arange(clips))

    def doubled(some):
        assert len(some.length) == part
        return {"joints": 2 * some.joints}

    np.testing.assert_array_equal(cores.by_core(doubled, batch, cpu)["joints"], 2 * batch.joints)


def test_the_compiler_options_change_no_angle():
    rng, shape = np.random.default_rng(0), ClipShape(load_skeleton("ntu25"), 3, False, 1, 64)
    inputs = Encoder(Network(stream="bone_spherical"), shape, nnx.Rngs(0)).inputs
    pose = rng.normal(size=(1, 25, 64, 3)).astype(np.float32)
    tuned = jax.jit(inputs, compiler_options=Hardware.here().compiler_options())(pose)
    np.testing.assert_allclose(tuned[0], jax.jit(inputs)(pose)[0], atol=1e-3)
