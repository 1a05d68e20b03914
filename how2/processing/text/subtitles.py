"""A subtitle file of any supported format is read into cues, in order of time and without repeats."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from how2.common.errors import How2Error, Unusable
from how2.common.files import decode_text
from how2.processing.text.cues import Subtitles
from how2.processing.text.formats import MAX_BYTES
from how2.processing.text.readers.json3 import read_json3
from how2.processing.text.readers.substation import read_substation
from how2.processing.text.readers.ttml import read_ttml
from how2.processing.text.readers.webvtt import read_subrip, read_webvtt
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
    ("ASS", re.compile(r"^\[(Script Info|Events)\]", re.IGNORECASE | re.MULTILINE), read_substation),
    ("SubRip", re.compile(r"\d[ \t]*[-–—]{1,3} ?>[ \t]*\d"), read_subrip),
]


def read_subtitles(path: Path) -> Subtitles:
    """Return the cues of a subtitle file, or raise `Unusable` if it has none."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise Unusable(
            "unreadable_subtitles", f"Cannot read {path}: {error.strerror}.", retryable=True
        ) from error
    if len(data) > MAX_BYTES:
        raise Unusable("subtitles_too_large", f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB.")
    try:
        text = decode_text(data, path.name)
    except How2Error as error:
        raise Unusable("unreadable_subtitles", str(error)) from error
    return parse_subtitles(text, path.name)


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
    kind, read = next(((kind, read) for kind, sign, read in _FORMATS if sign.search(content)), (None, None))
    if read is None:
        raise Unusable("unreadable_subtitles", f"{name} is not WebVTT, SubRip, ASS, TTML or json3.")
    try:
        return read(text)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Unusable("unreadable_subtitles", f"{name} is not valid {kind}: {error}.") from error
