"""Read and write the file in which the user names the topics.

Topics change and are numbered anew when the corpus does, so a name belongs to the words beside it.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from how2.common.errors import How2Error
from how2.common.tables import read_table, unguarded, write_table
from how2.tools.topics.records import Topic

# The share of a name's words that must be among a topic's top words.
_MIN_OVERLAP = 1 / 3
# Spreadsheets and pandas may save 3 as 3.0 or 3,00.
_NUMBER = re.compile(r"(?:topic)?\s*#?0*(\d{1,9})(?:[.,]0*)?", re.IGNORECASE)


class Name(NamedTuple):
    """A name that the user gave, and the top words of the topic that it was given to."""

    text: str
    words: list[str]


class Naming(NamedTuple):
    """The user's names, matched to the current topics."""

    # One for each topic, "" where it has none.
    names: list[str]
    # Names whose words are those of no topic.
    unmatched: list[Name]


def read_names(path: Path, topics: Sequence[Topic]) -> list[Name]:
    """Return the names that the user gave. A row without words takes those of the topic with its number."""
    if not path.exists():
        return []
    rows = read_table(path, ("topic", "name"), ("words",), {"name": ["label"], "words": ["top words"]})
    names = []
    for row in rows:
        if text := " ".join(unguarded(row["name"]).split()):
            words = re.findall(r"[^\s,;]+", row["words"].lower())
            names.append(Name(text, words or _numbered(row["topic"], text, topics, path).words))
    return names


def match_names(names: Sequence[Name], topics: Sequence[Topic]) -> Naming:
    """Give each topic the name whose words are most like its own, the surest pairs first."""
    pairs = sorted(
        (name.words != topic.words, -_overlap(name, topic), row, number)
        for row, name in enumerate(names)
        for number, topic in enumerate(topics)
        if _overlap(name, topic) >= _MIN_OVERLAP
    )
    chosen: dict[int, int] = {}
    for *_, row, number in pairs:
        if number not in chosen and row not in chosen.values():
            chosen[number] = row
    return Naming(
        [names[chosen[number]].text if number in chosen else "" for number in range(len(topics))],
        [name for row, name in enumerate(names) if row not in chosen.values()],
    )


def write_names(path: Path, topics: Sequence[Topic], naming: Naming) -> None:
    """Write a row for each topic, and then one for each name that matches no topic."""
    named = enumerate(zip(naming.names, topics, strict=True), 1)
    rows = [(str(number), name, " ".join(topic.words)) for number, (name, topic) in named]
    rows += [("", name.text, " ".join(name.words)) for name in naming.unmatched]
    write_table(path, ("topic", "name", "words"), rows)


def _overlap(name: Name, topic: Topic) -> float:
    return len(set(name.words) & set(topic.words)) / max(1, len(name.words))


def _numbered(cell: str, name: str, topics: Sequence[Topic], path: Path) -> Topic:
    number = _NUMBER.fullmatch(cell)
    if not number or not 1 <= int(number[1]) <= len(topics):
        known = f"they are numbered 1 to {len(topics)}" if topics else "none have been found yet"
        raise How2Error(f"In {path}, '{name}' names topic '{cell}', but {known}. Correct or delete that row.")
    return topics[int(number[1]) - 1]
