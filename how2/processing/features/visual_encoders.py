"""The two kinds of visual model, placed on a device at a precision."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from how2.common.errors import How2Error
from how2.common.neural import choose_device
from how2.processing.features import resnext
from how2.processing.features.frame_windows import WINDOW_FRAMES, Pixels, centre_crop
from how2.processing.features.fused_resnet import FusedResNet, Residual
from how2.processing.features.image_models import load_image_model
from how2.processing.features.image_preprocessing import load_preprocessing
from how2.processing.features.precision import Network, at_precision, trial_cards
from how2.processing.features.visual import VisualOptions
from how2.processing.media.frames import Frame

# On a CPU, a larger batch falls out of the cache and runs slower.
_CLIPS_PER_BATCH = {"cpu": 2, "cuda": 16}
_IMAGES_PER_BATCH = {"cpu": 4, "cuda": 64}


class _TorchEncoder(ABC):
    device: torch.device
    network: Network
    frames_per_window: int
    windows_per_batch: int

    @abstractmethod
    def _inputs(self, pixels: Tensor) -> Tensor:
        """From windows x frames x height x width x RGB to what the network takes."""

    def encode(self, pixels: Pixels) -> NDArray[np.float32]:
        with self._computing(), torch.inference_mode():
            vectors = self.network(self._inputs(torch.from_numpy(pixels).to(self.device)))
            # An image model gives a vector for each frame of a window.
            return vectors.unflatten(0, (len(pixels), -1)).mean(dim=1).cpu().numpy()

    def _place(self, build: Callable[[torch.dtype], Network], precision: str, shape: tuple[int, int]) -> None:
        def trial() -> Tensor:
            batch = (self.windows_per_batch, self.frames_per_window)
            cards = torch.from_numpy(trial_cards(batch[0] * batch[1], *shape))
            return self._inputs(cards.unflatten(0, batch).to(self.device))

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

    def __init__(self, config: VisualOptions, weights: Path) -> None:
        self.device = choose_device(config.device)
        self.windows_per_batch = _CLIPS_PER_BATCH[self.device.type]
        model = resnext.load_resnext(weights)
        blocks = [_residual(block) for block in model.blocks()]
        build = partial(FusedResNet, (model.conv1, model.bn1), blocks, self.device)
        self._place(build, config.precision, (resnext.SIDE, resnext.SIDE))

    def picture(self, frame: Frame) -> Pixels:
        # The authors round an odd margin, which moves the crop of a 16:9 frame by a pixel.
        return centre_crop(frame.rgb(resnext.SIDE), resnext.SIDE, resnext.SIDE, rounding=round)

    def _inputs(self, pixels: Tensor) -> Tensor:
        return pixels.float().sub_(torch.tensor(resnext.MEAN, device=self.device)).movedim(-1, 1)


class ImageEncoder(_TorchEncoder):
    """An image model, averaged over some frames of each window."""

    def __init__(self, config: VisualOptions) -> None:
        self.device = choose_device(config.device)
        self.frames_per_window = config.frames_per_window
        self.windows_per_batch = max(1, _IMAGES_PER_BATCH[self.device.type] // config.frames_per_window)
        self.preprocessing = load_preprocessing(config.model)
        shape = self.preprocessing.crop
        self._place(load_image_model(config.model, shape, self.device), config.precision, shape)

    def picture(self, frame: Frame) -> Pixels:
        return self.preprocessing.picture(frame)

    def _inputs(self, pixels: Tensor) -> Tensor:
        return self.preprocessing.normalise(pixels.flatten(0, 1))


def load_encoder(config: VisualOptions, threads: int) -> ActionEncoder | ImageEncoder:
    torch.set_num_threads(threads)
    return ActionEncoder(config, Path(config.weights)) if config.weights else ImageEncoder(config)


def _residual(block: Any) -> Residual:
    branch = [(block.conv1, block.bn1), (block.conv2, block.bn2), (block.conv3, block.bn3)]
    return Residual(branch, tuple(block.downsample) or None)
