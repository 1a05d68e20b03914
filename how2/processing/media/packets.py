"""This module lists and reads a video's compressed frames without decoding them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from how2.processing.media.containers import (
    clock_origin,
    open_media,
    read_packets,
    tick_seconds,
    video_stream,
)

Span = tuple[float, float]

# In these a packet is one frame and bears its true display time. AVI, for one, has no display times.
WELL_TIMED_FORMATS = ("mov", "matroska", "mpegts")
# A clip's edge moves to the nearest change of picture, if there is one this close.
MAX_SHIFT_SECONDS = 0.05
FALLBACK_FRAME_RATE = 25


class CodedFrame(NamedTuple):
    """This is one compressed frame, which shows from `time` seconds on the source's clock."""

    data: bytes
    time: float
    is_key: bool


@dataclass(frozen=True)
class PacketIndex:
    """This lists a video's packets in decoding order: their display times, kinds and sizes in bytes."""

    codec: str
    times: NDArray[np.float64]
    is_key: NDArray[np.bool_]
    sizes: NDArray[np.int64]
    # An edit list hides these.
    is_hidden: NDArray[np.bool_]
    # How long the last frame shows, in seconds.
    last_duration: float

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The packets' numbers in display order."""
        return np.argsort(self.times, kind="stable")

    @cached_property
    def edges(self) -> NDArray[np.float64]:
        """When each frame appears, in display order, and when the last one goes."""
        return np.append(self.times[self.order], self.times.max() + self.last_duration)

    def visible_edges(self) -> NDArray[np.float64]:
        """Return the `edges` of the frames that a decoder gives: from the first key frame, and not hidden."""
        is_visible = ~self.is_hidden & (self.times >= self.times[self.is_key].min(initial=np.inf))
        positions = np.flatnonzero(is_visible[self.order])
        return self.edges[positions[0] : positions[-1] + 2] if len(positions) else np.empty(0)

    def frames_of(self, span: Span) -> tuple[range, Span]:
        """Return the display positions of a clip's frames, and the span that its picture then covers."""
        (start, end), edges, tolerances = span, self.edges, self._tolerances
        first = min(int(np.searchsorted(edges[1:] - tolerances, start, "right")), len(tolerances) - 1)
        stop = max(int(np.searchsorted(edges[:-1] + tolerances, end)), first + 1)
        is_near = stop < len(tolerances) and edges[stop] - end <= tolerances[stop - 1]
        return range(first, stop), (snapped(start, edges[first]), float(edges[stop]) if is_near else end)

    @cached_property
    def _tolerances(self) -> NDArray[np.float64]:
        return tolerance(np.diff(self.edges))


def tolerance(duration: Any) -> Any:
    """Return a time in seconds. A clip leaves a frame of this duration out if it would show for no longer."""
    return np.minimum(duration / 2, MAX_SHIFT_SECONDS)


def snapped(start: float, frame_time: float) -> float:
    """Return when a clip's picture starts. On its first frame's own time, a constant rate stays constant."""
    return float(frame_time) if abs(frame_time - start) <= MAX_SHIFT_SECONDS else start


def index_packets(path: Path) -> PacketIndex | None:
    """Return the index of a file's video, or None if its packets do not tell when they are shown."""
    with open_media(path) as container:
        stream = video_stream(container)
        if not (stream and stream.codec_context and container.format.name.startswith(WELL_TIMED_FORMATS)):
            return None
        rows = [
            (packet.pts, packet.is_keyframe, packet.size, packet.is_discard, packet.duration)
            for packet in read_packets(container, stream)
        ]
        stamps = {row[0] for row in rows}
        if not rows or None in stamps or len(stamps) < len(rows):
            return None
        pts, is_key, sizes, is_hidden, durations = map(np.array, zip(*rows, strict=True))
        tick = tick_seconds(stream)
        last = (durations[pts.argmax()] or 0) * tick or 1 / float(stream.guessed_rate or FALLBACK_FRAME_RATE)
        codec = stream.codec_context.codec.canonical_name
        return PacketIndex(codec, pts * tick - clock_origin(container), is_key, sizes, is_hidden, float(last))


def coded_frames(
    container: InputContainer, stream: av.VideoStream, start_codes: bool
) -> Iterator[CodedFrame]:
    """Yield a stream's frames in decoding order. With `start_codes`, H.264 comes in its Annex B form."""
    origin, tick = clock_origin(container), tick_seconds(stream)
    packets: Iterable[av.Packet[Any]] = read_packets(container, stream)
    if start_codes:
        converter = av.BitStreamFilterContext("h264_mp4toannexb", stream)
        packets = (each for packet in packets for each in converter.filter(packet))
    for packet in packets:
        yield CodedFrame(bytes(packet), (packet.pts or 0) * tick - origin, packet.is_keyframe)


class RangeReader:
    """This reads runs of frames in one pass. Runs may overlap, but none may start before the last one."""

    def __init__(self, frames: Iterator[CodedFrame]) -> None:
        self._frames = enumerate(frames)
        self._held: deque[tuple[int, CodedFrame]] = deque()
        self._read = 0

    def read(self, numbers: range) -> list[CodedFrame]:
        """Return the frames with these numbers in decoding order."""
        while self._held and self._held[0][0] < numbers.start:
            self._held.popleft()
        new = islice(self._frames, max(numbers.stop - self._read, 0))
        self._held.extend(each for each in new if each[0] >= numbers.start)
        self._read = max(self._read, numbers.stop)
        return [frame for number, frame in self._held if number < numbers.stop]
