"""What a file's name says: its kind, the video that it belongs to, and its language."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Literal

from langcodes import tag_is_valid

from how2.processing.text import formats
from how2.processing.text.language import base_language

Kind = Literal["media", "subtitles", "transcript", "description", "info"]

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
_KINDS.update(dict.fromkeys(formats.TRANSCRIPT_SUFFIXES, "transcript"))

_SUFFIX = re.compile(r"(\.info\.json|\.[^.]*)$", re.IGNORECASE)
_YTDLP_NAME = re.compile(r"\[([\w-]+)\]$", re.ASCII)
# Sites' ids are YouTube's 11 characters, or else have a digit.
_SITE_ID = re.compile(r"[\w-]{11}|(?=.*\d).{6,}")
# What people put in brackets: words, with short numbers between or beside them, a picture's size or a date.
_WORD = r"(?:[A-Z]?(?=[a-z]*[aeiouy])[a-z]{3,}+|[A-Z][a-z]{2}|[A-Z]{2,}+|\d{1,4}+(?!\d)p?)"
_LABEL = re.compile(
    rf"(?:{_WORD}(?:[-_]|(?=[A-Z][a-z]|\d+$)|$))+|(?:19|20)\d\d[01]\d[0-3]\d|S\d\dE\d\d|\d+x\d+"
)
# Zoom ends a recording's name with its view and size, and that of its text with what kind it is.
_ZOOM_ENDING = re.compile(
    r"(?<=_Recording)(?:(?:_[a-z]+)?_\d+x\d+|\.transcript|\.cc)(?: \(\d+\))?$", re.IGNORECASE
)
_SEPARATOR = re.compile(r"\.|\s*[_-]\s*|\s+")
_TAG = re.compile(r"([a-z]{2,3}|english)([-_][\w-]+)?(\.(forced|sdh|cc|hi|default|auto))*")
# After an underscore or a space, only a code with at most a region is told from a part of the title.
_PLAIN_TAG = re.compile(r"([a-z]{2,3}|english)([-_][a-z]{2})?")


def split_name(name: str) -> tuple[str, Kind | None]:
    """Return a file name's stem, and its kind if it has one."""
    suffix = _SUFFIX.search(name)
    return (name[: suffix.start()], _KINDS.get(suffix[0].lower())) if suffix else (name, None)


def video_name(stem: str) -> str:
    """Return the id in a yt-dlp name, `Title [id]`, or else the stem. `[Beginner]` is no id."""
    found = _YTDLP_NAME.search(stem)
    return found[1] if found and _SITE_ID.fullmatch(found[1]) and not _LABEL.fullmatch(found[1]) else stem


def shared_stem(stem: str) -> str:
    """Return what a recording's files have in common of a stem, which is all of it except for Zoom."""
    return _ZOOM_ENDING.sub("", stem)


def folded(stem: str) -> str:
    """Return a stem in a form that is the same whatever its case, and however its accents are encoded."""
    return stem.lower() if stem.isascii() else unicodedata.normalize("NFC", stem).casefold()


def readings(stem: str, language: str = "en") -> Iterator[tuple[str, str]]:
    """Yield each way to read a sidecar's stem as a video's stem and a language tag, longest stem first."""
    yield stem, ""
    for separator in reversed(list(_SEPARATOR.finditer(stem))):
        base, tag = stem[: separator.start()], stem[separator.end() :].lower()
        found = (_TAG if separator[0] == "." else _PLAIN_TAG).fullmatch(tag)
        if base and found and (language_of(found[1]) or is_language(found[1], language)):
            yield base, tag


def tag_of(name: str) -> str:
    """Return what may be a language tag in a subtitle file's name: `pt-br` for `talk.pt-BR.vtt`."""
    stem = split_name(name)[0]
    return list(readings(stem))[-1][1] or stem.partition(".")[2].rpartition(".")[2].lower()


@cache
def language_of(tag: str) -> str | None:
    """Return the two-letter code for a tag such as `en-GB`, `eng` or `English`."""
    code = re.split(r"[-_.]", tag.lower())[0]
    if code in ("en", "eng", "english"):
        return "en"
    # Nearly any three letters are the code of some small language.
    found = base_language(code) if code.isalpha() and len(code) <= 3 and tag_is_valid(code) else ""
    return found if len(found) == 2 else None


def is_language(tag: str, language: str) -> bool:
    """Return whether a file's or a site's tag names a language, in any region and under any of its codes."""
    return base_language(language) in (base_language(tag), language_of(tag))


def preference(tag: str | None, language: str) -> int:
    """Return 0 for the corpus's language, 1 for none stated, 2 for forced lines alone and 3 for another."""
    if not tag:
        return 1
    if not is_language(tag, language):
        return FOREIGN
    return 2 if "forced" in tag else 0
