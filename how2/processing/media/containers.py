"""This module opens media files, chooses their streams and decodes their packets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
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


def audio_stream(container: InputContainer) -> AudioStream | None:
    """Return the default audio stream, or else the first."""
    return min(container.streams.audio, key=_player_preference, default=None)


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
    return (packet for packet in container.demux(stream) if packet.size)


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
