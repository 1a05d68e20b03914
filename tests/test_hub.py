"""The one loader of models, against a hub on the loopback interface."""

import errno
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from how2.common.errors import How2Error
from how2.common.hub import fetch_model, loading

WEIGHTS, COMMIT = bytes(range(256)) * 40, "a" * 40
FETCH = """
import sys
sys.modules["torch"] = None
from how2.common.hub import fetch_model
print(fetch_model("lab/voices", ["onnx/model.onnx"]) / "onnx/model.onnx")
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "/resolve/" in self.path or "/models/" in self.path:
            self.server.requests.append(self.path)
        body = WEIGHTS
        if "/tree/" in self.path:
            body = json.dumps([{"type": "file", "path": "onnx/model.onnx", "size": len(WEIGHTS), "oid": "b"}])
        elif self.path.startswith("/api/"):
            body = json.dumps(
                {"id": "lab/voices", "sha": COMMIT, "siblings": [{"rfilename": "onnx/model.onnx"}]}
            )
        body = body if body is WEIGHTS else body.encode()
        self.send_response(self.server.status)
        for name, value in {"Content-Length": len(body), "ETag": '"b"', "X-Repo-Commit": COMMIT}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.wfile.write(body[: self.server.cut] if body is WEIGHTS else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.status, server.cut, server.requests = 200, None, []
        # The hub's client reads these when it is imported.
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        server.run = lambda script: subprocess.run(
            [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
        )
        yield server
        server.shutdown()


@pytest.mark.slow
def test_a_broken_download_is_never_taken_for_the_model_and_a_whole_one_needs_no_hub(hub):
    hub.cut = 0
    assert "How2Error: Cannot load the model lab/voices" in hub.run(FETCH).stderr
    hub.status = 503
    assert "has not been downloaded in full" in hub.run(FETCH).stderr
    hub.status, hub.cut = 200, None
    path = hub.run(FETCH).stdout.strip()
    assert Path(path).read_bytes() == WEIGHTS
    hub.requests.clear()
    again = hub.run(FETCH)
    assert (again.stdout.strip(), again.stderr, hub.requests) == (path, "", [])


@pytest.mark.slow
@pytest.mark.parametrize(("status", "cause"), [(404, "has no such model"), (503, "cannot be reached")])
def test_a_hub_that_fails_is_asked_once(hub, status, cause):
    hub.status = status
    script = "import transformers, how2.common.neural as n; n.load_model(transformers.AutoModel, 'no/model')"
    assert cause in hub.run(script).stderr.partition("How2Error: Cannot load the model no/model")[2]
    assert hub.requests == ["/no/model/resolve/main/config.json"]


def test_a_users_folder_is_used_where_it_lies(tmp_path):
    with pytest.raises(How2Error, match=r"has no model\.onnx"):
        fetch_model(str(tmp_path), ["model.onnx"])
    (tmp_path / "model.onnx").touch()
    assert fetch_model(str(tmp_path), ["model.onnx"]) == tmp_path


def test_a_full_disk_is_not_taken_for_a_damaged_model(tmp_path):
    (tmp_path / "config.json").touch()
    with pytest.raises(OSError, match="No space"), loading(str(tmp_path)):
        raise RuntimeError("The download failed") from OSError(errno.ENOSPC, "No space left on device")
