"""Classify yt-dlp's errors: pause all downloads, try again, or give the video up."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from how2.common.errors import Unusable
from how2.common.logs import redact

# "temporary" is tried again at once, and "later" by the next run.
Kind = Literal["pause", "unreachable", "temporary", "later", "gone", "unsuitable"]

_SIGN_IN = "Pass --cookies with --retry-failed to try as a signed-in user."

# The first match counts: a rate limit's message can begin with "Video unavailable".
_KNOWN: list[tuple[str, Kind, str, str]] = [
    (
        r"premieres? (in|on|will)|will begin|not (yet )?(begun|started)|is offline|still (being )?process",
        "later",
        "live",
        "The video is a premiere or a live event that cannot be had yet.",
    ),
    (
        "try again later|rate-limited|http error 429",
        "pause",
        "throttled",
        "The site limits the request rate.",
    ),
    ("not a bot|captcha|ip is likely being blocked", "pause", "bot_check", "The site suspects a bot."),
    (
        "this content isn't available(?! anymore)",
        "pause",
        "throttled",
        "The site may be blocking this machine.",
    ),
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
    (r"\bdrm\b", "gone", "drm", "The video is copy-protected."),
    ("not archived or indexed", "gone", "not_archived", "The Wayback Machine has no copy."),
    (
        "requested format is not available|no video formats found",
        "temporary",
        "no_format",
        "yt-dlp found nothing to download. Upgrade it, or check any format flag.",
    ),
    (
        "video (is )?unavailable|video is (not|no longer) available|available anymore|http error 4(04|10)",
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
# The warnings that cannot mean that something is missing from a video's list of subtitles.
_HARMLESS = re.compile(
    r"javascript runtime|impersonat|generic information extractor|retrying \(|solving failed|challenge|sabr"
    r"|formats (require|have been skipped|are possibly)|no title found|storyboard|gvs po token"
    r"|could be a direct video link"
)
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

    @property
    def may_be_gone(self) -> bool:
        """Whether the site may never serve the video, as with any refusal in unknown words."""
        unexplained = ("download_failed", "no_format", "forbidden", "unreachable")
        return self.kind == "gone" or self.reason in unexplained

    def error(self) -> Unusable:
        """Return the error that sets the video aside."""
        return Unusable(self.reason, self.detail, retryable=not self.is_final)


OFFLINE = Refusal("unreachable", "offline", "It was not downloaded, because of --offline.")
PRIVATE_ADDRESS = Refusal(
    "later", "private_address", "The recipe's URL leads to this machine or to a private network."
)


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
    return Refusal("temporary", "download_failed", _quoted(message.removeprefix("ERROR: ")))


def withheld(warnings: Iterable[str]) -> Refusal | None:
    """Return a refusal if yt-dlp's warnings leave it open whether it listed all of a video's subtitles."""
    if doubt := next((each for each in warnings if not _HARMLESS.search(each.casefold())), None):
        detail = f"The site may have held back the subtitles. yt-dlp says: {_quoted(doubt)}"
        return Refusal("later", "subtitles_withheld", detail)
    return None


def _quoted(message: str) -> str:
    return _ADDRESSES.sub("<address>", redact(message).partition("\n")[0])[:300]
