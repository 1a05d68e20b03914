"""Find which of a sentence's written words are speech, and which only may be."""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

from how2.records import Sentence

Reading = TypeVar("Reading")

_NOTE = re.compile(r"\[[^\[\]]*\]")
# A speaker's label or a remark in parentheses. Either may be read out: "STEP ONE:", "(not two)".
_ASIDE = re.compile(r"(?<!\S)(?:[A-Z][A-Z.'’-]+ ){0,3}[A-Z][A-Z.'’-]+(?: #?\d+)?:(?!\S)|\([^()]*\)")
_SYMBOLS = re.compile(r"[&+=%@×÷°#/$€£]")


class Token(NamedTuple):
    """A written word that may be spoken."""

    sentence: int
    position: int
    # The word without any note that clings to it.
    text: str
    # An optional word is timed if it is spoken, and costs no score if it is not.
    optional: bool


def readable_tokens(
    sentences: Sequence[Sentence], read: Callable[[str, str, str], Reading]
) -> tuple[list[Token], list[Reading]]:
    """Return the tokens that `read(text, text before, text after)` can read out, and its readings."""
    tokens = _tokens(sentences)
    texts = ["", *(token.text for token in tokens), ""]
    readings = list(map(read, texts[1:], texts, texts[2:]))
    return list(compress(tokens, readings)), list(filter(None, readings))


def _tokens(sentences: Sequence[Sentence]) -> list[Token]:
    tokens = []
    for index, sentence in enumerate(sentences):
        spoken = _NOTE.sub(lambda note: " " * len(note[0]), sentence.text or "")
        asides = [match.span() for match in _ASIDE.finditer(spoken)]
        for position, word in enumerate(re.finditer(r"\S+", sentence.text or "")):
            text = spoken[word.start() : word.end()].strip()
            if any(map(str.isalnum, text)):
                optional = any(start <= word.start() + 1 and word.start() < end for start, end in asides)
                # A lone letter from beyond ASCII is as likely to be shown as to be said.
                tokens.append(
                    Token(index, position, text, optional or (len(text) == 1 and not text.isascii()))
                )
            elif _SYMBOLS.search(text):
                tokens.append(Token(index, position, text, True))
    return tokens
