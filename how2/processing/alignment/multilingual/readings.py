"""Read Japanese, Thai and Maltese, which eSpeak cannot. The first two need libraries of their own."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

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
# Maltese is spelled as it sounds. These are the spellings that are not IPA, the longer ones first.
_MALTESE_SOUNDS = {
    "għi": "ej", "għu": "ow", "għ": "", "ie": "iː", "ċ": "tʃ", "ġ": "dʒ", "ħ": "h", "h": "", "ż": "z",
    "z": "ts", "x": "ʃ", "q": "ʔ", "c": "k", "g": "ɡ", "y": "j",
    "a": "ɐ", "e": "ɛ", "i": "ɪ", "o": "ɔ", "u": "ʊ",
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
    """Return the IPA of the Thai words in a text, by way of PyThaiNLP's romanisation."""
    from pythainlp.transliterate import romanize

    roman = " ".join(romanize(word, engine="thai2rom_onnx") for word in _THAI.findall(text))
    return re.sub("|".join(_THAI_SOUNDS), lambda spelling: _THAI_SOUNDS[spelling[0]], roman)


def maltese_ipa(text: str) -> str:
    """Return the IPA of the words in a text."""
    letters = re.sub("[^a-zċġħżàèìòù ]", "", unicodedata.normalize("NFC", text).lower())
    return re.sub("|".join(_MALTESE_SOUNDS), lambda spelling: _MALTESE_SOUNDS[spelling[0]], letters)
