"""Small videos and image models for the visual tests."""

import json
from fractions import Fraction

import av
import numpy as np
import torch
import transformers

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
PROCESSOR = {"image_processor_type": "ViTImageProcessor", "size": 32, **IMAGENET}
TRANSFORMER = {
    "hidden_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "image_size": 32,
    "patch_size": 8,
}


def noise(count, height=32, width=32):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)


def write_video(path, frames, times=None):
    """RGB frames stored without loss, by default at 25 a second."""
    tick = Fraction(1, 1000)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, time_base=tick, pix_fmt="bgr0")
        stream.height, stream.width = frames.shape[1:3]
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = 40 * number if times is None else round(times[number] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def save_model(folder, kind, config, **preprocessing):
    """A model with seeded random weights and batch statistics, in a folder as the hub would hold it."""
    torch.manual_seed(0)
    model = kind(config).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.uniform_(-0.2, 0.2)
            module.running_var.uniform_(0.5, 1.5)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR | preprocessing))
    return model


def save_resnet(folder, layer_type="bottleneck", **preprocessing):
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[2, 2], layer_type=layer_type
    )
    return save_model(folder, transformers.ResNetForImageClassification, config, **preprocessing).resnet


def normalised(frames):
    scaled = (frames / 255 - IMAGENET["image_mean"]) / IMAGENET["image_std"]
    return torch.from_numpy(scaled).float().movedim(-1, 1)


def cosines(first, second):
    return (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
