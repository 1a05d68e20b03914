import warnings

import pytest
import torch

from how2.common.errors import How2Error
from how2.common.neural import choose_device, on_gpu

needs_no_gpu = pytest.mark.skipif(torch.cuda.device_count() > 0, reason="needs a machine with no GPU")


@pytest.fixture(autouse=True)
def choose_afresh():
    choose_device.cache_clear()
    yield
    choose_device.cache_clear()


def first_is_too_old(index):
    if index == 0:
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
    return f"GPU {index}"


@pytest.mark.parametrize(
    ("device", "gpus", "chosen"),
    [("auto", 0, None), ("auto", 3, "GPU 1"), ("cpu", 3, None), ("cuda:2", 3, "GPU 2")],
)
def test_the_first_gpu_that_works_is_used_unless_a_device_is_named(device, gpus, chosen, capsys):
    assert on_gpu(device, gpus, first_is_too_old) == chosen
    assert not capsys.readouterr().err


def test_an_old_gpu_gets_a_note_from_auto_and_an_error_if_it_is_named(capsys):
    assert on_gpu("auto", 1, first_is_too_old) is None
    assert "Using the CPU, because cuda:0 cannot be used: CUDA error: no kernel" in capsys.readouterr().err
    with pytest.raises(How2Error, match=r"cuda:0 cannot be used: .* the device\. Set the device to `auto`"):
        on_gpu("cuda", 2, first_is_too_old)


@needs_no_gpu
def test_without_a_gpu_auto_is_silent_and_cuda_is_refused(capsys):
    assert choose_device() == torch.device("cpu")
    assert not capsys.readouterr().err
    with pytest.raises(How2Error, match="cuda:2 cannot be used"):
        choose_device("cuda:2")


@needs_no_gpu
@pytest.mark.parametrize("counted", [0, 1])
def test_a_driver_that_torch_only_warns_about_is_reported_once(monkeypatch, capsys, counted):
    def count():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
        return counted

    monkeypatch.setattr(torch.cuda, "device_count", count)
    assert choose_device() == choose_device() == torch.device("cpu")
    assert capsys.readouterr().err.count("Using the CPU, because cuda:0 cannot be used") == 1
