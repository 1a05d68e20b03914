"""Look English words up in the user's lexicon or CMUdict, or else guess their pronunciations."""

import gzip
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from anyascii import anyascii

from how2.processing.alignment.english.g2p import LETTERS, guess_pronunciations, with_stress
from how2.processing.alignment.english.spoken import spoken_forms
from how2.processing.alignment.lexicon import Lattice, Reading, read_lexicon
from how2.processing.alignment.phones import Pronunciation, labelled, phone_ids
from how2.processing.alignment.tokens import Token, splitter, with_neighbours
from how2.records import bare_word

# As the cmudict package 1.1.3 has it, without its comments. Its licence lies beside it.
_CMUDICT = Path(__file__).with_name("cmudict-en-us.dict.gz")
_SIBILANTS = phone_ids("S Z SH ZH CH JH")
_VOICELESS = phone_ids("P T K F TH")
# What Spanish, French, Italian, Portuguese and German mostly agree on. Longer spellings come first.
_SOUNDS = {
    "sch": "SH", "eau": "OW", "ch": "CH", "qu": "K", "ou": "UW", "ce": "S EH", "ci": "S IY", "ez": "EY",
    "ñ": "N Y", "ç": "S", "é": "EY", "ä": "EH", "ö": "ER", "î": "IY", "ß": "S",
    "a": "AA", "e": "EH", "i": "IY", "o": "OW", "u": "UW", "y": "IY",
    "c": "K", "h": "", "j": "HH", "q": "K", "x": "K S",
}  # fmt: skip
_SPELLING = re.compile("|".join([*_SOUNDS, "."]))


@cache
def cmudict() -> dict[str, str]:
    """Return CMUdict's entries unparsed, since a video uses one in a hundred."""
    return dict(line.split(" ", 1) for line in gzip.decompress(_CMUDICT.read_bytes()).decode().splitlines())


def listed_pronunciations(word: str) -> list[Pronunciation]:
    """Return a lower-case word's pronunciations in CMUdict, or none."""
    found, key = [], word
    while key in cmudict():
        found.append(phone_ids(cmudict()[key]))
        key = f"{word}({len(found) + 1})"
    return found


class Pronouncer:
    """Gives the pronunciations of written English words."""

    def __init__(self, lexicon: Path | None = None) -> None:
        self.split = splitter("en")
        own = read_lexicon(lexicon) if lexicon else {}
        self._own = {word: [_stressed(word, phones) for phones in entries] for word, entries in own.items()}
        self._lookup = lru_cache(50_000)(self._pronounce)
        self._lattice = lru_cache(50_000)(self._read)

    def __contains__(self, word: object) -> bool:
        return word in self._own or word in cmudict()

    def lattices(self, tokens: Sequence[Token]) -> list[Lattice]:
        """Return the ways to say each token: none if it cannot be read out."""
        return [self.lattice(*words) for words in with_neighbours([token.text for token in tokens])]

    def lattice(self, written: str, before: str = "", after: str = "") -> Lattice:
        """Return the ways to say a word between two others: empty if it cannot be read out."""
        # Neighbours matter only around numbers, and leaving them out elsewhere lets the cache work.
        before = before if any(map(str.isdigit, before)) else ""
        return self._lattice(written, before, after if any(map(str.isdigit, written)) else "")

    def _read(self, written: str, before: str, after: str) -> Lattice:
        bare = bare_word(written)
        if own := self._own.get(bare):
            return ((Reading.of(bare, [own]),),)
        slots = spoken_forms(written, self, before, after)
        readings = ([self._reading(form, bare) for form in slot] for slot in slots)
        lattice = (tuple(dict.fromkeys(filter(all, slot))) for slot in readings)
        found = tuple(slot for slot in lattice if any(slot))
        if len(found) == 1 and (foreign := _continental_pronunciation(bare)):
            return ((*found[0], Reading.of(bare, [[with_stress(foreign)]])),)
        return found

    def _reading(self, form: str, bare: str) -> Reading:
        # A letter's name loses its full stop, and a word that is said as written keeps its accents.
        text = bare if form == anyascii(bare) else re.sub(r"(?<!\S)(\w)\.(?!\w)", r"\1", form)
        return Reading.of(text, map(self._lookup, form.split()))

    def _pronounce(self, word: str) -> tuple[Pronunciation, ...]:
        found = self._own.get(word) or listed_pronunciations(word) or self._derive(word)
        return tuple(dict.fromkeys(found))

    def _derive(self, word: str) -> list[Pronunciation]:
        if word.endswith("'s") and len(word) > 2:
            return [_with_s(phones) for phones in self._lookup(word[:-2])]
        derived = []
        if word.endswith("s") and word[:-1] in self:
            derived += [_with_s(phones) for phones in self._lookup(word[:-1])]
        for cut in range(3, len(word) - 3):
            if word[:cut] in self and word[cut:] in self:
                derived.append(_compound(self._lookup(word[:cut])[0], self._lookup(word[cut:])[0]))
        letters = "".join(letter for letter in word if letter in LETTERS)
        return [*derived[:2], *map(with_stress, guess_pronunciations(letters) if letters else [])]


def _stressed(word: str, phones: Pronunciation) -> Pronunciation:
    """Return a user's pronunciation with its own stress marks, or else with CMUdict's or guessed ones."""
    if any(phone.stress for phone in phones):
        return tuple(labelled(int(phone), phone.stress or "0") for phone in phones)
    return next((each for each in listed_pronunciations(word) if each == phones), with_stress(phones))


def _compound(first: Pronunciation, second: Pronunciation) -> Pronunciation:
    """Return two words as one, whose main stress is on the first."""
    return first + tuple(labelled(int(phone), phone.stress.replace("1", "2")) for phone in second)


def _with_s(phones: Pronunciation) -> Pronunciation:
    return phones + phone_ids(
        "IH0 Z" if phones[-1] in _SIBILANTS else "S" if phones[-1] in _VOICELESS else "Z"
    )


def _continental_pronunciation(word: str) -> Pronunciation:
    """Return how a lower-case word with accents is said abroad: empty for any other word."""
    if word.isascii() or not re.fullmatch("[a-zß-öø-ÿ]+", word):
        return ()
    spellings = _SPELLING.findall(re.sub(r"(.)\1", r"\1", word))
    plain = (each if each in _SOUNDS else anyascii(each)[0] for each in spellings)
    return phone_ids(" ".join(_SOUNDS.get(each, each.upper()) for each in plain))
