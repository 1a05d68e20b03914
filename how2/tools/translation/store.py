"""Keep a target language's translations, tasks and answers, and list what is left to translate."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import langcodes
import msgspec

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.pipeline import config
from how2.records import Translation
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

DEFAULT_LANGUAGE = "pt"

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


class Answer(msgspec.Struct, frozen=True):
    """The text that a worker returned for a task."""

    task: str
    worker: str
    text: str


def sentence_key(row: Translation | Task) -> SentenceKey:
    """Return the video's id and the source text, which identify a row's sentence."""
    return row.video_id, row.source


class Store:
    """The files of one target language, by default the one that the corpus is being translated into."""

    def __init__(self, workdir: Workdir, language: str | None = None) -> None:
        self.workdir = workdir
        self.language = _standard(language) if language else _language_in_use(workdir)
        self.source_language = config.load(workdir).language
        if self.language == self.source_language:
            raise How2Error(f"The corpus is already in '{self.language}'. Name another language with --to.")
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


class Backlog(NamedTuple):
    """The sentences that still lack a translation by a person."""

    # In the corpus's order, each with the path of its clip if it has one.
    clips: dict[SentenceKey, str | None]
    # Every sentence's video and text by its id, whether it waits or not.
    keys: dict[str, SentenceKey]


def read_backlog(store: Store) -> Backlog:
    """Return the sentences to translate. Those set aside or left out of the dataset are not among them."""
    workdir = store.workdir
    members = list(workdir.members)
    left_out = {member.video_id for member in members if member.split is None}
    excluded = {sentence for member in members for sentence in member.excluded}
    backlog, any_kept = Backlog({}, {}), False
    for video in Catalog(workdir):
        for entry in video.sentences:
            sentence, clip = entry.sentence, entry.clip
            if not sentence.text:
                continue
            key = backlog.keys[sentence.id] = sentence.video_id, sentence.text
            any_kept |= entry.kept
            in_dataset = entry.kept and sentence.video_id not in left_out and sentence.id not in excluded
            if in_dataset and store.language not in entry.translations:
                backlog.clips.setdefault(key, (clip.video or clip.audio) if clip else None)
    if not any_kept:
        workdir.require(workdir.alignments, "align")
        raise How2Error(f"{workdir.root} has no kept sentence with text. `how2 status` says why.")
    return backlog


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
