"""Reading the lists in which people exclude or correct sentences, and name speakers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import NoHeader, read_rows, read_table, unguarded

# A table of sentences may name their videos too, so the order matters.
_ID_HEADERS = (r"sentence[ _]?ids?", r"ids?", r"video[ _]?ids?")
_SENTENCE_ID = re.compile(r"(.+)_(\d+)")
# Only in a list that starts so is the comment above an id known to be that sentence's text.
_REPORT_HEADER = "# Marked bad in a how2 report."
_KEEP = re.compile(r"## Keep (\S+) ?(.*)")
# How the report's list starts the line that gives the next entry's time and occurrence.
_DECIDED = "## Decided "
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_CORRECTION_COLUMNS = {
    "id": ["sentence id", "id", "utterance id"],
    "text": ["right text", "correct text", "corrected text", "corrected", "correction", "new text", "text"],
}
_SPEAKER_COLUMNS = {
    "name": ["new name", "new speaker", "name", "new", "rename to", "to"],
    "speaker": ["speaker", "speaker id", "old name", "old speaker", "old", "from", "voice"],
    "id": ["sentence id", "sentence", "utterance id", "id"],
    "video": ["video id", "video"],
}


class ListEntry(NamedTuple):
    """One id in a list."""

    # A sentence or a video. In a table of speakers it is empty for the whole corpus.
    id: str
    # The sentence's text as the person saw it, if the list says. In a table of speakers, the one meant.
    quoted: str | None = None
    # The right text in a list of corrections, or the new name in a table of speakers.
    correction: str | None = None
    # Whether it lifts an earlier list's exclusion.
    keep: bool = False
    # (2, 3) for the second of the three times that the video says `quoted`, if the list says.
    occurrence: tuple[int, int] | None = None
    # When it was decided in the report, in milliseconds since 1970.
    decided: int | None = None


class KnownIds:
    """The ids of a corpus's videos, by which an id in a list is told from a note or a header."""

    def __init__(self, video_ids: Iterable[str]) -> None:
        self._videos = set(video_ids)
        self._folded = {each.casefold(): each for each in self._videos}

    def __bool__(self) -> bool:
        return bool(self._videos)

    def spelled(self, word: str) -> str | None:
        """Return the id of a video or of one of its sentences that a word spells in any case, or None."""
        word = unguarded(word)
        if video := self._video(word):
            return video
        found = _SENTENCE_ID.fullmatch(word)
        return f"{video}_{found[2]}" if found and (video := self._video(found[1])) else None

    def video_of(self, name: str) -> str | None:
        """Return the video that an id names, or that its sentence belongs to."""
        return next((each for each in (name, name.rpartition("_")[0]) if each in self._videos), None)

    def _video(self, word: str) -> str | None:
        return word if word in self._videos else self._folded.get(word.casefold())


def read_exclusions(path: Path, known: KnownIds) -> list[ListEntry]:
    """Return the entries of the report's list, of a table with an id column, or of ids typed in lines."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if lines and lines[0].startswith(_REPORT_HEADER):
        return list(_report_entries(lines, known))
    rows = read_rows(path)
    for number, row in enumerate(rows):
        if (column := _id_column(row, known)) is not None:
            lines = [each[column] for each in rows[number + 1 :] if column < len(each) and each != row]
            break
        if any(map(known.spelled, row)):
            break
    return [ListEntry(name) for line in lines for name in _ids_in(line, known)]


def read_corrections(path: Path, known: KnownIds) -> list[ListEntry]:
    """Return the rows of a table of id and right text, with or without a header. A blank text is skipped."""
    try:
        rows = read_table(path, ["id", "text"], ["was", "occurrence", "decided"], _CORRECTION_COLUMNS)
    except NoHeader:
        rows = list(_without_header(path, known))
    entries = []
    for row in rows:
        name, was, text = (_one_line(row.get(column, "")) for column in ("id", "was", "text"))
        details = _occurrence(row.get("occurrence", "")), _time(row.get("decided", ""))
        if name and text:
            entries.append(ListEntry(known.spelled(name) or name, was or None, text, False, *details))
    return entries


def read_speakers(path: Path, known: KnownIds) -> list[ListEntry]:
    """Return the rows of a table that gives a name to a speaker, a video, a speaker in a video or a sentence.

    Without a header, a row is any one of those and then its name. A blank name is skipped.
    """
    entries = []
    for row in _speaker_rows(path):
        name, speaker, item, video = (_one_line(row.get(column, "")) for column in _SPEAKER_COLUMNS)
        place = known.spelled(item)
        # A person may be called as a video is, but seldom in the same letter case.
        if item and not speaker and place != item and not _SENTENCE_ID.fullmatch(item):
            item, speaker = "", item
        if item and known.video_of(place or item) != (place or item):
            speaker = ""
        if name and (speaker or item or video):
            entries.append(ListEntry(known.spelled(item or video) or item or video, speaker or None, name))
    return entries


def _speaker_rows(path: Path) -> list[dict[str, str]]:
    for subject in ("speaker", "id", "video"):
        with suppress(NoHeader):
            return read_table(
                path, [subject, "name"], [*_SPEAKER_COLUMNS.keys() - {subject, "name"}], _SPEAKER_COLUMNS
            )
    for subject in ("id", "video"):
        # With no column of names, the speaker is the name.
        with suppress(NoHeader):
            rows = read_table(path, [subject, "speaker"], (), _SPEAKER_COLUMNS)
            return [{subject: row[subject], "name": row["speaker"]} for row in rows]
    lines = [row for row in read_rows(path) if not row[0].startswith("#")]
    if any(len(row) < 2 or any(row[2:]) for row in lines):
        raise How2Error(f"{path} needs a speaker and the new name in each row, or the header speaker,name.")
    return [{"id": row[0], "name": row[1]} for row in lines]


def _one_line(cell: str) -> str:
    return " ".join(_CONTROLS.sub(" ", unguarded(cell)).split())


def _occurrence(text: str) -> tuple[int, int] | None:
    found = re.search(r"\b([1-9]\d{0,8}) of (\d{1,9})\b", text)
    return (int(found[1]), int(found[2])) if found and int(found[1]) <= int(found[2]) else None


def _time(text: str) -> int | None:
    """Return an ISO 8601 time in milliseconds since 1970, or None if a spreadsheet has changed its form."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return round(1000 * time.timestamp()) if time.tzinfo else None


def _report_entries(lines: list[str], known: KnownIds) -> Iterator[ListEntry]:
    occurrence, decided = None, None
    for above, line in zip(["", *lines[1:]], lines[1:], strict=False):
        if line.startswith(_DECIDED):
            occurrence, decided = _occurrence(line), _time(line.removeprefix(_DECIDED).partition(",")[0])
        elif keep := _KEEP.fullmatch(line):
            yield ListEntry(keep[1], keep[2] or None, None, True, occurrence, decided)
            occurrence, decided = None, None
        elif names := _ids_in(line, known):
            is_quoted = above.startswith("# ") and len(names) == 1 and known.video_of(names[0]) != names[0]
            for name in names:
                yield ListEntry(name, above[2:] if is_quoted else None, None, False, occurrence, decided)
            occurrence, decided = None, None


def _id_column(row: list[str], known: KnownIds) -> int | None:
    """Return the column that holds the ids if the row is a header, and else None."""
    columns = [n for name in _ID_HEADERS for n, cell in enumerate(row) if re.fullmatch(name, cell, re.I)]
    # A video may be called `id`.
    return columns[0] if columns and not all(map(known.spelled, filter(None, row))) else None


def _ids_in(line: str, known: KnownIds) -> list[str]:
    """Return the ids that a line starts with. What follows them is a note."""
    words: list[str] = []
    for word in line.split():
        # An id may hold a comma or a quote.
        whole = [each for each in (word, word.strip('",;|')) if known.spelled(each)]
        words += whole[:1] or re.findall(r'[^",;|]+', word)
    if not words or (words[0].startswith("#") and not known.spelled(words[0])):
        return []
    more = takewhile(lambda word: known.spelled(word) or _SENTENCE_ID.fullmatch(word), words[1:])
    names = [known.spelled(word) or unguarded(word) for word in (words[0], *more)]
    # In `talk talk_4`, the video's id only says where the sentence is.
    places = {known.video_of(name) for name in names if known.video_of(name) != name}
    return [name for name in names if name not in places]


def _without_header(path: Path, known: KnownIds) -> Iterator[dict[str, str]]:
    """Yield the rows of lines that hold an id and then its text, which need not be in quotes."""
    lines = [line for line in read_text(path).split("\n") if line.strip(" \t,;")]
    pattern = re.compile(r'\s*"?(\S+?_\d+)"?(?:\s*[\t,;|:]|\s|$)\s*(.*?)\s*')
    found = [match for line in lines if (match := pattern.fullmatch(line))]
    # Under an unknown header of several columns, or with tabs, the text cannot be told from the other cells.
    has_more = lines and not pattern.fullmatch(lines[0]) and len(re.findall(r"[\t,;|]+\w", lines[0])) > 1
    texts = [match[2] for match in found if match[2]]
    if has_more or (lines and not texts) or any("\t" in text for text in texts):
        raise How2Error(
            f"{path} needs a sentence's id and its right text in each row, or the header id,text."
        )
    for name, text in (match.groups() for match in found):
        if re.fullmatch(r'"(?:[^"]|"")*"', text):
            text = text[1:-1].replace('""', '"')
        if not name.startswith("#") or known.spelled(name):
            yield {"id": name, "text": text}
