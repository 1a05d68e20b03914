"""Normalise text for training and scoring: as words without punctuation, or as Penn Treebank tokens."""

import re
import unicodedata
from functools import lru_cache

import regex

from how2.processing.text.language import base_language
from how2.processing.text.writing import UNSPACED, is_unspaced, visible

_STRAIGHT = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "“": '"', "”": '"', "…": "..."})
_ELLIPSIS = re.compile(r"\.{2,}")
_TURKIC_CAPITALS = str.maketrans("Iİ", "ıi")
# Armenian puts its question and exclamation marks inside a word.
_ARMENIAN_MARKS = str.maketrans("", "", "՛՜՞")
# These marks need no space beside them to separate words. Tibetan's tsheg only separates syllables.
_MARKS = r"[^\P{P}%％་]++"
_SEPARATOR = regex.compile(
    rf"(?<=[{UNSPACED}]){_MARKS}|(?<![^\P{{P}}%％་]){_MARKS}(?=[{UNSPACED}])"
    r"|(?!(?<=\d).\d)[，．：]|[、。！？；（）「」『』《》〈〉【】،؛؟۔।॥፡-፨։]"
)

_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|m|d|re|ve|ll))(?![\w'-])")
_FUSED = re.compile(r"(?<![\w'-])(can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b)|(?:gim|lem)(?=me\b))")
_SEPARATE = re.compile(r"\.{2,}|--+|[;?!\"()\[\]{}<>@#$%&—«»¿¡]|[,:](?!\d)|(?<!\w)'(?=\w)|(?<=\S)'(?!\w)")
_FINAL_STOP = re.compile(r"(?<!\S)(\S*[^\s.])\.(?!\S)")
_ABBREVIATION = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]|mrs?|ms|dr|st|jr|vs")


def normalise(text: str, *, language: str) -> str:
    """Return lower-case words without punctuation at their ends, as in How2's recognition references.

    What is inside a word stays (`it's`, `1/2`, `warm-up`), and so do a leading `$` and a trailing `%`.
    In scripts without spaces, the marks inside a run of words go too, and leave no space.
    """
    if not text.isascii():
        text = _SEPARATOR.sub(_separation, visible(text).translate(_ARMENIAN_MARKS))
    words = _ELLIPSIS.sub(" ", lower_case(text, language)).split()
    return " ".join(filter(None, [word if word.isalnum() else _trimmed(word) for word in words]))


def word_tokens(text: str, *, language: str) -> list[str]:
    """Return lower-case Penn Treebank tokens: `Don't stop.` gives `do`, `n't`, `stop` and `.`."""
    return [token for word in lower_case(text, language).split() for token in _tokens(word)]


def lower_case(text: str, language: str) -> str:
    """Return text in NFC with straight quotes, in its language's lower case: Turkish `I` gives `ı`."""
    if base_language(language) in ("tr", "az"):
        text = unicodedata.normalize("NFC", text).translate(_TURKIC_CAPITALS)
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.lower()).translate(_STRAIGHT)


@lru_cache(1 << 16)
def _tokens(word: str) -> list[str]:
    text = _SEPARATE.sub(r" \g<0> ", word)
    text = _FINAL_STOP.sub(
        lambda match: match[0] if _ABBREVIATION.fullmatch(match[1]) else f"{match[1]} .", text
    )
    return _FUSED.sub(r"\1 ", _CLITIC.sub(r" \1", text)).split()


def _separation(mark: regex.Match[str]) -> str:
    before, after = mark.string[mark.start() - 1 : mark.start()], mark.string[mark.end() : mark.end() + 1]
    return "" if is_unspaced(before) and is_unspaced(after) else " "


def _trimmed(word: str) -> str:
    start, end = 0, len(word)
    while start < end and not word[start].isalnum():
        start += 1
    # Many scripts end words with a combining vowel sign, which is not alphanumeric.
    while end > start and not word[end - 1].isalnum() and unicodedata.category(word[end - 1])[0] != "M":
        end -= 1
    if start == end:
        return ""
    return word[start - word.endswith("$", 0, start) : end + word.startswith("%", end)]
