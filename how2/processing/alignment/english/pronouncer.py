"""A written word's pronunciations: from the user's lexicon, or else CMUdict, or else by guessing."""

from functools import lru_cache
from pathlib import Path

from how2.processing.alignment.english.foreign import continental_pronunciation
from how2.processing.alignment.english.g2p import LETTERS, guess_pronunciations
from how2.processing.alignment.english.lexicon import (
    Dictionary,
    Pronunciation,
    lookup_key,
    phone_ids,
    read_lexicon,
)
from how2.processing.alignment.english.spoken import spoken_forms

# Slots, each of readings, each of spoken words, each of pronunciations. The likeliest come first.
Reading = tuple[tuple[Pronunciation, ...], ...]
Lattice = tuple[tuple[Reading, ...], ...]

_HISSING = phone_ids("S Z SH ZH CH JH")
_VOICELESS = phone_ids("P T K F TH")


class Pronouncer:
    def __init__(self, lexicon: Path | None = None) -> None:
        self._dictionary = Dictionary()
        self._own = read_lexicon(lexicon) if lexicon else {}
        self._lookup = lru_cache(50_000)(self._pronounce)
        self._lattice = lru_cache(50_000)(self._read)

    def __contains__(self, word: object) -> bool:
        return word in self._own or word in self._dictionary.entries

    def lattice(self, written: str, before: str = "", after: str = "") -> Lattice:
        """Empty if the word cannot be read out."""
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
        if len(found) == 1 and (foreign := continental_pronunciation(lookup_key(written))):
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


def likeliest_words(lattice: Lattice) -> list[Pronunciation]:
    """Never empty, even for a symbol that is likelier to go unsaid."""
    words = [word[0] for slot in lattice for word in slot[0]]
    return words or [word[0] for word in next(filter(None, lattice[0]))]
