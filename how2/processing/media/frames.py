"""This module decodes a video's frames in display order, skipping those that are not needed."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.processing.media.containers import Decoder, open_media, read_packets, video_stream
from how2.processing.media.geometry import Orientation, RgbConverter, Size, YuvConverter
from how2.processing.media.packets import FALLBACK_FRAME_RATE, PacketIndex, Span, index_packets, tolerance

_Mask = NDArray[np.bool_]
_Times = NDArray[np.float64]

# A seek goes back this many seconds further, as some indexes hold decoding times.
_SEEK_MARGIN = 0.5
_SEEKABLE_FORMATS = ("mov", "matroska")
# This many seconds make up for rounding when a frame is named by its time.
_SAME_TIME = 1e-6


@dataclass
class Frame:
    """A frame shows from `time` for `duration` seconds. Its `picture` is not yet rotated or scaled."""

    time: float
    duration: float
    picture: av.VideoFrame
    converter: RgbConverter

    def rgb(self, size: Size = None) -> NDArray[np.uint8]:
        """Return the upright picture, (height, width, 3). Call this from one thread at a time."""
        return self.converter.convert(self.picture, size)


def stream_frames(
    path: Path, spans: Sequence[Span] | None = None, index: PacketIndex | None = None, start: float = 0
) -> Generator[Frame, None, None]:
    """Yield every frame or, to save decoding, at least those on show during `spans` or from `start` on.

    Give the file's `index` with the spans, if it is at hand.
    """
    if spans is not None:
        index = index or index_packets(path)
    with open_media(path) as container:
        stream = video_stream(container)
        if stream is None:
            raise Unusable("no_picture", f"{path.name} has no video track.")
        usual_duration = 1 / float(stream.guessed_rate or FALLBACK_FRAME_RATE)
        decoder = Decoder(container, stream, path.name)
        if start > _SEEK_MARGIN and container.format.name.startswith(_SEEKABLE_FORMATS):
            container.seek(round((start - _SEEK_MARGIN + decoder.origin) / decoder.tick), stream=stream)
        packets = read_packets(container, stream)
        pictures = (
            _decode_spans(index, decoder, packets, spans) if index and spans else decoder.frames(packets)
        )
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


def with_end_times(frames: Iterator[Frame]) -> Iterator[tuple[Frame, float, float]]:
    """Yield each frame, its end time and the next frame's tolerance. The last frame never ends."""
    frame = next(frames)
    for following in frames:
        yield frame, following.time, tolerance(following.duration)
        frame = following
    yield frame, math.inf, 0.0


def frames_at(frames: Iterator[Frame], times: Iterable[float]) -> Iterator[Frame]:
    """Yield the frame that is on show at each of some rising times."""
    shown, until = with_end_times(frames), -math.inf
    for time in times:
        while until <= time + _SAME_TIME:
            frame, until, _ = next(shown)
        yield frame


def read_frames(path: Path, span: Span, rate: float | None, size: Size) -> NDArray[np.uint8]:
    """Return a span's RGB frames, (frames, height, width, 3): those of its clip, or `rate` a second."""
    start, end = span
    with closing(stream_frames(path, start=start)) as frames:
        if rate:
            steps = np.arange(max(round((end - start) * rate), 1)) + 0.5
            chosen = frames_at(frames, np.minimum(start + steps / rate, end))
        else:
            chosen = _of_clip(frames, start, end)
        first = next(chosen)
        pixels, bars = [first.rgb(size)], YuvConverter(first.converter.orientation, first.picture)
        for frame in chosen:
            if (frame.picture.width, frame.picture.height) != (first.picture.width, first.picture.height):
                frame = Frame(
                    frame.time, frame.duration, bars.convert(frame.picture), RgbConverter(Orientation())
                )
            pixels.append(frame.rgb((pixels[0].shape[0], pixels[0].shape[1])))
    return np.stack(pixels)


def _of_clip(frames: Iterator[Frame], start: float, end: float) -> Iterator[Frame]:
    for frame, until, next_tolerance in with_end_times(frames):
        if until - start > tolerance(frame.duration):
            yield frame
            if end - until <= next_tolerance:
                return


def _decode_spans(
    index: PacketIndex, decoder: Decoder, packets: Iterator[av.Packet[Any]], spans: Sequence[Span]
) -> Iterator[av.VideoFrame]:
    """Decode only the frames that the spans show, and those that they are predicted from."""
    shown = _shown_during(spans, index)
    plan = zip(_packets_needed(shown, index.times, index.is_key), shown, packets, strict=False)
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


def _shown_during(spans: Sequence[Span], index: PacketIndex) -> _Mask:
    """Mark the packets whose frames are on screen during a span, or for an empty one at its time."""
    shown = np.zeros(len(index.times), np.bool_)
    for start, end in spans:
        first, last = np.searchsorted(index.edges[:-1], [start, end], side="right")
        # One more on each side gives the durations, and a VP8 packet may hold a frame that is never shown.
        margin = int(start < end)
        shown[index.order[max(first - 1 - margin, 0) : max(last + margin, 1)]] = True
    return shown


def _packets_needed(shown: _Mask, times: _Times, is_key: _Mask) -> _Mask:
    """Mark, for each shown packet, those since the last key frame that also precedes it on screen."""
    positions = np.arange(len(times))
    last_key = np.maximum.accumulate(np.where(is_key, positions, 0))
    key_before = last_key[np.maximum(last_key - 1, 0)]
    needs_from = np.where(shown, np.where(times < times[last_key], key_before, last_key), len(times))
    return np.minimum.accumulate(needs_from[::-1])[::-1] <= positions
