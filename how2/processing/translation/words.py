"""Tidy workers' text, and check whether it holds a word, in any script."""

import unicodedata

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_UNPRINTED = regex.compile(r"(?V1)[[\p{Cc}\xad\u200b\ufeff]--\s]")


def tidy(text: str) -> str:
    """Return the text on one line, in composed Unicode, without invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _UNPRINTED.sub("", text)).split())


def fold(text: str) -> str:
    """Return the text without the case and accents that a worker might change in passing."""
    return _ACCENT.sub("", unicodedata.normalize("NFD", text.casefold()))


def contains(text: str, word: str) -> bool:
    """Return whether the text holds the word, in any case and with any accents."""
    if IS_UNSPACED.match(word):
        return word in text
    return fold(word) in regex.findall(rf"(?V1){LETTER}+", fold(text))
