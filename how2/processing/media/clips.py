"""This module cuts a video's sound into a WAV for each sentence, and has the MP4s written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import xxhash

from how2.common.files import atomic_file
from how2.processing.media.audio import stream_audio
from how2.processing.media.containers import open_media, video_stream
from how2.processing.media.mp4 import Encoding
from how2.processing.media.packets import Span
from how2.processing.media.pictures import LeadIn, Mp4Cutter
from how2.processing.media.wav import Samples, read_wav, wav_writer, write_wav
from how2.records import to_samples

__all__ = ["CutClip", "Encoding", "cut_clips"]

# A span that outlasts the sound by more than this has lost words, not just its margin.
MAX_PADDING_SECONDS = 2.0


@dataclass(frozen=True)
class CutClip:
    """These are a clip's files. `checksum` covers only the samples, so video settings do not change it."""

    audio: Path
    video: Path | None
    checksum: str
    lead_in: LeadIn | None = None


def cut_clips(
    media: Path,
    spans: Mapping[str, Span],
    folder: Path,
    recording: Path,
    encoding: Encoding | None,
    track: int | None = None,
) -> dict[str, CutClip]:
    """Write the whole sound to `recording`, and each span to `folder` as <name>.wav and <name>.mp4.

    There is no MP4 without an `encoding` or a picture. Spans may overlap and come in any order.
    Those that are empty or lie beyond the sound are left out of the result. `track` is as for `stream_audio`.
    """
    kept = _write_recording(stream_audio(media, track=track), spans, recording)
    with_video = encoding is not None and _has_picture(media)
    clips = {}
    for name, (start, end) in kept.items():
        samples = read_wav(recording, to_samples(start), to_samples(end))
        video = folder / f"{name}.mp4" if with_video else None
        clips[name] = CutClip(folder / f"{name}.wav", video, xxhash.xxh3_64_hexdigest(samples.data))
        write_wav(clips[name].audio, samples)
    if encoding and with_video and kept:
        cutter = Mp4Cutter(media, folder, encoding, lambda name: read_wav(clips[name].audio))
        clips |= {name: replace(clips[name], lead_in=each) for name, each in cutter.write(kept).items()}
    return clips


def _has_picture(media: Path) -> bool:
    with open_media(media) as container:
        return video_stream(container) is not None


def _write_recording(audio: Iterator[Samples], spans: Mapping[str, Span], recording: Path) -> dict[str, Span]:
    """Write the whole audio, padded for spans that end just after it, and return the spans it covers."""
    with atomic_file(recording) as file, wav_writer(file) as writer:
        for block in audio:
            writer.writeframesraw(block.data)
        length = writer.tell()
        limit = length + to_samples(MAX_PADDING_SECONDS)
        kept = {
            name: (start, end)
            for name, (start, end) in spans.items()
            if 0 <= to_samples(start) < length and to_samples(start) < to_samples(end) <= limit
        }
        padded_length = max([length, *(to_samples(end) for _, end in kept.values())])
        writer.writeframesraw(bytes(2 * (padded_length - length)))
    return kept
