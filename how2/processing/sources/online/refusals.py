"""What a site's refusal means: wait for everyone, try again, or give the video up."""

import re
from typing import Literal

from msgspec import Struct

from how2.common.errors import Unusable

Kind = Literal["pause", "unreachable", "temporary", "gone", "unsuitable"]

_SIGN_IN = "Pass --cookies with --retry-failed to try as a signed-in user."

# The first match counts: a rate limit's message can begin with "Video unavailable".
_KNOWN: list[tuple[str, Kind, str, str]] = [
    (
        "try again later|rate-limited|http error 429",
        "pause",
        "throttled",
        "The site limits the request rate.",
    ),
    ("not a bot|captcha|ip is likely being blocked", "pause", "bot_check", "The site suspects a bot."),
    ("this content isn't available", "pause", "throttled", "The site may be blocking this machine."),
    ("http error 403", "temporary", "forbidden", "The site answered 403. If it lasts, upgrade yt-dlp."),
    (
        r"http error (5\d\d|408)|got error:|failed to extract any player response|more expected|timed out"
        "|connection (aborted|reset)|closed connection|did not get any data|giving up after",
        "temporary",
        "server_error",
        "The site failed or broke the connection.",
    ),
    ("private video|video is private", "gone", "private", "The video is private."),
    ("confirm your age", "gone", "age_restricted", f"The video is age-restricted. {_SIGN_IN}"),
    ("members-only|http error 401", "gone", "members_only", f"The video is for members only. {_SIGN_IN}"),
    ("in your country|from your location", "gone", "geo_blocked", "The video is blocked in this country."),
    ("has been terminated", "gone", "terminated", "The uploader's account was terminated."),
    ("copyright (claim|grounds)", "gone", "copyright", "The video was taken down for copyright."),
    ("removed by the uploader|has been removed", "gone", "removed", "The video was removed."),
    ("not archived or indexed", "gone", "not_archived", "The Wayback Machine has no copy."),
    (
        "requested format is not available|no video formats found",
        "temporary",
        "no_format",
        "yt-dlp found nothing to download. Upgrade it, or check any format flag.",
    ),
    (
        "video (is )?unavailable|video is (not|no longer) available|http error 4(04|10)",
        "gone",
        "unavailable",
        "The site says that the video is unavailable.",
    ),
    (
        "unsupported url|not a valid url",
        "unsuitable",
        "unsupported_url",
        "yt-dlp finds no video at this URL.",
    ),
]
_ADDRESSES = re.compile(r"\w+://\S+|\d{1,3}(\.\d{1,3}){3}|(?:[0-9a-f]{0,4}:){3,}[0-9a-f]{1,4}|host='[^']*'")


class Refusal(Struct, frozen=True):
    """Why a site did not serve a video, and what kind of answer that is."""

    kind: Kind
    reason: str
    detail: str

    @property
    def is_final(self) -> bool:
        """Whether asking again would get the same answer."""
        return self.kind in ("gone", "unsuitable")

    def error(self) -> Unusable:
        """Return the error that sets the video aside."""
        return Unusable(self.reason, self.detail, retryable=not self.is_final)


OFFLINE = Refusal("unreachable", "offline", "It was not downloaded, because of --offline.")


class Refused(Exception):
    """A site did not serve a request. `retry_after` is the seconds that it asked to wait."""

    def __init__(self, refusal: Refusal, retry_after: float | None = None) -> None:
        super().__init__(refusal.detail)
        self.refusal = refusal
        self.retry_after = retry_after


def classify(message: str) -> Refusal:
    """Return what a message of yt-dlp's means. An unknown one is temporary, so no video is written off."""
    plain = message.casefold().replace("’", "'")
    for pattern, kind, reason, detail in _KNOWN:
        if re.search(pattern, plain):
            return Refusal(kind, reason, detail)
    first_line = message.removeprefix("ERROR: ").partition("\n")[0]
    return Refusal("temporary", "download_failed", _ADDRESSES.sub("<address>", first_line)[:300])
