"""A faster forward pass for 3D residual networks, in channels-last memory and float32 or bfloat16."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# A convolution and the batch norm that follows it.
Layer = tuple[Any, Any]

BATCH_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")


class Residual(NamedTuple):
    """A block that computes ReLU(branch + shortcut), with ReLU between the layers of the branch."""

    branch: Sequence[Layer]
    shortcut: Layer | None


def make_layer(tensors: Mapping[str, Tensor], conv: str, norm: str, stride: Any, groups: int = 1) -> Layer:
    """Return the convolution and the batch norm whose keys in a checkpoint start with `conv` and `norm`."""
    weight = tensors[f"{conv}.weight"]
    outputs, inputs, side, *_ = weight.shape
    convolution = nn.Conv3d(
        inputs * groups, outputs, side, stride, side // 2, 1, groups, False, device="meta"
    )
    convolution.load_state_dict({"weight": weight}, assign=True)
    batch_norm = nn.BatchNorm3d(outputs)
    batch_norm.load_state_dict({key: tensors[f"{norm}.{key}"] for key in BATCH_NORM_KEYS})
    return convolution.eval(), batch_norm.eval()


class FusedResNet:
    """A stem, ReLU, max pooling of size 3 and stride 2, residual blocks and a global average."""

    def __init__(
        self, stem: Layer, blocks: Sequence[Residual], device: torch.device, dtype: torch.dtype
    ) -> None:
        self._dtype, self._stem = dtype, _fuse(stem, device, dtype)
        self._blocks = [
            (
                [_fuse(layer, device, dtype) for layer in branch],
                _fuse(shortcut, device, dtype) if shortcut else nn.Identity(),
            )
            for branch, shortcut in blocks
        ]

    def __call__(self, clips: Tensor) -> Tensor:
        """Return (batch, channels) for clips of shape (batch, frames, 3, height, width)."""
        channels_last = clips.to(self._dtype).movedim(2, -1).contiguous().movedim(-1, 1)
        hidden = nn.functional.max_pool3d(self._stem(channels_last), 3, 2, 1).relu_()
        for branch, shortcut in self._blocks:
            block_input = hidden
            for layer in branch[:-1]:
                hidden = layer(hidden).relu_()
            hidden = branch[-1](hidden).add_(shortcut(block_input)).relu_()
        return hidden.float().flatten(2).mean(dim=2)


def _fuse(layer: Layer, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Return a copy of the layer as one module. In float32, its batch norm is folded into the convolution."""
    convolution, norm = deepcopy(layer)
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and max(convolution.kernel_size) == 1:
        # Dilation does nothing to a kernel of size 1, but makes torch use oneDNN with one thread as it does
        # with several. The number of threads then changes no bit, except for rounding with AVX-512.
        convolution.dilation = (2,) * len(convolution.kernel_size)
    if dtype == torch.float32:
        module = fuse_conv_bn_eval(convolution, norm)
    else:
        # Folding would round the bias to bfloat16, which makes the worst error several times larger.
        module = nn.Sequential(convolution.to(dtype), norm)
    return module.to(device, memory_format=torch.channels_last_3d).requires_grad_(False)
