"""One vector for every 16 frames of a video. Importing this module imports no torch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from how2.common.errors import How2Error, Unusable, missing_extra
from how2.common.neural import check_model_folder
from how2.processing.features.frame_windows import Pixels, Window, split_windows
from how2.processing.media.frames import Frame, stream_frames

RESNEXT = "resnext101-kinetics"

_NO_WEIGHTS = (
    f"The visual model {RESNEXT} needs its authors' weights. Download resnext-101-kinetics.pth from the "
    "folder linked at https://github.com/kenshohara/video-classification-3d-cnn-pytorch, then run again "
    "with `--visual-weights FILE`."
)


class VisualOptions(Struct, frozen=True, kw_only=True):
    """Which visual model to load, and how. docs/settings.md explains each option."""

    model: str = "microsoft/resnet-50"
    weights: str | None = None
    frames_per_window: int = 1
    precision: str = "auto"
    device: str = "auto"


class Encoder(Protocol):
    """A model that turns windows of frames into vectors."""

    frames_per_window: int
    windows_per_batch: int

    def picture(self, frame: Frame) -> Pixels:
        """The frame at the model's size."""

    def encode(self, pixels: Pixels) -> NDArray[np.float32]:
        """From windows x frames x height x width x RGB to windows x width."""


class Extractor:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def extract(self, media: Path) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """A vector per window, and each window's start and end on a player's clock."""
        encoder = self.encoder
        windows = split_windows(stream_frames(media), encoder.frames_per_window, encoder.picture)
        # Unlike a list of arrays to be joined, a growing buffer never holds the result twice.
        vectors = bytearray()
        times: list[tuple[float, float]] = []
        for batch in _batches_read_ahead(windows, encoder.windows_per_batch):
            vectors += encoder.encode(np.stack([window.pixels for window in batch])).tobytes()
            times += ((window.start, window.end) for window in batch)
        if not times:
            raise Unusable("no_picture", f"{media} has no frame that can be decoded.")
        return np.frombuffer(vectors, np.float32).reshape(len(times), -1), np.array(times, np.float64)


def blocked(config: VisualOptions) -> str | None:
    """What the user must get before visual features can be made, if anything. Wrong settings raise."""
    lacks_extra = missing_extra("neural", "visual features")
    if config.model != RESNEXT:
        if config.weights is not None:
            raise How2Error(
                f"Visual weights are for the model {RESNEXT}, but the visual model is {config.model}. "
                f"Add `--visual-model {RESNEXT}`, or set `visual.weights` to null in a config file."
            )
        check_model_folder(config.model)
    elif config.weights is None:
        return " ".join(filter(None, [_NO_WEIGHTS, lacks_extra]))
    elif not Path(config.weights).is_file():
        raise How2Error(
            f"There is no file {config.weights}. The visual weights are resnext-101-kinetics.pth."
        )
    return lacks_extra


def load_extractor(config: VisualOptions, threads: int = 1) -> Extractor:
    """The configured model, ready for any number of videos. `threads` sets torch's for the whole process."""
    if reason := blocked(config):
        raise How2Error(reason)
    from how2.processing.features.visual_encoders import load_encoder

    return Extractor(load_encoder(config, threads))


def _batches_read_ahead(windows: Iterator[Window], size: int) -> Iterator[list[Window]]:
    """While the caller works on one batch, another thread decodes the next, and no more."""

    def take() -> list[Window]:
        return list(islice(windows, size))

    with ThreadPoolExecutor(1, "decode") as decoder:
        coming = decoder.submit(take)
        while batch := coming.result():
            coming = decoder.submit(take)
            yield batch
