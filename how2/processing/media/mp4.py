"""Encode H.264 and AAC, and write a clip as an MP4 with its `moov` box first, so that it streams."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType

from how2.processing.media.bitstream import ANNEX_B_CODECS, annex_b, without_parameter_sets
from how2.processing.media.containers import new_media
from how2.processing.media.packets import CodedFrame, Span
from how2.processing.media.wav import read_wav
from how2.records import SAMPLE_RATE

AUDIO_BIT_RATE = 48_000
# FFmpeg's default search for AAC quantisers takes several times as long.
AAC_OPTIONS = {"aac_coder": "fast"}
# Without this, x264's rate control rounds differently from one processor to the next.
X264_PARAMETERS = "cpu-independent=1"
# x264's default number of frames from one IDR frame to the next, where it detects no scene cut.
X264_KEYINT = 250
# At a constant QP: finer I-frames, and nothing that needs a look-ahead. The 8x8 transform makes the profile
# High with every preset.
_SPLICING_PARAMETERS = "ipratio=2.5:pbratio=1.5:b-adapt=0:scenecut=0:weightp=0:8x8dct=1"
_TICKS_PER_SECOND = 90_000
_TICK = Fraction(1, _TICKS_PER_SECOND)


@dataclass(frozen=True)
class Encoding:
    """How clips get their picture. docs/reference.md explains each option."""

    crf: int = 23
    preset: str = "veryfast"
    clips: str = "encode"
    splice: bool = True
    max_height: int | None = None

    def x264_options(self, qp: int | None = None, sps_id: int = 0) -> dict[str, str]:
        """Return x264's options: at the CRF or, for splicing, at a constant QP and under its own SPS id."""
        if qp is None:
            return {"preset": self.preset, "x264-params": X264_PARAMETERS, "crf": str(self.crf)}
        parameters = f"{X264_PARAMETERS}:{_SPLICING_PARAMETERS}:sps-id={sps_id}"
        return {"preset": self.preset, "x264-params": parameters, "qp": str(qp)}


class X264Encoder:
    """Encodes pictures that are given in display order, from `start` seconds on the source's clock."""

    def __init__(self, options: dict[str, str], like: av.VideoFrame, duration: float, start: float) -> None:
        """Prepare for pictures of the size and colours of `like`, which usually last `duration` seconds."""
        codec = self._codec = av.CodecContext.create("libx264", "w")
        codec.options = options
        codec.framerate = Fraction(max(1, 1 / duration)).limit_denominator(1001)
        codec.width, codec.height, codec.pix_fmt = like.width, like.height, "yuv420p"
        codec.time_base, codec.thread_count = _TICK, 1
        codec.colorspace, codec.color_range = like.colorspace, like.color_range
        codec.color_primaries, codec.color_trc = like.color_primaries, like.color_trc
        self.start, self._next_tick = start, 0
        self._packets: list[av.Packet[Any]] = []

    def add_frame(self, picture: av.VideoFrame, until: float) -> None:
        """Show a picture from the end of the last one until this time."""
        # Left as decoded, the picture's type would force the source's key frames on the encoder.
        picture.pts, picture.time_base, picture.pict_type = self._next_tick, _TICK, PictureType.NONE
        self._next_tick = max(self._next_tick + 1, round((until - self.start) * _TICKS_PER_SECOND))
        self._packets += self._codec.encode(picture)

    def finish(self) -> list[CodedFrame]:
        """Return all the frames in decoding order and in Annex B form, with parameter sets at key frames."""
        return [
            CodedFrame(bytes(packet), self.start + (packet.pts or 0) / _TICKS_PER_SECOND, packet.is_keyframe)
            for packet in self._packets + self._codec.encode(None)
        ]


def write_mp4(
    path: Path,
    frames: Sequence[CodedFrame],
    parameter_sets: Sequence[bytes],
    span: Span,
    like: av.VideoStream | tuple[int, int],
) -> None:
    """Write frames, given in decoding order, with the sound of the WAV of the same name.

    An edit list hides the frames before the span. H.264 and HEVC are given in Annex B form. The
    `parameter_sets` go into the sample entry, and any among the frames are dropped. `like` is the stream that
    frames were copied from, or else x264's width and height.
    """
    codec = "h264" if isinstance(like, tuple) else like.codec_context.codec.canonical_name
    if codec in ANNEX_B_CODECS:
        frames = [each._replace(data=without_parameter_sets(each.data, codec)) for each in frames]
    packets, samples = _timed_packets(frames, span), read_wav(path.with_suffix(".wav"))
    with new_media(path, "mp4") as container:
        if isinstance(like, tuple):
            video = container.add_mux_stream(codec, width=like[0], height=like[1], time_base=_TICK)
            # Such a stream has no codec context, and takes its extradata from its first packet's side data.
            header = av.Packet(annex_b(parameter_sets))
            (header,) = av.BitStreamFilterContext("extract_extradata", codec).filter(header)
            packets[0].set_sidedata(header.get_sidedata("new_extradata"))
        else:
            video = container.add_stream_from_template(like, opaque=True, time_base=_TICK)
            if codec in ANNEX_B_CODECS:
                video.codec_context.extradata = annex_b(parameter_sets)
            if codec == "hevc":
                # FFmpeg would choose `hev1`, which Apple's players refuse.
                video.codec_context.codec_tag = "hvc1"
        audio = container.add_stream("aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono", bit_rate=AUDIO_BIT_RATE)
        sound = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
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
