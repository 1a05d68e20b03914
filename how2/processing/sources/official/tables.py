"""The Kaldi-style tables in the release and in copies: a key, a space and a value on each line."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.processing.sources.official.copies import Copies
from how2.processing.sources.official.release import description, matches
from how2.processing.sources.recipe import Segment

VIDEO_ID = re.compile(r"[\w-]{11}", re.ASCII)

_LINE = re.compile(r"^(\S+)[ \t](.*\S.*)$", re.MULTILINE)
_SEGMENT = re.compile(r"([\w-]{11})\s+(\d+\.?\d*)\s+(\d+\.?\d*)\s*", re.ASCII)
_SENTENCE_ID = re.compile(r"[\w-]{11}(_\d+)+", re.ASCII)


def pairs(text: str) -> Iterator[tuple[str, str]]:
    """Return the key and the value of each line."""
    return ((line[1], line[2]) for line in _LINE.finditer(text))


def text_of(path: Path) -> str:
    """Return a table's text, or none if it is damaged, so that the rest of the copy is still used."""
    try:
        return read_text(path)
    except How2Error as error:
        say(f"{error} It is not used.")
        return ""


class Merged:
    """Holds, for each wanted key, the value in the first table that has one."""

    def __init__(self, keys: Container[str], paths: Iterable[Path] = ()) -> None:
        self._keys = keys
        self.by_video: dict[str, dict[str, str]] = defaultdict(dict)
        self.origins: dict[str, str] = {}
        self.add_files(paths)

    def add_files(self, paths: Iterable[Path]) -> None:
        """Take the keys that are still lacking from these tables."""
        for path in paths:
            self.add(_entries(path), str(path))

    def add(self, entries: Iterable[tuple[str, str]], origin: str) -> None:
        """Take the keys that are still lacking from these pairs. Each key starts with its video's id."""
        for key, value in entries:
            if key in self._keys:
                self.by_video[key[:11]].setdefault(key, value)
                self.origins.setdefault(key[:11], origin)


def sentence_tables(copies: Copies, language: str) -> list[Path]:
    """Return the 300h set's text files in a language, those with an official checksum first."""
    checksums = [
        checksum for name, checksum in description().rebuilt.items() if name.endswith(f".{language}")
    ]
    paths = copies.named(rf"text\.id\.{language}") + copies.named(rf"text\.{language}")
    return sorted(paths, key=lambda path: not _is_one_of(path.read_bytes(), checksums))


def segments_by_video(text: str, source: str) -> dict[str, list[Segment]]:
    """Return each video's segments in a `segments` table, in the order spoken."""
    videos: dict[str, list[Segment]] = defaultdict(list)
    for sentence_id, value in pairs(text):
        found = _SEGMENT.fullmatch(value)
        if found and _SENTENCE_ID.fullmatch(sentence_id) and sentence_id.startswith(found[1]):
            videos[found[1]].append(Segment(sentence_id, found[2], found[3]))
        else:
            say(f"Skipped a line of {source} that is no How2 segment: {f'{sentence_id} {value}'[:80]!r}")
    for segments in videos.values():
        segments.sort(key=lambda segment: [int(number) for number in segment.id[12:].split("_")])
    return dict(sorted(videos.items()))


def addresses(tables: Iterator[str], copies: Copies, keys: Container[str]) -> dict[str, list[str]]:
    """Return for each key the places within the copies that these .scp tables may point to."""
    archives = cache(copies.archives)
    found: dict[str, list[str]] = defaultdict(list)
    for table in tables:
        for key, value in pairs(table):
            written, _, offset = value.strip().rpartition(":")
            if key in keys and offset.isdecimal():
                places = (f"{archive}:{offset}" for archive in archives(written))
                found[key] += [place for place in places if place not in found[key]]
    return found


def _is_one_of(data: bytes, checksums: list[str]) -> bool:
    return any(matches(data, checksum) for checksum in checksums)


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    if path.name not in ("text.en", "text.pt"):
        return pairs(text_of(path))
    # These have no ids of their own, and follow the `id` file line by line.
    ids = text_of(path.with_name("id")).split() if path.with_name("id").exists() else []
    lines = text_of(path).removesuffix("\n").split("\n")
    if len(ids) == len(lines):
        return ((key, line) for key, line in zip(ids, lines, strict=True) if line.strip())
    say(f"{path} is not used: it needs an `id` file of as many lines beside it.")
    return iter(())
