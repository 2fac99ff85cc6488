import functools
import shutil
import signal

import pytest

from tests.training import small


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The small recipe, trained without a break on one device. Tests leave it as it is."""
    workdir = tmp_path_factory.mktemp("trained")
    small.train_watched(workdir)
    return workdir


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


@pytest.fixture(scope="session")
def stopped(tmp_path_factory):
    """The same recipe, which SIGTERM stopped in the middle of its second epoch."""
    workdir = tmp_path_factory.mktemp("stopped")
    terminate = functools.partial(signal.raise_signal, signal.SIGTERM)
    with small.at_step("gcn", 3, terminate), pytest.raises(SystemExit) as exit:
        small.trainer(workdir).train()
    assert exit.value.code == 143
    return workdir
