"""A faster forward pass for residual networks, 2D or 3D, in channels-last memory and float32 or bfloat16."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# A convolution and the batch norm that follows it.
Layer = tuple[Any, Any]
# A function from a batch of preprocessed inputs to one vector each.
Network = Callable[[Tensor], Tensor]

# Nearly all of bfloat16's error in a 2D ResNet would arise in the stem and the first block, a twelfth of it.
EXACT_PARTS = 2


class Residual(NamedTuple):
    """A block that computes ReLU(branch + shortcut), with ReLU between the layers of the branch."""

    branch: Sequence[Layer]
    shortcut: Layer | None


class FusedResNet:
    """A stem, ReLU, max pooling of size 3 and stride 2, residual blocks and a global average.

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
        self._stem = _fuse(stem, device, self._dtype)
        self._blocks = [_Block(block, device, each) for block, each in zip(blocks, dtypes, strict=True)]

    def __call__(self, inputs: Tensor) -> Tensor:
        channels_last = inputs.to(self._dtype).movedim(1, -1).contiguous().movedim(-1, 1)
        max_pool = nn.functional.max_pool3d if inputs.ndim == 5 else nn.functional.max_pool2d
        hidden = max_pool(self._stem(channels_last), 3, 2, 1).relu_()
        for block in self._blocks:
            hidden = block(hidden)
        return hidden.float().flatten(2).mean(dim=2)


class _Block:
    def __init__(self, residual: Residual, device: torch.device, dtype: torch.dtype) -> None:
        self._dtype = dtype
        *self._layers, self._last = (_fuse(layer, device, dtype) for layer in residual.branch)
        self._shortcut = _fuse(residual.shortcut, device, dtype) if residual.shortcut else nn.Identity()

    def __call__(self, inputs: Tensor) -> Tensor:
        hidden = inputs = inputs.to(self._dtype)
        for layer in self._layers:
            hidden = layer(hidden).relu_()
        return self._last(hidden).add_(self._shortcut(inputs)).relu_()


def _fuse(layer: Layer, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Return a copy of the layer as one module. In float32, its batch norm is folded into the convolution."""
    convolution, norm = deepcopy(layer)
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and max(convolution.kernel_size) == 1:
        # Dilation does nothing to a kernel of size 1, but makes torch use oneDNN with one thread as it does
        # with several. The output then does not depend on the number of threads.
        convolution.dilation = (2,) * len(convolution.kernel_size)
    if dtype == torch.float32:
        module = fuse_conv_bn_eval(convolution, norm)
    else:
        # Folding would round the bias to bfloat16, which makes the worst error several times larger.
        module = nn.Sequential(convolution.to(dtype), norm)
    layout = torch.channels_last_3d if isinstance(convolution, nn.Conv3d) else torch.channels_last
    return module.to(device, memory_format=layout).requires_grad_(False)
