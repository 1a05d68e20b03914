"""What each export format declares, and the totals that it is given."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from how2.records import Video
from how2.tools.export.items import Item, Recording
from how2.workdir.folder import Workdir

# Large enough to stream well, and small enough to share among a loader's workers.
SHARD_BYTES = 500_000_000


@dataclass
class SplitContents:
    """The videos and totals of one split."""

    videos: list[Video] = field(default_factory=list)
    sentences: int = 0
    words: int = 0
    seconds: float = 0.0
    audio_seconds: float = 0.0
    # How many sentences have each part: audio, text, text_pt, speech_features and so on.
    parts: Counter[str] = field(default_factory=Counter)
    # How many sentences have their text from each origin.
    origins: Counter[str] = field(default_factory=Counter)


@dataclass
class Contents:
    """What an export holds, counted before it is written."""

    language: str
    splits: dict[str, SplitContents] = field(default_factory=dict)
    translations: set[str] = field(default_factory=set)
    speech_models: set[str] = field(default_factory=set)
    visual_models: set[str] = field(default_factory=set)

    def add(self, split: str, recording: Recording) -> None:
        """Count one video and its sentences in a split."""
        counts = self.splits.setdefault(split, SplitContents())
        counts.videos.append(recording.video)
        for item in recording.items:
            counts.sentences += 1
            counts.words += len(item.words or (item.text or "").split())
            seconds = item.span[1] - item.span[0] if item.span else 0
            counts.seconds += seconds
            counts.audio_seconds += seconds if item.audio_file else 0
            parts = {
                "text": item.text,
                "words": item.timed_words(),
                "audio": item.audio_file,
                "video": item.video_file,
            }
            counts.parts.update(name for name, part in parts.items() if part)
            counts.parts.update(
                [*(f"text_{language}" for language in item.translations), *item.array_readers]
            )
            counts.origins.update(filter(None, [item.origin]))
            self.translations.update(item.translations)
        if recording.features.speech:
            self.speech_models.add(recording.features.speech.model)
        if recording.features.visual:
            self.visual_models.add(recording.features.visual.model)

    @property
    def videos(self) -> list[Video]:
        return [video for counts in self.splits.values() for video in counts.videos]

    @property
    def sentences(self) -> int:
        return sum(counts.sentences for counts in self.splits.values())

    @property
    def parts(self) -> Counter[str]:
        return sum((counts.parts for counts in self.splits.values()), Counter())

    @property
    def origins(self) -> Counter[str]:
        return sum((counts.origins for counts in self.splits.values()), Counter())


class Requirement(NamedTuple):
    """What a sentence must have for a format to hold it."""

    what: str
    met: Callable[[Item], bool]
    remedy: str


AUDIO = Requirement(
    "audio", lambda item: item.audio_file is not None, "Audio needs the videos' media and `how2 cut`."
)
TIMES = Requirement(
    "times", lambda item: item.span is not None, "Times need the videos' media and `how2 align`."
)


@dataclass(frozen=True)
class Format:
    """An export format: how to write a split, and what the dataset card says about it."""

    title: str
    # Writes one split's recordings into a folder.
    write: Callable[[Path, str, Iterable[Recording], Contents], None]
    # For the dataset card, in Markdown. `{split}` stands for the name of a split.
    usage: str
    requires: Requirement | None = None
    # The parts of a sentence, besides its text and times, that the format has room for.
    parts: tuple[str, ...] = ()
    # The pattern of a split's files, if the model hub can read them.
    hub_files: str | None = None
    # Completes the folder once all splits are written.
    finish: Callable[[Path, Contents], None] | None = None


class Request(NamedTuple):
    """What `how2 export` was asked for."""

    workdir: Workdir
    out: Path
    # Whether a recipe holds corrections, post-edits and machine text.
    own_text: bool = False
    # The translation that ESPnet gets, or "none".
    to: str | None = None


# Sentences with all their parts, in files that stand alone.
ALL_PARTS = ("translations", "audio", "video", "speech_features", "sentence_vector", "video_vector")


def group_by_size(items: Iterable[Item], limit: int) -> Iterator[tuple[int, Iterator[Item]]]:
    """Yield numbered groups of consecutive items, each ending once it holds about `limit` bytes."""
    number = held = 0

    def group_of(item: Item) -> int:
        nonlocal number, held
        if held >= limit:
            number, held = number + 1, 0
        held += item.estimate_bytes()
        return number

    return groupby(items, group_of)
