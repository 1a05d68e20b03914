"""Open media files, choose their streams and decode their packets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import av
from av import AudioStream, VideoStream
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition, Stream

from how2.common.errors import Unusable

MAX_HOURS = 24
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails
# A file that starts up to this long before zero starts with an audio encoder's priming, which is never heard.
_MAX_PRIMING_SECONDS = 0.5
# A track is unreadable if a larger share of its packets cannot be decoded.
_MAX_DAMAGED_SHARE = 0.1
# These formats can be concatenated with `cat`, which leaves a discontinuity in their timestamps.
_CONCATENABLE_FORMATS = ("mpegts", "mpeg")
# A step from one decoding time to the next beyond these is such a discontinuity.
_MAX_BACKWARD_STEP_SECONDS = 0.5
_MAX_FORWARD_STEP_SECONDS = 10.0
# PyAV 18 must be told to accept tags that are not UTF-8. Later releases always do, and refuse the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


class MediaFile:
    """An open file, with the sound, the picture and the clock that a player would choose."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self.container, self.format = path, container, container.format.name.split(",")[0]
        # Each is the default stream, or else the first. Cover art does not count.
        self.audio = min(container.streams.audio, key=_player_preference, default=None)
        moving = [stream for stream in container.streams.video if not stream.disposition & _STILLS]
        self.video = min(moving, key=_player_preference, default=None)
        self.played = [stream for stream in (self.audio, self.video) if stream]
        start = (container.start_time or 0) / av.time_base
        # The timestamp, in seconds, that a player shows as 0:00.
        self.origin = 0.0 if -_MAX_PRIMING_SECONDS < start < 0 else start

    def packets(self, stream: Stream) -> Iterator[av.Packet[Any]]:
        """Return one stream's packets. Where the format allows it, the other streams are not even read."""
        for other in self.container.streams:
            if other.index != stream.index:
                other.discard = Discard.all
        packets = (packet for packet in self.container.demux(stream) if packet.size)
        return _shifted(packets, self.part_shifts, tick_seconds(stream)) if any(self.part_shifts) else packets

    @cached_property
    def part_shifts(self) -> list[float]:
        """The seconds to add to the timestamps of each part of MPEG streams that were concatenated.

        Each part has its own clock. It goes on where the longer of the last part's sound and picture ended.
        """
        if self.format not in _CONCATENABLE_FORMATS:
            return []
        with open_media(self.path) as again:
            # For each stream: its parts, as their first and last times.
            parts: dict[int, list[tuple[float, float]]] = {stream.index: [] for stream in again.played}
            last: dict[int, int] = {}
            for packet in again.container.demux(again.played):
                if packet.dts is None or packet.pts is None:
                    continue
                own, tick = parts[packet.stream_index], float(packet.time_base)
                start, end = packet.pts * tick, (packet.pts + (packet.duration or 0)) * tick
                if not own or _is_discontinuity((packet.dts - last[packet.stream_index]) * tick):
                    own.append((start, end))
                own[-1] = min(own[-1][0], start), max(own[-1][1], end)
                last[packet.stream_index] = packet.dts
        # A gap in one stream alone is no discontinuity.
        if len({len(each) for each in parts.values()}) != 1:
            return []
        starts = [min(start for start, _ in part) for part in zip(*parts.values(), strict=True)]
        ends = [max(end for _, end in part) for part in zip(*parts.values(), strict=True)]
        return [0.0, *accumulate(end - start for end, start in zip(ends, starts[1:], strict=False))]


@contextmanager
def open_media(path: Path) -> Iterator[MediaFile]:
    """Open a file to read. An FFmpeg error within the block is raised as `Unusable`."""
    try:
        # An absolute path is never taken for a URL, and a playlist in disguise stays off the network.
        with av.open(path.absolute(), container_options={"protocol_whitelist": "file"}, **_ANY_TAGS) as file:
            yield MediaFile(path, file)
    except av.error.MemoryError as error:
        raise MemoryError from error
    except av.FFmpegError as error:
        detail = f"{path.name} cannot be read as audio or video: {error.strerror}."
        raise Unusable("unreadable", detail) from error


@contextmanager
def new_media(path: Path, format: str) -> Iterator[OutputContainer]:
    """Open a file for reproducible output. It is completed when the block ends, or removed if that fails."""
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if format == "mp4" else {})
    try:
        with av.open(str(path.absolute()), "w", format=format, container_options=options) as container:
            yield container
    except BaseException as error:
        path.unlink(missing_ok=True)
        # A full disk must not pass for one of FFmpeg's complaints about the input.
        if isinstance(error, av.FFmpegError) and isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path.absolute())) from error
        raise


def tick_seconds(stream: Stream) -> float:
    """Return the stream's time base: the seconds in one unit of its timestamps."""
    return float(stream.time_base or 0)


def _player_preference(stream: Stream) -> tuple[bool, bool]:
    return stream.codec_context is None, not stream.disposition & Disposition.default


def _is_discontinuity(step_seconds: float) -> bool:
    return not -_MAX_BACKWARD_STEP_SECONDS < step_seconds < _MAX_FORWARD_STEP_SECONDS


def _shifted(packets: Iterable[av.Packet[Any]], shifts: list[float], tick: float) -> Iterator[av.Packet[Any]]:
    part, last = 0, None
    for packet in packets:
        if packet.dts is not None and packet.pts is not None:
            part += last is not None and _is_discontinuity((packet.dts - last) * tick)
            last, shift = packet.dts, round(shifts[min(part, len(shifts) - 1)] / tick)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
        yield packet


def refuse_too_long(seconds: float, name: str) -> None:
    """Raise `Unusable` if a recording is longer than the limit."""
    if seconds > MAX_HOURS * 3600:
        detail = f"{name} lasts {seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}. Split it first."
        raise Unusable("too_long", detail)


class PacketDecoder:
    """Decodes on one thread and, like a player, skips a damaged packet here and there."""

    def __init__(self, media: MediaFile, stream: AudioStream | VideoStream) -> None:
        self._what = f"{stream.type} of {media.path.name}"
        if stream.codec_context is None:
            raise Unusable("unreadable", f"The {self._what} is in an unknown encoding.")
        self.codec = stream.codec_context
        self.codec.thread_count = 1
        self._origin, self.tick = media.origin, tick_seconds(stream)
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
        return None if frame.pts is None else frame.pts * self.tick - self._origin

    def refuse_if_damaged(self) -> None:
        """Raise `Unusable` if too many of the packets so far could not be decoded."""
        if self._damaged > _MAX_DAMAGED_SHARE * self._packets:
            detail = f"{self._damaged / self._packets:.0%} of the {self._what} cannot be decoded."
            raise Unusable("unreadable", detail)
