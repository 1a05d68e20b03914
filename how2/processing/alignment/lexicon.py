"""Define the lattice of a word's pronunciations, and read a user's lexicon."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import read_table
from how2.processing.alignment.phones import SPEECH_PHONES, Pronunciation, from_ipa, phone_ids
from how2.records import bare_word


class Reading(tuple[tuple[Pronunciation, ...], ...]):
    """A row of spoken words, each with a choice of pronunciations. Readings that sound alike are equal."""

    # The words in letters. It is empty in a slot that only goes on with the word of the slot before.
    text: str

    @classmethod
    def of(cls, text: str, words: Iterable[Iterable[Pronunciation]]) -> "Reading":
        """Return the reading of a text, given each word's pronunciations."""
        reading = cls(map(tuple, words))
        reading.text = text
        return reading


# A lattice holds the ways to say one written word. It is a row of slots, each with a choice of readings. The
# likeliest choice comes first.
Lattice = tuple[tuple[Reading, ...], ...]

_ALIASES = {"word": ["words"], "phones": ["phonemes", "pronunciation"]}
_HEADER = re.compile(
    r"^(?![#;])(?=.*\bwords?\b)(?=.*\b(phones|phonemes|pronunciation)\b)(?=.*[\t,;|])", re.I | re.M
)
_BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*|\s*(;;;.*|#|#\s.*)')
_ENTRY = re.compile(r'"?(?P<word>\S+?)(?:\(\d+\))?"?(?:\s*[,;:=|]\s*(?=\D)|\s+)(?P<phones>[^#]*)(?:#.*)?')


def likeliest_words(lattice: Lattice) -> list[Pronunciation]:
    """Return the likeliest spoken words: at least one, even for a symbol that is likelier to go unsaid."""
    words = [word[0] for slot in lattice for word in slot[0]]
    return words or [word[0] for word in next(filter(None, lattice[0]))]


def read_lexicon(path: Path) -> dict[str, list[Pronunciation]]:
    """Return each word's pronunciations, from a file as CMUdict, Kaldi, MFA or a spreadsheet writes it."""
    lexicon: dict[str, list[Pronunciation]] = {}
    for where, word, written in _entries(path):
        try:
            phones = _read_phones(written)
        except ValueError as error:
            raise How2Error(f"{path}, {where}: {error}") from None
        if not word or not phones:
            raise How2Error(f"{path}, {where}: expected a word and its phones, as in `how2 HH AW T UW`.")
        lexicon.setdefault(bare_word(word), []).append(phones)
    return lexicon


def _read_phones(written: str) -> Pronunciation:
    """Return the phones of IPA, or of ARPAbet, which has capitals or a name such as `ah`."""
    # Any other digits than a stress mark are tones or probabilities.
    labels = re.findall(r"[^\W\d_]+[012]?", written.upper())
    names = [label.rstrip("012") for label in labels]
    two_letters = any(len(name) == 2 and name in SPEECH_PHONES for name in names)
    if re.search("[A-Z]", written) or (two_letters and written.isascii() and "/" not in written):
        if unknown := [name for name in names if name not in SPEECH_PHONES]:
            raise ValueError(f"{unknown[0]} is not a phone. Use IPA, or these: {' '.join(SPEECH_PHONES)}.")
        return phone_ids(" ".join(labels))
    phones, strange = from_ipa(written)
    if strange:
        raise ValueError(f"{strange[0]} is not a phone in IPA.")
    return phones


def _entries(path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the place in the file, the word and the phones of each entry."""
    text = read_text(path)
    if _HEADER.search(text):
        for row in read_table(path, ["word", "phones"], aliases=_ALIASES):
            yield f"at '{row['word']}'", row["word"], row["phones"]
        return
    for number, line in enumerate(text.splitlines(), 1):
        if not _BLANK_OR_COMMENT.fullmatch(line):
            entry = _ENTRY.fullmatch(line.strip())
            word, phones = entry.group("word", "phones") if entry else ("", "")
            yield f"line {number}", word, phones
