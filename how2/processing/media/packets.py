"""List and read a video's compressed frames without decoding them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from how2.processing.media.bitstream import ANNEX_B_CODECS
from how2.processing.media.containers import MediaFile, open_media, tick_seconds

Span = tuple[float, float]

# Containers in which a packet is one frame and bears its true display time. AVI, for one, has no such times.
_WELL_TIMED_FORMATS = ("mov", "matroska", "mpegts")
# A clip's edge moves to the nearest frame boundary, if there is one this close.
_MAX_SHIFT_SECONDS = 0.05
# Frames a second, for a stream that states no rate.
_FALLBACK_FRAME_RATE = 25


class CodedFrame(NamedTuple):
    """One compressed frame, which is displayed from `time` seconds on the source's clock."""

    data: bytes
    time: float
    is_key: bool


class PacketIndex:
    """A video's packets in decoding order: their display times in seconds, key flags and sizes in bytes."""

    def __init__(self, stream: av.VideoStream, origin: float, rows: list[tuple[Any, ...]]) -> None:
        self.codec, tick = stream.codec_context.codec.canonical_name, tick_seconds(stream)
        pts, self.is_key, self.sizes, durations = map(np.array, zip(*rows, strict=True))
        self.times = pts * tick - origin
        # The packets' numbers in display order.
        self.order = np.argsort(self.times, kind="stable")
        last = (durations[pts.argmax()] or 0) * tick or nominal_duration(stream)
        # When each frame appears, in display order, and when the last one goes.
        self.edges = np.append(self.times[self.order], self.times.max() + float(last))
        self.usual_duration = float(np.median(np.diff(self.edges)))
        self._tolerances = tolerance(np.diff(self.edges))

    def frames_of(self, span: Span) -> tuple[range, Span]:
        """Return the display positions of a clip's frames, and the span that its picture then covers."""
        (start, end), edges, tolerances = span, self.edges, self._tolerances
        first = min(int(np.searchsorted(edges[1:] - tolerances, start, "right")), len(tolerances) - 1)
        stop = max(int(np.searchsorted(edges[:-1] + tolerances, end)), first + 1)
        is_near = stop < len(tolerances) and edges[stop] - end <= tolerances[stop - 1]
        return range(first, stop), (snapped(start, edges[first]), float(edges[stop]) if is_near else end)

    def packets_for(self, spans: Iterable[Span]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Mark the packets to decode for the spans, and those on show in them. A span may be an instant."""
        shown = np.zeros(len(self.times), np.bool_)
        for start, end in spans:
            first, last = np.searchsorted(self.edges[:-1], [start, end], side="right")
            # One more on each side gives the durations, and a VP8 packet may hold a frame that never shows.
            margin = int(start < end)
            shown[self.order[max(first - 1 - margin, 0) : max(last + margin, 1)]] = True
        # A packet needs those since the last key frame that also precedes it on screen.
        numbers = np.arange(len(shown))
        last_key = np.maximum.accumulate(np.where(self.is_key, numbers, 0))
        key = np.where(self.times < self.times[last_key], last_key[np.maximum(last_key - 1, 0)], last_key)
        needs_from = np.where(shown, key, len(shown))
        return np.minimum.accumulate(needs_from[::-1])[::-1] <= numbers, shown


def nominal_duration(stream: av.VideoStream) -> float:
    """Return the seconds of a frame at the stream's frame rate."""
    return 1 / float(stream.guessed_rate or _FALLBACK_FRAME_RATE)


def tolerance(duration: Any) -> Any:
    """Return the seconds by which a frame of this duration may overlap a span and still be left out."""
    return np.minimum(duration / 2, _MAX_SHIFT_SECONDS)


def snapped(start: float, frame_time: float) -> float:
    """Return when a clip's picture starts. On its first frame's own time, a constant rate stays constant."""
    return float(frame_time) if abs(frame_time - start) <= _MAX_SHIFT_SECONDS else start


def index_packets(path: Path) -> PacketIndex | None:
    """Return the index of a file's video, or None if its packets do not tell when they are shown."""
    with open_media(path) as media:
        stream = media.video
        if not (stream and stream.codec_context and media.format in _WELL_TIMED_FORMATS):
            return None
        rows = [
            (packet.pts, packet.is_keyframe, packet.size, packet.duration) for packet in media.packets(stream)
        ]
        stamps = {row[0] for row in rows}
        if not rows or None in stamps or len(stamps) < len(rows):
            return None
        return PacketIndex(stream, media.origin, rows)


def coded_frames(media: MediaFile, stream: av.VideoStream) -> Iterator[CodedFrame]:
    """Yield a stream's frames in decoding order.

    H.264 and HEVC come in Annex B form, with the parameter sets of the file's header at each key frame.
    """
    origin, tick = media.origin, tick_seconds(stream)
    packets: Iterable[av.Packet[Any]] = media.packets(stream)
    if (codec := stream.codec_context.codec.canonical_name) in ANNEX_B_CODECS:
        converter = av.BitStreamFilterContext(f"{codec}_mp4toannexb,dump_extra", stream)
        packets = (each for packet in packets for each in converter.filter(packet))
    for packet in packets:
        yield CodedFrame(bytes(packet), (packet.pts or 0) * tick - origin, packet.is_keyframe)


class RangeReader:
    """Reads ranges of frames in one pass. They may overlap, but none may start before the previous one."""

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
