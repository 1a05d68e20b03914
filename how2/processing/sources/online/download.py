"""Download one video's media and subtitles into its folder, with a receipt so that none is fetched twice."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from how2.common.errors import Unusable
from how2.common.files import digest, read_state, write_bytes
from how2.processing.media.containers import refuse_too_long
from how2.processing.media.probe import probe
from how2.processing.media.remux import remux
from how2.processing.sources.details import Details, check_license, from_info
from how2.processing.sources.names import is_language
from how2.processing.sources.online.choices import best_file, choose_subtitles, spoken_languages, without_dubs
from how2.processing.sources.online.listing import Info, flatten
from how2.processing.sources.online.network import YOUTUBE, Network, site_of
from how2.processing.sources.online.refusals import OFFLINE, Refusal, Refused, withheld
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.tracks import choose_tracks

if TYPE_CHECKING:
    from how2.processing.sources.online.session import Session

# What a request is for. A final refusal of one does not stop the others.
SITE, ARCHIVE, TRANSLATIONS = "site", "wayback", "translations"
# The widest kind of subtitles that the options allow.
_CREATORS, _AUTOMATIC = "subtitles", "automatic"
_MAX_REDIRECTS = 5
# Raise it when how2 comes to find subtitle tracks that it missed. Sites are then asked for them again.
_TRACKS_VERSION = 2


class Receipt(msgspec.Struct):
    """What a video's folder of downloads holds, and what its site has refused for good."""

    details: Details | None = None
    media: str | None = None
    media_bytes: int = 0
    # A request's `origin`.
    media_origin: str | None = None
    subtitles: str | None = None
    automatic: bool = False
    # The tags of all its creator's tracks, once the site has been asked, and the files of those downloaded.
    tracks: list[str] | None = None
    translations: dict[str, str] = {}
    # The `_TRACKS_VERSION` under which its tracks were listed.
    tracks_version: int = 1
    # Final answers: under the `origin` asked, or under a kind of subtitles for a lack of those.
    refusals: dict[str, Refusal] = {}


@dataclass(frozen=True)
class Request:
    """Which parts of a video to download, and from where."""

    url: str
    # The site's id, which picks the video on a page of several.
    name: str
    language: str
    media: bool = True
    subtitles: bool = True
    origin: str = SITE
    # A recipe's video is wanted with or without subtitles.
    required: bool = False
    # Whether a site that cannot be reached stops the run, as all the videos are on it.
    essential: bool = False
    # The codes of other languages' tracks, or "all".
    translations: Sequence[str] = ()


class Download:
    """Downloads into one video's folder."""

    def __init__(self, folder: Path, network: Network, retry_failed: bool = False) -> None:
        self.folder = folder
        self._network = network
        self._options = network.options
        self._kind = _AUTOMATIC if self._options.automatic_subtitles else _CREATORS
        self.receipt = read_state(folder / "receipt.json", Receipt) or Receipt(tracks_version=_TRACKS_VERSION)
        if retry_failed:
            self.receipt.refusals.clear()
            self.receipt.tracks = None

    def media(self) -> Path | None:
        """Return the downloaded media file, if it is whole."""
        name = self.receipt.media
        return self.folder / name if name and self._size(name) == self.receipt.media_bytes else None

    def subtitles(self) -> Path | None:
        """Return the downloaded subtitle file, if the options allow its kind."""
        # Any size will do, since users correct subtitles.
        name = self.receipt.subtitles
        allowed = self._options.automatic_subtitles or not self.receipt.automatic
        return self.folder / name if name and allowed and self._size(name) else None

    def translations(self) -> dict[str, Path]:
        """Return the downloaded tracks in other languages, by the site's tags."""
        return {
            tag: self.folder / name for tag, name in self.receipt.translations.items() if self._size(name)
        }

    def needs_work(self, url: str) -> bool:
        """Return whether a file has gone, or the video was refused for lacking tracks that it may have."""
        receipt = self.receipt
        texts = filter(None, [receipt.subtitles, *receipt.translations.values()])
        if not all(map(self._size, texts)):
            return True
        if receipt.media:
            return not self.media()
        return self._may_have_missed_tracks(url) and bool(receipt.refusals.keys() & {_CREATORS, _AUTOMATIC})

    def complete(self, request: Request) -> None:
        """Get what the request asks for and the folder lacks, or raise `Refused` or `Unusable`."""
        receipt, refusals = self.receipt, self.receipt.refusals
        if request.origin != ARCHIVE and self._may_have_missed_tracks(request.url):
            refusals.pop(_CREATORS, None)
            refusals.pop(_AUTOMATIC, None)
            receipt.tracks, receipt.tracks_version = None, _TRACKS_VERSION
            self._save()
        tracks = receipt.tracks
        lacks_media = request.media and not self.media()
        lacks_subtitles = request.subtitles and not self.subtitles()
        needs_subtitles = lacks_subtitles and (request.required or not self._options.without_subtitles)
        lacks_tracks = request.translations and (tracks is None or self._lacking_tracks(request, tracks))
        if lacks_media and (request.required or not (needs_subtitles and self._kind in refusals)):
            self._ask(request)
        elif lacks_tracks or (lacks_subtitles and self._kind not in refusals):
            try:
                self._ask(request)
            except Refused as refused:
                # A video whose media is here stays usable for the recogniser, although its page is gone.
                if needs_subtitles or lacks_tracks or not refused.refusal.is_final:
                    raise
        if needs_subtitles and not self.subtitles():
            raise Refused(refusals[self._kind])

    def _may_have_missed_tracks(self, url: str) -> bool:
        # YouTube lists its tracks unasked, and is slow to ask again.
        is_older = self.receipt.tracks_version < _TRACKS_VERSION
        return is_older and site_of(url) != YOUTUBE and not self._options.offline

    def _ask(self, request: Request) -> None:
        """Ask the site, unless it has refused for good, and keep such a refusal in the receipt."""
        if request.origin in self.receipt.refusals:
            raise Refused(self.receipt.refusals[request.origin])
        if self._options.offline:
            raise Refused(OFFLINE)
        download = partial(self._download, request)
        is_own_mirror = request.origin == ARCHIVE and bool(self._options.archive_url)
        try:
            self._network.ask(request.url, download, request.essential, trusted=is_own_mirror)
        except Refused as refused:
            if refused.refusal.kind == "gone":
                self.receipt.refusals[request.origin] = refused.refusal
                self._save()
            raise

    def _download(self, request: Request, session: "Session") -> None:
        """Download what is lacking. Then raise `Refused` if wanted subtitles may have been held back."""
        info = _extract(session, request)
        doubt = withheld(session.warnings)
        self.receipt.details = self.receipt.details or from_info(info)
        self.receipt.details.channel = self.receipt.details.channel or from_info(info).channel
        _check_suitable(info, request)
        if not request.required:
            check_license(self.receipt.details.license, self._options.licenses)
        self.folder.mkdir(parents=True, exist_ok=True)
        lacks_subtitles = request.subtitles and not self.subtitles()
        by_creator = choose_subtitles(info, request.language, automatic=False)
        # In doubt, neither automatic subtitles nor a recogniser's may take the place of the creator's.
        is_withheld = lacks_subtitles and doubt and not by_creator
        if lacks_subtitles and not is_withheld:
            self._get_subtitles(session, info, request.language, by_creator)
            self._save()
        wanted_anyway = request.required or self._options.without_subtitles or not request.subtitles
        if request.media and not self.media() and (wanted_anyway or self.subtitles()):
            self._get_media(session, info)
            self.receipt.media_origin = request.origin
            self._save()
            for part in self.folder.glob("part-*"):
                part.unlink()
        self._get_translations(session, info, request, doubt=bool(doubt))
        # Each code that was asked for has a track, unless it is missing or the code is "all".
        found = choose_tracks(self.translations(), request.translations, request.language)
        if doubt and (is_withheld or set(request.translations) - found.keys()):
            raise Refused(doubt)

    def _lacking_tracks(self, request: Request, tags: Iterable[str]) -> list[str]:
        """Return those of the site's `tags` that are still to download."""
        chosen = choose_tracks(tags, request.translations, request.language)
        return sorted(set(chosen.values()) - self.translations().keys())

    def _get_translations(self, session: "Session", info: Info, request: Request, doubt: bool) -> None:
        # A site's machine translations are listed apart, as automatic captions.
        offered = info.get("subtitles") or {}
        tracks = {tag: file for tag, offers in offered.items() if (file := best_file(offers))}
        self.receipt.tracks = None if doubt else sorted(tracks)
        self._save()
        for tag in self._lacking_tracks(request, tracks):
            path = self._get_track(session, info, tracks[tag], re.sub(r"[^\w-]", "_", tag))
            self.receipt.translations[tag] = path.name
            self._save()

    def _get_subtitles(self, session: "Session", info: Info, language: str, by_creator: Info | None) -> None:
        recognised = choose_subtitles(info, language, automatic=True)
        track = by_creator or (recognised if self._options.automatic_subtitles else None)
        if track is None:
            hint = " It has automatic ones, which --auto-subs takes." if recognised else ""
            detail = f"The video has no '{language}' subtitles by its creator.{hint}"
            self.receipt.refusals[self._kind] = Refusal("unsuitable", "no_subtitles", detail)
            return
        path = self._get_track(session, info, track, language)
        self.receipt.subtitles, self.receipt.automatic = path.name, by_creator is None

    def _get_track(self, session: "Session", info: Info, track: Info, language: str) -> Path:
        path = self.folder / f"{self.folder.name}.{language}.{track['ext']}"
        path.unlink(missing_ok=True)
        if track.get("data") is None:
            _transfer(session, path, {"http_headers": info.get("http_headers")} | track, subtitle=True)
        else:
            write_bytes(path, track["data"].encode())
        try:
            read_subtitles(path)
        except Unusable as error:
            # Other faults are the subtitles' own, and `segment` reports them.
            if error.reason == "html_subtitles":
                path.unlink()
                detail = "The site sent an HTML page in place of the subtitles."
                raise Refused(Refusal("temporary", error.reason, detail)) from error
        return path

    def _get_media(self, session: "Session", info: Info) -> None:
        chosen = session.process_ie_result(without_dubs(info), download=False)
        formats = chosen.pop("requested_formats", None) or [{}]
        parts = []
        for format in (chosen | each for each in formats):
            # A partial file may be resumed only with the very same stream.
            stream = digest(repr([format.get(key) for key in ("format_id", "language", "filesize")]).encode())
            parts.append(self.folder / f"part-{stream}")
            _transfer(session, parts[-1], format)
        single = len(parts) == 1 and str(chosen.get("ext")).isalnum()
        target = self.folder / f"{self.folder.name}.{chosen['ext'] if single else 'mkv'}"
        try:
            if single:
                probe(parts[0].replace(target))
            else:
                remux(parts, target)
        except Unusable as error:
            for path in (*parts, target):
                path.unlink(missing_ok=True)
            raise Unusable(error.reason, f"The site's file is unusable: {error.detail}") from error
        self.receipt.media, self.receipt.media_bytes = target.name, target.stat().st_size

    def _size(self, name: str) -> int:
        path = self.folder / name
        return path.stat().st_size if path.exists() else 0

    def _save(self) -> None:
        write_bytes(self.folder / "receipt.json", msgspec.json.encode(self.receipt))


def _extract(session: "Session", request: Request) -> Info:
    """Return yt-dlp's unprocessed info about the video, following any redirects."""
    url = request.url
    inherited: Info = {}
    for _ in range(_MAX_REDIRECTS):
        items = list(flatten(session.extract_info(url, download=False, process=False)))
        named = [item for item in items if str(item.get("id")) == request.name]
        if not (named or len(items) == 1):
            break
        info = (named or items)[0]
        if info.get("_type", "video") == "video":
            return info | inherited
        url = info["url"]
        inherited = {
            key: info[key] for key in ("title", "description", "subtitles") if info.get(key)
        } | inherited
    raise Refused(Refusal("gone", "unavailable", "The page no longer holds this video."))


def _check_suitable(info: Info, request: Request) -> None:
    if info.get("is_live") or info.get("live_status") in ("is_live", "is_upcoming"):
        raise Unusable("live", "The video is a premiere or a live stream that has not ended.", retryable=True)
    refuse_too_long(info.get("duration") or 0, "The video")
    spoken = spoken_languages(info)
    if not request.required and spoken and not any(is_language(each, request.language) for each in spoken):
        found = f"The original audio is in '{spoken[0]}', not in '{request.language}'."
        raise Unusable("wrong_language", f"{found} To take it, give `--language {spoken[0]}`.")


def _transfer(session: "Session", path: Path, format: Info, subtitle: bool = False) -> None:
    session.dl(str(path), format, subtitle=subtitle)
    if not path.exists():
        raise Refused(Refusal("temporary", "download_failed", "yt-dlp skipped the file. Check its flags."))
