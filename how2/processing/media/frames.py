"""This module decodes a video's frames in display order, skipping those that are not needed."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.processing.media.containers import Decoder, open_media, read_packets, video_stream
from how2.processing.media.geometry import Orientation, RgbConverter

Span = tuple[float, float]
_Mask = NDArray[np.bool_]
_Times = NDArray[np.float64]

_FALLBACK_FRAME_RATE = 25
# In these a packet is one frame and bears its true display time. AVI, for one, has no display times.
_WELL_TIMED_FORMATS = ("mov", "matroska")


@dataclass
class Frame:
    """A frame shows from `time` for `duration` seconds. Its `picture` is not yet rotated or scaled."""

    time: float
    duration: float
    picture: av.VideoFrame
    converter: RgbConverter

    def rgb(self, short_side: int | None = None) -> NDArray[np.uint8]:
        """Return the upright picture, (height, width, 3). Call this from one thread at a time."""
        return self.converter.convert(self.picture, short_side)


def stream_frames(path: Path, spans: Sequence[Span] | None = None) -> Generator[Frame, None, None]:
    """Yield every frame or, to save decoding, at least those on show during `spans`."""
    with open_media(path) as container:
        stream = video_stream(container)
        if stream is None:
            raise Unusable("no_picture", f"{path.name} has no video track.")
        usual_duration = 1 / float(stream.guessed_rate or _FALLBACK_FRAME_RATE)
        decoder = Decoder(container, stream, path.name)
        packets = read_packets(container, stream)
        pictures = decoder.frames(packets) if spans is None else _decode_spans(path, decoder, packets, spans)
        shown: Frame | None = None
        for picture in pictures:
            time = decoder.time_of(picture)
            duration = picture.duration * decoder.tick or usual_duration
            if shown is None:
                converter = RgbConverter(Orientation.of(picture, stream))
                shown = Frame(time or 0.0, duration, picture, converter)
                continue
            if time is None or time <= shown.time:
                time = shown.time + shown.duration
            shown.duration = time - shown.time
            yield shown
            shown = Frame(time, duration, picture, shown.converter)
        decoder.refuse_if_damaged()
        if shown is None:
            raise Unusable("unreadable", f"The video track of {path.name} holds no picture.")
        yield shown


def _decode_spans(
    path: Path, decoder: Decoder, packets: Iterator[av.Packet[Any]], spans: Sequence[Span]
) -> Iterator[av.VideoFrame]:
    """Decode only the frames that the spans show, and those that they are predicted from."""
    listing = _list_packets(path, decoder)
    if listing is None:
        yield from decoder.frames(packets)
        return
    times, is_key = listing
    shown = _shown_during(spans, times)
    plan = zip(_packets_needed(shown, times, is_key), shown, packets, strict=False)
    for needed, stretch in groupby(plan, key=lambda step: step[0]):
        if needed:
            yield from decoder.frames(_skipping_unused(decoder, stretch))


def _skipping_unused(
    decoder: Decoder, plan: Iterable[tuple[bool, bool, av.Packet[Any]]]
) -> Iterator[av.Packet[Any]]:
    """Yield the packets, letting the decoder drop a frame that is neither shown nor referred to."""
    # Only H.264 is sure to mark as unreferenced what no later frame depends on.
    can_skip = decoder.codec.name == "h264"
    for _, shown, packet in plan:
        decoder.codec.skip_frame = "NONREF" if can_skip and not shown else "DEFAULT"
        yield packet


def _list_packets(path: Path, decoder: Decoder) -> tuple[_Times, _Mask] | None:
    """Return each packet's display time and whether it is a key frame, in decoding order."""
    with open_media(path) as container:
        stream = video_stream(container)
        if stream is None or not container.format.name.startswith(_WELL_TIMED_FORMATS):
            return None
        rows = [(packet.pts, packet.is_keyframe) for packet in read_packets(container, stream)]
        if not rows or any(pts is None for pts, _ in rows):
            return None
        stamps, is_key = zip(*rows, strict=True)
        return np.array(stamps) * decoder.tick - decoder.origin, np.array(is_key)


def _shown_during(spans: Sequence[Span], times: _Times) -> _Mask:
    """Mark the packets whose frames are on screen during a span."""
    order = np.argsort(times, kind="stable")
    shown = np.zeros(len(times), np.bool_)
    for first, last in np.searchsorted(times[order], np.reshape(spans, (-1, 2)), side="right"):
        # One more on each side: a VP8 packet may hold a frame that is never shown.
        shown[order[max(first - 2, 0) : last + 1]] = True
    return shown


def _packets_needed(shown: _Mask, times: _Times, is_key: _Mask) -> _Mask:
    """Mark, for each shown packet, those since the last key frame that also precedes it on screen."""
    positions = np.arange(len(times))
    last_key = np.maximum.accumulate(np.where(is_key, positions, 0))
    key_before = last_key[np.maximum(last_key - 1, 0)]
    needs_from = np.where(shown, np.where(times < times[last_key], key_before, last_key), len(times))
    return np.minimum.accumulate(needs_from[::-1])[::-1] <= positions
