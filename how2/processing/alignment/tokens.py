"""Split sentences into written words, and find which of them are speech and which only may be."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex
from anyascii import anyascii

from how2.processing.text.language import base_language
from how2.records import Sentence

_NOTE = re.compile(r"\[[^\[\]]*\]")
# A speaker's label or a remark in parentheses. Either may be read out: "FRAMES_PER_STEP ONE:", "(not two)".
_ASIDE = re.compile(
    r"(?<!\S)(?:[A-Z][A-Z.'’-]+ ){0,3}[A-Z][A-Z.'’-]+(?: #?\d+)?:(?!\S)|\([^()]*\)|（[^（）]*）"
)
_SYMBOLS = regex.compile(r"[&+=%٪％‰@×÷°℃℉#/\p{Sc}]")
# A digit is spoken as a whole word, so it counts for this many more letters.
_EXTRA_LETTERS_PER_DIGIT = 4
_CHARACTER_LANGUAGES = ("zh", "yue", "ja")
_CHARACTER = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f（），]+|\S"
)


class Span(NamedTuple):
    """The characters of a sentence that make a word."""

    start: int
    end: int
    # What to pronounce instead of the written form, where only the context can tell.
    reading: str = ""


Splitter = Callable[[str], Iterable[Span]]


class Token(NamedTuple):
    """A written word that may be spoken."""

    sentence: int
    position: int
    # The word without any note that clings to it.
    text: str
    # An optional word is timed if it is spoken, and costs no score if it is not.
    optional: bool
    # Its length in Latin letters, which is a rough measure of its length in time.
    letters: int
    reading: str = ""

    @property
    def spoken_letters(self) -> int:
        """Roughly how many letters it would have if its digits were spelled out."""
        return self.letters + _EXTRA_LETTERS_PER_DIGIT * sum(map(str.isdigit, self.text))


def splitter(language: str) -> Splitter:
    """Return a function that splits a text at spaces, and Chinese or Japanese also into characters."""
    pattern = _CHARACTER if base_language(language) in _CHARACTER_LANGUAGES else re.compile(r"\S+")
    return lambda text: (Span(*match.span()) for match in pattern.finditer(text))


def split_words(
    sentences: Sequence[Sentence], split: Splitter, english: bool
) -> tuple[list[list[str]], list[Token]]:
    """Return each sentence's written words, and the tokens among all of them."""
    words, tokens = [], []
    for index, sentence in enumerate(sentences):
        written = sentence.text or ""
        spans = _with_punctuation(written, split(written))
        words.append([written[start:end] for start, end, _ in spans])
        spoken = _NOTE.sub(lambda note: " " * len(note[0]), written)
        asides = [match.span() for match in _ASIDE.finditer(spoken)]
        for position, (start, end, reading) in enumerate(spans):
            text = spoken[start:end].strip()
            if any(map(str.isalnum, text)):
                optional = any(first <= start + 1 and start < last for first, last in asides)
                # In English, a lone letter from beyond ASCII is as likely to be shown as to be said.
                optional |= english and len(text) == 1 and not text.isascii()
            elif not (optional := bool(_SYMBOLS.search(text))):
                continue
            letters = len(text) if english else max(len(anyascii(reading or text)), 1)
            tokens.append(Token(index, position, text, optional, letters, reading))
    return words, tokens


def with_neighbours(texts: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each text with the one before and the one after, which are empty at the ends."""
    return zip(texts, ["", *texts], [*texts[1:], ""], strict=False)


def _with_punctuation(text: str, spans: Iterable[Span]) -> list[Span]:
    """Return the spans with punctuation joined to the word that it touches."""
    words: list[Span] = []
    for span in spans:
        if words and words[-1].end == span.start:
            last, own = text[words[-1].start : span.start], text[span.start : span.end]
            closes = not any(map(str.isalnum, own)) and unicodedata.category(own[0]) not in ("Ps", "Pi")
            if closes or not any(map(str.isalnum, last)):
                words[-1] = Span(words[-1].start, span.end, words[-1].reading or span.reading)
                continue
        words.append(span)
    return words
