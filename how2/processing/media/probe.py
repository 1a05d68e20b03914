"""Find what a media file holds, and whether it is truncated, without decoding it."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.stream import Disposition

from how2.common.errors import Unusable
from how2.processing.media.containers import MediaFile, open_media, refuse_too_long, tick_seconds
from how2.processing.media.tracks import SubtitleTrack, text_tracks

# Other formats state no length. FFmpeg guesses one, and falling short of a guess proves nothing.
_FORMATS_STATING_LENGTH = {"matroska", "flac", "flv", "asf"}
_MP3_LENGTH_TAGS = (b"Xing", b"Info", b"VBRI")
_MAX_MP3_FRAME_BYTES = 1441
# Programs that write WAV to a pipe put a huge placeholder where the size belongs.
_RIFF_PLACEHOLDER_SIZE = 0x7FFF0000
# A file is truncated if it falls short of its stated length by more than both of these.
_MAX_SHORTFALL_SECONDS = 0.5
_MAX_SHORTFALL_SHARE = 0.01
# The real length is first sought in this much of the file's end.
_TAIL_SECONDS = 5
_COMMENTARY = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


class MediaInfo(NamedTuple):
    """What a media file holds. The duration is in seconds."""

    duration: float
    has_audio: bool
    has_picture: bool
    subtitle_tracks: list[SubtitleTrack]
    # The stream index and language tag of each sound track, the default one first. Commentaries are left out.
    audio_tracks: list[tuple[int, str | None]]
    # The picture's width and height as it is stored, and its usual frames a second.
    picture: tuple[int, int, float] | None


def probe(path: Path) -> MediaInfo:
    """Describe a file, or raise `Unusable` with the reason `unreadable`, `truncated` or `too_long`."""
    try:
        with open_media(path) as media:
            if not media.played:
                raise Unusable("unreadable", f"{path.name} holds neither audio nor video.")
            # Reading packets for the duration can change what FFmpeg says of the streams, so they come first.
            subtitles, sounds, picture = text_tracks(media), _audio_tracks(media), _picture(media)
            duration = _duration(media)
            return MediaInfo(duration, bool(media.audio), bool(media.video), subtitles, sounds, picture)
    except Unusable as error:
        if error.reason == "unreadable" and _is_partial_mp4(path):
            raise _truncated(path, "it ends before its index does") from error
        raise


def _duration(media: MediaFile) -> float:
    """Return a file's seconds, or raise `Unusable` if it is too long or shorter than it states."""
    path, origin, stated = media.path, media.origin, _stated_seconds(media)
    refuse_too_long(stated or 0, path.name)
    size, stated_size = path.stat().st_size, _stated_bytes(media)
    if size < stated_size:
        raise _truncated(path, f"it has {size:,} of at least {stated_size:,} bytes")
    end = _end_of_joined(media) if any(media.part_shifts) else _end_of_tail(media)
    if end is None or _falls_short(end - origin, stated):
        # Seeking can overshoot, or miss a long last subtitle. Only reading it all is proof.
        with open_media(path) as again:
            end = _end_of_packets(again)
    if end is None:
        raise _truncated(path, "it ends after its header")
    # Matroska counts its length from timestamp 0, other formats from their first packet.
    if _falls_short(max(end, end - origin), stated):
        raise _truncated(path, f"it ends after {end - origin:.1f} of {stated:.1f} seconds")
    duration = min(end - origin, stated) if stated else end - origin
    refuse_too_long(duration, path.name)
    return duration


def _audio_tracks(media: MediaFile) -> list[tuple[int, str | None]]:
    streams = media.container.streams.audio
    others = [each for each in streams if each.codec_context and not each.disposition & _COMMENTARY]
    return list({each.index: each.language for each in [media.audio, *others] if each}.items())


def _picture(media: MediaFile) -> tuple[int, int, float] | None:
    stream = media.video
    if not (stream and stream.codec_context and (rate := stream.average_rate or stream.guessed_rate)):
        return None
    return stream.codec_context.width, stream.codec_context.height, round(float(rate), 3)


def _truncated(path: Path, evidence: str) -> Unusable:
    return Unusable("truncated", f"{path.name} is cut short: {evidence}. Download or copy it again.")


def _falls_short(seconds: float, stated: float | None) -> bool:
    return stated is not None and stated - seconds > max(
        _MAX_SHORTFALL_SECONDS, _MAX_SHORTFALL_SHARE * stated
    )


def _stated_seconds(media: MediaFile) -> float | None:
    if media.format == "mov":
        # The file's own length would count chapter and timecode tracks too.
        ends = [((s.start_time or 0) + s.duration) * tick_seconds(s) for s in media.played if s.duration]
        return max(ends) - media.origin if ends else None
    stated = media.format in _FORMATS_STATING_LENGTH or (media.format == "mp3" and _has_length_tag(media))
    return media.container.duration / av.time_base if stated and media.container.duration else None


def _has_length_tag(media: MediaFile) -> bool:
    """Return whether an MP3 states its length, in a silent frame just before the first that is played."""
    first = next(media.container.demux(audio=0)).pos or 0
    start = max(0, first - _MAX_MP3_FRAME_BYTES)
    before = _read(media.path, start, first - start)
    # The tag follows the frame's zeroed side information; the same letters in a title do not.
    return any(bytes(8) + tag in before for tag in _MP3_LENGTH_TAGS)


def _stated_bytes(media: MediaFile) -> int:
    if media.format == "mov":
        indexes = [each.index_entries for each in media.container.streams if each.type in ("audio", "video")]
        last_entries = [index[len(index) - 1] for index in indexes if len(index)]
        return max((entry.pos + entry.size for entry in last_entries), default=0)
    head = _read(media.path, 0, 8)
    size = int.from_bytes(head[4:], "little")
    return size if head.startswith(b"RIFF") and size < _RIFF_PLACEHOLDER_SIZE else 0


def _is_partial_mp4(path: Path) -> bool:
    """Return whether the file starts as an MP4 but lacks a whole index, which most writers put last."""
    if not path.is_file() or _read(path, 4, 4) != b"ftyp":
        return False
    position, size = 0, path.stat().st_size
    while position < size:
        box = _read(path, position, 16)
        length = int.from_bytes(box[:4], "big")
        position += (int.from_bytes(box[8:], "big") if length == 1 else length) or size
        if box[4:8] == b"moov":
            return position > size
    return True


def _read(path: Path, offset: int, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(count)
    except PermissionError:
        return b""


def _end_of_joined(media: MediaFile) -> float:
    """Return the timestamp, in seconds, at which the last of several joined parts ends."""
    stream = media.played[0]
    ends = ((packet.pts or 0) + (packet.duration or 0) for packet in media.packets(stream))
    return max(ends, default=0) * tick_seconds(stream)


def _end_of_tail(media: MediaFile) -> float | None:
    tail = (media.container.duration or 0) - _TAIL_SECONDS * av.time_base
    if tail > 0:
        with suppress(av.FFmpegError):
            media.container.seek((media.container.start_time or 0) + tail)
    return _end_of_packets(media)


def _end_of_packets(media: MediaFile) -> float | None:
    """Return the timestamp, in seconds, at which the last of the remaining packets ends."""
    ends: dict[int, int] = {}
    with suppress(av.InvalidDataError, av.error.EOFError):
        for packet in media.container.demux():
            start = packet.dts if packet.pts is None else packet.pts
            if start is not None:
                end = start + (packet.duration or 0)
                ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
    return max((end * tick_seconds(media.container.streams[i]) for i, end in ends.items()), default=None)
