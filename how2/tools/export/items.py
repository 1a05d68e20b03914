"""Sentences and videos as the exports see them."""

import wave
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from how2.api import Example
from how2.common.errors import How2Error
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.normalise import normalise
from how2.records import Features, Member, Video
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

# The attributes of `Example` that exports copy, with their types. TextGrid and CTM have no room for more.
SENTENCE_FIELDS: dict[str, type] = {
    "id": str,
    "video_id": str,
    "text": str,
    "origin": str,
    "confidence": float,
    "speaker": str,
}

_DECIMALS = 7
_FEATURE_BYTES_PER_SECOND = 100 * 43 * 4
_VECTOR_BYTES = 2048 * 4
_RECORD_BYTES = 2000
_VERIFY = "Run `how2 verify` to check the corpus."


class Interval(NamedTuple):
    """A labelled stretch of a video, in seconds."""

    start: float
    end: float
    text: str


class Item(Example):
    """A sentence, with the files that it has."""

    def __init__(self, workdir: Workdir, video: VideoEntry, entry: SentenceEntry) -> None:
        super().__init__(workdir, video, entry)
        clip = entry.clip
        self.entry, self.video = entry, video.video
        self.fields = {name: getattr(self, name) for name in SENTENCE_FIELDS}
        self.title = video.video.title
        self.span = entry.span
        self.audio_file = _existing(workdir, clip.audio if clip else None)
        self.video_file = _existing(workdir, clip.video if clip else None)
        # Each method that has something to give for this sentence, under the name that exports use.
        readers = {
            "speech_features": (self.features, entry.matrix is not None),
            "sentence_vector": (self.sentence_vector, entry.visual_row is not None),
            "video_vector": (self.video_vector, video.features.visual is not None),
        }
        self.array_readers = {name: read for name, (read, present) in readers.items() if present}

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        """Return the speech features and visual vectors that the sentence has, by name."""
        return {name: read() for name, read in self.array_readers.items()}

    def estimate_bytes(self) -> int:
        """Return roughly how many bytes the sentence takes up with all its parts."""
        size = sum(path.stat().st_size for path in (self.audio_file, self.video_file) if path)
        if "speech_features" in self.array_readers and self.span:
            size += round((self.span[1] - self.span[0]) * _FEATURE_BYTES_PER_SECOND)
        return size + _VECTOR_BYTES * len(self.array_readers) + _RECORD_BYTES

    def timed_words(self) -> list[Interval]:
        """Return the words that the aligner found, in seconds of the video."""
        return [
            Interval(word.start, word.end, word.text)
            for word in self.words
            if word.start is not None and word.end is not None
        ]

    def record(self) -> dict[str, Any]:
        """Return the fields for a format with one clip per sentence.

        Word times count from the clip's start.
        """
        return {
            **self.fields,
            "start": self.start,
            "end": self.end,
            "score": self.score,
            "normalised_text": None if self.text is None else normalise(self.text),
            **{f"text_{language}": text for language, text in sorted(self.translations.items())},
            **{f"origin_{language}": origin for language, origin in sorted(self.translation_origins.items())},
            "words": [
                {"text": word.text, "start": self._in_clip(word.start), "end": self._in_clip(word.end)}
                for word in self.words
            ],
            "title": self.title,
            "summary": self.summary,
        }

    def _in_clip(self, time: float | None) -> float | None:
        if time is None or self.span is None:
            return None
        start, end = self.span
        return elapsed(start, min(max(time, start), end))


@dataclass
class Recording:
    """A video and its sentences in the dataset."""

    video: Video
    features: Features
    # The whole video's audio.
    audio_file: Path | None
    items: list[Item]

    @property
    def has_machine_text(self) -> bool:
        """Whether a recogniser wrote any of the sentences."""
        return any(item.origin == MACHINE for item in self.items)


def read_recordings(catalog: Catalog, members: list[Member]) -> Iterator[Recording]:
    """Yield each member of the dataset with its sentences, reading one video at a time."""
    for member in members:
        entry = catalog.assembled(member)
        recording = next((each.clip.recording for each in entry.sentences if each.clip), None)
        items = [Item(catalog.workdir, entry, each) for each in entry.sentences]
        yield Recording(entry.video, entry.features, _existing(catalog.workdir, recording), items)


def elapsed(start: float, end: float) -> float:
    """Return `end - start` in seconds, without floating-point noise yet exact to the sample."""
    return round(end - start, _DECIMALS)


def count_samples(path: Path) -> int:
    """Return a WAV file's length in samples, from its header."""
    try:
        with wave.open(str(path)) as file:
            return file.getnframes()
    except (wave.Error, EOFError) as error:
        raise How2Error(f"{path} is not a WAV file. {_VERIFY}") from error


def _existing(workdir: Workdir, name: str | None) -> Path | None:
    if name is None:
        return None
    path = workdir.resolve(name)
    if not path.is_file():
        raise How2Error(f"{path} is missing. {_VERIFY}")
    return path
