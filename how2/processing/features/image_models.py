"""Load any transformers image model, with its own image processor, to give one vector per image."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoImageProcessor, AutoModel

from how2.common.errors import How2Error
from how2.common.hub import loading
from how2.common.neural import load_model
from how2.processing.features.text_tower import embedding, has_text_tower, load_text_tower
from how2.processing.features.visual import Floats, Pixels, centre_square
from how2.processing.features.visual_encoders import (
    VisualModel,
    autocast,
    check_usable,
    pooled_output,
)

# Pillow's number for the filter.
_BILINEAR = 2


def load_image_model(name: str, device: torch.device) -> VisualModel:
    """Return a model from the hub or a folder, or raise How2Error if it gives no vector for an image."""
    processor = _load_processor(name)

    def process(pixels: Pixels) -> Floats:
        return np.asarray(processor(pixels)["pixel_values"][0], np.float32)

    side = resized_side(processor)
    card = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    # Where a processor keeps the aspect ratio, frames are cropped so that a batch has one shape.
    crops = process(np.hstack([card, card])).shape != process(card).shape
    transform = (lambda pixels: process(centre_square(pixels))) if crops else process
    # Classifiers are often saved without the pooler and mask token of their base model.
    model, missing = load_model(AutoModel, name, ("pooler.", "mask_token"))
    if has_text_tower(model) and hasattr(model, "get_image_features"):
        network = partial(_image_features, model.to(device))
    else:
        tower = getattr(model, "vision_model", model).to(device)
        network = partial(pooled_output, tower, not any("pooler." in key for key in missing))
    check_usable(name, network, torch.from_numpy(process(card))[None].to(device), "an image")
    encode_text = load_text_tower(name, model, device)
    return VisualModel(side, transform, partial(autocast, network), encode_text=encode_text)


def _load_processor(name: str) -> Any:
    with loading(name) as offline:
        try:
            return AutoImageProcessor.from_pretrained(
                name, backend="pil", resample=_BILINEAR, local_files_only=offline, trust_remote_code=False
            )
        except OSError as error:
            raise How2Error(
                f"{name} is not an image model: it has no readable preprocessor_config.json."
            ) from error


def resized_side(processor: Any) -> int:
    """Return the short side, in pixels, at which an image has all the detail that a processor keeps."""
    if timm := getattr(processor, "data_config", None):
        return int(timm["input_size"][-1] / timm["crop_pct"])
    size = getattr(processor, "size", None) or {}
    side = size.get("shortest_edge") or max(size.get("height") or 0, size.get("width") or 0) or 224
    return int(side / (getattr(processor, "crop_pct", None) or 1))


def _image_features(model: Any, images: Tensor) -> Tensor:
    return embedding(model.get_image_features(images))
