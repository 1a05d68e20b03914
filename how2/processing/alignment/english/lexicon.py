"""Pronunciations that are looked up: CMUdict, and a user's own."""

import gzip
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import read_table

# As pocketsphinx 5.1.1 ships it. Its licence lies beside it.
CMUDICT = Path(__file__).with_name("cmudict-en-us.dict.gz")

# In the acoustic model's order.
PHONES = [
    "+NSN+", "+SPN+", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER",
    "EY", "F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY",
    "P", "R", "S", "SH", "SIL", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH",
]  # fmt: skip
PHONE_IDS = {name: index for index, name in enumerate(PHONES)}
SILENCE = PHONE_IDS["SIL"]
SPEECH_PHONES = [name for name in PHONES if name.isalpha() and name != "SIL"]

Pronunciation = tuple[int, ...]

_ALIASES = {"word": ["words"], "phones": ["phonemes", "pronunciation"]}
_HEADER = re.compile(
    r"^(?![#;])(?=.*\bwords?\b)(?=.*\b(phones|phonemes|pronunciation)\b)(?=.*[\t,;|])", re.I | re.M
)
_BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*|\s*(;;;.*|#|#\s.*)')
_ENTRY = re.compile(r'"?(?P<word>\S+?)(?:\(\d+\))?"?(?:\s*[,;:=|]\s*(?=\D)|\s+)(?P<phones>[^#]*)(?:#.*)?')


def phone_ids(phones: str) -> Pronunciation:
    return tuple(PHONE_IDS[name] for name in phones.split())


def lookup_key(word: str) -> str:
    """A word without its letter case and the punctuation around it."""
    word = unicodedata.normalize("NFC", word).lower().replace("’", "'")
    return word.strip("\"'“”‘«».,;:!?…()[]{}<>*_-–—")


class Dictionary:
    """CMUdict. Entries are parsed when asked for, since a video uses one in a hundred."""

    def __init__(self) -> None:
        lines = gzip.decompress(CMUDICT.read_bytes()).decode().splitlines()
        self.entries = dict(line.split(" ", 1) for line in lines)

    def __contains__(self, word: object) -> bool:
        return word in self.entries

    def pronunciations(self, word: str) -> list[Pronunciation]:
        found, key = [], word
        while key in self.entries:
            found.append(phone_ids(self.entries[key]))
            key = f"{word}({len(found) + 1})"
        return found


def read_lexicon(path: Path) -> dict[str, list[Pronunciation]]:
    """Lines of a word and its ARPAbet phones, as CMUdict, Kaldi, MFA or a spreadsheet writes them."""
    lexicon: dict[str, list[Pronunciation]] = {}
    for where, word, written in _entries(path):
        # Only letters count: digits are stress marks or probabilities.
        names = re.findall(r"[^\W\d_]+", written.upper())
        if not word or not names:
            raise How2Error(f"{path}, {where}: expected a word and its phones, as in `how2 HH AW T UW`.")
        if unknown := [name for name in names if name not in SPEECH_PHONES]:
            known = " ".join(SPEECH_PHONES)
            raise How2Error(f"{path}, {where}: {unknown[0]} is not a phone. The phones are: {known}.")
        lexicon.setdefault(lookup_key(word), []).append(phone_ids(" ".join(names)))
    return lexicon


def _entries(path: Path) -> Iterator[tuple[str, str, str]]:
    """Where each entry is, its word and its phones."""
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
