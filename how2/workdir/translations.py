"""The files under translations/: each target language's drafts, post-edits, tasks and answers."""

from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.records import Translation
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

POST_EDIT = "post-edit"
DRAFT = "draft"

# A video's id and a sentence's text. Unlike a sentence id, it means the same after re-segmenting. A `Quote`
# would follow the speech into a split or edited sentence, of which the translation would be wrong.
SentenceKey = tuple[str, str]

Row = TypeVar("Row")


class EditingTask(msgspec.Struct, kw_only=True):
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


def sentence_key(row: Translation | EditingTask) -> SentenceKey:
    """Return the video's id and the source text, which identify a row's sentence."""
    return row.video_id, row.source


def translation(key: SentenceKey, text: str, kind: str, author: str) -> Translation:
    """Return the row for a draft or a post-edit of a sentence."""
    return Translation(video_id=key[0], source=key[1], text=text, kind=kind, author=author)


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
        rows = _read(self.translations_path, Translation)
        return {sentence_key(row): row for row in rows if row.kind == kind}

    def save_translations(self, kind: str, rows: Iterable[Translation]) -> None:
        """Replace the rows of one kind, so that drafting cannot touch a post-edit."""
        others = [row for row in _read(self.translations_path, Translation) if row.kind != kind]
        ordered = sorted([*others, *rows], key=lambda row: (*sentence_key(row), row.kind))
        write_bytes(self.translations_path, encode(ordered))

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
        write_bytes(self.translations_path, encode(readable))
        return path

    def tasks(self) -> dict[str, EditingTask]:
        """Return every task ever written, since an old CSV may come back at any time."""
        return {task.id: task for task in _read(self.tasks_path, EditingTask)}

    def add_tasks(self, tasks: Iterable[EditingTask]) -> None:
        """Save more tasks beside the earlier ones."""
        write_bytes(self.tasks_path, encode((self.tasks() | {task.id: task for task in tasks}).values()))

    def answers(self) -> list[Answer]:
        """Return every answer ever collected, accepted or not, in order of arrival."""
        return _read(self.answers_path, Answer)

    def answers_and_tasks(self) -> tuple[list[Answer], dict[str, EditingTask]]:
        """Return the answers and the tasks, unless an answer's task has been lost."""
        answers, tasks = self.answers(), self.tasks()
        if orphan := next((answer for answer in answers if answer.task not in tasks), None):
            raise How2Error(f"{self.tasks_path} has lost task {orphan.task}. Restore it from a backup.")
        return answers, tasks

    def save_answers(self, answers: Iterable[Answer]) -> None:
        """Replace the file of answers."""
        write_bytes(self.answers_path, encode(answers))

    def count(self, video_ids: Set[str]) -> int:
        """Return the number of these videos' drafts and post-edits."""
        return sum(row.video_id in video_ids for row in _read(self.translations_path, Translation))

    def delete(self, video_ids: Set[str]) -> None:
        """Delete these videos' answers, tasks, drafts and post-edits."""
        tasks = {name: task for name, task in self.tasks().items() if task.video_id not in video_ids}
        # An answer without its task would pass for damage, and one without its post-edit would restore that.
        if self.tasks_path.exists():
            self.save_answers([answer for answer in self.answers() if answer.task in tasks])
            write_bytes(self.tasks_path, encode(tasks.values()))
        rows = _read(self.translations_path, Translation)
        write_bytes(self.translations_path, encode(row for row in rows if row.video_id not in video_ids))

    def take_over(self, other: "TranslationFiles", new_ids: Mapping[str, str]) -> int:
        """Add another work folder's rows for the videos in `new_ids`, where this one has none of their kind.

        Return the number of its post-edits that differ from one that is here.
        """

        def renamed(rows: Iterable[Any]) -> list[Any]:
            return [replace(row, video_id=new_ids[row.video_id]) for row in rows if row.video_id in new_ids]

        differing = 0
        for kind in (DRAFT, POST_EDIT):
            own, theirs = self.translations(kind), renamed(other.translations(kind).values())
            rows = {sentence_key(row): row for row in theirs} | own
            differing = sum(rows[sentence_key(row)].text != row.text for row in theirs)
            self.save_translations(kind, rows.values())
        if tasks := {task.id: task for task in renamed(other.tasks().values())}:
            self.add_tasks(tasks.values())
            answers = [*self.answers(), *(answer for answer in other.answers() if answer.task in tasks)]
            self.save_answers(dict.fromkeys(answers))
        return differing


def target_languages(workdir: Workdir) -> list[str]:
    """Return the languages that have a file of translations."""
    return sorted(path.stem for path in workdir.translation_files())


def _read(path: Path, kind: type[Row]) -> list[Row]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(path.read_bytes()) if path.exists() else []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise How2Error(f"{path} is damaged: {error}.") from error
