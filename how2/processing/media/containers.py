"""This module opens media files, chooses their streams and decodes their packets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import av
from av import AudioStream, VideoStream
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition, Stream

from how2.common.errors import Unusable

MAX_HOURS = 24
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails
_MAX_PRIMING_SECONDS = 0.5
_MAX_DAMAGED_SHARE = 0.1
# These formats can be joined with `cat`. A step in their timestamps beyond these limits is such a joint.
_JOINABLE = ("mpegts", "mpeg")
_JOINT_BACK_SECONDS, _JOINT_AHEAD_SECONDS = 0.5, 10.0
# PyAV 18 must be told to accept tags that are not UTF-8. Later releases always do, and refuse the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """Open a file to read. An FFmpeg error within the block is raised as `Unusable`."""
    try:
        # An absolute path is never taken for a URL, and a playlist in disguise stays off the network.
        with av.open(path.absolute(), container_options={"protocol_whitelist": "file"}, **_ANY_TAGS) as file:
            yield file
    except av.error.MemoryError as error:
        raise MemoryError from error
    except av.FFmpegError as error:
        detail = f"{path.name} cannot be read as audio or video: {error.strerror}."
        raise Unusable("unreadable", detail) from error


def new_media(path: Path, format: str) -> OutputContainer:
    """Open a file for reproducible output. It appears with its first packet; write those in `writing`."""
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if format == "mp4" else {})
    return av.open(str(path.absolute()), "w", format=format, container_options=options)


@contextmanager
def writing(container: OutputContainer) -> Iterator[OutputContainer]:
    """Complete the file when the block ends or, if the block fails, remove it."""
    path = Path(container.name)
    try:
        with container:
            yield container
    except BaseException as error:
        path.unlink(missing_ok=True)
        # A full disk must not pass for one of FFmpeg's complaints about the input.
        if isinstance(error, av.FFmpegError) and isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def audio_stream(container: InputContainer, index: int | None = None) -> AudioStream | None:
    """Return the audio stream with this index, or else the default one, or else the first."""
    streams = [stream for stream in container.streams.audio if index in (None, stream.index)]
    return min(streams, key=_player_preference, default=None)


def video_stream(container: InputContainer) -> VideoStream | None:
    """Return the default video stream, or else the first. Cover art does not count."""
    moving = [stream for stream in container.streams.video if not stream.disposition & _STILLS]
    return min(moving, key=_player_preference, default=None)


def _player_preference(stream: Stream) -> tuple[bool, bool]:
    return stream.codec_context is None, not stream.disposition & Disposition.default


def clock_origin(container: InputContainer) -> float:
    """Return the timestamp, in seconds, that a player shows as 0:00."""
    start = (container.start_time or 0) / av.time_base
    # A start just below zero is an audio encoder's priming, which is never heard.
    return 0.0 if -_MAX_PRIMING_SECONDS < start < 0 else start


def tick_seconds(stream: Stream) -> float:
    """Return the stream's time base: the seconds in one unit of its timestamps."""
    return float(stream.time_base or 0)


def read_packets(container: InputContainer, stream: Stream) -> Iterator[av.Packet[Any]]:
    """Return one stream's packets. Where the format allows it, the other streams are not even read."""
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all
    packets = (packet for packet in container.demux(stream) if packet.size)
    shifts = part_shifts(container)
    return _shifted(packets, shifts, tick_seconds(stream)) if any(shifts) else packets


def part_shifts(container: InputContainer) -> list[float]:
    """Return the seconds to add to the timestamps of each part of MPEG streams that were joined end to end.

    Each part has its own clock. It goes on where the longer of the last part's sound and picture ended.
    """
    if container.format.name not in _JOINABLE:
        return []
    with open_media(Path(container.name)) as again:
        streams = [stream for stream in (audio_stream(again), video_stream(again)) if stream]
        # For each stream: its parts, as their first and last times.
        parts: dict[int, list[list[float]]] = {stream.index: [] for stream in streams}
        last: dict[int, int] = {}
        for packet in again.demux(streams):
            if packet.dts is None or packet.pts is None:
                continue
            own, tick = parts[packet.stream_index], float(packet.time_base)
            start, end = packet.pts * tick, (packet.pts + (packet.duration or 0)) * tick
            if not own or _is_joint((packet.dts - last[packet.stream_index]) * tick):
                own.append([start, end])
            own[-1], last[packet.stream_index] = [min(own[-1][0], start), max(own[-1][1], end)], packet.dts
    # A gap in one stream alone is no joint.
    if len({len(each) for each in parts.values()}) != 1:
        return []
    spans = [
        (min(each[0] for each in part), max(each[1] for each in part))
        for part in zip(*parts.values(), strict=True)
    ]
    return [0.0, *accumulate(before[1] - after[0] for before, after in pairwise(spans))]


def _is_joint(step_seconds: float) -> bool:
    return not -_JOINT_BACK_SECONDS < step_seconds < _JOINT_AHEAD_SECONDS


def _shifted(packets: Iterable[av.Packet[Any]], shifts: list[float], tick: float) -> Iterator[av.Packet[Any]]:
    part, last = 0, None
    for packet in packets:
        if packet.dts is not None and packet.pts is not None:
            part += last is not None and _is_joint((packet.dts - last) * tick)
            last, shift = packet.dts, round(shifts[min(part, len(shifts) - 1)] / tick)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
        yield packet


def refuse_too_long(seconds: float, name: str) -> None:
    """Raise `Unusable` if a recording is longer than the limit."""
    if seconds > MAX_HOURS * 3600:
        detail = f"{name} lasts {seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}. Split it first."
        raise Unusable("too_long", detail)


class Decoder:
    """This decoder runs on one thread and, like a player, skips a damaged packet here and there."""

    def __init__(self, container: InputContainer, stream: AudioStream | VideoStream, name: str) -> None:
        if stream.codec_context is None:
            raise Unusable("unreadable", f"The {stream.type} of {name} is in an unknown encoding.")
        self.codec = stream.codec_context
        self.codec.thread_count = 1
        self.origin, self.tick = clock_origin(container), tick_seconds(stream)
        self._what = f"{stream.type} of {name}"
        self._packets = self._damaged = 0

    def frames(self, packets: Iterable[av.Packet[Any]]) -> Iterator[Any]:
        """Yield every frame of these packets. Decoding can afterwards go on from any key frame."""
        for packet in chain(packets, [None]):
            self._packets += 1
            try:
                yield from self.codec.decode(packet)
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                self._damaged += 1
        self.codec.flush_buffers()

    def time_of(self, frame: av.AudioFrame | av.VideoFrame) -> float | None:
        """Return the frame's time on the player's clock, if it has a timestamp."""
        return None if frame.pts is None else frame.pts * self.tick - self.origin

    def refuse_if_damaged(self) -> None:
        """Raise `Unusable` if too many of the packets so far could not be decoded."""
        if self._damaged > _MAX_DAMAGED_SHARE * self._packets:
            detail = f"{self._damaged / self._packets:.0%} of the {self._what} cannot be decoded."
            raise Unusable("unreadable", detail)
