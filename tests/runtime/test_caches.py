import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from skeljax.runtime import caches

OPTIONS = ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts afresh with a private cache, and gives the result of a newly compiled program."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before = {option: jax.config.values[option] for option in OPTIONS}

    def start():
        compilation_cache.reset_cache()
        jax.config.update(OPTIONS[0], None)
        caches.cache_compilations()
        jax.config.update(OPTIONS[1], 0)
        return jax.jit(lambda x: jnp.square(x) + 1)(np.float32(3))

    yield start
    for option, value in before.items():
        jax.config.update(option, value)
    compilation_cache.reset_cache()


def test_an_entry_that_a_kill_cut_short_does_no_harm(start, tmp_path):
    start()
    (entry,) = tmp_path.rglob("*-cache")
    entry.write_bytes(entry.read_bytes()[:-9])
    with pytest.warns(UserWarning, match="Error reading"):
        assert start() == 10
    entry.write_bytes(b"")
    assert start() == 10
    assert entry.stat().st_size
