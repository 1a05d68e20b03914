"""A video as consecutive windows of 16 frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from how2.processing.media.frames import Frame

WINDOW_FRAMES = 16

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Window:
    start: float
    end: float
    # Sampled frames x height x width x RGB.
    pixels: Pixels


def split_windows(
    frames: Iterable["Frame"], samples: int, picture: Callable[["Frame"], Pixels]
) -> Iterator[Window]:
    """Windows that do not overlap, each with the pictures of `samples` evenly spaced frames.

    A short tail is dropped, as in the official features, unless it is all that the video has.
    """
    frames = iter(frames)
    least = 1
    while len(group := list(islice(frames, WINDOW_FRAMES))) >= least:
        middles = ((2 * part + 1) * len(group) // (2 * samples) for part in range(samples))
        pixels = np.stack([picture(group[position]) for position in middles])
        yield Window(group[0].time, group[-1].time + group[-1].duration, pixels)
        least = WINDOW_FRAMES


def centre_crop(pixels: Pixels, height: int, width: int, rounding: Callable[[float], int] = int) -> Pixels:
    top, left = rounding((pixels.shape[0] - height) / 2), rounding((pixels.shape[1] - width) / 2)
    return pixels[top : top + height, left : left + width]
