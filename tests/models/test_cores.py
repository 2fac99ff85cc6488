import numpy as np
import pytest

from skeljax.clip import Batch
from skeljax.models import cores


@pytest.mark.parametrize(
    ("count", "clips", "part"), [(2, 16, 8), (3, 16, 4), (64, 16, 1), (2, 7, 1), (1, 6, 6)]
)
def test_cores_take_equal_parts_and_clips_keep_their_order(count, clips, part, monkeypatch):
    monkeypatch.setattr(cores, "_cores", lambda: count)
    monkeypatch.setattr("skeljax.sharding.on_cpu", lambda: True)
    batch = Batch(np.arange(3.0 * clips).reshape(clips, 3), None, np.arange(clips))

    def doubled(some):
        assert len(some.length) == part
        return {"joints": 2 * some.joints}

    np.testing.assert_array_equal(cores.by_core(doubled, batch)["joints"], 2 * batch.joints)
