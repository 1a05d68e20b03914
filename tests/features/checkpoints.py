"""A plain ResNeXt to compare with, and made-up weights for which the authors' model's output is known."""

import zlib
from unittest import mock

import numpy as np
import torch
from torch import nn


class Block(nn.Module):
    """A bottleneck block. The attribute names here and below are those of the authors' checkpoint."""

    def __init__(self, inputs, width, stride):
        super().__init__()
        outputs = 2 * width
        self.conv1 = nn.Conv3d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.conv2 = nn.Conv3d(width, width, 3, stride, padding=1, groups=32, bias=False)
        self.bn2 = nn.BatchNorm3d(width)
        self.conv3 = nn.Conv3d(width, outputs, 1, bias=False)
        self.bn3 = nn.BatchNorm3d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.extend(
                [nn.Conv3d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm3d(outputs)]
            )

    def forward(self, inputs):
        hidden = self.bn1(self.conv1(inputs)).relu_()
        hidden = self.bn2(self.conv2(hidden)).relu_()
        return self.bn3(self.conv3(hidden)).add_(self.downsample(inputs)).relu_()


class ResNeXt101(nn.Module):
    """The network, which maps windows of shape (batch, 3, 16, 112, 112) to vectors, (batch, 2048)."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv3d(3, 64, 7, stride=(1, 2, 2), padding=3, bias=False)
        self.bn1 = nn.BatchNorm3d(64)
        self.maxpool = nn.MaxPool3d(3, stride=2, padding=1)
        self.layer1 = _stage(64, 128, blocks=3, stride=1)
        self.layer2 = _stage(256, 256, blocks=4, stride=2)
        self.layer3 = _stage(512, 512, blocks=23, stride=2)
        self.layer4 = _stage(1024, 1024, blocks=3, stride=2)
        self.fc = nn.Linear(2048, 400)

    def forward(self, windows):
        hidden = self.maxpool(self.bn1(self.conv1(windows)).relu_())
        return self.layer4(self.layer3(self.layer2(self.layer1(hidden)))).mean(dim=(2, 3, 4))


def _stage(inputs, width, blocks, stride):
    return nn.Sequential(
        Block(inputs, width, stride), *(Block(2 * width, width, 1) for _ in range(blocks - 1))
    )


def plain_resnext(path):
    tensors = torch.load(path, map_location="cpu")["state_dict"]
    model = ResNeXt101()
    model.load_state_dict({key.removeprefix("module."): tensor for key, tensor in tensors.items()})
    return model.eval().requires_grad_(False)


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
