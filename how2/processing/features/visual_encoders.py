"""Run a visual model on a device with torch, in float32 or bfloat16."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from how2.common.errors import How2Error, first_sentence
from how2.common.hub import quiet
from how2.processing.features.visual import ClipSampling, Floats, Pixels
from how2.processing.media.frames import Frame

# A function from a batch of preprocessed inputs to one vector each.
Forward = Callable[[Tensor], Tensor]

# On a CPU, a larger batch falls out of the cache and runs slower.
_CLIPS_PER_BATCH = {"cpu": 2, "cuda": 16}
_IMAGES_PER_BATCH = {"cpu": 8, "cuda": 64}


class VisualModel(NamedTuple):
    """A pretrained network and its preprocessing."""

    # FFmpeg scales each frame to this many pixels as it converts it to RGB, which saves a full-size copy.
    short_side: int
    # From RGB pixels, (height, width, 3), to the network's input, (3, height, width).
    transform: Callable[[Pixels], Floats]
    build: Callable[[torch.dtype], Forward]
    # Whether it takes clips, (batch, frames, 3, height, width), and not images, (batch, 3, height, width).
    takes_clips: bool = False
    # For a video model that has windows of its own.
    sampling: ClipSampling | None = None
    # For a model with a text tower: from a text to its vector in the space of the pictures'.
    encode_text: Callable[[str], Floats] | None = None


class TorchEncoder:
    """An `Encoder` for a `VisualModel`. An image model is averaged over each window's frames."""

    def __init__(self, model: VisualModel, frames: int, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device = model, device
        self.sampling, self.encode_text = model.sampling, model.encode_text
        self.frames_per_window = model.sampling.frames if model.sampling else frames
        images = _IMAGES_PER_BATCH[device.type]
        self.windows_per_batch = (
            _CLIPS_PER_BATCH[device.type] if model.takes_clips else max(1, images // frames)
        )
        with self._computing():
            self.network = model.build(dtype)

    def preprocess(self, frame: Frame) -> Floats:
        """Return the frame as the model's input, (3, height, width)."""
        return self.model.transform(frame.rgb(self.model.short_side))

    def encode(self, images: Floats) -> Floats:
        """Return vectors, (windows, dimensions), for images of shape (windows, frames, 3, height, width)."""
        with self._computing(), torch.inference_mode():
            return self.network(self._input(images)).unflatten(0, (len(images), -1)).mean(dim=1).cpu().numpy()

    def _input(self, images: Floats) -> Tensor:
        windows = torch.from_numpy(images).to(self.device)
        return windows if self.model.takes_clips else windows.flatten(0, 1)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        try:
            # Left alone, cuDNN picks kernels that vary from run to run, and rounds float32 to TF32.
            with torch.backends.cudnn.flags(True, benchmark=False, deterministic=True, allow_tf32=False):
                yield
        except torch.OutOfMemoryError as error:
            raise How2Error(
                f"{self.device} is out of memory. Run fewer jobs (-j), or use the CPU."
            ) from error


def autocast(network: Forward, dtype: torch.dtype) -> Forward:
    """Return a float32 network as one that computes in `dtype`, and still gives float32."""

    def forward(inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return network(inputs).float()

    return forward


def pooled_output(model: nn.Module, has_pooler: bool, inputs: Tensor) -> Tensor:
    """Return a transformers model's pooled output, or else its class token or the mean of its last layer."""
    output = model(inputs)
    if has_pooler and output.get("pooler_output") is not None:
        return output.pooler_output.flatten(1)
    hidden = output.last_hidden_state.float()
    if hidden.ndim == 4:
        return hidden.mean(dim=(2, 3))
    has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
    return hidden[:, 0] if has_class_token else hidden.mean(dim=1)


def check_usable(name: str, network: Forward, example: Tensor, what: str) -> None:
    """Refuse a model that does not always give the same vector for an example, which `what` describes."""
    try:
        with quiet(), torch.inference_mode():
            first, second = network(example), network(example)
    # Each architecture has its own way to refuse an input.
    except Exception as error:
        raise How2Error(
            f"The model {name} cannot turn {what} into a vector: {first_sentence(error)}"
        ) from error
    if not torch.allclose(first, second, atol=1e-4):
        raise How2Error(f"The model {name} gives another vector each time it sees {what}. Choose another.")
