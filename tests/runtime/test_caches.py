import os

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


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_the_cache(start, tmp_path, exists):
    folder = tmp_path / "skeljax/compiled"
    if exists:
        folder.mkdir(0o755, parents=True)
    start()
    assert folder.stat().st_mode & 0o777 == 0o700 and list(folder.glob("*-cache"))


def test_the_entries_used_longest_ago_make_room(start, tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "MAX_BYTES", 250)
    folder = tmp_path / "skeljax/compiled"
    (folder / "autotuning").mkdir(parents=True)
    read_and_written = {"a": (9, 1), "autotuning/b": (2, 2), "c": (3, 3), "d": (4, 4)}
    for name, times in read_and_written.items():
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, times)
    start()
    assert [name for name in read_and_written if (folder / name).exists()] == ["a", "d"]


def test_a_folder_that_cannot_be_made_means_no_cache(start, tmp_path):
    (tmp_path / "skeljax").touch()
    assert start() == 10 and jax.config.values[OPTIONS[0]] is None
