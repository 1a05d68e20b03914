"""Cut a video into a WAV and an MP4 for each sentence."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import xxhash

from how2.common.errors import Unusable
from how2.common.files import atomic_file
from how2.processing.media.audio import stream_audio
from how2.processing.media.containers import open_media
from how2.processing.media.mp4 import Encoding
from how2.processing.media.packets import Span
from how2.processing.media.pictures import LeadIn, Mp4Cutter
from how2.processing.media.wav import SUFFIX_AT_16_KHZ, Samples, read_wav, wav_writer, write_wav
from how2.records import SAMPLE_RATE, to_samples

__all__ = ["CutClip", "Encoding", "cut_clips", "resample_clips"]

# A span that outlasts the sound by more than this has lost words, not just its margin.
MAX_PADDING_SECONDS = 2.0
# A WAV file counts its bytes in 32 bits.
_MAX_WAV_SAMPLES = 2**31 - 2**20


class CutClip(NamedTuple):
    """A clip's files. `checksum` covers only the samples, so video settings do not change it."""

    audio: Path
    checksum: str
    video: Path | None = None
    lead_in: LeadIn | None = None


def cut_clips(
    media: Path,
    spans: Mapping[str, Span],
    folder: Path,
    recording: Path,
    encoding: Encoding | None,
    track: int | None = None,
    channel: int | None = None,
) -> dict[str, CutClip]:
    """Write the whole sound to `recording`, and each span to `folder` as <name>.wav and <name>.mp4.

    There is no MP4 without an `encoding` or a picture. Spans may overlap and come in any order.
    Those that are empty or lie beyond the sound are left out of the result. `track` and `channel` are as for
    `stream_audio`.
    """
    kept = _write_recording(stream_audio(media, track=track, channel=channel), spans, recording)
    clips = {}
    for name, (start, end) in kept.items():
        samples = read_wav(recording, to_samples(start), to_samples(end))
        clips[name] = CutClip(folder / f"{name}.wav", xxhash.xxh3_64_hexdigest(samples.data))
        write_wav(clips[name].audio, samples)
    if encoding and kept and _has_picture(media):
        lead_ins = Mp4Cutter(media, folder, encoding).write(kept)
        for name, clip in clips.items():
            clips[name] = clip._replace(video=folder / f"{name}.mp4", lead_in=lead_ins.get(name))
    return clips


def resample_clips(
    audio: Iterator[Samples], rate: int, spans: Mapping[str, Span], folder: Path, recording: Path
) -> None:
    """Replace the WAVs of `cut_clips` with those of the source's `audio` at another sample rate.

    The 16 kHz recording stays beside the new one, and the MP4s keep its sound.
    """
    recording.replace(recording.with_suffix(SUFFIX_AT_16_KHZ))
    _write_recording(audio, spans, recording, rate)
    for name, (start, end) in spans.items():
        write_wav(
            folder / f"{name}.wav", read_wav(recording, round(start * rate), round(end * rate), rate), rate
        )


def _has_picture(path: Path) -> bool:
    with open_media(path) as media:
        return media.video is not None


def _write_recording(
    audio: Iterator[Samples], spans: Mapping[str, Span], recording: Path, rate: int = SAMPLE_RATE
) -> dict[str, Span]:
    """Write the whole audio, padded for spans that end just after it, and return the spans it covers."""
    with atomic_file(recording) as file, wav_writer(file, rate) as writer:
        for block in audio:
            if writer.tell() + len(block) > _MAX_WAV_SAMPLES:
                hours = _MAX_WAV_SAMPLES / rate / 3600
                raise Unusable("too_long_for_wav", f"A WAV file holds only {hours:.1f} hours at {rate:,} Hz.")
            writer.writeframesraw(block.data)
        length = writer.tell()
        limit = length + round(MAX_PADDING_SECONDS * rate)
        kept = {
            name: (start, end)
            for name, (start, end) in spans.items()
            if 0 <= round(start * rate) < length and round(start * rate) < round(end * rate) <= limit
        }
        padded_length = max([length, *(round(end * rate) for _, end in kept.values())])
        writer.writeframesraw(bytes(2 * (padded_length - length)))
    return kept
