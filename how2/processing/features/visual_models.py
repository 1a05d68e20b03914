"""Load a visual model by its name, on the runtime that suits it. Only those that need torch import it."""

from pathlib import Path
from typing import TYPE_CHECKING

from how2.common.hub import fetch_model
from how2.common.neural import choose_device, load_pretrained
from how2.processing.features.visual import RESNET, WINDOW_FRAMES, XCLIP, Encoder

if TYPE_CHECKING:
    import torch

    from how2.processing.features.visual_encoders import VisualModel

_XCLIP_FILES = (
    *("config.json", "model.safetensors", "preprocessor_config.json"),
    *("tokenizer.json", "tokenizer_config.json"),
)
_XCLIP_REVISION = "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963"


def open_encoder(
    name: str, weights: str | None, frames_per_window: int, precision: str, device: str, threads: int
) -> Encoder:
    """Return a model from the hub, from a folder or from the ResNeXt's `weights`, ready for any video."""
    if name == RESNET and precision != "bf16" and (device == "cpu" or choose_device(device).type == "cpu"):
        from how2.processing.features.resnet50 import OnnxResNet

        return OnnxResNet(frames_per_window, threads)
    import torch

    from how2.processing.features.resnext import load_resnext
    from how2.processing.features.visual_encoders import TorchEncoder

    # torch takes its threads from the worker's environment, and a user's own process keeps its own.
    chosen = choose_device(device)
    model = load_resnext(Path(weights), chosen) if weights else load_with_transformers(name, chosen)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    return TorchEncoder(model, WINDOW_FRAMES if weights else frames_per_window, chosen, dtype)


def load_with_transformers(name: str, device: "torch.device") -> "VisualModel":
    """Return an image or video model from the hub or a folder, for torch."""
    from transformers import AutoConfig

    from how2.processing.features import resnet50
    from how2.processing.features.image_models import load_image_model
    from how2.processing.features.video_models import clip_frames, load_video_model

    if name == RESNET:
        # It is shown the same pixels as on ONNX Runtime, so that one corpus can be made on both.
        model = load_image_model(str(resnet50.fetch_resnet50()), device)
        return model._replace(short_side=resnet50.SHORT_SIDE, transform=resnet50.transform)
    if name == XCLIP:
        name = str(fetch_model(name, _XCLIP_FILES, _XCLIP_REVISION))
    config = load_pretrained(AutoConfig, name)
    frames = clip_frames(config)
    return load_video_model(name, config, frames, device) if frames else load_image_model(name, device)
