"""Tone-map HDR pictures, in HLG or PQ, to SDR in BT.709.

HDR's reference white (BT.2408) becomes SDR's white, and a soft knee makes room for the highlights. FFmpeg
applies that as a 3D look-up table. Its scaler can tone-map too, but takes seconds to set up for each video.
"""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter
from numpy.typing import NDArray

_HLG, _PQ = ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084
_REFERENCE_WHITE_NITS = 203
# Light up to this share of the reference white is left as it is.
_KNEE = 0.7
# BT.1886's, by which an SDR display turns the signal into light.
_SDR_GAMMA = 2.4
# A Hald image of this level is a look-up table with 64 steps for each of red, green and blue.
_HALD_LEVEL = 8
# From linear RGB in other primaries. HDR that names none of them is in BT.2020's.
_TO_BT709: dict[int, list[list[float]]] = {
    ColorPrimaries.BT709: [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    ColorPrimaries.BT2020: [
        [1.6605, -0.5876, -0.0728],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1187],
    ],
    ColorPrimaries.SMPTE432: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}


def is_hdr(picture: av.VideoFrame) -> bool:
    """Return whether a picture's transfer function is HLG or PQ."""
    return picture.color_trc in (_HLG, _PQ)


class ToneMapper:
    """Turns one stream's HDR pictures into SDR. Call it from one thread at a time."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._graph: Graph | None = None
        self._made_for: tuple[int, ...] = ()
        self._count = 0

    def __call__(self, picture: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
        """Return the picture at this size, as 16-bit RGB that is tagged BT.709."""
        kind = width, height, picture.color_trc, picture.color_primaries
        rgb = self._reformatter.reformat(
            picture, width, height, "rgb48le", interpolation="BICUBIC", threads=1
        )
        if self._graph is None or kind != self._made_for:
            self._graph, self._made_for = _look_up_graph(*kind), kind
        self._count += 1
        rgb.pts, rgb.time_base = self._count, Fraction(1)
        self._graph.push(rgb, at=0)
        mapped = self._graph.vpull()
        mapped.color_trc, mapped.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
        return mapped


def _look_up_graph(width: int, height: int, transfer: int, primaries: int) -> Graph:
    """Return a filter graph whose first input takes the pictures."""
    # With planar RGB, haldclut would mix up the table's channels.
    table = av.VideoFrame.from_ndarray(_hald_image(transfer, primaries), "rgb48le")
    table.pts, table.time_base = 0, Fraction(1)
    graph = Graph()
    graph.threads = 1
    pictures, tables = (
        graph.add_buffer(width=size[0], height=size[1], format=table.format, time_base=Fraction(1))
        for size in ((width, height), (table.width, table.height))
    )
    look_up = graph.add("haldclut", clut="first")
    pictures.link_to(look_up)
    tables.link_to(look_up, 0, 1)
    graph.link_nodes(look_up, graph.add("buffersink")).configure()
    tables.push(table)
    tables.push(None)
    return graph


@cache
def _hald_image(transfer: int, primaries: int) -> NDArray[np.uint16]:
    """Return the SDR colour of each HDR colour, (512, 512, 3), with red changing fastest and blue slowest."""
    steps = _nits(np.linspace(0, 1, _HALD_LEVEL**2), transfer) / _REFERENCE_WHITE_NITS
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    matrix = _TO_BT709.get(primaries, _TO_BT709[ColorPrimaries.BT2020])
    light = np.tensordot(matrix, [red, green, blue], 1).clip(0)
    # All three channels are dimmed as the brightest is, which keeps the hue.
    brightest = light.max(axis=0).clip(_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest
    signal = np.moveaxis(light, 0, -1).reshape(_HALD_LEVEL**3, -1, 3) ** (1 / _SDR_GAMMA)
    return np.round(65535 * signal).astype(np.uint16)


def _nits(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Return the light of a signal from 0 to 1, by the EOTFs of BT.2100 with its constants."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        return 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    # For a display of 1,000 nits, with the system gamma on each channel as in FFmpeg's zscale.
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
