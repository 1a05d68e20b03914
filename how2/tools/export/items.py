"""Read the dataset's sentences and videos, with the fields and files that exports hold."""

import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from how2.common.errors import How2Error
from how2.example import Example
from how2.processing.dataset.groups import person
from how2.processing.text.normalise import normalise
from how2.records import Member, Phone, Word
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

# Times are rounded to this many decimals, which is exact to the sample at 16 kHz.
_DECIMALS = 7
# 100 frames of 43 float32 values.
_FEATURE_BYTES_PER_SECOND = 100 * 43 * 4
# A ResNet's 2,048 float32 values.
_VECTOR_BYTES = 2048 * 4
# Windows of 16 frames, at 30 frames a second.
_WINDOWS_PER_SECOND = 30 / 16
# A sentence's fields as JSON.
_RECORD_BYTES = 2000
_PHONES_BYTES_PER_WORD = 170
# The fields of a sentence's record beside its columns and its translations.
OTHER_FIELDS = ("normalised_text", "words", "title", "summary")
_VERIFY = "Run `how2 verify` to check the corpus."


class Interval(NamedTuple):
    """A labelled stretch of a video, in seconds."""

    start: float
    end: float
    text: str


class ExportItem(Example):
    """A sentence, with the files that it has."""

    def __init__(self, workdir: Workdir, video: VideoEntry, entry: SentenceEntry, language: str) -> None:
        super().__init__(workdir, video, entry)
        clip = entry.clip
        self.entry, self.video = entry, video.video
        self.normalised_text = self.text and normalise(self.text, language=language)
        self.span = entry.span
        self.seconds = self.span[1] - self.span[0] if self.span else 0
        self.audio_file = _existing(workdir, clip.audio if clip else None)
        self.video_file = _existing(workdir, clip.video if clip else None)
        # Each method that has something to give for this sentence, under the name that exports use.
        readers = {
            "speech_features": (self.features, entry.matrix is not None),
            "sentence_vector": (self.sentence_vector, entry.visual_row is not None),
            "sentence_windows": (self.sentence_windows, entry.visual_row is not None),
            "video_vector": (self.video_vector, video.features.visual is not None),
        }
        self.array_readers = {name: read for name, (read, present) in readers.items() if present}
        self._is_wanted: Callable[[str], bool] = lambda name: True

    @property
    def person(self) -> str:
        """The id of its speaker in the whole corpus."""
        return person(self.video_id, self.speaker, self.entry.speaker_origin, self.entry.audio_channel)

    def narrow(self, is_wanted: Callable[[str], bool]) -> None:
        """Leave out each field and file whose name is not wanted."""
        self._is_wanted = is_wanted
        self.columns = {name: value for name, value in self.columns.items() if is_wanted(name)}
        self.array_readers = {name: read for name, read in self.array_readers.items() if is_wanted(name)}
        self.translations = {
            code: each for code, each in self.translations.items() if is_wanted(f"text_{code}")
        }
        origins = self.translation_origins.items()
        self.translation_origins = {code: each for code, each in origins if is_wanted(f"origin_{code}")}
        self.words = self.words if is_wanted("words") else []
        self.text = self.text if is_wanted("text") else None
        self.normalised_text = self.normalised_text if is_wanted("normalised_text") else None
        self.audio_file = self.audio_file if is_wanted("audio") else None
        self.video_file = self.video_file if is_wanted("video") else None

    def parts(self) -> list[str]:
        """Return the names of the parts that the sentence has, such as `audio` and `text_pt`."""
        parts = {
            "text": self.text,
            "words": self.timed_words(),
            "phones": self._is_wanted("phones") and any(word.packed_phones for word in self.words),
            "audio": self.audio_file,
            "video": self.video_file,
        }
        names = [name for name, part in parts.items() if part]
        return [*names, *(f"text_{language}" for language in self.translations), *self.array_readers]

    def estimate_bytes(self) -> int:
        """Return roughly how many bytes the sentence takes up with all its parts."""
        size = sum(path.stat().st_size for path in (self.audio_file, self.video_file) if path)
        if "speech_features" in self.array_readers:
            size += round(self.seconds * _FEATURE_BYTES_PER_SECOND)
        size += _PHONES_BYTES_PER_WORD * sum(bool(word.packed_phones) for word in self.words)
        if "sentence_windows" in self.array_readers:
            size += round(self.seconds * _WINDOWS_PER_SECOND * _VECTOR_BYTES)
        return size + _VECTOR_BYTES * len(self.array_readers) + _RECORD_BYTES

    def timed_words(self) -> list[Interval]:
        """Return the words that the aligner found, in seconds of the video."""
        return [
            Interval(word.start, word.end, word.text)
            for word in self.words
            if word.start is not None and word.end is not None
        ]

    def timed_phones(self) -> list[Interval]:
        """Return the words' phones, in seconds of the video."""
        return [Interval(phone.start, phone.end, phone.text) for word in self.words for phone in word.phones]

    def record(self, with_phones: bool = False) -> dict[str, Any]:
        """Return its columns, translations and words, whose times count from the clip's start."""
        record = {
            **self.columns,
            "normalised_text": self.normalised_text,
            **{f"text_{language}": text for language, text in sorted(self.translations.items())},
            **{f"origin_{language}": origin for language, origin in sorted(self.translation_origins.items())},
            "words": [*map(self._with_phones if with_phones else self._timed, self.words)],
            "title": self.video.title,
            "summary": self.summary,
        }
        return {name: value for name, value in record.items() if self._is_wanted(name)}

    def _with_phones(self, word: Word) -> dict[str, Any]:
        return self._timed(word) | {"spoken": word.spoken, "phones": [*map(self._timed, word.phones)]}

    def _timed(self, part: Word | Phone) -> dict[str, Any]:
        return {"text": part.text, "start": self._in_clip(part.start), "end": self._in_clip(part.end)}

    def _in_clip(self, time: float | None) -> float | None:
        if time is None or self.span is None:
            return None
        start, end = self.span
        return elapsed(start, min(max(time, start), end))


class Recording:
    """A video and its sentences in the dataset."""

    def __init__(self, catalog: Catalog, member: Member, language: str) -> None:
        entry = catalog.assembled(member)
        self.video, self.features, self.split = entry.video, entry.features, str(member.split)
        self.audio_track = entry.audio_track
        self.items = [ExportItem(catalog.workdir, entry, each, language) for each in entry.sentences]
        names = {each.audio_channel: each.clip.recording for each in entry.sentences if each.clip}
        # All its sound: under None the mix, or else under its number each channel that has clips.
        self.audio_files = {
            channel: path for channel, name in names.items() if (path := _existing(catalog.workdir, name))
        }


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
