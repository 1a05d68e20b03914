import errno
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from how2.common.errors import How2Error
from how2.common.neural import choose_device, loading


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return pretend


@pytest.mark.parametrize(
    ("count", "name", "chosen"),
    [(0, "auto", "cpu"), (1, "auto", "cuda"), (1, "cpu", "cpu"), (2, "cuda:1", "cuda:1")],
)
def test_a_gpu_is_used_where_there_is_one(gpus, count, name, chosen):
    gpus(count)
    assert choose_device(name) == torch.device(chosen)


@pytest.mark.parametrize(
    ("count", "name", "found"), [(0, "cuda", "no GPU"), (2, "cuda:2", "only cuda:0 to cuda:1")]
)
def test_an_absent_gpu_is_refused(gpus, count, name, found):
    gpus(count)
    with pytest.raises(How2Error, match=found):
        choose_device(name)


@pytest.mark.parametrize(("status", "cause"), [(404, "has no such model"), (503, "cannot be reached")])
def test_a_hub_that_fails_is_asked_once(monkeypatch, tmp_path, status, cause):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(status)

    script = "import transformers, how2.common.neural as n; n.load_model(transformers.AutoModel, 'no/model')"
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        hub.shutdown()
    last = result.stderr.splitlines()[-1]
    assert "How2Error: Cannot load the model no/model" in last
    assert cause in last
    assert requests == ["/no/model/resolve/main/config.json"]


def test_a_full_disk_is_not_taken_for_a_damaged_model(tmp_path):
    (tmp_path / "config.json").touch()
    with pytest.raises(OSError, match="No space"), loading(str(tmp_path)):
        raise RuntimeError("The download failed") from OSError(errno.ENOSPC, "No space left on device")
