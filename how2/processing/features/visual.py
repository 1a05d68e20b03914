"""Compute one vector for every 16 frames of a video. Importing this module loads neither torch nor PyAV."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from how2.common.errors import How2Error, Unusable, missing_extra
from how2.common.neural import check_model_folder

if TYPE_CHECKING:
    from how2.processing.media.frames import Frame

RESNET, RESNEXT = "microsoft/resnet-50", "resnext101-kinetics"
WINDOW_FRAMES = 16
# A picture is unchanged if its RMS difference is this share of its contrast. Twice as much can cost ResNet-50
# a cosine of 0.0007, and its bfloat16 needs some of the 0.001 that is allowed.
_UNCHANGED = 0.003

_NO_WEIGHTS = (
    f"The visual model {RESNEXT} needs its authors' weights. Download resnext-101-kinetics.pth from the "
    "folder linked at https://github.com/kenshohara/video-classification-3d-cnn-pytorch, then run again "
    "with `--visual-weights FILE`."
)


class VisualOptions(Struct, frozen=True, kw_only=True):
    """Which visual model to load, and how. docs/settings.md explains each option."""

    model: str = RESNET
    weights: str | None = None
    frames_per_window: int = 1
    precision: str = "auto"
    device: str = "auto"


class Window(NamedTuple):
    """A run of 16 frames: its start and end in seconds, and the model's input for the frames sampled."""

    start: float
    end: float
    images: NDArray[Any]
    # Whether it looks the same as the last window that was encoded, and takes that one's vector.
    is_unchanged: bool = False


class Encoder(Protocol):
    """A model that turns windows of frames into vectors."""

    frames_per_window: int
    windows_per_batch: int

    def preprocess(self, frame: "Frame") -> NDArray[Any]:
        """Return the frame as the model's input, (3, height, width)."""

    def encode(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """Return vectors, (windows, dimensions), for images of shape (windows, frames, 3, height, width)."""


class Extractor:
    """Streams videos through an encoder. With `read_ahead`, a second thread decodes while the model runs."""

    def __init__(self, encoder: Encoder, read_ahead: bool = False) -> None:
        self.encoder = encoder
        self._read_ahead = read_ahead

    def extract(self, media: Path) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Return a video's vectors, (windows, dimensions), and each window's start and end in seconds."""
        encoder = self.encoder
        windows = read_windows(media, encoder.frames_per_window, encoder.preprocess)
        batches = _batches(windows, encoder.windows_per_batch)
        # Unlike a list of arrays to be joined, a growing buffer never holds the result twice.
        vectors, vector = bytearray(), b""
        times: list[tuple[float, float]] = []
        for batch in _prefetch(batches) if self._read_ahead else batches:
            changed = [window.images for window in batch if not window.is_unchanged]
            encoded = iter(encoder.encode(np.stack(changed)) if changed else ())
            for window in batch:
                vector = vector if window.is_unchanged else next(encoded).tobytes()
                vectors += vector
                times.append((window.start, window.end))
        if not times:
            raise Unusable("no_picture", f"{media} has no frame that can be decoded.")
        return np.frombuffer(vectors, np.float32).reshape(len(times), -1), np.array(times, np.float64)


def blocked(options: VisualOptions) -> str | None:
    """Return what the user must install or download before the model can load, or None.

    Options that contradict each other or name a missing file raise How2Error.
    """
    lacks_extra = missing_extra("neural", "visual features")
    if options.model != RESNEXT:
        if options.weights is not None:
            raise How2Error(
                f"Visual weights are for the model {RESNEXT}, but the visual model is {options.model}. "
                f"Add `--visual-model {RESNEXT}`, or set `visual.weights` to null in a config file."
            )
        check_model_folder(options.model)
    elif options.weights is None:
        return " ".join(filter(None, [_NO_WEIGHTS, lacks_extra]))
    elif not Path(options.weights).is_file():
        raise How2Error(
            f"There is no file {options.weights}. The visual weights are resnext-101-kinetics.pth."
        )
    return lacks_extra


def load_extractor(options: VisualOptions, threads: int = 1) -> Extractor:
    """Load the model, ready for any number of videos. With one thread it uses one core, decoding included."""
    if reason := blocked(options):
        raise How2Error(reason)
    from how2.processing.features.visual_encoders import load_encoder  # This imports torch.

    return Extractor(load_encoder(options, threads), read_ahead=threads > 1)


def read_windows(
    media: Path, samples: int, preprocess: Callable[["Frame"], NDArray[Any]]
) -> Iterator[Window]:
    """Yield a video's windows as `split_windows` does, but of H.264 decode only the frames needed."""
    from how2.processing.media.frames import frames_at, stream_frames
    from how2.processing.media.packets import index_packets

    index = index_packets(media)
    edges = index.visible_edges() if index and index.codec == "h264" else np.empty(0)
    if len(edges) <= WINDOW_FRAMES:
        yield from split_windows(stream_frames(media), samples, preprocess)
        return
    firsts = np.arange(0, len(edges) - WINDOW_FRAMES, WINDOW_FRAMES)
    times = edges[np.add.outer(firsts, _middles(WINDOW_FRAMES, samples))].ravel().tolist()
    decoded = stream_frames(media, [(time, time) for time in times], index)
    frames = frames_at(decoded, times)
    for start, end in edges[np.add.outer(firsts, [0, WINDOW_FRAMES])].tolist():
        yield Window(start, end, np.stack([preprocess(frame) for frame in islice(frames, samples)]))
    # A damaged video is refused at the end of its frames.
    deque(decoded, maxlen=0)


def split_windows(
    frames: Iterable["Frame"], samples: int, preprocess: Callable[["Frame"], NDArray[Any]]
) -> Iterator[Window]:
    """Yield windows that do not overlap, each with `samples` evenly spaced frames, preprocessed.

    A short tail is dropped, as in the official features, unless it is all that the video has.
    """
    frames = iter(frames)
    least = 1
    while len(group := list(islice(frames, WINDOW_FRAMES))) >= least:
        images = np.stack([preprocess(group[position]) for position in _middles(len(group), samples)])
        yield Window(group[0].time, group[-1].time + group[-1].duration, images)
        least = WINDOW_FRAMES


def _middles(frames: int, samples: int) -> list[int]:
    return [(2 * part + 1) * frames // (2 * samples) for part in range(samples)]


def _batches(windows: Iterable[Window], size: int) -> Iterator[list[Window]]:
    """Yield the windows, marked if unchanged, in lists that have up to `size` of the others."""
    batch: list[Window] = []
    last, limit = None, 0.0
    for window in windows:
        if last is not None and np.mean(np.square(window.images - last)) <= limit:
            batch.append(window._replace(images=last, is_unchanged=True))
            continue
        last = np.asarray(window.images, np.float32)
        limit = _UNCHANGED**2 * float(last.var(axis=(-2, -1)).mean())
        batch.append(window)
        if sum(not each.is_unchanged for each in batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


def _prefetch(batches: Iterator[list[Window]]) -> Iterator[list[Window]]:
    """Yield the batches, while another thread decodes the next one and no more."""
    with ThreadPoolExecutor(1, "decode") as decoder:
        coming = decoder.submit(next, batches, None)
        while batch := coming.result():
            coming = decoder.submit(next, batches, None)
            yield batch
