"""Spell a written word in the letters that a model knows."""

import re
import unicodedata
from collections.abc import Container
from contextlib import suppress

from anyascii import anyascii
from num2words import num2words

from how2.processing.alignment.english.pronouncer import cmudict
from how2.processing.alignment.english.spoken import spoken_forms
from how2.processing.text.language import base_language

# Slots, each of readings, the likeliest first. A reading has spaces between its words.
Spelling = list[list[str]]

_MAX_READINGS_PER_SLOT = 8


class Speller:
    """Gives the spellings of one language's words."""

    def __init__(self, letters: Container[str], language: str) -> None:
        self._letters, self._language = letters, base_language(language)

    def spell(self, written: str, before: str = "", after: str = "") -> Spelling:
        """Return a word's spelling, which is empty if the model has no letters for it."""
        if self._language != "en":
            slots = [[re.sub(r"\d{1,15}", self._number, written)]]
        else:
            slots = spoken_forms(written, cmudict(), before, after)
        spelled = (
            list(dict.fromkeys(map(self._transcribe, slot)))[:_MAX_READINGS_PER_SLOT] for slot in slots
        )
        return [slot for slot in spelled if any(slot)]

    def _number(self, digits: re.Match[str]) -> str:
        with suppress(NotImplementedError, OverflowError):
            return f" {num2words(int(digits[0]), lang=self._language)} "
        return digits[0]

    def _transcribe(self, reading: str) -> str:
        words = unicodedata.normalize("NFC", reading).replace("’", "'").replace("-", " ").split()
        return " ".join(filter(None, ("".join(map(self._letter, word)) for word in words)))

    def _letter(self, character: str) -> str:
        """Return the character in either case, or else in Latin letters, which many models share."""
        if character != "'" and unicodedata.category(character)[0] not in "LMN":
            return ""
        latin = anyascii(character)
        for form in (character.lower(), character.upper(), latin.lower(), latin.upper()):
            if all(letter in self._letters for letter in form):
                return form
        return ""
