"""Compute a vector for each window of a video's frames, and find its shot cuts in the same pass."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable

# Every command imports this module, so it loads neither torch nor PyAV until they are used.
if TYPE_CHECKING:
    from how2.processing.media.frames import Frame

RESNET, RESNEXT, XCLIP = "microsoft/resnet-50", "resnext101-kinetics", "microsoft/xclip-base-patch32"
WINDOW_FRAMES = 16
# A window reuses the last vector if their RMS difference is at most this share of the picture's contrast.
# Twice as much can cost ResNet-50 a cosine of 0.0007, of the 0.001 allowed.
_MAX_UNCHANGED_RMS = 0.003
# A window's length is not known until its shot ends, so this many frames are kept for each that it will need.
_OVERSAMPLING = 4
# This makes up for rounding where a frame is sampled at the very time that it appears.
_ROUNDING_SECONDS = 1e-6

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Preprocess = Callable[["Frame"], NDArray[Any]]


class ClipSampling(NamedTuple):
    """The clips on which a video model was trained: their number of frames, and the frames a second."""

    frames: int
    rate: float
    # Whether the model also takes any divisor of that number, so that a short shot costs less.
    takes_fewer: bool = False


class Encoder(Protocol):
    """A visual model that is ready to run."""

    frames_per_window: int
    windows_per_batch: int

    @property
    def sampling(self) -> ClipSampling | None:
        """A video model's own windows, or None if it sees `frames_per_window` of every 16 frames."""

    @property
    def encode_text(self) -> Callable[[str], Floats] | None:
        """With a text tower, a function from a text to its vector in the space of the pictures'."""

    def preprocess(self, frame: "Frame") -> Floats:
        """Return the frame as the model's input, (3, height, width)."""

    def encode(self, images: Floats) -> Floats:
        """Return vectors, (windows, dimensions), for images of shape (windows, frames, 3, height, width)."""


class FrameWindow(NamedTuple):
    """A run of frames: its start and end in seconds, and the model's input for the frames sampled."""

    start: float
    end: float
    images: NDArray[Any]
    # Whether it looks the same as the last window that was encoded, and takes that one's vector.
    is_unchanged: bool = False


class VideoVectors(NamedTuple):
    """A video's vectors, (windows, dimensions); each window's start and end; and its cuts, in seconds."""

    vectors: Floats
    times: NDArray[np.float64]
    cuts: NDArray[np.float64]


def extract(encoder: Encoder, media: Path, threads: int = 1) -> VideoVectors:
    """Return a video's vectors and cuts. With several threads, one of them decodes while the model runs."""
    from how2.processing.features.shots import noting_cuts
    from how2.processing.media.frames import stream_frames

    cuts: list[float] = []
    frames = noting_cuts(stream_frames(media), cuts)
    if sampling := encoder.sampling:
        shots = groupby(frames, key=lambda _: len(cuts))
        windows = (each for _, shot in shots for each in split_shot(shot, sampling, encoder.preprocess))
        batches = _batches(windows, 1)
    else:
        fixed = split_windows(frames, encoder.frames_per_window, encoder.preprocess)
        batches = _batches(fixed, encoder.windows_per_batch)
    # Unlike a list of arrays to be joined, a growing buffer never holds the result twice.
    vectors, vector = bytearray(), b""
    times: list[tuple[float, float]] = []
    for batch in _prefetch(batches) if threads > 1 else batches:
        changed = [window.images for window in batch if not window.is_unchanged]
        encoded = iter(encoder.encode(np.stack(changed)) if changed else ())
        for window in batch:
            vector = vector if window.is_unchanged else next(encoded).tobytes()
            vectors += vector
            times.append((window.start, window.end))
    if not times:
        raise Unusable("no_picture", f"{media} has no frame that can be decoded.")
    matrix = np.frombuffer(vectors, np.float32).reshape(len(times), -1)
    return VideoVectors(matrix, np.array(times, np.float64), np.array(cuts, np.float64))


def find_cuts(media: Path) -> NDArray[np.float64]:
    """Return the times of a video's cuts, in seconds, as `extract` finds them."""
    from how2.processing.features.shots import noting_cuts
    from how2.processing.media.frames import stream_frames

    cuts: list[float] = []
    deque(noting_cuts(stream_frames(media), cuts), maxlen=0)
    return np.array(cuts, np.float64)


def split_windows(frames: Iterable["Frame"], samples: int, preprocess: Preprocess) -> Iterator[FrameWindow]:
    """Yield windows of 16 frames that do not overlap, each with `samples` evenly spaced ones, preprocessed.

    A short tail is dropped, as in the official features, unless it is all that the video has.
    """
    frames = iter(frames)
    least = 1
    while len(group := list(islice(frames, WINDOW_FRAMES))) >= least:
        images = np.stack([preprocess(frame) for frame in _evenly_spaced(group, samples)])
        yield FrameWindow(group[0].time, group[-1].time + group[-1].duration, images)
        least = WINDOW_FRAMES


def split_shot(
    shot: Iterable["Frame"], sampling: ClipSampling, preprocess: Preprocess
) -> Iterator[FrameWindow]:
    """Yield windows that fill a shot, each as long as the model's clips and sampled at their rate.

    The shot's last two windows may be up to half as long, and a shorter shot is one window.
    """
    step, full = 1 / (sampling.rate * _OVERSAMPLING), sampling.frames * _OVERSAMPLING
    # The frames on show at every step from `start`.
    images: list[NDArray[Any]] = []
    start = end = 0.0
    for frame in shot:
        start, end, image = start if images else frame.time, frame.time + frame.duration, None
        while not images or start + len(images) * step < end - _ROUNDING_SECONDS:
            image = preprocess(frame) if image is None else image
            images.append(image)
            if len(images) > 1.5 * full:
                yield _sampled(start, start + full * step, images[:full], sampling)
                start, images = start + full * step, images[full:]
    if len(images) > full:
        half = len(images) // 2
        yield _sampled(start, start + half * step, images[:half], sampling)
        start, images = start + half * step, images[half:]
    yield _sampled(start, end, images, sampling)


def centre_crop(pixels: Pixels, height: int, width: int) -> Pixels:
    """Return the middle of a picture, at this size."""
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    return pixels[top : top + height, left : left + width]


def centre_square(pixels: Pixels) -> Pixels:
    """Return the largest centre crop that is square."""
    side = min(pixels.shape[:2])
    # The ResNeXt's authors round an odd margin, which moves the crop of a 16:9 frame by a pixel.
    top, left = (round((length - side) / 2) for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]


def _sampled(start: float, end: float, images: Sequence[NDArray[Any]], sampling: ClipSampling) -> FrameWindow:
    count = sampling.frames
    if sampling.takes_fewer:
        needed = min(max(round((end - start) * sampling.rate), 1), count)
        count = next(each for each in range(needed, count + 1) if count % each == 0)
    return FrameWindow(start, end, np.stack(_evenly_spaced(images, count)))


def _evenly_spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Return the item in the middle of each of `count` equal parts."""
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def _batches(windows: Iterable[FrameWindow], size: int) -> Iterator[list[FrameWindow]]:
    """Yield the windows, marked if unchanged, in lists that have up to `size` of the others."""
    batch: list[FrameWindow] = []
    last, limit = np.empty(0, np.float32), 0.0
    for window in windows:
        if window.images.shape == last.shape and np.mean(np.square(window.images - last)) <= limit:
            batch.append(window._replace(images=last, is_unchanged=True))
            continue
        last = np.asarray(window.images, np.float32)
        limit = _MAX_UNCHANGED_RMS**2 * float(last.var(axis=(-2, -1)).mean())
        batch.append(window)
        if sum(not each.is_unchanged for each in batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


def _prefetch(batches: Iterator[list[FrameWindow]]) -> Iterator[list[FrameWindow]]:
    """Yield the batches, while another thread decodes the next one and no more."""
    with ThreadPoolExecutor(1, "decode") as decoder:
        coming = decoder.submit(next, batches, None)
        while batch := coming.result():
            coming = decoder.submit(next, batches, None)
            yield batch
