"""A file's pictures in display order, timed on the clock that a player shows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.processing.media.containers import (
    Decoder,
    clock_origin,
    open_media,
    picture_stream,
    read_packets,
    tick_seconds,
)
from how2.processing.media.geometry import Orientation, RgbConverter
from how2.processing.media.skipping import decode_spans

_FALLBACK_FRAME_RATE = 25


@dataclass
class Frame:
    time: float
    duration: float
    """Seconds until the next frame."""
    picture: av.VideoFrame
    """As stored: neither turned nor scaled."""
    converter: RgbConverter

    def rgb(self, short_side: int | None = None) -> NDArray[np.uint8]:
        """Height x width x 3, upright and with square pixels. Call it from one thread at a time."""
        return self.converter.convert(self.picture, short_side)


def stream_frames(
    path: Path, spans: Sequence[tuple[float, float]] | None = None
) -> Generator[Frame, None, None]:
    """Every frame or, to save decoding, at least those on show during `spans`."""
    with open_media(path) as container:
        stream = picture_stream(container)
        if stream is None:
            raise Unusable("no_picture", f"{path.name} has no video track.")
        origin, tick = clock_origin(container), tick_seconds(stream)
        usual_duration = 1 / float(stream.guessed_rate or _FALLBACK_FRAME_RATE)
        decoder = Decoder(stream, path.name)
        packets = read_packets(container, stream)
        pictures = decoder.frames(packets) if spans is None else decode_spans(path, decoder, packets, spans)
        shown: Frame | None = None
        for picture in pictures:
            time = None if picture.pts is None else picture.pts * tick - origin
            duration = picture.duration * tick or usual_duration
            if shown is None:
                converter = RgbConverter(Orientation.of(picture, stream.sample_aspect_ratio))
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
