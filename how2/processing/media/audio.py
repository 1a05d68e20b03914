"""Decode a file's audio to mono, by default at 16 kHz, where sample 0 is what a player plays at 0:00."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.processing.media.containers import MediaFile, PacketDecoder, open_media, refuse_too_long
from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE

# Timestamps jitter (Matroska rounds them, Vorbis shifts them); a larger step is a real gap or overlap.
_MAX_JITTER_SECONDS = 0.03
# Converting packet by packet would cost more than decoding.
_BATCH_SAMPLES = 1 << 15
_FILTER_TAPS = 32  # FFmpeg's default.
# Below this correlation, one stereo channel has inverted polarity.
_INVERTED_BELOW_CORRELATION = -0.7
# The correlation is taken over one sample in this many.
_CORRELATION_STEP = 16
_SILENCE_BLOCK_SAMPLES = 10 * SAMPLE_RATE
# PyAV miscounts the planes of a frame that has more channels.
_MAX_SEPARATE_CHANNELS = 7


def read_audio(path: Path) -> Samples:
    """Return all of the file's samples."""
    return np.concatenate(list(stream_audio(path)))


def stream_audio(
    path: Path,
    rough: bool = False,
    track: int | None = None,
    channel: int | None = None,
    rate: int = SAMPLE_RATE,
) -> Iterator[Samples]:
    """Yield consecutive blocks of samples. Silence stands in for a late start, a gap or a damaged packet.

    `rough` resamples with a filter half as long, which is quicker and dulls the sound above 6 kHz. `track` is
    the index of a stream to take in place of the default one. `channel`, counted from 0, is taken alone in
    place of the mix, wherever the sound has it.
    """
    position, taps = 0, _FILTER_TAPS // 2 if rough else _FILTER_TAPS
    for start, block in _resampled_blocks(path, taps, track, channel, rate):
        refuse_too_long(start / rate, path.name)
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


def source_rate(path: Path, track: int | None = None) -> int:
    """Return the sample rate in Hz at which a file's audio is decoded."""
    with open_media(path) as media:
        return _audio_stream(media, track).sample_rate or SAMPLE_RATE


def excerpts(audio: Iterator[Samples], spans: Iterable[tuple[int, int]]) -> Iterator[Samples]:
    """Yield the samples of each span, given in samples and in order of start. Earlier ones are let go."""
    held, position = np.zeros(0, np.int16), 0
    for first, end in spans:
        while position + len(held) < end and (block := next(audio, None)) is not None:
            passed = min(first - position, len(held))
            held, position = np.concatenate([held[passed:], block]), position + passed
        yield held[first - position : max(first, end) - position]


def channel_excerpts(
    path: Path, track: int | None, seconds: float, most: int
) -> Iterator[NDArray[np.float64]]:
    """Yield up to `most` evenly spread excerpts as channels x samples, at the file's own rate and scale.

    There are none of mono or surround sound, whose channels cannot be different speakers' microphones.
    """
    with open_media(path) as media:
        container, stream = media.container, _audio_stream(media, track)
        decoder, channels = PacketDecoder(media, stream), stream.layout.channels
        if not 1 < len(channels) <= _MAX_SEPARATE_CHANNELS or any(each.name == "LFE" for each in channels):
            return
        length = container.duration or 0
        count = min(max(round(length / av.time_base / seconds), 1), most)
        for number in range(count):
            # Where seeking fails, the excerpts follow one another.
            with suppress(av.FFmpegError):
                container.seek((container.start_time or 0) + length * number // count)
            parts, wanted = [], seconds
            for frame in decoder.frames(media.packets(stream)):
                if frame.layout.nb_channels == len(channels):
                    parts.append(_by_channel(frame, frame.to_ndarray()))
                if (wanted := wanted - frame.samples / frame.sample_rate) <= 0:
                    break
            if parts:
                yield np.hstack(parts, dtype=np.float64)


def _audio_stream(media: MediaFile, track: int | None) -> av.AudioStream:
    tracks = {stream.index: stream for stream in media.container.streams.audio}
    if not (stream := media.audio if track is None else tracks.get(track)):
        raise Unusable("no_audio", f"{media.path.name} has no audio track.")
    return stream


def _resampled_blocks(
    path: Path, taps: int, track: int | None, channel: int | None, rate: int
) -> Iterator[tuple[int, Samples]]:
    """Yield each block of samples after the position of its first sample."""
    with open_media(path) as media:
        stream = _audio_stream(media, track)
        decoder = PacketDecoder(media, stream)
        frames = _with_stretches(decoder.frames(media.packets(stream)), decoder, rate)
        for (_, position), stretch in groupby(frames, lambda each: each[0]):
            for block in _resample((frame for _, frame in stretch), taps, channel, rate):
                yield position, block.to_ndarray()[0]
                position += block.samples
        decoder.refuse_if_damaged()


def _with_stretches(
    frames: Iterable[av.AudioFrame], decoder: PacketDecoder, rate: int
) -> Iterator[tuple[tuple[int, int], av.AudioFrame]]:
    """Yield each frame after its stretch's number and first sample. A gap or a new format ends a stretch."""
    stretch, end, last_format = (0, 0), 0.0, None
    for frame in frames:
        time, format = decoder.time_of(frame), (frame.sample_rate, frame.layout, frame.format.name)
        if format != last_format or (time is not None and abs(time - end) > _MAX_JITTER_SECONDS):
            end = end if time is None else time
            stretch, last_format = (stretch[0] + 1, round(end * rate)), format
        end += frame.samples / frame.sample_rate
        yield stretch, frame


def _resample(
    frames: Iterable[av.AudioFrame], taps: int, channel: int | None, rate: int
) -> Iterator[av.AudioFrame]:
    """Yield one stretch of audio as mono at this sample rate."""
    # In one step FFmpeg would resample every channel before it mixes them.
    mixer = av.AudioResampler("fltp", "mono", options={"rematrix_maxval": "1"}, threads=1)
    converter = av.AudioResampler("s16", "mono", rate, options={"filter_size": str(taps)}, threads=1)
    for batch in filter(None, _batches(frames)):
        for mono in mixer.resample(_to_mix(batch, channel)):
            yield from converter.resample(mono)
    yield from converter.resample(None)


def _batches(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """Yield the frames joined into longer ones. The last is None if nothing is left for it."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The queue would refuse a timestamp that jitters.
        queue.write(frame)
        if queue.samples >= _BATCH_SAMPLES:
            yield queue.read()
    yield queue.read()


def _to_mix(frame: av.AudioFrame, channel: int | None) -> av.AudioFrame:
    """Return a frame's one `channel`, or else all its channels such that they do not cancel."""
    if channel is None or not channel < frame.layout.nb_channels <= _MAX_SEPARATE_CHANNELS:
        return _in_phase(frame) if frame.layout.nb_channels == 2 else frame
    samples = _by_channel(frame, frame.to_ndarray())[[channel]]
    alone = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), frame.format.name, "mono")
    alone.sample_rate = frame.sample_rate
    return alone


def _by_channel(frame: av.AudioFrame, samples: np.ndarray) -> np.ndarray:
    """Return a view of a frame's samples as channels x samples."""
    return samples if frame.format.is_planar else samples.reshape(-1, frame.layout.nb_channels).T


def _in_phase(frame: av.AudioFrame) -> av.AudioFrame:
    """Return a stereo frame, with its second channel inverted if it would cancel the first in the mix."""
    samples = frame.to_ndarray()
    channels = _by_channel(frame, samples)
    left, right = channels[:, ::_CORRELATION_STEP].astype(np.float64)
    left, right = left - left.mean(), right - right.mean()
    if left @ right >= _INVERTED_BELOW_CORRELATION * np.sqrt((left @ left) * (right @ right)):
        return frame
    # For integers, this cannot overflow as a minus sign would.
    channels[1] = -channels[1] if samples.dtype.kind == "f" else ~channels[1]
    turned = av.AudioFrame.from_ndarray(samples, frame.format.name, frame.layout.name)
    turned.sample_rate = frame.sample_rate
    return turned
