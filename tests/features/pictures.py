"""Small videos and image models for the visual tests."""

import json
import string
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
TEXT_TOWER = TRANSFORMER | {"vocab_size": 55, "bos_token_id": 53, "eos_token_id": 54}


def noise(count, height=32, width=32):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)


def panning(count, seed=0, speed=1):
    """Frames of a camera that moves across coloured tiles, by `speed` pixels a frame."""
    tiles = np.random.default_rng(seed).integers(0, 256, (4, 64, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    return np.stack([tiles[:, speed * number :][:, :96] for number in range(count)])


class FrameNumbers:
    """An encoder whose vector lists the frames that it was shown, in a video made by `counting`."""

    windows_per_batch, sampling = 2, None

    def __init__(self, frames_per_window=16):
        self.frames_per_window = frames_per_window

    def preprocess(self, frame):
        return frame.rgb()

    def encode(self, pixels):
        return pixels[:, :, 0, 0, 0].astype(np.float32)


def counting(folder, count, times=None):
    frames = np.arange(count, dtype=np.uint8).repeat(16 * 16 * 3).reshape(count, 16, 16, 3)
    return write_video(folder / "counting.mkv", frames, times)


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


def save_tokenizer(folder):
    """One that has a token for each letter."""
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = [*letters, "?", "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[], unk_token="?").save_pretrained(folder)


def save_xclip(folder):
    integration = {"mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
    vision = TRANSFORMER | integration | {"num_frames": 4}
    config = transformers.XCLIPConfig(text_config=TEXT_TOWER, vision_config=vision, projection_dim=16)
    model = save_model(folder, transformers.XCLIPModel, config)
    save_tokenizer(folder)
    return model


def normalised(frames):
    scaled = (frames / 255 - IMAGENET["image_mean"]) / IMAGENET["image_std"]
    return torch.from_numpy(scaled).float().movedim(-1, 1)


def cosines(first, second):
    return (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
