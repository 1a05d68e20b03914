"""Any transformers image model as a function from normalised images to one vector each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from how2.common.errors import How2Error
from how2.common.neural import first_sentence, load_partial_model, quiet
from how2.processing.features.fused_resnet import FusedResNet, Layer, Residual
from how2.processing.features.precision import Network


def load_image_model(
    name: str, shape: tuple[int, int], device: torch.device
) -> Callable[[torch.dtype], Network]:
    """A function that gives the model at a precision."""
    from transformers import AutoModel

    # Classifiers are often saved without the pooler and mask token of their base model.
    model, absent = load_partial_model(AutoModel, name, unused=("pooler.", "mask_token"))
    if model.config.model_type == "resnet" and model.config.hidden_act == "relu":
        return partial(_fuse, model, device)
    # A model of both images and text, such as CLIP, has a tower for each.
    tower = getattr(model, "vision_model", model).to(device)
    build = partial(_Backbone, tower, not any("pooler." in key for key in absent))
    image = torch.linspace(-1, 1, 3 * shape[0] * shape[1], device=device).view(1, 3, *shape)
    _check_usable(name, build(torch.float32), image)
    return build


class _Backbone:
    def __init__(self, model: nn.Module, has_pooler: bool, dtype: torch.dtype) -> None:
        self._model = model
        self._has_pooler = has_pooler
        self._has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
        self._halved = dtype == torch.bfloat16

    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self._halved):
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
    # Nearly all of bfloat16's error would arise in the stem and the first block, a twelfth of the work.
    return FusedResNet(layer(model.embedder.embedder), blocks, device, dtype, exact=2)
