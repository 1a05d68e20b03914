"""List the videos of a URL, which may be a video, a playlist, a channel or a search."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec

from how2.common.console import counted, say
from how2.common.files import read_state, write_bytes
from how2.processing.sources.online.network import Network
from how2.processing.sources.online.refusals import OFFLINE, Refusal, Refused

if TYPE_CHECKING:
    from how2.processing.sources.online.session import Session

# What yt-dlp says of a video, a playlist, a format or a subtitle file.
Info = dict[str, Any]

# A channel holds tabs, a tab playlists, and a playlist videos.
_MAX_DEPTH = 4


class ListedVideo(msgspec.Struct):
    """One video behind a URL."""

    # The same for every URL of one video.
    key: str
    id: str
    url: str
    refusal: Refusal | None = None


class _Listing(msgspec.Struct):
    entries: list[ListedVideo]
    is_playlist: bool
    limit: int


class Listings:
    """Remembers each URL's videos, so that a later run need not ask for them."""

    def __init__(self, path: Path, network: Network, retry_failed: bool) -> None:
        self._path = path
        self._network = network
        self._retry_failed = retry_failed
        self._known = read_state(path, dict[str, _Listing]) or {}
        self._changed = False

    def entries(self, url: str, anew: bool) -> list[ListedVideo]:
        """Return a URL's videos. `anew` lists a playlist again."""
        known = self._known.get(url)
        if known and (self._network.options.offline or not self._is_stale(known, anew)):
            return known.entries
        entries, is_playlist = self._list(url)
        if known and known.is_playlist:
            if not is_playlist and entries[0].refusal:
                say(f"Going on with the last listing of {url}. {entries[0].refusal.detail}")
                return known.entries
            # A video that has left the playlist stays in the corpus.
            kept = [entry for entry in known.entries if not entry.refusal]
            entries = list({entry.key: entry for entry in kept + entries}.values())
        if is_playlist:
            say(f"{url} lists {counted(len(entries), 'video')}.")
        self._known[url] = _Listing(entries, is_playlist, self._network.options.limit)
        self._changed = True
        return entries

    def save(self) -> None:
        """Write the listings, if any has changed."""
        if self._changed:
            write_bytes(self._path, msgspec.json.encode(self._known))

    def _is_stale(self, listing: _Listing, anew: bool) -> bool:
        refusals = [entry.refusal for entry in listing.entries if entry.refusal]
        if any(self._retry_failed or not refusal.is_final for refusal in refusals):
            return True
        return listing.is_playlist and (anew or listing.limit != self._network.options.limit)

    def _list(self, url: str, depth: int = 0) -> tuple[list[ListedVideo], bool]:
        """Return the entries, and whether the URL is a playlist. A refused URL stands for one video."""
        options = self._network.options
        if entry := _without_asking(url):
            return [entry], False
        if options.offline:
            return [_refused(url, OFFLINE)], False
        items: list[Info] = []
        rest = []
        try:
            is_playlist = self._network.ask(
                url, lambda session: _add_items(session, url, options.limit, items)
            )
        except Refused as refused:
            if not items:
                return [_refused(url, refused.refusal)], False
            detail = f"The list broke off after {counted(len(items), 'item')}. {refused.refusal.detail}"
            is_playlist, rest = True, [_refused(url, Refusal("later", "list_cut_short", detail))]
        entries = []
        for item in items:
            if item.get("_type", "video") == "video":
                entries.append(_entry(item.get("extractor_key"), str(item["id"]), url))
            elif depth < _MAX_DEPTH and not 0 < options.limit <= len(entries):
                nested, holds_playlist = self._list(item["url"], depth + 1)
                entries += nested
                is_playlist |= holds_playlist
        return entries + rest, is_playlist


def _add_items(session: "Session", url: str, limit: int, items: list[Info]) -> bool:
    """Put a URL's items into the list as they come, and return whether it is a playlist."""
    info = session.extract_info(url, download=False, process=False)
    for number, item in enumerate(islice(flatten(info), limit or None)):
        # An earlier attempt may have come further.
        items[number : number + 1] = [item]
    return "entries" in info


def flatten(info: Info) -> Iterator[Info]:
    """Yield the videos and links within an unprocessed result."""
    if "entries" not in info:
        yield info
    for entry in filter(None, info.get("entries") or ()):
        yield from flatten(entry)


def _without_asking(url: str) -> ListedVideo | None:
    """Return the video that a URL names, if the URL alone shows it, so that no request is spent."""
    from yt_dlp.extractor import gen_extractor_classes
    from yt_dlp.globals import all_plugins_loaded
    from yt_dlp.plugins import load_all_plugins

    if not all_plugins_loaded.value:
        load_all_plugins()
    extractor = next(each for each in gen_extractor_classes() if each.suitable(url))
    video_id = extractor.is_single_video(url) and extractor.get_temp_id(url)
    return _entry(extractor.ie_key(), video_id, url) if video_id else None


def _entry(extractor: str | None, video_id: str, url: str) -> ListedVideo:
    # On a site that yt-dlp does not know, an id is only the page's name.
    scope = url if extractor in (None, "Generic", "HTML5MediaEmbed") else extractor
    return ListedVideo(f"{scope} {video_id}", video_id, url)


def _refused(url: str, refusal: Refusal) -> ListedVideo:
    return ListedVideo(url, PurePosixPath(unquote(url).partition("?")[0]).stem, url, refusal)
