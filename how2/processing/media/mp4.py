"""This module encodes a clip as an MP4 that browsers play: H.264 and AAC, index first."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.video.frame import PictureType

from how2.processing.media.containers import new_media, writing
from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE

AUDIO_BIT_RATE = 48_000
# FFmpeg's default search for AAC quantisers takes several times as long.
AAC_OPTIONS = {"aac_coder": "fast"}
# Without this, x264's rate control rounds differently from one processor to the next.
X264_PARAMETERS = "cpu-independent=1"
_TICKS_PER_SECOND = 90_000
_TICK = Fraction(1, _TICKS_PER_SECOND)


@dataclass(frozen=True)
class Encoding:
    """These are x264's quality and speed settings."""

    crf: int = 23
    preset: str = "veryfast"


class Mp4Writer:
    """This writer takes pictures in display order. Nothing is on disk until `finish`."""

    def __init__(self, path: Path, encoding: Encoding, like: av.VideoFrame, frame_seconds: float) -> None:
        self._container = new_media(path, "mp4")
        options = {"crf": str(encoding.crf), "preset": encoding.preset, "x264-params": X264_PARAMETERS}
        rate = Fraction(max(1, 1 / frame_seconds)).limit_denominator(1001)
        self._video = self._container.add_stream(
            "libx264", rate, options, width=like.width, height=like.height, time_base=_TICK
        )
        codec = self._video.codec_context
        codec.thread_count = 1
        codec.colorspace, codec.color_range = like.colorspace, like.color_range
        codec.color_primaries, codec.color_trc = like.color_primaries, like.color_trc
        self._audio = self._container.add_stream(
            "aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono", bit_rate=AUDIO_BIT_RATE
        )
        self._packets: list[av.Packet[Any]] = []
        # In ticks: when each picture appears, and when the last one goes.
        self._edges = [0]

    def add_frame(self, picture: av.VideoFrame, until: float) -> None:
        """Show a picture from the end of the last one until this many seconds into the clip."""
        # Left as decoded, the picture's type would force the source's key frames on the encoder.
        picture.pts, picture.time_base, picture.pict_type = self._edges[-1], _TICK, PictureType.NONE
        self._edges.append(max(self._edges[-1] + 1, round(until * _TICKS_PER_SECOND)))
        self._packets += self._video.encode(picture)

    def finish(self, samples: Samples) -> None:
        """Add the clip's audio and write the file."""
        pictures = self._packets + self._video.encode(None)
        _set_decoding_times(pictures, self._edges)
        sound = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
        sounds = self._audio.encode(sound) + self._audio.encode(None)
        with writing(self._container):
            self._container.mux(sorted(pictures + sounds, key=_decoding_seconds))


def _set_decoding_times(packets: list[av.Packet[Any]], edges: list[int]) -> None:
    """Make the decoding times add up to the MP4's length, which x264's do only at a constant frame rate."""
    durations = {start: end - start for start, end in pairwise(edges)}
    slots = [(packet, packet.pts or 0, edge) for packet, edge in zip(packets, edges, strict=False)]
    lead = max(edge - shown for _, shown, edge in slots)
    for packet, shown, edge in slots:
        packet.dts, packet.duration = edge - lead, durations[shown]
    packets[-1].duration = durations[edges[-2]]


def _decoding_seconds(packet: av.Packet[Any]) -> float:
    return (packet.dts or 0) * float(packet.time_base or 0)
