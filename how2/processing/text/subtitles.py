"""Read a subtitle file of any supported format into cues, in order of time and without repeats."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import ParseError

from msgspec import DecodeError

from how2.common.errors import How2Error, Unusable
from how2.common.files import decode_text
from how2.processing.text.cues import Subtitles
from how2.processing.text.formats import MAX_BYTES
from how2.processing.text.language import base_language
from how2.processing.text.readers.corpora import STM_LINE, read_stm
from how2.processing.text.readers.documents import word_markup
from how2.processing.text.readers.ssa_sami import read_sami, read_substation
from how2.processing.text.readers.ttml import read_ttml
from how2.processing.text.readers.webvtt import SBV_TIMING, read_sbv, read_subrip, read_webvtt
from how2.processing.text.readers.youtube import read_json3, read_timedtext
from how2.processing.text.rolling import collapse

# What may stand before the first element of an XML or HTML file.
_PROLOG = r"\A(?>(?:<!--.*?-->|<[?!].*?>|\]>)\s*)*+"
_HTML = re.compile(
    rf"\A<!doctype\s+html|{_PROLOG}<(html|head|body|title|h1|script|meta|div|center)\b",
    re.IGNORECASE | re.DOTALL,
)

# A file's content tells its format, since files get renamed. The first match counts.
_FORMATS: list[tuple[str, re.Pattern[str], Callable[[str], Subtitles]]] = [
    ("WebVTT", re.compile(r"\AWEBVTT", re.IGNORECASE), read_webvtt),
    ("json3", re.compile(r'\A\{\s*"'), read_json3),
    ("TTML", re.compile(rf"{_PROLOG}<(\w+:)?tt[\s>]", re.DOTALL), read_ttml),
    ("YouTube XML", re.compile(rf"{_PROLOG}<(timedtext|transcript)[\s>]", re.DOTALL), read_timedtext),
    ("SAMI", re.compile(rf"{_PROLOG}<sami[\s>]", re.IGNORECASE | re.DOTALL), read_sami),
    ("ASS", re.compile(r"^\[(Script Info|Events)\]", re.IGNORECASE | re.MULTILINE), read_substation),
    ("SubRip", re.compile(r"\d[ \t]*[-–—]{1,3} ?>[ \t]*\d"), read_subrip),
    ("SBV", SBV_TIMING, read_sbv),
    ("STM", re.compile(rf"\A(?:;;.*\n\s*)*+{STM_LINE}"), read_stm),
]
# Prose may hold an arrow or a few numbers, so a transcript needs surer signs to be taken for subtitles.
_SURELY_SUBTITLES = re.compile(
    rf"\A(?:WEBVTT|\[Script Info\]|(?:\d+\s+)?\d+:[\d:.,]+ ?--> ?[\d:.,]+[ \t]*\n|{SBV_TIMING.pattern})",
    re.MULTILINE,
)


# What Windows saves each language's text in, unless it is told to use Unicode.
_CODE_PAGES = {
    ("Windows-1250",): "bs cs hr hu pl ro sk sl sq",
    ("Windows-1251",): "be bg kk ky mk mn ru tt uk",
    ("Windows-1250", "Windows-1251"): "sr",
    ("Windows-1253",): "el",
    ("Windows-1254",): "az tr",
    ("Windows-1255",): "he",
    ("Windows-1256",): "ar fa ur",
    ("Windows-1257",): "et lt lv",
    ("CP874",): "th",
    ("CP932",): "ja",
    ("CP949",): "ko",
    ("GB18030", "Big5"): "zh yue",
}


def read_subtitles(path: Path, language: str = "en") -> Subtitles:
    """Return the cues of a subtitle file, or raise `Unusable` if it has none."""
    return parse_subtitles(read_limited(path, language), path.name)


def read_limited(path: Path, language: str) -> str:
    """Return the characters of a file of subtitles or a transcript, or raise `Unusable` with the cause.

    A recipe's offsets index them, so markup stays, and a Word file gives its XML.
    """
    data = read_bytes(path)
    try:
        if path.suffix.lower() == ".docx":
            return word_markup(data)
        return decode_text(data, path.name, code_pages(language))
    except ValueError as error:
        raise Unusable("unreadable_subtitles", f"{path.name} is not valid Word: {error}.") from error
    except How2Error as error:
        raise Unusable("unreadable_subtitles", str(error)) from error


def code_pages(language: str) -> tuple[str, ...]:
    """Return the code pages in which Windows may have saved a language's text."""
    own = (pages for pages, codes in _CODE_PAGES.items() if base_language(language) in codes.split())
    return next(own, ("Windows-1252",))


def read_bytes(path: Path) -> bytes:
    """Return the content of a file of subtitles or a transcript, or raise `Unusable` if it is too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise Unusable(
            "unreadable_subtitles", f"Cannot read {path}: {error.strerror}.", retryable=True
        ) from error
    if len(data) > MAX_BYTES:
        raise Unusable("subtitles_too_large", f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB.")
    return data


def is_subtitles(text: str) -> bool:
    """Return whether a text that was saved as a transcript is in a subtitle format."""
    return bool(_SURELY_SUBTITLES.match(text))


def parse_subtitles(text: str, name: str = "The subtitle track") -> Subtitles:
    """Return the cues in a subtitle file's text. Messages call the file `name`."""
    cues, automatic = _parse(unicodedata.normalize("NFC", text), name)
    cues = sorted((cue for cue in cues if cue.text.strip()), key=lambda cue: cue.start)
    if not cues:
        raise Unusable("empty_subtitles", f"{name} has no cue with text.")
    return Subtitles(collapse(cues, automatic), automatic)


def _parse(text: str, name: str) -> Subtitles:
    content = text.lstrip()
    if not content:
        return Subtitles([])
    if _HTML.match(content):
        raise Unusable(
            "html_subtitles", f"{name} is an HTML page, probably a server's error page. Download it again."
        )
    for kind, sign, read in _FORMATS:
        if sign.search(content):
            try:
                return read(text)
            except (ValueError, ArithmeticError, RecursionError, ParseError, DecodeError) as error:
                raise Unusable("unreadable_subtitles", f"{name} is not valid {kind}: {error}.") from error
    known = ", ".join(kind for kind, _, _ in _FORMATS)
    raise Unusable("unreadable_subtitles", f"{name} is in none of the formats that are read: {known}.")
