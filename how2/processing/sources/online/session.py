"""yt-dlp, set up to be quiet, to keep nothing private, and to stop at a rate limit instead of pressing on."""

import errno
import io
import optparse
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import yt_dlp
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking.exceptions import CertificateVerifyError, HTTPError, TransportError
from yt_dlp.utils import DownloadCancelled, YoutubeDLError

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.logs import log, redact
from how2.processing.sources.online.pacer import Pacer
from how2.processing.sources.online.refusals import Refusal, Refused, classify

_DEFAULTS = {"socket_timeout": 10, "retries": 3, "fragment_retries": 3, "format": "bv+ba/b/ba"}
_FIXED = {"quiet": True, "noprogress": True, "ignoreerrors": False, "skip_unavailable_fragments": False}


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
    """A yt-dlp client whose every request keeps to the site's pauses."""

    def __init__(self, options: dict[str, Any], pacer: Pacer) -> None:
        # What yt-dlp has only warned of, although a part of its result may be missing for it.
        self.warnings: list[str] = []
        super().__init__(options)
        self._pacer = pacer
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

    def urlopen(self, request: Any) -> Any:
        self._pacer.sit_out_pause()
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
            # A connection that was made and then dropped shows that there is a network.
            if self._has_answer or any(word in str(error) for word in ("aborted", "reset", "closed")):
                raise
            detail = "The site cannot be reached. Check the network and any proxy."
            raise _Halt(Refusal("unreachable", "unreachable", detail)) from error
        self._has_answer = True
        return response


@contextmanager
def open_session(flags: Sequence[str], max_height: int, pacer: Pacer) -> Iterator[Session]:
    """Open a client. What yt-dlp raises in it becomes `Refused`, unless this machine is at fault."""
    options = {
        **_DEFAULTS,
        "format_sort": ["lang", f"res:{max_height}"],
        **parse_flags(tuple(flags)),
        **_FIXED,
    }
    options["logger"] = _Logger()
    # Otherwise a playlist whose next page fails just ends.
    sites = options.get("extractor_args") or {}
    options["extractor_args"] = sites | {
        "youtube": {"raise_incomplete_data": ["true"]} | sites.get("youtube", {})
    }
    if cookies := options.get("cookiefile"):
        # yt-dlp rewrites its cookie file, so it gets a copy that lives in memory alone.
        options["cookiefile"] = io.StringIO(read_text(Path(cookies).expanduser()))
    try:
        with Session(options, pacer) as session:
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
        raise How2Error(
            f"yt-dlp refuses these flags: {str(error).strip().rpartition('error: ')[2]}"
        ) from error
    if parsed.urls:
        raise How2Error(f"`{parsed.urls[0]}` is not a yt-dlp flag.")
    defaults = yt_dlp.parse_options([]).ydl_opts
    return {name: value for name, value in parsed.ydl_opts.items() if value != defaults.get(name)}


def _seconds(retry_after: str | None) -> float | None:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(retry_after) if retry_after else None
    return None
