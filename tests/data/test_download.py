import http.server
import threading

import pytest

from skeljax.data.prepared import data_root
from skeljax.data.store import open_dataset
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import dataset_files as files

UCLA = {f"all_sqe/a01_s01_e00_v0{view}.json": files.nw_ucla(seed=view) for view in (1, 2, 3)}
UTD = files.zipped(files.utd_mhad_files())


@pytest.fixture
def served(tmp_path, monkeypatch):
    """{path: content} of a local mirror. Each is served once."""
    content = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = content.pop(self.path, b"")  # before the client can go on and add to it
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("SKELJAX_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield content
        server.shutdown()


def test_datasets_download_themselves_once(served):
    served.update({"/Skeleton.zip": UTD, "/all_sqe.zip": files.zipped(UCLA)})
    for _ in range(2):
        assert len(open_dataset("utd_mhad", None, Reading()).ids) == 4
        assert len(open_dataset("nw_ucla", None, Reading()).ids) == 3


@pytest.mark.parametrize("reply", [{}, {"/Skeleton.zip": UTD[:-40]}, {"/Skeleton.zip": b"<html>"}])
def test_a_failed_download_leaves_nothing_and_can_be_tried_again(served, reply):
    served.update(reply)
    with pytest.raises(UserError, match=r"Skeleton\.zip could not be downloaded.*--source"):
        open_dataset("utd_mhad", None, Reading())
    assert not list(data_root().glob("downloads/Skeleton*"))
    served["/Skeleton.zip"] = UTD
    assert len(open_dataset("utd_mhad", None, Reading()).ids) == 4
