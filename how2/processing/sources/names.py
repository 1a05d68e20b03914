"""What a file's name says: its kind, the video that it belongs to, and its language."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Literal

from yt_dlp.utils import ISO639Utils

from how2.processing.text import formats

Kind = Literal["media", "subtitles", "description", "info"]

FOREIGN = 3

# Those with a picture come first.
MEDIA_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".mov", ".m4v", ".avi", ".flv", ".wmv", ".mpg", ".mpeg", ".ogv", ".3gp"),
    *(".ts", ".mts", ".m2ts", ".wav", ".flac", ".m4a", ".mka", ".opus", ".ogg", ".oga", ".mp3", ".aac"),
    *(".wma", ".aif", ".aiff"),
)
_KINDS: dict[str, Kind] = {".description": "description", ".info.json": "info"}
_KINDS.update(dict.fromkeys(MEDIA_SUFFIXES, "media"))
_KINDS.update(dict.fromkeys(formats.SUFFIXES, "subtitles"))

_SUFFIX = re.compile(r"(\.info\.json|\.[^.]*)$", re.IGNORECASE)
_YTDLP_NAME = re.compile(r"\[([\w-]+)\]$", re.ASCII)
_SEPARATOR = re.compile(r"\.|\s*[_-]\s*|\s+")
_TAG = re.compile(r"([a-z]{2,3}|english)([-_][\w-]+)?(\.(forced|sdh|cc|hi|default|auto))*")
# After an underscore or a space, only a code with at most a region is told from a part of the title.
_PLAIN_TAG = re.compile(r"([a-z]{2,3}|english)([-_][a-z]{2})?")


def split_name(name: str) -> tuple[str, Kind | None]:
    """Return a file name's stem, and its kind if it has one."""
    suffix = _SUFFIX.search(name)
    return (name[: suffix.start()], _KINDS.get(suffix[0].lower())) if suffix else (name, None)


def video_name(stem: str) -> str:
    """Return the id in a yt-dlp name, `Title [id]`, or else the stem. `[HD]` and `[1080p]` are no ids."""
    found = _YTDLP_NAME.search(stem)
    return found[1] if found and len(found[1]) >= 6 else stem


def folded(stem: str) -> str:
    """Return a stem in a form that is the same whatever its case, and however its accents are encoded."""
    return stem.lower() if stem.isascii() else unicodedata.normalize("NFC", stem).casefold()


def readings(stem: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read a sidecar's stem as a video's stem and a language tag, longest stem first."""
    yield stem, ""
    for separator in reversed(list(_SEPARATOR.finditer(stem))):
        base, tag = stem[: separator.start()], stem[separator.end() :].lower()
        found = (_TAG if separator[0] == "." else _PLAIN_TAG).fullmatch(tag)
        if base and found and language_of(found[1]):
            yield base, tag


@cache
def language_of(tag: str) -> str | None:
    """Return the two-letter code for a tag such as `en-GB`, `eng` or `English`."""
    code = re.split(r"[-_.]", tag.lower())[0]
    if code in ("en", "eng", "english"):
        return "en"
    return code if len(code) == 2 and ISO639Utils.short2long(code) else ISO639Utils.long2short(code)


def preference(tag: str | None, language: str) -> int:
    """Return 0 for the corpus's language, 1 for none stated, 2 for forced lines alone and 3 for another."""
    if not tag:
        return 1
    if language not in (tag, language_of(tag)):
        return FOREIGN
    return 2 if "forced" in tag else 0
