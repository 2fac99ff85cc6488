import pytest

from skeljax.inference.model import Model
from tests.inference import tiny


@pytest.fixture(scope="session")
def model():
    return Model({"tiny": tiny.trained()}, [1.0])
