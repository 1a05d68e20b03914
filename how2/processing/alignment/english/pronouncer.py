"""Look English words up in the user's lexicon or CMUdict, or else guess their pronunciations."""

import gzip
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from anyascii import anyascii

from how2.processing.alignment.english.g2p import LETTERS, guess_pronunciations
from how2.processing.alignment.english.spoken import spoken_forms
from how2.processing.alignment.lexicon import Lattice, lookup_key, read_lexicon
from how2.processing.alignment.phones import Pronunciation, phone_ids
from how2.processing.alignment.tokens import Token, splitter, with_neighbours

# As pocketsphinx 5.1.1 ships it. Its licence lies beside it.
_CMUDICT = Path(__file__).with_name("cmudict-en-us.dict.gz")
_HISSING = phone_ids("S Z SH ZH CH JH")
_VOICELESS = phone_ids("P T K F TH")
# What Spanish, French, Italian, Portuguese and German mostly agree on. Longer spellings come first.
_SOUNDS = {
    "sch": "SH", "eau": "OW", "ch": "CH", "qu": "K", "ou": "UW", "ce": "S EH", "ci": "S IY", "ez": "EY",
    "ñ": "N Y", "ç": "S", "é": "EY", "ä": "EH", "ö": "ER", "î": "IY", "ß": "S",
    "a": "AA", "e": "EH", "i": "IY", "o": "OW", "u": "UW", "y": "IY",
    "c": "K", "h": "", "j": "HH", "q": "K", "x": "K S",
}  # fmt: skip
_SPELLING = re.compile("|".join([*_SOUNDS, "."]))


class Dictionary:
    """CMUdict. Entries are parsed when asked for, since a video uses one in a hundred."""

    def __init__(self) -> None:
        lines = gzip.decompress(_CMUDICT.read_bytes()).decode().splitlines()
        self.entries = dict(line.split(" ", 1) for line in lines)

    def __contains__(self, word: object) -> bool:
        return word in self.entries

    def pronunciations(self, word: str) -> list[Pronunciation]:
        """Return a lower-case word's pronunciations, or none."""
        found, key = [], word
        while key in self.entries:
            found.append(phone_ids(self.entries[key]))
            key = f"{word}({len(found) + 1})"
        return found


class Pronouncer:
    """Gives the pronunciations of written English words."""

    def __init__(self, lexicon: Path | None = None) -> None:
        self.split = splitter("en")
        self._dictionary = Dictionary()
        self._own = read_lexicon(lexicon) if lexicon else {}
        self._lookup = lru_cache(50_000)(self._pronounce)
        self._lattice = lru_cache(50_000)(self._read)

    def __contains__(self, word: object) -> bool:
        return word in self._own or word in self._dictionary.entries

    def lattices(self, tokens: Sequence[Token]) -> list[Lattice]:
        """Return the ways to say each token: none if it cannot be read out."""
        return [self.lattice(*words) for words in with_neighbours([token.text for token in tokens])]

    def lattice(self, written: str, before: str = "", after: str = "") -> Lattice:
        """Return the ways to say a word between two others: empty if it cannot be read out."""
        # Neighbours matter only around numbers, and leaving them out elsewhere lets the cache work.
        before = before if any(map(str.isdigit, before)) else ""
        return self._lattice(written, before, after if any(map(str.isdigit, written)) else "")

    def _read(self, written: str, before: str, after: str) -> Lattice:
        if own := self._own.get(lookup_key(written)):
            return (((tuple(own),),),)
        slots = spoken_forms(written, self, before, after)
        readings = ([tuple(map(self._lookup, reading.split())) for reading in slot] for slot in slots)
        lattice = (tuple(dict.fromkeys(filter(all, slot))) for slot in readings)
        found = tuple(slot for slot in lattice if any(slot))
        if len(found) == 1 and (foreign := _continental_pronunciation(lookup_key(written))):
            return ((*found[0], ((foreign,),)),)
        return found

    def _pronounce(self, word: str) -> tuple[Pronunciation, ...]:
        found = self._own.get(word) or self._dictionary.pronunciations(word) or self._derive(word)
        return tuple(dict.fromkeys(found))

    def _derive(self, word: str) -> list[Pronunciation]:
        if word.endswith("'s") and len(word) > 2:
            return [_with_s(phones) for phones in self._lookup(word[:-2])]
        derived = []
        if word.endswith("s") and word[:-1] in self:
            derived += [_with_s(phones) for phones in self._lookup(word[:-1])]
        for cut in range(3, len(word) - 3):
            if word[:cut] in self and word[cut:] in self:
                derived.append(self._lookup(word[:cut])[0] + self._lookup(word[cut:])[0])
        letters = "".join(letter for letter in word if letter in LETTERS)
        return derived[:2] + (guess_pronunciations(letters) if letters else [])


def _with_s(phones: Pronunciation) -> Pronunciation:
    return phones + phone_ids("IH Z" if phones[-1] in _HISSING else "S" if phones[-1] in _VOICELESS else "Z")


def _continental_pronunciation(word: str) -> Pronunciation:
    """Return how a lower-case word with accents is said abroad: empty for any other word."""
    if word.isascii() or not re.fullmatch("[a-zß-öø-ÿ]+", word):
        return ()
    spellings = _SPELLING.findall(re.sub(r"(.)\1", r"\1", word))
    plain = (each if each in _SOUNDS else anyascii(each)[0] for each in spellings)
    return phone_ids(" ".join(_SOUNDS.get(each, each.upper()) for each in plain))
