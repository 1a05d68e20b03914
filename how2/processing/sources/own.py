"""Getting one of a user's own videos, from disk or from its site."""

from pathlib import Path

from how2.config import Config
from how2.processing.sources import names
from how2.processing.sources.details import check_license
from how2.processing.sources.online.download import Download, Request
from how2.processing.sources.online.refusals import Refused
from how2.processing.sources.parts import Parts

EMBEDDED = "embedded.srt"


def obtain_own(parts: Parts, download: Download, config: Config, folder: Path, named: str) -> None:
    """Subtitles from within the media are written to `folder`, which manifests call `named`."""
    wanted = parts.wanted
    media, subtitles = parts.paths(wanted.media), parts.paths(wanted.subtitles)
    if wanted.refusal:
        raise wanted.refusal.error()
    if wanted.url:
        try:
            download.complete(Request(wanted.url, wanted.name, config.language, subtitles=not subtitles))
        except Refused as refused:
            raise refused.refusal.error() from refused
        parts.take_details(download.receipt.details)
        media = list(filter(None, [download.media()]))
        subtitles = subtitles or list(filter(None, [download.subtitles()]))
    check_license(parts.video.license, config.fetch.licenses)
    if media:
        parts.take_media(media[0])
    tracks = parts.info.subtitle_tracks if parts.info and not subtitles else []
    track = min(tracks, key=lambda track: names.preference(track.language, config.language), default=None)
    if track:
        from how2.processing.media.tracks import extract_subtitles

        (folder / EMBEDDED).write_text(extract_subtitles(media[0], track.index), "utf-8")
        parts.video.subtitles = named + EMBEDDED
    # A file's name may be wrong about its language. `segment` goes by the text.
    elif subtitles := subtitles or parts.paths(wanted.foreign_subtitles):
        parts.take_subtitles(subtitles)
        parts.video.automatic_subtitles |= download.receipt.automatic and subtitles == [download.subtitles()]
