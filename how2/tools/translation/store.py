"""One target language's files in the work folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import langcodes
import msgspec

from how2 import config
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.records import Translation
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

DEFAULT_LANGUAGE = "pt"

# A video's id and a sentence's text. Unlike a sentence id, it means the same after re-segmenting.
Wording = tuple[str, str]

Row = TypeVar("Row")


class Task(msgspec.Struct, kw_only=True):
    """A sentence as a worker was shown it, and the key to it."""

    id: str
    video_id: str
    source: str
    shown: str
    planted: str | None = None


class Answer(msgspec.Struct, frozen=True):
    task: str
    worker: str
    text: str


def wording(row: Translation | Task) -> Wording:
    return row.video_id, row.source


class Store:
    def __init__(self, workdir: Workdir, language: str | None = None) -> None:
        """Without a language, the one that the work folder is being translated into."""
        self.workdir = workdir
        self.language = _standard(language) if language else _language_in_use(workdir)
        self.source_language = config.load(workdir).language
        if self.language == self.source_language:
            raise How2Error(f"The corpus is already in '{self.language}'. Name another language with --to.")
        self.translations_path = workdir.translations / f"{self.language}.jsonl"
        self.tasks_path = workdir.translations / self.language / "key.jsonl"
        self.answers_path = workdir.translations / self.language / "answers.jsonl"
        self.workers_path = workdir.translations / self.language / "workers.csv"

    def translations(self, kind: str) -> dict[Wording, Translation]:
        return {wording(row): row for row in _read(self.translations_path, Translation) if row.kind == kind}

    def save_translations(self, kind: str, rows: Iterable[Translation]) -> None:
        """Replace the rows of one kind, so that drafting cannot touch a post-edit."""
        others = [row for row in _read(self.translations_path, Translation) if row.kind != kind]
        _write(self.translations_path, sorted([*others, *rows], key=lambda row: (*wording(row), row.kind)))

    def tasks(self) -> dict[str, Task]:
        """Every task ever written, since an old CSV may come back at any time."""
        return {task.id: task for task in _read(self.tasks_path, Task)}

    def add_tasks(self, tasks: Iterable[Task]) -> None:
        _write(self.tasks_path, (self.tasks() | {task.id: task for task in tasks}).values())

    def answers(self) -> list[Answer]:
        """Every answer ever collected, accepted or not, in order of arrival."""
        return _read(self.answers_path, Answer)

    def save_answers(self, answers: Iterable[Answer]) -> None:
        _write(self.answers_path, answers)


def _standard(language: str) -> str:
    if not langcodes.tag_is_valid(language) or not langcodes.Language.get(language).language:
        raise How2Error(f"'{language}' is not a language code such as pt, de or pt-BR.")
    return langcodes.standardize_tag(language)


def _language_in_use(workdir: Workdir) -> str:
    languages = sorted(path.stem for path in workdir.translations.glob("*.jsonl"))
    if len(languages) > 1:
        raise How2Error(f"This corpus is being translated into {', '.join(languages)}. Choose one with --to.")
    return languages[0] if languages else DEFAULT_LANGUAGE


def _read(path: Path, kind: type[Row]) -> list[Row]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(path.read_bytes()) if path.exists() else []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise How2Error(f"{path} is damaged: {error}.") from error


def _write(path: Path, rows: Iterable[msgspec.Struct]) -> None:
    write_bytes(path, encode(rows))
