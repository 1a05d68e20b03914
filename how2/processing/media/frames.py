"""Decode a video's frames in display order, skipping those that are not needed."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.processing.media.containers import PacketDecoder, open_media
from how2.processing.media.geometry import Display, Size, YuvConverter
from how2.processing.media.packets import PacketIndex, Span, index_packets, nominal_duration, tolerance

# A seek goes back this much further, as some indexes hold decoding times.
_SEEK_MARGIN_SECONDS = 0.5
_SEEKABLE_FORMATS = ("mov", "matroska")
# Xvid leaves a frame's slot empty while it waits to code a B-frame, up to this many times in a file.
_MAX_XVID_LAG_FRAMES = 4
# This makes up for rounding when a frame is named by its time.
_ROUNDING_SECONDS = 1e-6


@dataclass
class Frame:
    """A frame shows from `time` for `duration` seconds. Its `picture` is not yet rotated or scaled."""

    time: float
    duration: float
    picture: av.VideoFrame
    display: Display

    def rgb(self, size: Size = None) -> NDArray[np.uint8]:
        """Return the upright picture, (height, width, 3). Call this from one thread at a time."""
        return self.display.rgb(self.picture, size)


def stream_frames(
    path: Path, spans: Sequence[Span] | None = None, index: PacketIndex | None = None, start: float = 0
) -> Generator[Frame, None, None]:
    """Yield every frame or, to save decoding, at least those on show during `spans` or from `start` on.

    Give the file's `index` with the spans, if it is at hand.
    """
    if spans is not None:
        index = index or index_packets(path)
    with open_media(path) as media:
        if not (stream := media.video):
            raise Unusable("no_picture", f"{path.name} has no video track.")
        decoder, usual_duration = PacketDecoder(media, stream), nominal_duration(stream)
        if start > _SEEK_MARGIN_SECONDS and media.format in _SEEKABLE_FORMATS:
            timestamp = round((start - _SEEK_MARGIN_SECONDS + media.origin) / decoder.tick)
            media.container.seek(timestamp, stream=stream)
        shown: Frame | None = None
        if media.format == "avi":
            pictures = _decode_avi(decoder, media.packets(stream), round(usual_duration / decoder.tick))
        else:
            pictures = _decode(decoder, media.packets(stream), index, spans)
        for picture in pictures:
            time = decoder.time_of(picture)
            duration = picture.duration * decoder.tick or usual_duration
            if shown is None:
                shown = Frame(time or 0.0, duration, picture, Display.of(picture, stream))
                continue
            if time is None or time <= shown.time:
                time = shown.time + shown.duration
            shown.duration = time - shown.time
            yield shown
            shown = Frame(time, duration, picture, shown.display)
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
        while until <= time + _ROUNDING_SECONDS:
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
        pixels, bars = [first.rgb(size)], YuvConverter(first.display, first.picture)
        height, width, _ = pixels[0].shape
        for frame in chosen:
            if (frame.picture.width, frame.picture.height) == (first.picture.width, first.picture.height):
                pixels.append(frame.rgb((height, width)))
            else:
                pixels.append(Display().rgb(bars.convert(frame.picture), (height, width)))
    return np.stack(pixels)


def _of_clip(frames: Iterator[Frame], start: float, end: float) -> Iterator[Frame]:
    for frame, until, next_tolerance in with_end_times(frames):
        if until - start > tolerance(frame.duration):
            yield frame
            if end - until <= next_tolerance:
                return


def _decode(
    decoder: PacketDecoder, packets: Iterator[Any], index: PacketIndex | None, spans: Sequence[Span] | None
) -> Iterator[av.VideoFrame]:
    """Decode all frames or, given spans and an index, those that they show or are predicted from."""
    if not (index and spans):
        yield from decoder.frames(packets)
        return
    plan = zip(*index.packets_for(spans), packets, strict=False)
    for needed, stretch in groupby(plan, key=lambda step: step[0]):
        if needed:
            yield from decoder.frames(_skipping_unused(decoder, stretch))


def _decode_avi(
    decoder: PacketDecoder, packets: Iterable[av.Packet[Any]], frame_ticks: int
) -> Iterator[av.VideoFrame]:
    """Decode a stream that has no display times: the nth frame shown gets the nth packet's decoding time.

    FFmpeg's own guess is late by the frames that the decoder holds back to reorder B-frames.
    """
    codec = cast(av.VideoCodecContext, decoder.codec)
    slots: deque[int] = deque()

    def noting_slots() -> Iterator[av.Packet[Any]]:
        for packet in packets:
            # A packet that gave no frame, such as a damaged one, must not make all the later frames early.
            while len(slots) > codec.reorder_depth:
                slots.popleft()
            slots.append(packet.dts or 0)
            yield packet

    max_lag = _MAX_XVID_LAG_FRAMES * frame_ticks if codec.codec_tag.lower() == "xvid" else 0
    lag = last = 0
    for picture in decoder.frames(noting_slots()):
        slot = slots.popleft() if slots else last + frame_ticks
        if picture.pict_type == PictureType.B:
            lag = min(lag + max(slot - last - frame_ticks, 0), max_lag)
        picture.pts, last = slot - lag, slot
        yield picture


def _skipping_unused(decoder: PacketDecoder, plan: Iterable[tuple[Any, ...]]) -> Iterator[av.Packet[Any]]:
    """Yield the packets, letting the decoder drop a frame that is neither shown nor referred to."""
    # Only H.264 is sure to mark as unreferenced what no later frame depends on.
    can_skip = decoder.codec.name == "h264"
    for _, shown, packet in plan:
        decoder.codec.skip_frame = "NONREF" if can_skip and not shown else "DEFAULT"
        yield packet
