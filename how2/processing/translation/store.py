"""Keep a target language's translations, tasks and answers."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.records import Translation
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

# A video's id and a sentence's text. Unlike a sentence id, it means the same after re-segmenting.
SentenceKey = tuple[str, str]

Row = TypeVar("Row")


class Task(msgspec.Struct, kw_only=True):
    """A sentence as a worker was shown it, and any word that was planted in it."""

    id: str
    video_id: str
    source: str
    shown: str
    planted: str | None = None


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """The text that a worker returned for a task."""

    task: str
    worker: str
    text: str
    # The requester's verdict on the platform, if the file had one.
    rejected: bool | None = None


def sentence_key(row: Translation | Task) -> SentenceKey:
    """Return the video's id and the source text, which identify a row's sentence."""
    return row.video_id, row.source


class TranslationFiles:
    """The files of one target language."""

    def __init__(self, workdir: Workdir, language: str) -> None:
        self.workdir = workdir
        self.language = language
        self.translations_path = workdir.translations / f"{self.language}.jsonl"
        self.tasks_path = workdir.translations / self.language / "key.jsonl"
        self.answers_path = workdir.translations / self.language / "answers.jsonl"
        self.workers_path = workdir.translations / self.language / "workers.csv"

    def translations(self, kind: str) -> dict[SentenceKey, Translation]:
        """Return the drafts or the post-edits, by sentence."""
        return {
            sentence_key(row): row for row in _read(self.translations_path, Translation) if row.kind == kind
        }

    def save_translations(self, kind: str, rows: Iterable[Translation]) -> None:
        """Replace the rows of one kind, so that drafting cannot touch a post-edit."""
        others = [row for row in _read(self.translations_path, Translation) if row.kind != kind]
        _write(
            self.translations_path, sorted([*others, *rows], key=lambda row: (*sentence_key(row), row.kind))
        )

    def set_aside_unreadable(self) -> Path | None:
        """Move any unreadable lines of the translations to another file, and return that file's path."""
        if not self.translations_path.exists():
            return None
        readable, unreadable, decoder = [], [], msgspec.json.Decoder(Translation)
        for line in self.translations_path.read_bytes().splitlines():
            try:
                readable += decoder.decode_lines(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                unreadable.append(line + b"\n")
        if not unreadable:
            return None
        # One of them may hold a correction that was typed in by hand.
        path = self.answers_path.with_name("unreadable.txt")
        write_bytes(path, b"".join([path.read_bytes() if path.exists() else b"", *unreadable]))
        _write(self.translations_path, readable)
        return path

    def tasks(self) -> dict[str, Task]:
        """Return every task ever written, since an old CSV may come back at any time."""
        return {task.id: task for task in _read(self.tasks_path, Task)}

    def add_tasks(self, tasks: Iterable[Task]) -> None:
        """Save more tasks beside the earlier ones."""
        _write(self.tasks_path, (self.tasks() | {task.id: task for task in tasks}).values())

    def answers(self) -> list[Answer]:
        """Return every answer ever collected, accepted or not, in order of arrival."""
        return _read(self.answers_path, Answer)

    def save_answers(self, answers: Iterable[Answer]) -> None:
        """Replace the file of answers."""
        _write(self.answers_path, answers)


def _read(path: Path, kind: type[Row]) -> list[Row]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(path.read_bytes()) if path.exists() else []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise How2Error(f"{path} is damaged: {error}.") from error


def _write(path: Path, rows: Iterable[msgspec.Struct]) -> None:
    write_bytes(path, encode(rows))
