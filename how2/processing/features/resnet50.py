"""Load the default model straight from its weights, as transformers takes each worker seconds to import."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import nn

from how2.common.neural import loading
from how2.processing.features.fused_resnet import EXACT_PARTS, FusedResNet, Layer, Residual
from how2.processing.features.visual import RESNET

SHORT_SIDE, _SIDE = 256, 224
# ImageNet's, for red, green and blue from 0 to 255.
_MEAN, _DEVIATION = (255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])).astype(np.float32)
_BLOCKS_PER_STAGE = (3, 4, 6, 3)


def transform(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the model's input, (3, 224, 224): the normalised centre of RGB pixels, (height, width, 3)."""
    top, left = ((length - _SIDE) // 2 for length in pixels.shape[:2])
    return np.moveaxis((pixels[top : top + _SIDE, left : left + _SIDE] - _MEAN) / _DEVIATION, -1, 0)


def load_resnet50(device: torch.device) -> Callable[[torch.dtype], FusedResNet]:
    """Return a function that builds the model in a given dtype."""
    with loading(RESNET) as offline:
        weights = load_file(hf_hub_download(RESNET, "model.safetensors", local_files_only=offline))

    def layer(name: str, stride: int = 1) -> Layer:
        outputs, inputs, side, _ = weights[f"resnet.{name}.convolution.weight"].shape
        modules = {
            "convolution": nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False, device="meta"),
            "normalization": nn.BatchNorm2d(outputs, device="meta").eval(),
        }
        for part, module in modules.items():
            module.load_state_dict(
                {key: weights[f"resnet.{name}.{part}.{key}"] for key in module.state_dict()}, assign=True
            )
        return modules["convolution"].eval(), modules["normalization"]

    def block(stage: int, number: int) -> Residual:
        name, stride = f"encoder.stages.{stage}.layers.{number}", 2 if stage and not number else 1
        branch = [layer(f"{name}.layer.0"), layer(f"{name}.layer.1", stride), layer(f"{name}.layer.2")]
        return Residual(branch, None if number else layer(f"{name}.shortcut", stride))

    blocks = [
        block(stage, number) for stage, count in enumerate(_BLOCKS_PER_STAGE) for number in range(count)
    ]
    return partial(FusedResNet, layer("embedder.embedder", 2), blocks, device, exact=EXACT_PARTS)
