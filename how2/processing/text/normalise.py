"""Models are trained on two forms of text: normalised words and Penn Treebank tokens."""

import re
import unicodedata
from functools import lru_cache

_STRAIGHT = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "“": '"', "”": '"', "…": "..."})
_ELLIPSIS = re.compile(r"\.{2,}")

_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|m|d|re|ve|ll))(?![\w'-])")
_FUSED = re.compile(r"(?<![\w'-])(can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b)|(?:gim|lem)(?=me\b))")
_SEPARATE = re.compile(r"\.{2,}|--+|[;?!\"()\[\]{}<>@#$%&—«»¿¡]|[,:](?!\d)|(?<!\w)'(?=\w)|(?<=\S)'(?!\w)")
_FINAL_STOP = re.compile(r"(?<!\S)(\S*[^\s.])\.(?!\S)")
_ABBREVIATION = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]|mrs?|ms|dr|st|jr|vs")


def normalise(text: str) -> str:
    """Return lower-case words without punctuation at their ends, as in How2's recognition references.

    What is inside a word stays (`it's`, `1/2`, `warm-up`), and so do a leading `$` and a trailing `%`.
    """
    words = _ELLIPSIS.sub(" ", _lower_case(text)).split()
    return " ".join(filter(None, [word if word.isalnum() else _trimmed(word) for word in words]))


def word_tokens(text: str) -> list[str]:
    """Return lower-case Penn Treebank tokens: `Don't stop.` gives `do`, `n't`, `stop` and `.`."""
    return [token for word in _lower_case(text).split() for token in _tokens(word)]


@lru_cache(1 << 16)
def _tokens(word: str) -> list[str]:
    text = _SEPARATE.sub(r" \g<0> ", word)
    text = _FINAL_STOP.sub(
        lambda match: match[0] if _ABBREVIATION.fullmatch(match[1]) else f"{match[1]} .", text
    )
    return _FUSED.sub(r"\1 ", _CLITIC.sub(r" \1", text)).split()


def _lower_case(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.lower()).translate(_STRAIGHT)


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
