"""Rotate, scale and convert a stored picture as a player would."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from how2.processing.media.hdr import ToneMapper, is_hdr

# A short side in pixels, a height and a width, or None for the picture's own size.
Size = int | tuple[int, int] | None

# FFmpeg's AVCOL_SPC_RGB, which PyAV does not name.
_RGB_MATRIX = 0
# Aspect ratios count as equal if their quotient is above this, as for 426x240 and 640x360.
_SAME_ASPECT_ABOVE = 0.98


@dataclass(frozen=True)
class Display:
    """How a player shows a stream's pictures: the steps that turn them upright, in order."""

    pixel_aspect: Fraction = Fraction(1)
    transpose: bool = False
    flip_horizontally: bool = False
    flip_vertically: bool = False
    # Kept, as setting one up costs more than using it.
    _reformatter: VideoReformatter = field(default_factory=VideoReformatter)
    _tone_mapper: ToneMapper = field(default_factory=ToneMapper)

    @classmethod
    def of(cls, picture: av.VideoFrame, stream: av.VideoStream) -> "Display":
        """Return the display that a stream and its first picture ask for."""
        ratio = stream.sample_aspect_ratio
        aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(1)
        matrix = picture.side_data.get(Type.DISPLAYMATRIX)
        if matrix is None:
            return cls(aspect)
        # The stored point (x, y) is shown at (ax + cy, bx + dy).
        (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
        return cls(aspect, True, c < 0, b < 0) if abs(b) > abs(a) else cls(aspect, False, a < 0, d < 0)

    def square_size(self, picture: av.VideoFrame) -> tuple[int, int]:
        """Return the width and height with square pixels, before any rotation."""
        return max(1, round(picture.width * self.pixel_aspect)), picture.height

    def rgb(self, picture: av.VideoFrame, size: Size) -> NDArray[np.uint8]:
        """Return the upright picture in SDR with square pixels, as (height, width, 3) at this size."""
        width, height = self.square_size(picture)
        if isinstance(size, tuple):
            width, height = size if self.transpose else size[::-1]
        elif size is not None:
            shortest = min(width, height)
            width, height = width * size // shortest, height * size // shortest
        if is_hdr(picture):
            picture = self._tone_mapper(picture, width, height)
        scaled = self._reformatter.reformat(
            picture, width, height, "rgb24", interpolation="BILINEAR", threads=1
        )
        pixels = scaled.to_ndarray()
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        if self.flip_horizontally:
            pixels = pixels[:, ::-1]
        if self.flip_vertically:
            pixels = pixels[::-1]
        return np.ascontiguousarray(pixels, np.uint8)


class YuvConverter:
    """Converts pictures to what every browser can show."""

    def __init__(self, display: Display, first: av.VideoFrame, max_height: int | None = None) -> None:
        width, height = (max(2, side) for side in display.square_size(first))
        if max_height and (scale := max_height // 2 / (width if display.transpose else height)) < 0.5:
            width, height = (max(2, 2 * round(side * scale)) for side in (width, height))
        self._size, self._display = (width, height), display
        self._reformatter, self._tone_mapper = VideoReformatter(), ToneMapper()
        self._graph: Graph | None = None
        filters = [
            (width % 2 or height % 2, "crop", f"{width // 2 * 2}:{height // 2 * 2}:0:0"),
            (display.transpose, "transpose", "cclock_flip"),
            (display.flip_horizontally, "hflip", None),
            (display.flip_vertically, "vflip", None),
        ]
        self._filters = [(name, arguments) for needed, name, arguments in filters if needed]

    def leaves_alone(self, picture: av.VideoFrame) -> bool:
        """Return whether the picture is already as `convert` would make it."""
        is_plain = picture.format.name == "yuv420p" and picture.color_range != ColorRange.JPEG
        has_size = (picture.width, picture.height) == self._size
        return is_plain and has_size and not self._filters and not is_hdr(picture)

    def convert(self, picture: av.VideoFrame) -> av.VideoFrame:
        """Return the picture upright, in 8-bit 4:2:0 SDR and at the first one's size, with any bars."""
        size = self._fitted(*(max(2, side) for side in self._display.square_size(picture)))
        full_range = picture.color_range == ColorRange.JPEG
        matrix = Colorspace.ITU601 if picture.colorspace == _RGB_MATRIX else None
        if is_hdr(picture):
            picture, full_range, matrix = self._tone_mapper(picture, *size), True, Colorspace.ITU709
        picture = self._reformatter.reformat(
            picture,
            *size,
            "yuv420p",
            dst_colorspace=matrix,
            dst_color_range=ColorRange.MPEG if full_range else None,
            interpolation="BICUBIC",
            threads=1,
        )
        if size != self._size:
            width, height = (side + side % 2 for side in self._size)
            bars = _graph(
                picture, [("pad", f"{width}:{height}:-1:-1"), ("scale", "{}:{}".format(*self._size))]
            )
            bars.vpush(picture)
            picture = bars.vpull()
        if not self._filters:
            return picture
        self._graph = self._graph or _graph(picture, self._filters)
        self._graph.vpush(picture)
        return self._graph.vpull()

    def _fitted(self, width: int, height: int) -> tuple[int, int]:
        """Return the size that keeps a picture's aspect ratio within the first one's."""
        scale = min(self._size[0] / width, self._size[1] / height)
        fitted = width * scale, height * scale
        if min(fitted[0] / self._size[0], fitted[1] / self._size[1]) > _SAME_ASPECT_ABOVE:
            return self._size
        return max(2, int(fitted[0]) // 2 * 2), max(2, int(fitted[1]) // 2 * 2)


def _graph(picture: av.VideoFrame, filters: Sequence[tuple[str, str | None]]) -> Graph:
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=picture.width, height=picture.height, format=picture.format, time_base=Fraction(1)
    )
    steps = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
    return graph
