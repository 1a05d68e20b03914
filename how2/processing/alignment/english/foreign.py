"""A word with accents is often said as it is abroad, whatever English makes of its letters."""

import re

from anyascii import anyascii

from how2.processing.alignment.english.lexicon import Pronunciation, phone_ids

# What Spanish, French, Italian, Portuguese and German mostly agree on. Longer spellings come first.
_SOUNDS = {
    "sch": "SH", "eau": "OW", "ch": "CH", "qu": "K", "ou": "UW", "ce": "S EH", "ci": "S IY", "ez": "EY",
    "ñ": "N Y", "ç": "S", "é": "EY", "ä": "EH", "ö": "ER", "î": "IY", "ß": "S",
    "a": "AA", "e": "EH", "i": "IY", "o": "OW", "u": "UW", "y": "IY",
    "c": "K", "h": "", "j": "HH", "q": "K", "x": "K S",
}  # fmt: skip
_SPELLING = re.compile("|".join([*_SOUNDS, "."]))


def continental_pronunciation(word: str) -> Pronunciation:
    """Empty unless the word is in lower-case Latin letters, some of them with accents."""
    if word.isascii() or not re.fullmatch("[a-zß-öø-ÿ]+", word):
        return ()
    spellings = _SPELLING.findall(re.sub(r"(.)\1", r"\1", word))
    plain = (each if each in _SOUNDS else anyascii(each)[0] for each in spellings)
    return phone_ids(" ".join(_SOUNDS.get(each, each.upper()) for each in plain))
