"""Define the lattice of a word's pronunciations, and read a user's lexicon."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import read_table
from how2.processing.alignment.phones import SPEECH_PHONES, Pronunciation, from_ipa, phone_ids

# A lattice holds the ways to say one written word. It is a row of slots, each with a choice of readings. A
# reading is a row of spoken words, each with a choice of pronunciations. The likeliest choice comes first.
Reading = tuple[tuple[Pronunciation, ...], ...]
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


def lookup_key(word: str) -> str:
    """Return a word in lower case, without the punctuation around it."""
    word = unicodedata.normalize("NFC", word).lower().replace("’", "'")
    return word.strip("\"'“”‘«».,;:!?…()[]{}<>*_-–—„¿¡،؛؟۔।。、，！？「」")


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
        lexicon.setdefault(lookup_key(word), []).append(phones)
    return lexicon


def _read_phones(written: str) -> Pronunciation:
    """Return the phones of IPA, or of ARPAbet, which has capitals or a name such as `ah`."""
    # Only letters count: digits are stress marks, tones or probabilities.
    names = re.findall(r"[^\W\d_]+", written.upper())
    two_letters = any(len(name) == 2 and name in SPEECH_PHONES for name in names)
    if re.search("[A-Z]", written) or (two_letters and written.isascii() and "/" not in written):
        if unknown := [name for name in names if name not in SPEECH_PHONES]:
            raise ValueError(f"{unknown[0]} is not a phone. Use IPA, or these: {' '.join(SPEECH_PHONES)}.")
        return phone_ids(" ".join(names))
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
