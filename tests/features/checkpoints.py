"""Made-up ResNeXt weights, by the recipe for which the authors' model's output is known."""

import zlib
from unittest import mock

import numpy as np
import torch

from how2.processing.features.resnext import ResNeXt101


def made_up_tensor(key, shape):
    uniform = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        values = uniform * np.sqrt(3 / np.prod(shape[1:]))
    else:
        values = 1 + 0.2 * uniform if key.endswith(("weight", "running_var")) else 0.1 * uniform
    return torch.from_numpy(values.astype(np.float32))


def made_up_weights():
    with torch.device("meta"):
        shapes = {f"module.{key}": tensor.shape for key, tensor in ResNeXt101().state_dict().items()}
    return {key: made_up_tensor(key, shape) for key, shape in shapes.items() if "num_batches" not in key}


def save_as_the_authors_did(weights, path):
    """In the format of before PyTorch 1.6, with every tensor marked as lying on a GPU."""
    optimizer = {
        "state": {1: {"momentum_buffer": torch.zeros(3)}},
        "param_groups": [{"lr": 0.1, "params": [1]}],
    }
    checkpoint = {"epoch": 200, "arch": "resnext-101", "state_dict": weights, "optimizer": optimizer}
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(checkpoint, path, _use_new_zipfile_serialization=False)
    return path


def reference_input():
    windows = np.random.RandomState(0).uniform(-100, 100, (2, 3, 16, 112, 112))
    windows[1, :, 8:] *= 0.1
    return torch.from_numpy(windows.astype(np.float32))
