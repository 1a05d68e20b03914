"""Asking a site for something: in turn, with pauses when it says so, and a few times over."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.sources.online.pacer import Pacer
from how2.processing.sources.online.refusals import Refused

if TYPE_CHECKING:
    from how2.processing.sources.online.session import Session

Answer = TypeVar("Answer")

YOUTUBE, WAYBACK = "YouTube", "the Wayback Machine"
# YouTube serves a guest about 300 videos an hour. The archive's index takes 24 requests a minute, and
# each video costs two.
_SECONDS_PER_VIDEO = {YOUTUBE: 12.0, WAYBACK: 6.0}
_ATTEMPTS = 4
# With the default back-off, these add up to five hours.
_MAX_PAUSES = 10


def site_of(url: str) -> str:
    """Return the name of the site whose pace a URL is subject to."""
    found = re.match(r"[\w+.-]+://(?:[^/?#]*@)?([^/?#]*)", url)
    host = found[1].lower() if found else ""
    if url.startswith("ytarchive:") or host == "web.archive.org":
        return WAYBACK
    if url.startswith("ytsearch") or re.fullmatch(r"(.*\.)?(youtube(-nocookie)?\.com|youtu\.be)", host):
        return YOUTUBE
    return host


@dataclass(frozen=True)
class DownloadOptions:
    """What to download, and how fast. docs/settings.md explains each option."""

    offline: bool
    limit: int
    automatic_subtitles: bool
    licenses: list[str]
    max_height: int
    pace: float | None
    backoff: float
    # Whether a video without subtitles is of use, as it is to the recogniser.
    without_subtitles: bool = False


@dataclass(frozen=True)
class Network:
    """The way to every site, with the user's options and yt-dlp flags."""

    # Where the sites' paces are kept.
    folder: Path
    options: DownloadOptions
    flags: tuple[str, ...] = ()

    def start_run(self) -> None:
        """Check the flags, and reset what the last run learned about each site."""
        # Bad flags are refused before any work starts.
        self.proxy()
        for path in self.folder.glob("*.json"):
            pacer = Pacer(path, 0, 0)
            pacer.start_run()
            if (left := pacer.pause_left()) > 1 and not self.options.offline:
                say(f"A site asked an earlier run to wait. Downloads from it start in {left:.0f} s.")

    def proxy(self) -> str | None:
        """Return the proxy that the flags name, if any."""
        if not self.flags:
            return None
        from how2.processing.sources.online.session import parse_flags

        return parse_flags(self.flags).get("proxy")

    def ask(self, url: str, question: Callable[["Session"], Answer], essential: bool = False) -> Answer:
        """Return the answer or raise `Refused`. An unreachable YouTube or `essential` site stops the run."""
        from how2.processing.sources.online.session import open_session

        site = site_of(url)
        pacer = self._pacer(site)
        attempts = 0
        while True:
            attempts += 1
            try:
                with open_session(self.flags, self.options.max_height, pacer) as session:
                    pacer.take_turn()
                    answer = question(session)
            except Refused as refused:
                if not self._try_again(refused, site, essential or site == YOUTUBE) or attempts == _ATTEMPTS:
                    raise
            else:
                pacer.answered()
                return answer

    def _try_again(self, refused: Refused, site: str, essential: bool) -> bool:
        """Return whether a refused request is worth another attempt, pausing the site if it asks for that."""
        pacer, refusal = self._pacer(site), refused.refusal
        if refusal.is_final or refusal.kind == "later":
            pacer.answered()
            return False
        if refusal.kind == "temporary":
            return True
        # A network that worked a moment ago is worth waiting for. One that never did is not.
        if refusal.kind == "unreachable" and not pacer.was_reached():
            if essential:
                raise How2Error(
                    f"Cannot reach {site}. Check the network and any proxy, or add --offline to use only "
                    "what is on disk."
                )
            return False
        if pacer.pause(refused.retry_after) >= _MAX_PAUSES:
            raise How2Error(
                f"Gave up on {site} after {_MAX_PAUSES} pauses in a row. {refusal.detail} Finished work is "
                "saved: run the same command later, or with --cookies."
            )
        say(f"{refusal.detail} All downloads from {site} pause for {max(pacer.pause_left(), 0):.0f} s.")
        return True

    def _pacer(self, site: str) -> Pacer:
        interval = _SECONDS_PER_VIDEO.get(site, 0) if self.options.pace is None else self.options.pace
        return Pacer(self.folder / f"site-{quote(site, safe='')[:200]}.json", interval, self.options.backoff)
