"""Getting each part of one official video: from the copies, then YouTube, then the Wayback Machine."""

from pathlib import Path

import msgspec

from how2.common.errors import Flag, Unusable
from how2.config import FetchConfig
from how2.processing.sources.official import english
from how2.processing.sources.official.dossier import Dossier, Leads
from how2.processing.sources.online.download import ARCHIVE, Download, Request
from how2.processing.sources.online.refusals import OFFLINE, Refused
from how2.processing.sources.parts import Parts

DOSSIER = "official.json"


def obtain_official(
    parts: Parts, leads: Leads, download: Download, config: FetchConfig, folder: Path, named: str
) -> None:
    """What cannot be had is flagged. The dossier goes to `folder`, which manifests call `named`."""
    from how2.processing.sources.official.imported import follow

    video = parts.video
    dossier, damage = follow(leads, video.id, parts.workdir)
    faults = _take_first_media(parts, parts.paths(parts.wanted.media))
    _take_best_subtitles(parts, dossier, parts.paths(parts.wanted.subtitles))
    needs_subtitles = _lacks_english(parts, dossier)
    refusal = _download(parts, download, config, needs_subtitles)
    if not video.media and (media := download.media()):
        faults += _take_first_media(parts, [media])
    if needs_subtitles and (subtitles := download.subtitles()):
        _take_best_subtitles(parts, dossier, [*parts.paths(parts.wanted.subtitles), subtitles])
    parts.take_details(download.receipt.details)
    parts.flags += filter(None, [refusal, *([] if video.media else faults), damage])
    video.origins = _origins(parts, leads, dossier, download)
    video.summary = dossier.summary or video.summary
    video.official = named + DOSSIER
    (folder / DOSSIER).write_bytes(msgspec.json.encode(dossier))


def _take_first_media(parts: Parts, paths: list[Path]) -> list[Flag]:
    faults = []
    for path in paths:
        try:
            parts.take_media(path)
            break
        except Unusable as error:
            faults.append(Flag(error.reason, error.detail))
    return faults


def _take_best_subtitles(parts: Parts, dossier: Dossier, paths: list[Path]) -> None:
    def merit(path: Path) -> tuple[int, int]:
        rows, _ = english.official_sentences(parts.video.id, dossier, path)
        return sum(row.origin == english.SUBTITLES for row in rows), sum(row.text is not None for row in rows)

    if paths:
        parts.take_subtitles([max(paths, key=merit)] if dossier.segments else paths)


def _english_origins(parts: Parts, dossier: Dossier) -> list[str | None]:
    subtitles = parts.workdir.resolve(parts.video.subtitles) if parts.video.subtitles else None
    return [row.origin for row in english.official_sentences(parts.video.id, dossier, subtitles)[0]]


def _lacks_english(parts: Parts, dossier: Dossier) -> bool:
    if not dossier.segments:
        return not parts.video.subtitles
    # Without offsets, subtitles would be of no use.
    return bool(dossier.offsets) and None in _english_origins(parts, dossier)


def _download(parts: Parts, download: Download, config: FetchConfig, subtitles: bool) -> Flag | None:
    wanted, media = parts.wanted, not parts.video.media
    try:
        download.complete(Request(str(wanted.url), wanted.name, "en", media, subtitles, official=True))
        return None
    except Unusable as error:
        return Flag(error.reason, error.detail, error.retryable)
    except Refused as refused:
        refusal = refused.refusal
    if refusal.kind != "gone" or not media or not config.wayback:
        return None if refusal == OFFLINE else Flag(refusal.reason, refusal.detail, not refusal.is_final)
    try:
        download.complete(Request(str(wanted.archive_url), wanted.name, "en", True, False, ARCHIVE, True))
        return None
    except Unusable as error:
        return Flag(refusal.reason, f"{refusal.detail} From the Wayback Machine: {error.detail}")
    except Refused as refused:
        second = refused.refusal
    if second.is_final or second == OFFLINE:
        return Flag(
            refusal.reason, refusal.detail + (" The Wayback Machine has no copy." if second.is_final else "")
        )
    return Flag(second.reason, f"{refusal.detail} From the Wayback Machine: {second.detail}", retryable=True)


def _origins(parts: Parts, leads: Leads, dossier: Dossier, download: Download) -> dict[str, str]:
    """For each part: the file in a copy, or a word for where else it came from."""
    video, wanted = parts.video, parts.wanted
    site = "wayback" if download.receipt.media_origin == ARCHIVE else "youtube"
    text = next(filter(None, _english_origins(parts, dossier)), None)
    in_copies = {
        english.COPY: leads.origins.get("english"),
        english.COPY_2000H: leads.origins.get("english_2000h"),
    }
    origins = {
        "media": video.media and (video.media if video.media in wanted.media else site),
        "subtitles": video.subtitles
        and (video.subtitles if video.subtitles in wanted.subtitles else "youtube"),
        "english": in_copies.get(text or "", text),
        "portuguese": leads.origins.get("portuguese"),
        "speech": next((address.rpartition(":")[0] for address in dossier.matrices.values()), None),
        "visual": dossier.action_features,
        "summary": leads.origins.get("summary")
        or (video.summary and (wanted.description or wanted.info or site)),
        "transcript": leads.origins.get("transcript"),
    }
    return {part: origin for part, origin in origins.items() if origin}
