"""Load a transformers video model, such as X-CLIP, VideoMAE or ViViT, to give one vector per clip."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoModelForVideoClassification, ImageProcessingMixin

from how2.common.errors import How2Error
from how2.common.hub import loading
from how2.common.neural import load_model
from how2.processing.features.text_tower import embedding, load_text_tower
from how2.processing.features.visual import ClipSampling, Floats, Pixels, centre_crop
from how2.processing.features.visual_encoders import VisualModel, autocast, check_usable, pooled_output

# A checkpoint does not record how its clips were sampled, so these come from each architecture's paper.
# Some take frames at a fixed rate, here in frames a second.
_FRAME_RATES = {"videomae": 30 / 4, "vivit": 30 / 2, "vjepa2": 4.0}
# The others spread their frames over a clip of this many seconds, or over one of Kinetics, as X-CLIP does.
_CLIP_SECONDS = {"timesformer": 8 * 32 / 30}
_KINETICS_CLIP_SECONDS = 10.0
_PREPROCESSING_FILES = ("video_preprocessor_config.json", "preprocessor_config.json")


def clip_frames(config: Any) -> int | None:
    """Return the number of frames that a model takes at once, or None if it is no video model."""
    return getattr(getattr(config, "vision_config", config), "num_frames", None)


def load_video_model(name: str, config: Any, frames: int, device: torch.device) -> VisualModel:
    """Return a model from the hub or a folder, or raise How2Error if it gives no vector for a clip."""
    kind, preprocessing = config.model_type, _Preprocessing(name)
    if any(each.endswith("ForVideoClassification") for each in config.architectures or ()):
        model, _ = load_model(AutoModelForVideoClassification, name)
        # The vector is what the classifier would be given.
        model.classifier = nn.Identity()
        network = partial(_classifier_input, model)
    else:
        model, missing = load_model(AutoModel, name, ("pooler.",))
        if kind == "xclip":
            network = partial(_xclip_features, model, frames)
        elif hasattr(model, "get_video_features"):
            network = partial(_video_features, model)
        else:
            network = partial(pooled_output, model, not missing)
    model.to(device)
    rate = _FRAME_RATES.get(kind) or frames / _CLIP_SECONDS.get(kind, _KINETICS_CLIP_SECONDS)
    sampling = ClipSampling(frames, rate, takes_fewer=kind == "xclip")
    clip = torch.zeros(1, 1 if sampling.takes_fewer else frames, 3, *preprocessing.crop, device=device)
    check_usable(name, network, clip, "a clip")
    return VisualModel(
        preprocessing.side,
        preprocessing,
        partial(autocast, network),
        takes_clips=True,
        sampling=sampling,
        encode_text=load_text_tower(name, model, device),
    )


class _Preprocessing:
    """The crop and normalisation that a model's files give. Its video processor would need torchvision."""

    def __init__(self, name: str) -> None:
        found: dict[str, Any] = {}
        with loading(name) as offline:
            for file in _PREPROCESSING_FILES:
                with suppress(OSError):
                    options = {"image_processor_filename": file, "local_files_only": offline}
                    found = found or ImageProcessingMixin.get_image_processor_dict(name, **options)[0]
        if "size" not in found:
            raise How2Error(f"{name} cannot be given frames: it has no readable preprocessor_config.json.")
        size = _height_and_width(found["size"])
        crops = found.get("do_center_crop", True) and found.get("crop_size")
        self.crop = _height_and_width(found["crop_size"]) if crops else size
        self.side = max(*size, *self.crop)
        normalises = found.get("do_normalize", True)
        mean, deviation = (
            (found.get(key, 0.5) for key in ("image_mean", "image_std")) if normalises else (0, 1)
        )
        scale = found.get("rescale_factor", 1 / 255) if found.get("do_rescale", True) else 1
        # ViViT's `offset` subtracts 1 after rescaling.
        self._mean = (np.add(mean, bool(found.get("offset"))) / scale).astype(np.float32)
        self._deviation = np.divide(deviation, scale).astype(np.float32)

    def __call__(self, pixels: Pixels) -> Floats:
        return np.moveaxis((centre_crop(pixels, *self.crop) - self._mean) / self._deviation, -1, 0)


def _height_and_width(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    return size.get("height") or size["shortest_edge"], size.get("width") or size["shortest_edge"]


def _classifier_input(model: Any, clips: Tensor) -> Tensor:
    return model(clips).logits.flatten(1)


def _video_features(model: Any, clips: Tensor) -> Tensor:
    return embedding(model.get_video_features(clips))


def _xclip_features(model: Any, frames: int, clips: Tensor) -> Tensor:
    """Return what `get_video_features` gives for the clips with each frame repeated to make up `frames`.

    Attention across frames is the same with and without the repeats, so only the last layer is given them.
    """
    batch, given = clips.shape[:2]
    for layer in model.vision_model.encoder.layers:
        layer.num_frames = given
    per_frame = model.visual_projection(model.vision_model(clips.flatten(0, 1)).pooler_output)
    return model.mit(per_frame.view(batch, given, -1).repeat_interleave(frames // given, dim=1)).pooler_output
