"""Run yt-dlp against a site with rate limiting, retries and exponential back-off."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

import msgspec
from filelock import FileLock

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import read_state, write_bytes
from how2.processing.sources.online.refusals import Refused

if TYPE_CHECKING:
    from how2.processing.sources.online.session import Session

Answer = TypeVar("Answer")

YOUTUBE, WAYBACK = "YouTube", "the Wayback Machine"
# YouTube serves a guest about 300 videos an hour. The archive's index takes 24 requests a minute, and
# each video costs two.
_SECONDS_PER_VIDEO = {YOUTUBE: 12.0, WAYBACK: 6.0}
_MAX_ATTEMPTS = 4
# With the default back-off, these add up to five hours.
_MAX_PAUSES = 10
_MAX_BACKOFF_SECONDS = 3600


def site_of(url: str) -> str:
    """Return the name of the site whose pace a URL is subject to."""
    found = re.match(r"[\w+.-]+://(?:[^/?#]*@)?([^/?#]*)", url)
    host = found[1].lower() if found else ""
    if url.startswith("ytarchive:") or host == "web.archive.org":
        return WAYBACK
    if url.startswith("ytsearch") or re.fullmatch(r"(.*\.)?(youtube(-nocookie)?\.com|youtu\.be)", host):
        return YOUTUBE
    return host


class _Pace(msgspec.Struct):
    """The state of one site, with its times in Unix seconds."""

    last_start: float = 0
    paused_until: float = 0
    # The pauses since the site last served a request.
    strikes: int = 0
    # Whether it has served one in this run.
    reached: bool = False


@contextmanager
def _shared_pace(path: Path) -> Iterator[_Pace]:
    """Yield a site's state from the file that all processes and machines share, and save any change."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        before = read_state(path, _Pace) or _Pace()
        yield (pace := copy(before))
        if pace != before:
            write_bytes(path, msgspec.json.encode(pace))


def _take_turn(path: Path, interval: float) -> None:
    """Return when this process may start on a video, `interval` seconds after any other did."""
    while True:
        with _shared_pace(path) as pace:
            wait = max(pace.last_start + interval, pace.paused_until) - time.time()
            if wait <= 0:
                pace.last_start = time.time()
                return
        time.sleep(wait)


def sit_out_pause(path: Path) -> None:
    """Return when any pause in a site's shared state is over."""
    while True:
        with _shared_pace(path) as pace:
            wait = pace.paused_until - time.time()
        if wait <= 0:
            return
        time.sleep(wait)


@dataclass(frozen=True)
class DownloadOptions:
    """What to download, and how fast. docs/reference.md explains each option."""

    offline: bool
    limit: int
    automatic_subtitles: bool
    licenses: list[str]
    max_height: int
    pace: float | None
    backoff: float
    # Whether a video without subtitles is of use, as it is to the recogniser.
    without_subtitles: bool = False
    # The user's own mirror of the Wayback Machine, which may be at any address.
    archive_url: str | None = None


@dataclass(frozen=True)
class Network:
    """Sends all requests, with the user's options and yt-dlp flags."""

    # Where the sites' paces are kept.
    folder: Path
    options: DownloadOptions
    flags: tuple[str, ...] = ()
    # Whether the videos' URLs are a stranger's, and so may lead only to public addresses.
    public_only: bool = False

    def start_run(self) -> None:
        """Check the flags, and reset what the last run learned about each site."""
        # Bad flags are refused before any work starts.
        self.proxy()
        for path in self.folder.glob("*.json"):
            # A pause that the site asked for still holds.
            with _shared_pace(path) as pace:
                pace.strikes, pace.reached = 0, False
            if (left := pace.paused_until - time.time()) > 1 and not self.options.offline:
                say(f"A site asked an earlier run to wait. Downloads from it start in {left:.0f} s.")

    def proxy(self) -> str | None:
        """Return the proxy that the flags name, if any."""
        if not self.flags:
            return None
        from how2.processing.sources.online.session import parse_flags

        return parse_flags(self.flags).get("proxy")

    def ask(
        self,
        url: str,
        question: Callable[["Session"], Answer],
        essential: bool = False,
        trusted: bool = False,
    ) -> Answer:
        """Return the answer or raise `Refused`. An unreachable YouTube or `essential` site stops the run.

        A `trusted` URL is exempt from `public_only`.
        """
        from how2.processing.sources.online.session import open_session

        site = site_of(url)
        path = self.folder / f"site-{quote(site, safe='')[:200]}.json"
        interval = _SECONDS_PER_VIDEO.get(site, 0) if self.options.pace is None else self.options.pace
        public_only, essential = self.public_only and not trusted, essential or site == YOUTUBE
        attempts = 0
        while True:
            attempts += 1
            try:
                with open_session(self.flags, self.options.max_height, path, public_only) as session:
                    _take_turn(path, interval)
                    answer = question(session)
            except Refused as refused:
                if not self._try_again(refused, site, path, essential) or attempts == _MAX_ATTEMPTS:
                    raise
            else:
                with _shared_pace(path) as pace:
                    pace.strikes, pace.reached = 0, True
                return answer

    def _try_again(self, refused: Refused, site: str, path: Path, essential: bool) -> bool:
        """Return whether a refused request is worth another attempt, pausing the site if it asks for that."""
        refusal, seconds = refused.refusal, refused.retry_after
        if refusal.kind == "temporary":
            return True
        with _shared_pace(path) as pace:
            if refusal.is_final or refusal.kind == "later":
                pace.strikes, pace.reached = 0, True
                return False
            # A network that worked a moment ago is worth waiting for. One that never did is not.
            if refusal.kind == "unreachable" and not pace.reached:
                if essential:
                    raise How2Error(
                        f"Cannot reach {site}. Check the network and any proxy, or add --offline to use only "
                        "what is on disk."
                    )
                return False
            now = time.time()
            # Requests that were in flight together are refused together, and count once.
            pace.strikes += pace.paused_until <= now
            if seconds is None:
                seconds = min(self.options.backoff * 2 ** max(pace.strikes - 1, 0), _MAX_BACKOFF_SECONDS)
            pace.paused_until = max(pace.paused_until, now + seconds)
        if pace.strikes >= _MAX_PAUSES:
            raise How2Error(
                f"Gave up on {site} after {_MAX_PAUSES} pauses in a row. {refusal.detail} Finished work is "
                "saved: run the same command later, or with --cookies."
            )
        say(f"{refusal.detail} All downloads from {site} pause for {pace.paused_until - now:.0f} s.")
        return True
