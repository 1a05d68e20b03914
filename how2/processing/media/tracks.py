"""List and extract the subtitle tracks inside a media file."""

from dataclasses import dataclass
from pathlib import Path

import pysubs2
from av.stream import Disposition

from how2.common.errors import Unusable
from how2.processing.media.containers import MediaFile, open_media, tick_seconds

# Other subtitle codecs hold bitmaps.
_TEXT_CODECS = {"ass", "ssa", "mov_text", "srt", "subrip", "text", "webvtt"}
_ASS_FIELDS_BEFORE_TEXT = 8


@dataclass(frozen=True)
class SubtitleTrack:
    """A track has a stream index, and a language as the file spells it, usually in three letters."""

    index: int
    language: str | None


def text_tracks(media: MediaFile) -> list[SubtitleTrack]:
    """Return the text tracks. Forced ones come last: they hold only the lines spoken in another language."""
    subtitles = media.container.streams.subtitles
    streams = [each for each in subtitles if each.codec_context and each.codec_context.name in _TEXT_CODECS]
    streams.sort(key=lambda stream: bool(stream.disposition & Disposition.forced))
    return [SubtitleTrack(stream.index, _language(stream.language or "")) for stream in streams]


def _language(tag: str) -> str | None:
    # Bytes that are not UTF-8 arrive as lone surrogates, which no manifest can hold.
    return None if tag in ("", "und") or not tag.isprintable() else tag


def extract_subtitles(path: Path, index: int) -> str:
    """Return the text track with this stream index, as SRT on the player's clock."""
    subtitles = pysubs2.SSAFile()
    with open_media(path) as media:
        if index not in [track.index for track in text_tracks(media)]:
            raise Unusable("no_subtitles", f"Stream {index} of {path.name} is not a text subtitle track.")
        stream = media.container.streams[index]
        for packet in media.packets(stream):
            start = (packet.pts or 0) * tick_seconds(stream) - media.origin
            end = start + (packet.duration or 0) * tick_seconds(stream)
            start_ms, end_ms = (round(1000 * max(seconds, 0)) for seconds in (start, end))
            # FFmpeg decodes every text format to ASS events.
            for event in packet.decode():
                text = event.ass.decode(errors="replace").split(",", _ASS_FIELDS_BEFORE_TEXT)[-1]
                subtitles.append(pysubs2.SSAEvent(start_ms, end_ms, text))
    return subtitles.to_string("srt")
