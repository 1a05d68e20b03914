"""The kinds of visual model, each placed on a device and run in float32 or bfloat16."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from how2.common.errors import How2Error
from how2.common.neural import choose_device, has_fast_bfloat16
from how2.processing.features import resnet50, resnext
from how2.processing.features.fused_resnet import FusedResNet, Network
from how2.processing.features.visual import RESNET, WINDOW_FRAMES, VisualOptions
from how2.processing.media.frames import Frame

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

# On a CPU, a larger batch falls out of the cache and runs slower.
_CLIPS_PER_BATCH = {"cpu": 2, "cuda": 16}
_IMAGES_PER_BATCH = {"cpu": 8, "cuda": 64}
# This aims at 0.999 on video, whose worst frames have up to ten times the error of the test cards.
_LEAST_COSINE = 0.9999
_TRIAL_WINDOWS = 3


class _TorchEncoder(ABC):
    device: torch.device
    network: Network
    frames_per_window: int
    windows_per_batch: int
    # FFmpeg scales each frame to this many pixels as it converts it to RGB, which saves a full-size copy.
    short_side: int

    @abstractmethod
    def _transform(self, pixels: Pixels) -> Floats:
        """Return the model's input, (3, height, width), for RGB pixels of shape (height, width, 3)."""

    @abstractmethod
    def _arrange(self, images: Tensor) -> Tensor:
        """Return images of shape (windows, frames, 3, height, width) in the shape that the network takes."""

    def preprocess(self, frame: Frame) -> Floats:
        """Return the frame as the model's input, (3, height, width)."""
        return self._transform(frame.rgb(self.short_side))

    def encode(self, images: Floats) -> Floats:
        """Return vectors, (windows, dimensions), for images of shape (windows, frames, 3, height, width)."""
        with self._computing(), torch.inference_mode():
            vectors = self.network(self._arrange(torch.from_numpy(images).to(self.device)))
            # An image model gives a vector for each frame of a window.
            return vectors.unflatten(0, (len(images), -1)).mean(dim=1).cpu().numpy()

    def _build(self, build: Callable[[torch.dtype], Network], precision: str) -> None:
        def trial() -> Tensor:
            batch = (min(self.windows_per_batch, _TRIAL_WINDOWS), self.frames_per_window)
            cards = np.stack([self._transform(card) for card in _test_cards(self.short_side)])
            images = torch.from_numpy(cards[np.arange(batch[0] * batch[1]) % len(cards)])
            return self._arrange(images.unflatten(0, batch).to(self.device))

        with self._computing():
            self.network = at_precision(build, precision, self.device, trial)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        try:
            # Left alone, cuDNN picks kernels that vary from run to run, and rounds float32 to TF32.
            with torch.backends.cudnn.flags(
                enabled=True, benchmark=False, deterministic=True, allow_tf32=False
            ):
                yield
        except torch.OutOfMemoryError as error:
            raise How2Error(
                f"{self.device} is out of memory. Run fewer jobs (-j), or use the CPU."
            ) from error


class ActionEncoder(_TorchEncoder):
    """The paper's ResNeXt, which sees all 16 frames at once."""

    frames_per_window = WINDOW_FRAMES
    short_side = resnext.SIDE

    def __init__(self, options: VisualOptions, weights: Path) -> None:
        self.device = choose_device(options.device)
        self.windows_per_batch = _CLIPS_PER_BATCH[self.device.type]
        model = resnext.load_resnext(weights)
        blocks = [block.layers() for block in model.blocks()]
        self._build(partial(FusedResNet, (model.conv1, model.bn1), blocks, self.device), options.precision)

    def _transform(self, pixels: Pixels) -> Floats:
        return np.moveaxis(
            _centre_square(pixels).astype(np.float32) - np.array(resnext.MEAN, np.float32), -1, 0
        )

    def _arrange(self, images: Tensor) -> Tensor:
        return images.transpose(1, 2)


class _ImageEncoder(_TorchEncoder):
    """An image model, averaged over some frames of each window."""

    def __init__(self, options: VisualOptions) -> None:
        self.device = choose_device(options.device)
        self.frames_per_window = options.frames_per_window
        self.windows_per_batch = max(1, _IMAGES_PER_BATCH[self.device.type] // options.frames_per_window)

    def _arrange(self, images: Tensor) -> Tensor:
        return images.flatten(0, 1)


class ResNetEncoder(_ImageEncoder):
    """The default model."""

    short_side = resnet50.SHORT_SIDE

    def __init__(self, options: VisualOptions) -> None:
        super().__init__(options)
        self._build(resnet50.load_resnet50(self.device), options.precision)

    def _transform(self, pixels: Pixels) -> Floats:
        return resnet50.transform(pixels)


class TransformersEncoder(_ImageEncoder):
    """Any other image model, with its own image processor."""

    def __init__(self, options: VisualOptions) -> None:
        from how2.processing.features.image_models import load_image_model, load_image_processor, resized_side

        super().__init__(options)
        self._processor = load_image_processor(options.model)
        self.short_side = resized_side(self._processor)
        card = _test_cards(self.short_side)[-1]
        example = self._process(card)
        # Where a processor keeps the aspect ratio, frames are cropped so that a batch has one shape.
        self._crops = self._process(np.hstack([card, card])).shape != example.shape
        self._build(load_image_model(options.model, example, self.device), options.precision)

    def _process(self, pixels: Pixels) -> Floats:
        return np.asarray(self._processor(pixels)["pixel_values"][0], np.float32)

    def _transform(self, pixels: Pixels) -> Floats:
        return self._process(_centre_square(pixels) if self._crops else pixels)


def load_encoder(options: VisualOptions, threads: int) -> _TorchEncoder:
    """Return the encoder that the options name, and set torch's number of threads for the whole process."""
    torch.set_num_threads(threads)
    if options.weights:
        return ActionEncoder(options, Path(options.weights))
    return ResNetEncoder(options) if options.model == RESNET else TransformersEncoder(options)


def at_precision(
    build: Callable[[torch.dtype], Network], precision: str, device: torch.device, trial: Callable[[], Tensor]
) -> Network:
    """Return the network in `fp32` or `bf16`, as `build` makes it.

    `auto` is bfloat16 if the hardware has it and the two agree on the input that `trial` returns.
    """
    if precision == "bf16":
        return build(torch.bfloat16)
    exact = build(torch.float32)
    if precision == "fp32" or not has_fast_bfloat16(device):
        return exact
    rounded = build(torch.bfloat16)
    with torch.inference_mode():
        inputs = trial()
        agreement = torch.cosine_similarity(rounded(inputs), exact(inputs)).min()
    return rounded if agreement >= _LEAST_COSINE else exact


def _test_cards(side: int) -> Pixels:
    """Return colour bars, print on a slide and mottled tiles. Flat graphics suffer most from rounding."""
    rows, columns = np.mgrid[:side, :side]
    bars = 255 * (columns[..., None] * 8 // side >> np.arange(3) & 1)
    slide = np.dstack([np.where((rows // 6 % 4 == 0) & (columns // 5 % 7 > 1), 30, 235)] * 3)
    random = np.random.RandomState(0)
    tiles = random.randint(200, size=(side, side, 3))[rows // 16, columns // 16]
    return np.stack([bars, slide, tiles + random.randint(50, size=tiles.shape)]).astype(np.uint8)


def _centre_square(pixels: Pixels) -> Pixels:
    side = min(pixels.shape[:2])
    # The ResNeXt's authors round an odd margin, which moves the crop of a 16:9 frame by a pixel.
    top, left = (round((length - side) / 2) for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]
