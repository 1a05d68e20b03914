"""Name a text by its offsets in a subtitle file, and get it back from a copy of that file.

The offsets index the file's own characters, markup and time stamps included. They therefore mean the same in
every release, however subtitles come to be read.
"""

import hashlib
import html
import re
import unicodedata
from bisect import bisect_left
from typing import Annotated

from msgspec import Meta, Struct

# The most characters in a text.
MAX_LENGTH = 20_000
# Searching takes a hash per word and length, so it stops after this many characters of the subtitles.
_MAX_SEARCHED = 300_000
# A text of more characters is not searched for.
_LONGEST_SOUGHT = 1000
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
# In a script without spaces, any character may start a word.
_WORD_START = re.compile(r"(?<![a-zA-Z0-9])\S|[^\x00-\x7f]")

Offset = Annotated[int, Meta(ge=0)]


class RecipeText(Struct, frozen=True):
    """A text that a recipe does not hold: its parts in order, its length and the start of its SHA-256."""

    # A first and a past-last offset, or characters that the file lacks.
    parts: tuple[tuple[Offset, Offset] | str, ...]
    length: Annotated[int, Meta(ge=1, le=MAX_LENGTH)]
    # Empty for How2, whose release has a checksum only of the whole file.
    checksum: str

    def cut(self, source: str) -> str:
        """Return whatever a flattened file has at the text's offsets."""
        return "".join(part if isinstance(part, str) else source[part[0] : part[1]] for part in self.parts)


def flatten(content: str) -> str:
    """Return the string that offsets index. Recipes depend on every step, so none may change."""
    unescaped = _JSON_ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("\\u", "")).decode("utf-16-be", "replace"), content
    )
    return " ".join(unicodedata.normalize("NFC", html.unescape(unescaped)).split())


def locate(text: str, source: str) -> RecipeText:
    """Return a text as the longest runs of it that a flattened file has."""
    parts: list[tuple[int, int] | str] = []
    rest = text
    while rest:
        size = bisect_left(range(1, len(rest) + 1), True, key=lambda size: rest[:size] not in source)
        if size:
            parts.append((start := source.index(rest[:size]), start + size))
        elif parts and isinstance(parts[-1], str):
            parts[-1] += rest[0]
        else:
            parts.append(rest[0])
        rest = rest[max(size, 1) :]
    return RecipeText(tuple(parts), len(text), _checksum(text))


def spell_out(text: str) -> RecipeText:
    """Return a text that the recipe holds itself."""
    return RecipeText((text,), len(text), _checksum(text))


def restore(text: RecipeText, source: str) -> str | None:
    """Return the text from a flattened file, or None if that has something else at its offsets."""
    sizes = (len(part) if isinstance(part, str) else max(part[1] - part[0], 0) for part in text.parts)
    if sum(sizes) != text.length:
        return None
    found = text.cut(source)
    return found if _checksum(found) == text.checksum else None


def search(texts: list[RecipeText], words: str) -> dict[RecipeText, str]:
    """Return those texts that stand anywhere in the words of subtitles that changed."""
    wanted = {text.checksum for text in texts}
    lengths = {text.length for text in texts if text.length <= _LONGEST_SOUGHT}
    starts = [each.start() for each in _WORD_START.finditer(words[:_MAX_SEARCHED])]
    runs = (words[start : start + size] for size in lengths for start in starts if start + size <= len(words))
    found = {(checksum, len(run)): run for run in runs if (checksum := _checksum(run)) in wanted}
    return {text: run for text in texts if (run := found.get((text.checksum, text.length)))}


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
