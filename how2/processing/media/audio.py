"""This module decodes a file's audio to 16 kHz mono, where sample 0 is what a player plays at 0:00."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from how2.common.errors import Unusable
from how2.processing.media.containers import Decoder, audio_stream, open_media, read_packets, refuse_too_long
from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE, to_samples, to_seconds

# Timestamps jitter (Matroska rounds them, Vorbis shifts them); a larger step is a real gap or overlap.
_MAX_JITTER_SECONDS = 0.03
# Converting packet by packet would cost more than decoding.
_BATCH_SAMPLES = 1 << 15
_FILTER_TAPS = 32  # FFmpeg's default.
# Below this correlation, taken over one sample in so many, one stereo channel is the other's inverse.
_INVERTED, _CORRELATION_STEP = -0.7, 16
_SILENCE_BLOCK_SAMPLES = 10 * SAMPLE_RATE


def read_audio(path: Path) -> Samples:
    """Return all of the file's samples."""
    return np.concatenate(list(stream_audio(path)))


def stream_audio(path: Path, rough: bool = False, track: int | None = None) -> Iterator[Samples]:
    """Yield consecutive blocks of samples. Silence stands in for a late start, a gap or a damaged packet.

    `rough` resamples with a filter half as long, which is quicker and dulls the sound above 6 kHz. `track` is
    the index of a stream to take in place of the default one.
    """
    position = 0
    for start, block in _resampled_blocks(path, _FILTER_TAPS // 2 if rough else _FILTER_TAPS, track):
        refuse_too_long(to_seconds(start), path.name)
        while position < start:
            silence = np.zeros(min(start - position, _SILENCE_BLOCK_SAMPLES), np.int16)
            position += len(silence)
            yield silence
        new = block[position - start :]
        if len(new):
            position += len(new)
            yield new
    if position == 0:
        raise Unusable("no_audio", f"The audio track of {path.name} is empty.")


def _resampled_blocks(path: Path, taps: int, track: int | None) -> Iterator[tuple[int, Samples]]:
    """Yield each block of samples after the position of its first sample."""
    with open_media(path) as container:
        stream = audio_stream(container, track)
        if stream is None:
            raise Unusable("no_audio", f"{path.name} has no audio track.")
        decoder = Decoder(container, stream, path.name)
        resampler: _Resampler | None = None
        for frame in decoder.frames(read_packets(container, stream)):
            time = decoder.time_of(frame)
            if resampler is None:
                resampler = _Resampler(time or 0.0, frame, taps)
            elif not resampler.accepts(time, frame):
                yield from resampler.finish()
                resampler = _Resampler(resampler.end if time is None else time, frame, taps)
            if resampler.add(frame) >= _BATCH_SAMPLES:
                yield from resampler.convert()
        decoder.refuse_if_damaged()
    if resampler is not None:
        yield from resampler.finish()


class _Resampler:
    """This converts one stretch of audio that has no gap and no change of format."""

    def __init__(self, start: float, first: av.AudioFrame, taps: int) -> None:
        self.end = start
        self._position = to_samples(start)
        self._format = _format_of(first)
        self._queue = av.AudioFifo()
        # In one step FFmpeg would resample every channel before it mixes them.
        self._mixer = av.AudioResampler("fltp", "mono", options={"rematrix_maxval": "1"}, threads=1)
        self._converter = av.AudioResampler(
            "s16", "mono", SAMPLE_RATE, options={"filter_size": str(taps)}, threads=1
        )

    def accepts(self, time: float | None, frame: av.AudioFrame) -> bool:
        on_time = time is None or abs(time - self.end) <= _MAX_JITTER_SECONDS
        return on_time and _format_of(frame) == self._format

    def add(self, frame: av.AudioFrame) -> int:
        """Queue a frame, and return the number of samples in the queue."""
        self.end += frame.samples / frame.sample_rate
        frame.pts = None  # The queue would refuse a timestamp that jitters.
        self._queue.write(frame)
        return self._queue.samples

    def convert(self) -> Iterator[tuple[int, Samples]]:
        if self._queue.samples:
            frame = self._queue.read()
            assert frame
            for mono in self._mixer.resample(_in_phase(frame) if frame.layout.nb_channels == 2 else frame):
                yield from self._resample(mono)

    def finish(self) -> Iterator[tuple[int, Samples]]:
        yield from self.convert()
        yield from self._resample(None)

    def _resample(self, mono: av.AudioFrame | None) -> Iterator[tuple[int, Samples]]:
        for frame in self._converter.resample(mono):
            yield self._position, frame.to_ndarray()[0]
            self._position += frame.samples


def _in_phase(frame: av.AudioFrame) -> av.AudioFrame:
    """Return a stereo frame with its second channel turned over if that would cancel the first in the mix."""
    samples = frame.to_ndarray()
    channels = samples if frame.format.is_planar else samples.reshape(-1, 2).T
    left, right = channels[:, ::_CORRELATION_STEP].astype(np.float64)
    left, right = left - left.mean(), right - right.mean()
    if left @ right >= _INVERTED * np.sqrt((left @ left) * (right @ right)):
        return frame
    # For integers, this cannot overflow as a minus sign would.
    channels[1] = -channels[1] if samples.dtype.kind == "f" else ~channels[1]
    turned = av.AudioFrame.from_ndarray(samples, frame.format.name, frame.layout.name)
    turned.sample_rate = frame.sample_rate
    return turned


def _format_of(frame: av.AudioFrame) -> tuple[int, av.AudioLayout, str]:
    return frame.sample_rate, frame.layout, frame.format.name
