from pathlib import Path

import pytest

from skeljax.core import files
from skeljax.errors import UserError


@pytest.mark.parametrize("form", [str, Path])
@pytest.mark.parametrize("address", ["gs://bucket/run", "S3://bucket", "hdfs://a:9/b", "gs://"])
def test_an_address_is_refused_as_it_was_typed(address, form):
    with pytest.raises(UserError, match=f"^{address} is an address.*gcsfuse"):
        files.local_path(form(address))


@pytest.mark.parametrize("path", ["runs/a", "/mnt/gs:/bucket", "12:30/run", "lr:0.1/run", "."])
def test_other_paths_pass(path):
    assert files.local_path(path) == Path(path)


def test_nothing_is_written_to_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="is an address"):
        files.write_json(Path("gs://bucket/results.json"), {})
    assert not list(tmp_path.iterdir())
