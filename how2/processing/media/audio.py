"""A file's sound as 16 kHz mono samples, where sample 0 is what a player plays at 0:00."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from how2.common.errors import Unusable
from how2.processing.media.containers import (
    Decoder,
    clock_origin,
    open_media,
    read_packets,
    refuse_too_long,
    sound_stream,
    tick_seconds,
)
from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE, to_samples, to_seconds

# Timestamps wobble (Matroska rounds them, Vorbis shifts them); a larger step is a real gap or overlap.
_MAX_WOBBLE_SECONDS = 0.03
# Converting packet by packet would cost more than decoding.
_BATCH_SAMPLES = 1 << 15
# FFmpeg's default.
_FILTER_TAPS = 32
_SILENCE_BLOCK_SAMPLES = 10 * SAMPLE_RATE


def read_audio(path: Path) -> Samples:
    return np.concatenate(list(stream_audio(path)))


def stream_audio(path: Path, rough: bool = False) -> Iterator[Samples]:
    """Consecutive blocks of samples. Silence stands in for a late start, a gap or a damaged packet.

    `rough` resamples with a filter half as long, which is quicker and dulls the sound above 6 kHz.
    """
    position = 0
    for start, block in _placed_blocks(path, _FILTER_TAPS // 2 if rough else _FILTER_TAPS):
        refuse_too_long(to_seconds(start), path.name)
        while position < start:
            silence = np.zeros(min(start - position, _SILENCE_BLOCK_SAMPLES), np.int16)
            position += len(silence)
            yield silence
        unheard = block[position - start :]
        if len(unheard):
            position += len(unheard)
            yield unheard
    if position == 0:
        raise Unusable("no_audio", f"The audio track of {path.name} is empty.")


def _placed_blocks(path: Path, taps: int) -> Iterator[tuple[int, Samples]]:
    """Converted sound, each block with the position of its first sample."""
    run: _Run | None = None
    for time, frame in _timed_frames(path):
        if run is None:
            run = _Run(time or 0.0, frame, taps)
        elif not run.goes_on_with(time, frame):
            yield from run.finish()
            run = _Run(run.end if time is None else time, frame, taps)
        if run.add(frame) >= _BATCH_SAMPLES:
            yield from run.convert()
    if run is not None:
        yield from run.finish()


def _timed_frames(path: Path) -> Iterator[tuple[float | None, av.AudioFrame]]:
    with open_media(path) as container:
        stream = sound_stream(container)
        if stream is None:
            raise Unusable("no_audio", f"{path.name} has no audio track.")
        origin, tick = clock_origin(container), tick_seconds(stream)
        decoder = Decoder(stream, path.name)
        for frame in decoder.frames(read_packets(container, stream)):
            yield None if frame.pts is None else frame.pts * tick - origin, frame
        decoder.refuse_if_damaged()


class _Run:
    """Converts an unbroken stretch of sound in one format."""

    def __init__(self, start: float, first: av.AudioFrame, taps: int) -> None:
        self.end = start
        self._position = to_samples(start)
        self._format = _format_of(first)
        self._waiting = av.AudioFifo()
        # In one step FFmpeg would resample every channel before it mixes them.
        self._mixer = av.AudioResampler("fltp", "mono", options={"rematrix_maxval": "1"}, threads=1)
        self._resampler = av.AudioResampler(
            "s16", "mono", SAMPLE_RATE, options={"filter_size": str(taps)}, threads=1
        )

    def goes_on_with(self, time: float | None, frame: av.AudioFrame) -> bool:
        on_time = time is None or abs(time - self.end) <= _MAX_WOBBLE_SECONDS
        return on_time and _format_of(frame) == self._format

    def add(self, frame: av.AudioFrame) -> int:
        """Returns the number of samples that wait to be converted."""
        self.end += frame.samples / frame.sample_rate
        frame.pts = None  # The queue would refuse a timestamp that wobbles.
        self._waiting.write(frame)
        return self._waiting.samples

    def convert(self) -> Iterator[tuple[int, Samples]]:
        if self._waiting.samples:
            for mono in self._mixer.resample(self._waiting.read()):
                yield from self._resample(mono)

    def finish(self) -> Iterator[tuple[int, Samples]]:
        yield from self.convert()
        yield from self._resample(None)

    def _resample(self, mono: av.AudioFrame | None) -> Iterator[tuple[int, Samples]]:
        for frame in self._resampler.resample(mono):
            yield self._position, frame.to_ndarray()[0]
            self._position += frame.samples


def _format_of(frame: av.AudioFrame) -> tuple[int, av.AudioLayout, str]:
    return frame.sample_rate, frame.layout, frame.format.name
