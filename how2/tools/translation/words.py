"""Find content words in any script, and check whether a text holds one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex
import stopwordsiso

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
# Where a script has no spaces, a run of characters of a typical word's length stands in for a word.
_WORD = regex.compile(
    rf"(?V1)(?<!{_LETTER}|[\d'’-]){_LETTER}+(?!{_LETTER}|[\d'’-])"
    r"|\p{Han}{2}|[\p{Katakana}ー]{3,}|(?:(?=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\X){4}"
)
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_UNPRINTED = regex.compile(r"(?V1)[[\p{Cc}\xad\u200b\ufeff]--\s]")
_FEWEST_LETTERS = 4
# Without a list of stop words, the most frequent fiftieth of the vocabulary counts as such.
_COMMON_SHARE = 50
_MOST_COMMON = 300


def tidy(text: str) -> str:
    """Return the text on one line, in composed Unicode, without invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _UNPRINTED.sub("", text)).split())


def fold(text: str) -> str:
    """Return the text without the case and accents that a worker might change in passing."""
    return _ACCENT.sub("", unicodedata.normalize("NFD", text.casefold()))


def contains(text: str, word: str) -> bool:
    """Return whether the text holds the word, in any case and with any accents."""
    if _IS_UNSPACED.match(word):
        return word in text
    return fold(word) in regex.findall(rf"(?V1){_LETTER}+", fold(text))


class ContentWords:
    """A finder of the words of a language that are neither short nor stop words."""

    def __init__(self, language: str, texts: Iterable[str]) -> None:
        self._stop_words = set(map(fold, stopwordsiso.stopwords(language.partition("-")[0])))
        if not self._stop_words:
            counts = Counter(word for text in texts for word in _WORD.findall(fold(text)))
            common = counts.most_common(min(len(counts) // _COMMON_SHARE, _MOST_COMMON))
            self._stop_words = {word for word, _ in common}

    def find(self, text: str) -> list[regex.Match[str]]:
        """Return a match for each content word of the text."""
        return [match for match in _WORD.finditer(text) if self._is_content(fold(match[0]))]

    def _is_content(self, folded: str) -> bool:
        is_long = len(folded) >= _FEWEST_LETTERS or _IS_UNSPACED.match(folded)
        return bool(is_long) and folded not in self._stop_words
