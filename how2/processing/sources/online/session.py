"""Configure yt-dlp to be quiet, to store no cookies, and to stop at a rate limit."""

import errno
import io
import optparse
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yt_dlp
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import CertificateVerifyError, HTTPError, TransportError
from yt_dlp.utils import DownloadCancelled, YoutubeDLError, determine_protocol

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.logs import log, redact
from how2.processing.sources.online.guard import AddressGuard
from how2.processing.sources.online.network import sit_out_pause
from how2.processing.sources.online.refusals import PRIVATE_ADDRESS, Refusal, Refused, classify

_DEFAULTS = {"socket_timeout": 10, "retries": 3, "fragment_retries": 3, "format": "bv+ba/b/ba"}
_FIXED = {
    "quiet": True,
    "noprogress": True,
    "ignoreerrors": False,
    "skip_unavailable_fragments": False,
    # Without it, many extractors list no subtitles. It writes no file, as only `dl` is used to download.
    "writesubtitles": True,
}
# These keep yt-dlp from files and from other programs, whose connections would not pass the guard.
_GUARDED = {
    "enable_file_urls": False,
    "external_downloader": "native",
    # A folder that has no ffmpeg.
    "ffmpeg_location": str(Path(__file__).parent),
    # The guard binds to the user's address instead.
    "source_address": None,
}
# The schemes and streaming protocols that yt-dlp itself fetches over HTTP, and so through the guard.
_HTTP_PROTOCOLS = re.compile(r"https?|data|m3u8(_native)?|http_dash_segments(_generator)?|f4m|ism")


class _Halt(Refused, DownloadCancelled):
    """A refusal that yt-dlp lets through, where it would retry an error or turn it into a warning."""


class _Logger:
    """Passes yt-dlp's warnings to `how2 -v`. Its errors come as exceptions too."""

    def debug(self, message: str) -> None:
        pass

    def warning(self, message: str) -> None:
        log.debug("yt-dlp: %s", redact(message))

    error = warning


class Session(yt_dlp.YoutubeDL):
    """A yt-dlp client whose every request keeps to the site's pauses, and passes any `guard`."""

    def __init__(self, options: dict[str, Any], pace_file: Path, guard: AddressGuard | None) -> None:
        # What yt-dlp has only warned of, although a part of its result may be missing for it.
        self.warnings: list[str] = []
        super().__init__(options | _GUARDED | {"proxy": guard.url} if guard else options)
        self._pace_file = pace_file
        self._guard = guard
        self._has_answer = False
        self.warnings.clear()

    def report_warning(self, message: Any, *arguments: Any, **options: Any) -> None:
        self.warnings.append(str(message))
        super().report_warning(message, *arguments, **options)

    def write_debug(self, message: Any, *arguments: Any, **options: Any) -> None:
        # With its default clients, this is all that yt-dlp says of subtitles that it drops.
        if "subtitles" in (text := str(message).lower()) and "po token" in text:
            self.report_warning(message)
        super().write_debug(message, *arguments, **options)

    def dl(self, name: Any, info: Any, *arguments: Any, **options: Any) -> Any:
        self._check_protocol(determine_protocol(info))
        return super().dl(name, info, *arguments, **options)

    def urlopen(self, request: Any) -> Any:
        self._check_protocol(urlsplit(request if isinstance(request, str) else request.url).scheme or "http")
        if self._guard and isinstance(request, Request):
            # An extractor can name another proxy for one request.
            request.proxies.clear()
            request.headers.pop("Ytdl-Request-Proxy", None)
        sit_out_pause(self._pace_file)
        try:
            response = super().urlopen(request)
        except HTTPError as error:
            self._has_answer = True
            retry_after = _seconds(error.response.headers.get("Retry-After"))
            if error.status == 429 or (error.status == 503 and retry_after is not None):
                error.close()
                raise _Halt(classify("HTTP Error 429"), retry_after) from error
            raise
        except CertificateVerifyError:
            raise
        except TransportError as error:
            if self._guard and self._guard.has_refused:
                raise _Halt(PRIVATE_ADDRESS) from error
            # A connection that the site took and then dropped shows that there is a network.
            was_dropped = any(word in str(error) for word in ("aborted", "reset", "closed"))
            if self._has_answer or (was_dropped and not (self._guard and self._guard.has_failed)):
                raise
            detail = "The site cannot be reached. Check the network and any proxy."
            raise _Halt(Refusal("unreachable", "unreachable", detail)) from error
        self._has_answer = True
        return response

    def _check_protocol(self, protocol: str) -> None:
        if self._guard and not _HTTP_PROTOCOLS.fullmatch(protocol):
            detail = "The recipe's URL leads to a stream that is not HTTP, whose address cannot be checked."
            raise _Halt(Refusal("later", PRIVATE_ADDRESS.reason, detail))


@contextmanager
def open_session(
    flags: Sequence[str], max_height: int, pace_file: Path, public_only: bool
) -> Iterator[Session]:
    """Open a client. What yt-dlp raises in it becomes `Refused`, unless this machine is at fault.

    With `public_only`, it connects to no loopback, private or link-local address.
    """
    options = {
        **_DEFAULTS,
        "format_sort": ["lang", f"res:{max_height}"],
        **parse_flags(tuple(flags)),
        **_FIXED,
        "logger": _Logger(),
    }
    # Otherwise a playlist whose next page fails just ends.
    sites = options.get("extractor_args") or {}
    options["extractor_args"] = sites | {
        "youtube": {"raise_incomplete_data": ["true"]} | sites.get("youtube", {})
    }
    if cookies := options.get("cookiefile"):
        # yt-dlp rewrites its cookie file, so it gets a copy that lives in memory alone.
        options["cookiefile"] = io.StringIO(read_text(Path(cookies).expanduser()))
    guard = AddressGuard(options.get("proxy"), options.get("source_address")) if public_only else None
    try:
        with guard.serving() if guard else nullcontext(), Session(options, pace_file, guard) as session:
            yield session
    except Refused:
        raise
    except YoutubeDLError as error:
        if isinstance(error, CookieLoadError) or "cookies file" in str(error):
            raise How2Error(
                "The cookies cannot be loaded. A file of them must be in Netscape format."
            ) from error
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code)) from error
        raise Refused(classify(str(error))) from error


@cache
def parse_flags(flags: tuple[str, ...]) -> dict[str, Any]:
    """Return the library options that these command-line flags change."""
    if not flags:
        return {}
    try:
        parsed = yt_dlp.parse_options(list(flags))
    except optparse.OptParseError as error:
        problem = str(error).strip().rpartition("error: ")[2]
        raise How2Error(f"yt-dlp refuses these flags: {problem}") from error
    if parsed.urls:
        raise How2Error(f"`{parsed.urls[0]}` is not a yt-dlp flag.")
    defaults = yt_dlp.parse_options([]).ydl_opts
    return {name: value for name, value in parsed.ydl_opts.items() if value != defaults.get(name)}


def _seconds(retry_after: str | None) -> float | None:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(retry_after) if retry_after else None
    return None
