"""What `fetch` saves of a video that it rebuilt from a recipe, and the later stages read.

A recipe fixes its sentences' ids and times without holding their media or text. How2's release is read as
one, as is what `how2 export recipe` writes.
"""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from how2.common.errors import Flag
from how2.common.files import digest
from how2.records import Alignment, Sentence, Video, Word
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest

SUBTITLES, COPY, CHANGED_SUBTITLES, COPY_2000H = "subtitles", "copy", "changed subtitles", "2000h copy"
# Where a text without a checksum can come from, the most trusted first.
ORIGINS = (SUBTITLES, COPY, CHANGED_SUBTITLES, COPY_2000H)
# The release gives no times for its action features. They are one vector per 16 frames at 30 a second.
ACTION_WINDOW_SECONDS = 16 / 30

Timed = TypeVar("Timed", Sentence, Alignment)


class KaldiSegment(Struct, array_like=True, omit_defaults=True, gc=False):
    """A line of Kaldi's `segments`. The times are as spelled there, since checksums tell 8.3 from 8.30."""

    id: str
    start: str
    end: str
    audio_channel: int | None = None

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end, in seconds."""
        return float(self.start), float(self.end)


class RecipeEntry(Struct, omit_defaults=True):
    """One video's sentences on the recipe's clock, with all that was found for them."""

    # In the order spoken.
    sentences: list[Sentence] = []
    segments: list[KaldiSegment] = []
    # Empty if the recipe has no scores and word times, and then `align` makes them.
    alignments: list[Alignment] = []
    # The reason and the detail for any text that is lacking.
    text_fault: tuple[str, str] = ("no_text", "It is in no file that was found.")
    # How many sentences have a translation in the recipe, by language.
    translated: dict[str, int] = {}
    # The summary task's texts, already in word tokens.
    summary: str | None = None
    transcript: str | None = None
    # A copy's features, as Kaldi addresses and an .npy file. All have been read once and found whole.
    matrices: dict[str, str] = {}
    cmvn: str | None = None
    action_features: str | None = None
    # The seconds by which the media is later than the recipe's clock.
    shift: float = 0.0
    # The ids of the sentences that the media lacks, wholly or in part.
    absent: list[str] = []

    def in_media(self, row: Timed) -> Timed:
        """Return a row with its times on the media's clock, or with none if the media lacks it."""
        if not (self.shift or self.absent):
            return row

        def moved(time: float | None) -> float | None:
            return None if time is None or row.id in self.absent else round(max(time + self.shift, 0), 3)

        start, end = moved(row.start), moved(row.end)
        if isinstance(row, Sentence):
            return replace(row, start=start, end=end)
        words = [Word(word.text, moved(word.start), moved(word.end)) for word in row.words]
        return replace(row, start=start, end=end, words=words)

    def spans(self, without_text: bool = False) -> dict[str, tuple[float, float]]:
        """Return each sentence's start and end in seconds of the media, or only of those `without_text`."""
        return {
            row.id: (row.start, row.end)
            for row in map(self.in_media, self.sentences)
            if row.start is not None and row.end is not None and not (without_text and row.text)
        }

    def ids_with_text(self) -> set[str]:
        """Return the ids of the sentences whose text is the recipe's, and was not added by a recogniser."""
        return {row.id for row in self.sentences if row.text}

    def text_flags(self) -> list[Flag]:
        """Return a flag if any sentence lacks its text."""
        lost, (reason, cause) = sum(row.text is None for row in self.sentences), self.text_fault
        detail = f"{lost} of {len(self.sentences)} sentences lack their text. {cause}"
        return [Flag(reason, detail)] if lost else []


def spelled(seconds: float | str) -> str:
    """Return a time for Kaldi's `segments`: fine enough to name a sample, and never in exponent form."""
    return seconds if isinstance(seconds, str) else f"{seconds:.7f}".rstrip("0").removesuffix(".")


def read_entry(workdir: Workdir, video: Video) -> RecipeEntry:
    """Return a video's entry, which is empty if the video is of no recipe."""
    if video.recipe is None:
        return RecipeEntry()
    converted = converted_entry(workdir, video.recipe)
    try:
        path = converted if converted.exists() else workdir.resolve(video.recipe)
        return msgspec.json.decode(path.read_bytes(), type=RecipeEntry)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise DamagedManifest(
            f"{video.recipe} is missing or damaged. `how2 fetch --force` makes it again."
        ) from error


def converted_entry(workdir: Workdir, name: str) -> Path:
    """Return where the migration may keep a converted copy of an entry, for a command that only reads."""
    return workdir.ledgers / "entries" / digest(name.encode())


def has_alignments(video: Video) -> bool:
    """Return whether a video's recipe gives its scores and word times. How2's release has neither."""
    return video.published


def lacks_all_text(video: Video) -> bool:
    """Return whether one of How2's videos has neither subtitles nor any text from a copy."""
    return video.is_how2 and not (video.subtitles or video.origins.keys() & {"english", "portuguese"})
