import errno
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from how2.common.errors import How2Error
from how2.common.neural import choose_device, loading, resolve_device

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count, capability=(8, 6)):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)

    choose_device.cache_clear()
    yield pretend
    choose_device.cache_clear()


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


@pytest.mark.parametrize(
    ("capabilities", "architectures", "chosen"),
    [
        ([(7, 0)], CUDA_13, "cpu"),
        ([(7, 5)], CUDA_13, "cuda"),
        ([(8, 9)], CUDA_13, "cuda"),
        ([(13, 0)], CUDA_13, "cuda"),
        ([(6, 1), (8, 0)], CUDA_13, "cuda:1"),
        ([(12, 0)], ["sm_80", "sm_90"], "cpu"),
        ([(12, 0)], ["sm_80", "compute_90"], "cuda"),
        ([(9, 0)], ["sm_90a"], "cuda"),
        ([(10, 3)], ["sm_100a", "compute_90a"], "cpu"),
        ([(9, 0)], ["gfx90a", "gfx942"], "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_if_torch_has_code_for_it(capabilities, architectures, chosen):
    device, note = resolve_device("auto", capabilities, architectures)
    assert device == chosen
    assert (note is not None) == (chosen == "cpu")


def test_an_old_gpu_gets_one_note_from_auto_and_an_error_if_it_is_named(gpus, capsys):
    gpus(1, capability=(6, 1))
    assert choose_device() == choose_device() == torch.device("cpu")
    assert capsys.readouterr().err.count("Using the CPU") == 1
    with pytest.raises(How2Error, match=r"set to cuda, but .* compute capability is 6\.1"):
        choose_device("cuda")


@pytest.mark.slow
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
