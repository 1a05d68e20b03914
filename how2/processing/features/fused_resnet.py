"""Residual networks, 2D or 3D, rearranged for inference.

Batch norm is folded into the convolutions and memory is channels-last. On x86, weights are packed once
into oneDNN's layout, and each convolution applies its ReLU and shortcut while the result is in registers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.fusion import fuse_conv_bn_eval

from how2.common.neural import has_fast_bfloat16

# A convolution and the batch norm that follows it.
Layer = tuple[Any, Any]


@dataclass(frozen=True)
class Residual:
    """ReLU(branch + shortcut), with ReLU between the layers of the branch."""

    branch: Sequence[Layer]
    shortcut: Layer | None


class FusedResNet:
    """Stem, ReLU, max pool of size 3 and stride 2, residual blocks, global average.

    Whatever `dtype` is, the first `exact` parts (the stem, then the blocks) compute in float32.
    """

    def __init__(
        self,
        stem: Layer,
        blocks: Sequence[Residual],
        device: torch.device,
        dtype: torch.dtype,
        exact: int = 0,
    ) -> None:
        self._dtype, *dtypes = (torch.float32 if part < exact else dtype for part in range(len(blocks) + 1))
        self._stem = _convolution(stem, device, self._dtype)
        self._blocks = [_Block(block, device, each) for block, each in zip(blocks, dtypes, strict=True)]

    def __call__(self, inputs: Tensor) -> Tensor:
        hidden = _max_pool(self._stem.rectified(_channels_last(inputs.to(self._dtype))))
        for block in self._blocks:
            hidden = block(hidden)
        return hidden.float().flatten(2).mean(dim=2)


class _Block:
    def __init__(self, residual: Residual, device: torch.device, dtype: torch.dtype) -> None:
        self._dtype = dtype
        *self._layers, self._last = (_convolution(layer, device, dtype) for layer in residual.branch)
        self._shortcut = _convolution(residual.shortcut, device, dtype) if residual.shortcut else None

    def __call__(self, inputs: Tensor) -> Tensor:
        hidden = inputs = inputs.to(self._dtype)
        for layer in self._layers:
            hidden = layer.rectified(hidden)
        return self._last.rectified_sum(hidden, self._shortcut.plain(inputs) if self._shortcut else inputs)


class _Convolution:
    def __init__(self, layer: Layer, device: torch.device, dtype: torch.dtype) -> None:
        folded = fuse_conv_bn_eval(*layer)
        self._weight = _channels_last(folded.weight.detach().to(device, dtype))
        self._bias = folded.bias.detach().to(device, dtype)
        self._exact_bias = folded.bias.detach()
        self._geometry = (folded.padding, folded.stride, folded.dilation, folded.groups)

    def plain(self, inputs: Tensor) -> Tensor:
        padding, stride, dilation, groups = self._geometry
        convolve = torch.conv3d if inputs.ndim == 5 else torch.conv2d
        return convolve(inputs, self._weight, self._bias, stride, padding, dilation, groups)

    def rectified(self, inputs: Tensor) -> Tensor:
        return self.plain(inputs).relu_()

    def rectified_sum(self, inputs: Tensor, shortcut: Tensor) -> Tensor:
        """May overwrite `shortcut`."""
        return self.plain(inputs).add_(shortcut).relu_()


class _PackedConvolution(_Convolution):
    """Calls the operators that torch.compile would emit, which itself would need a C++ compiler.

    Two of the three take a float32 bias beside bfloat16 weights, which cuts the worst error to a third.
    """

    def plain(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise(
            *self._operands(inputs, self._exact_bias), "none", [], ""
        )

    def rectified(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise(
            *self._operands(inputs, self._exact_bias), "relu", [], ""
        )

    def rectified_sum(self, inputs: Tensor, shortcut: Tensor) -> Tensor:
        fused = torch.ops.mkldnn._convolution_pointwise_.binary
        return fused(shortcut, *self._operands(inputs, self._bias), "add", 1.0, "relu", [], "")

    def _operands(self, inputs: Tensor, bias: Tensor) -> tuple[object, ...]:
        # The best layout depends on the size of the input, so packing waits for the first.
        if not self._weight.is_mkldnn:
            pack = torch.ops.mkldnn._reorder_convolution_weight
            self._weight = pack(self._weight, *self._geometry, inputs.shape)
        return inputs, self._weight, bias, *self._geometry


def _convolution(layer: Layer, device: torch.device, dtype: torch.dtype) -> _Convolution:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = dtype == torch.float32 or has_fast_bfloat16(device)
    kind = _PackedConvolution if on_x86 and native and torch.backends.mkldnn.is_available() else _Convolution
    return kind(layer, device, dtype)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def _max_pool(rectified: Tensor) -> Tensor:
    """Size 3, stride 2 and padding 1, one axis at a time. torch's own pool also finds indices, slowly."""
    # Floats that are not negative sort as their bits do, and integers compare without a check for NaN.
    bits = rectified.view(torch.int16 if rectified.dtype == torch.bfloat16 else torch.int32)
    for axis in range(2, bits.ndim):
        even, odd = bits.movedim(axis, 0)[::2], bits.movedim(axis, 0)[1::2]
        pooled = even.clone()
        pooled[: len(odd)].clamp_(min=odd)
        pooled[1:].clamp_(min=odd[: len(even) - 1])
        bits = pooled.movedim(0, axis)
    return _channels_last(bits.view(rectified.dtype))
