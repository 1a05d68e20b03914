"""The 3D ResNeXt-101 of Hara, Kataoka and Satoh (2018), whose pooled output is How2's action feature."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from how2.common.errors import How2Error, first_sentence
from how2.common.hub import quiet
from how2.processing.features.fused_resnet import BATCH_NORM_KEYS, FusedResNet, Layer, Residual, make_layer
from how2.processing.features.visual import Floats, Pixels, centre_square
from how2.processing.features.visual_encoders import VisualModel

_SIDE = 112
# Kinetics' mean, for red, green and blue from 0 to 255.
_MEAN = np.array([114.7748, 107.7354, 99.4750], np.float32)
_BLOCKS_PER_STAGE = (3, 4, 23, 3)
_CARDINALITY = 32


def load_resnext(path: Path, device: torch.device) -> VisualModel:
    """Return the model with the weights of `resnext-101-kinetics.pth`, and refuse any other tensors."""
    tensors = _read_tensors(path)
    refusal = f"{path} is not the Kinetics-400 ResNeXt-101 (resnext-101-kinetics.pth)"

    def take(expected: dict[str, tuple[int, ...]]) -> dict[str, Tensor]:
        for key, shape in expected.items():
            if key not in tensors:
                raise How2Error(f"{refusal}: it lacks {key}.")
            if tensors[key].shape != shape:
                raise How2Error(f"{refusal}: {key} has shape {tuple(tensors[key].shape)}, not {shape}.")
            if not tensors[key].isfinite().all():
                raise How2Error(f"{refusal}: {key} holds values that are not finite.")
        return {key: tensors.pop(key).float() for key in expected}

    def layer(conv: str, inputs: int, outputs: int, side: int, stride: Any = 1, groups: int = 1) -> Layer:
        norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
        found = take({f"{conv}.weight": (outputs, inputs // groups, side, side, side)})
        found |= take({f"{norm}.{key}": (outputs,) for key in BATCH_NORM_KEYS})
        return make_layer(found, conv, norm, stride, groups)

    stem, blocks, inputs = layer("conv1", 3, 64, 7, (1, 2, 2)), [], 64
    for stage, count in enumerate(_BLOCKS_PER_STAGE):
        width = 128 * 2**stage
        for number in range(count):
            key, stride = f"layer{stage + 1}.{number}", 2 if stage and not number else 1
            branch = [
                layer(f"{key}.conv1", inputs, width, 1),
                layer(f"{key}.conv2", width, width, 3, stride, _CARDINALITY),
                layer(f"{key}.conv3", width, 2 * width, 1),
            ]
            shortcut = None if number else layer(f"{key}.downsample.0", inputs, 2 * width, 1, stride)
            blocks.append(Residual(branch, shortcut))
            inputs = 2 * width
    # The classifier is never run, but shows what the checkpoint was trained on.
    take({"fc.weight": (400, inputs), "fc.bias": (400,)})
    if extra := [key for key in tensors if not key.endswith("num_batches_tracked")]:
        raise How2Error(f"{refusal}: it also holds {extra[0]}.")
    return VisualModel(_SIDE, _transform, partial(FusedResNet, stem, blocks, device), takes_clips=True)


def _transform(pixels: Pixels) -> Floats:
    return np.moveaxis(centre_square(pixels).astype(np.float32) - _MEAN, -1, 0)


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        with quiet():
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise How2Error(
            f"{path} is not a PyTorch checkpoint of tensors and plain values, so it was not loaded. "
            "If it was downloaded, check that it is not a web page."
        ) from error
    # What torch raises for a damaged file depends on where the damage lies.
    except Exception as error:
        raise How2Error(
            f"Cannot read the checkpoint {path}. Is it complete? {first_sentence(error)}"
        ) from error
    tensors = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, dict) else None
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise How2Error(f"{path} holds no model weights.")
    # The authors saved the model inside a DataParallel wrapper.
    return {str(key).removeprefix("module."): value for key, value in tensors.items()}
