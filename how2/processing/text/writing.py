"""Writing systems differ in their spaces, capitals and punctuation."""

from collections.abc import Iterable
from statistics import fmean

import regex

_IDEOGRAPHIC = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ"
# These scripts put no spaces between words.
UNSPACED = rf"{_IDEOGRAPHIC}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}"
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "hak", "ja", "th", "lo", "km", "my", "shn", "bo", "dz"})

# Unlike ".", these marks end a sentence wherever they stand.
SURE_STOPS = "。｡？！؟۔।॥።፧։။។៕"
# Greek's question mark looks like a semicolon. The others are typed for a stop that keyboards lack.
OWN_STOPS = {"el": ";", "hy": ":", "hi": "|", "mr": "|", "ne": "|", "bn": "|", "pa": "|"}
COMMAS = ",;，、；،؛፣፤၊՝"
WIDE_OPENERS = "「『（《〈【"
WIDE_CLOSERS = "」』）》〉】"

FULL_STOP = regex.compile(r"\.(?![^\s\"”’»)])|[。।۔።։]")
# Text with fewer full stops than one in this many characters is unpunctuated.
_MAX_CHARS_PER_FULL_STOP = 400

_UNSPACED_CHAR = regex.compile(rf"[{UNSPACED}\u3001-\u303f！（），：；？]")
_IDEOGRAPH = regex.compile(rf"[{_IDEOGRAPHIC}]")
# Direction marks, zero-width spaces and the like. The joiners stay, since they belong to a word's spelling.
_INVISIBLE = regex.compile(r"[\p{Bidi_Control}\u200b\u2060-\u2065\ufeff]")


def words_to_count(text: str) -> list[str]:
    """Return what stands between spaces, with each character of Chinese or Japanese as a word."""
    return (text if text.isascii() else _IDEOGRAPH.sub(r" \g<0> ", text)).split()


def is_unspaced(text: str) -> bool:
    """Return whether a text has a character of a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED_CHAR.search(text))


def words_per_character(text: str) -> float:
    """Return about how much of a word a character of an unspaced text is, with its vowel and tone marks."""
    return 0.5 if _IDEOGRAPH.search(text) else 0.25


def is_upper_case(text: str) -> bool:
    """Return whether capitals are so common that they mark neither names nor the starts of sentences."""
    return sum(map(str.isupper, text)) > sum(map(str.islower, text))


def is_cased(text: str) -> bool:
    """Return whether a text is in a script with capitals, and uses them for names and sentence starts."""
    upper, lower = sum(map(str.isupper, text)), sum(map(str.islower, text))
    return 0 < upper <= lower and 2 * (upper + lower) > sum(map(str.isalpha, text))


def is_punctuated(text: str) -> bool:
    """Return whether a text has enough full stops to show where its sentences end."""
    return _MAX_CHARS_PER_FULL_STOP * len(FULL_STOP.findall(text)) >= len(text)


def share(facts: Iterable[object]) -> float:
    """Return the share of the facts that are true, or 0 if there are none."""
    return fmean([bool(fact) for fact in facts] or [False])


def visible(text: str) -> str:
    """Return a text without direction marks and zero-width spaces."""
    return text if text.isascii() else _INVISIBLE.sub("", text)
