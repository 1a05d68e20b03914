"""Load any transformers image model, with its own image processor, to give one vector per image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from how2.common.errors import How2Error
from how2.common.neural import first_sentence, load_partial_model, load_pretrained, loading, quiet
from how2.processing.features.fused_resnet import EXACT_PARTS, FusedResNet, Layer, Network, Residual

_BILINEAR = 2  # This is Pillow's number for the filter.


def load_image_processor(name: str) -> Any:
    """Return a model's image processor, set to resize bilinearly with Pillow."""
    # This comes first, so that a model that cannot be found is reported as such.
    load_pretrained(AutoConfig, name)
    with loading(name) as offline:
        try:
            return AutoImageProcessor.from_pretrained(
                name, backend="pil", resample=_BILINEAR, local_files_only=offline, trust_remote_code=False
            )
        except OSError as error:
            raise How2Error(
                f"{name} has no readable preprocessor_config.json, "
                "so it is not an image model in the transformers format."
            ) from error


def resized_side(processor: Any) -> int:
    """Return the short side, in pixels, at which an image has all the detail that a processor keeps."""
    if timm := getattr(processor, "data_config", None):
        return int(timm["input_size"][-1] / timm["crop_pct"])
    size = getattr(processor, "size", None) or {}
    side = size.get("shortest_edge") or max(size.get("height") or 0, size.get("width") or 0) or 224
    return int(side / (getattr(processor, "crop_pct", None) or 1))


def load_image_model(
    name: str, example: NDArray[np.float32], device: torch.device
) -> Callable[[torch.dtype], Network]:
    """Return a function that builds the model in a given dtype. It is tried on one `example` input."""
    # Classifiers are often saved without the pooler and mask token of their base model.
    model, absent = load_partial_model(AutoModel, name, unused=("pooler.", "mask_token"))
    if model.config.model_type == "resnet" and model.config.hidden_act == "relu":
        return partial(_fuse, model, device)
    # A model of both images and text, such as CLIP, has a tower for each.
    tower = getattr(model, "vision_model", model).to(device)
    build = partial(_Backbone, tower, not any("pooler." in key for key in absent))
    _check_usable(name, build(torch.float32), torch.from_numpy(example)[None].to(device))
    return build


class _Backbone:
    def __init__(self, model: nn.Module, has_pooler: bool, dtype: torch.dtype) -> None:
        self._model = model
        self._has_pooler = has_pooler
        self._has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
        self._bfloat16 = dtype == torch.bfloat16

    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self._bfloat16):
            output = self._model(pixel_values=images)
        if self._has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.float().flatten(1)
        hidden = output.last_hidden_state.float()
        if hidden.ndim == 4:
            return hidden.mean(dim=(2, 3))
        return hidden[:, 0] if self._has_class_token else hidden.mean(dim=1)


def _check_usable(name: str, network: Network, image: Tensor) -> None:
    try:
        with quiet(), torch.inference_mode():
            first, second = network(image), network(image)
    # Each architecture has its own way to refuse an image.
    except Exception as error:
        raise How2Error(
            f"The model {name} cannot turn an image into a vector: {first_sentence(error)}"
        ) from error
    if not torch.allclose(first, second, atol=1e-4):
        raise How2Error(f"The model {name} gives another vector each time it sees an image. Choose another.")


def _fuse(model: Any, device: torch.device, dtype: torch.dtype) -> FusedResNet:
    def layer(module: Any) -> Layer:
        return module.convolution, module.normalization

    blocks = [
        Residual(
            [layer(module) for module in block.layer],
            None if isinstance(block.shortcut, nn.Identity) else layer(block.shortcut),
        )
        for stage in model.encoder.stages
        for block in stage.layers
    ]
    return FusedResNet(layer(model.embedder.embedder), blocks, device, dtype, exact=EXACT_PARTS)
