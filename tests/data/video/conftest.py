import pytest

from skeljax.core import extensions
from tests import videos


@pytest.fixture(autouse=True)
def _squares_and_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(extensions, "_added", {videos.__name__: videos})
    monkeypatch.setattr(videos.Squares, "pictures", [])
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "data"))
    # Whatever goes wrong, the weights' real address is not tried.
    monkeypatch.setenv("SKELJAX_MIRROR", (tmp_path / "no mirror").as_uri())
