"""This module encodes H.264 and AAC, and writes a clip as an MP4 with its index first, as browsers like."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType

from how2.processing.media.containers import new_media, writing
from how2.processing.media.packets import CodedFrame, Span
from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE

AUDIO_BIT_RATE = 48_000
# FFmpeg's default search for AAC quantisers takes several times as long.
AAC_OPTIONS = {"aac_coder": "fast"}
# Without this, x264's rate control rounds differently from one processor to the next.
X264_PARAMETERS = "cpu-independent=1"
# For a constant quantiser: better key frames, and nothing that needs a look-ahead. Such frames are spliced
# with a source's, so their parameter sets need an id of their own.
_SPLICED_PARAMETERS = "ipratio=2.5:pbratio=1.5:b-adapt=0:scenecut=0:weightp=0:sps-id=31"
_TICKS_PER_SECOND = 90_000
_TICK = Fraction(1, _TICKS_PER_SECOND)


@dataclass(frozen=True)
class Encoding:
    """This says how clips get their picture. docs/clips.md explains each option."""

    crf: int = 23
    preset: str = "veryfast"
    clips: str = "encode"
    splice: bool = True
    max_height: int | None = None


class Encoder:
    """This x264 encoder takes pictures in display order, from `start` seconds on the source's clock."""

    def __init__(
        self,
        encoding: Encoding,
        like: av.VideoFrame,
        frame_seconds: float,
        start: float,
        quantiser: int | None,
    ) -> None:
        codec = self._codec = av.CodecContext.create("libx264", "w")
        parameters = X264_PARAMETERS if quantiser is None else f"{X264_PARAMETERS}:{_SPLICED_PARAMETERS}"
        quality = {"crf": str(encoding.crf)} if quantiser is None else {"qp": str(quantiser)}
        codec.options = {"preset": encoding.preset, "x264-params": parameters, **quality}
        codec.framerate = Fraction(max(1, 1 / frame_seconds)).limit_denominator(1001)
        codec.width, codec.height, codec.pix_fmt = like.width, like.height, "yuv420p"
        codec.time_base, codec.thread_count = _TICK, 1
        codec.colorspace, codec.color_range = like.colorspace, like.color_range
        codec.color_primaries, codec.color_trc = like.color_primaries, like.color_trc
        self._start, self._next_tick = start, 0
        self._packets: list[av.Packet[Any]] = []

    def add_frame(self, picture: av.VideoFrame, until: float) -> None:
        """Show a picture from the end of the last one until this time."""
        # Left as decoded, the picture's type would force the source's key frames on the encoder.
        picture.pts, picture.time_base, picture.pict_type = self._next_tick, _TICK, PictureType.NONE
        self._next_tick = max(self._next_tick + 1, round((until - self._start) * _TICKS_PER_SECOND))
        self._packets += self._codec.encode(picture)

    def finish(self) -> list[CodedFrame]:
        """Return all the frames in decoding order and in Annex B form, with parameter sets at key frames."""
        return [
            CodedFrame(bytes(packet), self._start + (packet.pts or 0) / _TICKS_PER_SECOND, packet.is_keyframe)
            for packet in self._packets + self._codec.encode(None)
        ]


def write_mp4(
    path: Path,
    frames: Sequence[CodedFrame],
    span: Span,
    like: av.VideoStream | tuple[int, int],
    samples: Samples,
) -> None:
    """Write frames, given in decoding order, with their sound. An edit list hides those before the span.

    `like` is the stream that all were copied from, or else the width and height of H.264 in Annex B form.
    """
    with writing(new_media(path, "mp4")) as container:
        if isinstance(like, tuple):
            video = container.add_mux_stream("h264", width=like[0], height=like[1], time_base=_TICK)
        else:
            video = container.add_stream_from_template(like, opaque=True, time_base=_TICK)
        audio = container.add_stream("aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono", bit_rate=AUDIO_BIT_RATE)
        sound = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
        packets = _timed_packets(frames, span)
        for packet in packets:
            packet.stream = video
        container.mux(sorted(packets + audio.encode(sound) + audio.encode(None), key=_decoding_seconds))


def _timed_packets(frames: Sequence[CodedFrame], span: Span) -> list[av.Packet[Any]]:
    """Return packets whose decoding times add up to the MP4's length, even at a variable frame rate."""
    times = np.array([frame.time for frame in frames]).clip(None, span[1])
    order, steps = np.argsort([frame.time for frame in frames], kind="stable"), np.arange(len(frames) + 1)
    edges = np.round((np.append(times[order], span[1]) - span[0]) * _TICKS_PER_SECOND).astype(int)
    # Each frame lasts at least one tick.
    edges = np.maximum.accumulate(edges - steps) + steps
    ranks = np.argsort(order)
    lead, durations = (edges[:-1] - edges[ranks]).max(), np.diff(edges)
    packets = [av.Packet(frame.data) for frame in frames]
    for packet, frame, rank, edge in zip(packets, frames, ranks, edges, strict=False):
        packet.pts, packet.dts, packet.duration = int(edges[rank]), int(edge - lead), int(durations[rank])
        packet.time_base, packet.is_keyframe = _TICK, frame.is_key
    packets[-1].duration = int(durations[-1])
    return packets


def _decoding_seconds(packet: av.Packet[Any]) -> float:
    return (packet.dts or 0) * float(packet.time_base or 0)
