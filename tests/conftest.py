import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("SKELJAX_TEST_DATA", ROOT.parent / "shared")).resolve()


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not (SHARED / "reference").is_dir():
        pytest.skip("the reference data is absent; set SKELJAX_TEST_DATA")


@pytest.fixture(scope="session")
def shared():
    """The reference data. Tests that use it carry the `reference` marker."""
    return SHARED


@pytest.fixture(scope="module")
def hasty():
    """For a module of tiny models, whose time would go into optimising their programs."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TFDS_DATA_DIR"] = str(tmp_path_factory.mktemp("tfds"))
