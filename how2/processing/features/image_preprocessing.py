"""The resizing and scaling that an image model asks for in its preprocessor_config.json.

transformers' own image processors would need Pillow or torchvision, and a full-size RGB copy of each frame.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from how2.common.errors import How2Error
from how2.common.neural import loading
from how2.processing.features.frame_windows import Pixels, centre_crop
from how2.processing.media.frames import Frame

_FILE = "preprocessor_config.json"
# From this size up, the processors that have a `crop_pct` ignore it and resize to a square.
_UNCROPPED_FROM = 384

Shape = tuple[int, int]


class _Size(msgspec.Struct):
    shortest_edge: int | None = None
    height: int | None = None
    width: int | None = None


class _Settings(msgspec.Struct):
    size: int | _Size = 224
    crop_size: int | _Size | None = None
    crop_pct: float | None = None
    do_center_crop: bool | None = True
    do_rescale: bool | None = True
    rescale_factor: float = 1 / 255
    do_normalize: bool | None = True
    do_flip_channel_order: bool | None = False
    image_mean: float | list[float] | None = None
    image_std: float | list[float] | None = None


@dataclass(frozen=True)
class Preprocessing:
    # The short side, or the height and width if the aspect ratio is not kept.
    resize: int | Shape
    crop: Shape
    # Per channel, on the scale of 0 to 255.
    mean: Tensor
    deviation: Tensor
    bgr: bool

    def picture(self, frame: Frame) -> Pixels:
        if isinstance(self.resize, int):
            return centre_crop(frame.rgb(max(self.resize, *self.crop)), *self.crop)
        image = torch.from_numpy(frame.rgb(max(self.resize)).copy()).movedim(-1, 0)
        squeezed = interpolate(image[None], self.resize, mode="bilinear", antialias=True)[0]
        return centre_crop(squeezed.movedim(0, -1).numpy(), *self.crop)

    def normalise(self, pixels: Tensor) -> Tensor:
        """From images x height x width x RGB to the model's input, images x 3 x height x width."""
        scaled = pixels.float().sub_(self.mean.to(pixels.device)).div_(self.deviation.to(pixels.device))
        return (scaled.flip(-1) if self.bgr else scaled).movedim(-1, 1)


def load_preprocessing(name: str) -> Preprocessing:
    settings = _read_settings(name)
    resize, crop = _geometry(settings)
    scale = settings.rescale_factor if settings.do_rescale else 1.0
    mean, deviation = settings.image_mean, settings.image_std
    if not settings.do_normalize or mean is None or deviation is None:
        mean, deviation = 0.0, 1.0
    bgr = bool(settings.do_flip_channel_order)
    return Preprocessing(resize, crop, torch.tensor(mean) / scale, torch.tensor(deviation) / scale, bgr)


def _read_settings(name: str) -> _Settings:
    from transformers.utils.hub import cached_file

    with loading(name) as offline:

        def read(file: str) -> Any:
            return msgspec.json.decode(
                Path(str(cached_file(name, file, local_files_only=offline))).read_bytes()
            )

        # Read first, so that a model that is not to be had is reported as such.
        if timm := read("config.json").get("pretrained_cfg"):
            side = timm["input_size"][-1]
            resize = _Size(shortest_edge=int(side / timm.get("crop_pct", 1)))
            return _Settings(resize, side, image_mean=timm["mean"], image_std=timm["std"])
        with suppress(OSError):
            return msgspec.convert(read(_FILE), _Settings)
        # A model of both images and text may keep the settings for each in one file.
        with suppress(OSError, KeyError):
            return msgspec.convert(read("processor_config.json")["image_processor"], _Settings)
        raise How2Error(f"{name} has no {_FILE}, so it is not an image model in the transformers format.")


def _geometry(settings: _Settings) -> tuple[int | Shape, Shape]:
    size = _dimensions(settings.size)
    if settings.crop_pct and isinstance(size, int):
        return int(size / settings.crop_pct) if size < _UNCROPPED_FROM else _square(size), _square(size)
    if settings.crop_size and settings.do_center_crop:
        return size, _square(_dimensions(settings.crop_size))
    # A bare number without a crop means a square. A short side is cropped so that batches have one shape.
    return _square(size) if isinstance(settings.size, int) else size, _square(size)


def _dimensions(size: int | _Size) -> int | Shape:
    if isinstance(size, int):
        return size
    return (size.height, size.width) if size.height and size.width else size.shortest_edge or 224


def _square(size: int | Shape) -> Shape:
    return (size, size) if isinstance(size, int) else size
