"""Read files of references or hypotheses: plain lines, `id words` or sclite's `words (id)`."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import read_text

PLAIN, PREFIXED, SCLITE = "plain", "id", "sclite"

_PATTERNS = {
    PREFIXED: re.compile(r"(?P<id>\S+)\s*(?P<text>.*)"),
    SCLITE: re.compile(r"(?P<text>.*?)\((?P<id>\S+)\)"),
}
# What no ordinary word has: a digit, an underscore, or a late capital in the 11 characters of a YouTube id.
_UNLIKE_A_WORD = re.compile(r".*[\d_].*|(?=.*[a-z])(?=.+[A-Z])[A-Za-z-]{11}")
# Running text of this many lines repeats a first word.
_LINES_THAT_REPEAT = 50


@dataclass(frozen=True)
class Transcript:
    """The lines of a file of references or hypotheses."""

    path: Path
    lines: list[str]

    @classmethod
    def read(cls, path: Path) -> "Transcript":
        """Return a file's lines, stripped and in composed Unicode."""
        # An accent is the same whether it was saved as part of its letter or after it.
        text = unicodedata.normalize("NFC", read_text(path))
        if not text:
            raise How2Error(f"{path} is empty.")
        return cls(path, [line.strip() for line in text.removesuffix("\n").split("\n")])

    @cached_property
    def first_words(self) -> list[str]:
        """Return the first word of each line that is not blank."""
        return [line.split(maxsplit=1)[0] for line in self.lines if line]

    def form(self) -> str:
        """Return the form that most lines have, so that a stray line is reported and not read as text."""
        endings = [match["id"] for line in self.lines if (match := _PATTERNS[SCLITE].fullmatch(line))]
        if self._mostly_ids(endings):
            return SCLITE
        if self._mostly_ids(self.first_words):
            return PREFIXED
        if self._most(set(endings)):
            return SCLITE
        never_repeats = len(set(self.first_words)) == len(self.first_words) >= _LINES_THAT_REPEAT
        has_text = any(len(line.split()) > 1 for line in self.lines)
        return PREFIXED if never_repeats and has_text else PLAIN

    def begins_with(self, ids: Collection[str]) -> bool:
        """Return whether most lines begin with one of the ids."""
        return self._most([word for word in self.first_words if word in ids])

    def by_id(self, form: str) -> dict[str, str]:
        """Return each line's text by its id, and refuse a missing or repeated id."""
        texts: dict[str, str] = {}
        for number, line in enumerate(self.lines, 1):
            if not line:
                continue
            match = _PATTERNS[form].fullmatch(line)
            if match is None:
                raise How2Error(f"Line {number} of {self.path} does not end in `(id)`: {line[:60]}")
            if match["id"] in texts:
                raise How2Error(
                    f"Line {number} of {self.path} repeats the id {match['id']}. "
                    "If the lines have no ids, pass `--format plain`."
                )
            texts[match["id"]] = match["text"].strip()
        return texts

    def _mostly_ids(self, words: list[str]) -> bool:
        ids = list(filter(_UNLIKE_A_WORD.fullmatch, words))
        is_quantity = len(ids) == 1 and ids[0].isdecimal()
        return self._most(ids) and not is_quantity

    def _most(self, lines: Collection[str]) -> bool:
        return 2 * len(lines) > len(self.first_words)
