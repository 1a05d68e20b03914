"""Split and read Japanese and Thai, whose scripts eSpeak cannot read. Each needs its own optional library."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from num2words import num2words

from how2.processing.alignment.tokens import Span

# Particles that are not said as they are written.
_PARTICLES = {"は": "ワ", "へ": "エ"}
# Sudachi takes at most 49,149 bytes at a time.
_JAPANESE_RUN = re.compile(r"\S{1,4000}")
_THAI = re.compile("[\u0e01-\u0e2e\u0e30-\u0e45\u0e47-\u0e4e]+")
# The Royal Thai General System's spellings, where they are not IPA. Longer ones come first.
_THAI_SOUNDS = {
    "kh": "kʰ", "ph": "pʰ", "th": "tʰ", "ch": "tɕ", "ng": "ŋ", "ae": "æ", "oe": "ɤ", "ue": "ɯ", "ao": "au",
    "y": "j",
}  # fmt: skip


def japanese_words(text: str) -> Iterator[Span]:
    """Yield Sudachi's short units. Those written with kanji or kana get their readings in katakana."""
    tokenizer = _sudachi().tokenizer("A")
    for run in _JAPANESE_RUN.finditer(text):
        for word in tokenizer.tokenize(run[0].encode(errors="replace").decode()):
            written = word.surface()
            # Sudachi reads numbers digit by digit, and names symbols that nobody says.
            reading = word.reading_form() if written.isalpha() and not written.isascii() else ""
            if word.part_of_speech()[0] == "助詞":
                reading = _PARTICLES.get(written, reading)
            if written:
                yield Span(run.start() + word.begin(), run.start() + word.end(), reading)


@cache
def _sudachi() -> Any:
    from sudachipy import Dictionary

    return Dictionary(dict="small")


def thai_words(text: str) -> Iterator[Span]:
    """Yield the words of PyThaiNLP's dictionary. The repetition mark ๆ reads as the word before it."""
    from pythainlp.tokenize import word_tokenize

    end, before = 0, ""
    for word in word_tokenize(text, engine="newmm", keep_whitespace=False):
        start = text.index(word, end)
        end = start + len(word)
        yield Span(start, end, word.replace("ๆ", f" {word.partition('ๆ')[0] or before}"))
        before = word


def thai_ipa(text: str) -> str:
    """Return the IPA of the Thai words and the numbers in a text, by way of PyThaiNLP's romanisation."""
    from pythainlp.transliterate import romanize

    spelled = re.sub(r"\d{1,15}", lambda digits: num2words(int(digits[0]), lang="th"), text)
    roman = " ".join(romanize(word, engine="thai2rom_onnx") for word in _THAI.findall(spelled))
    return re.sub("|".join(_THAI_SOUNDS), lambda spelling: _THAI_SOUNDS[spelling[0]], roman)
