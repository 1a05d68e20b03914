"""A video's entry in a recipe, which fixes its sentences' ids and times without holding its media.

The official How2 is read as one, as is what `how2 export recipe` writes.
`fetch` saves each entry, and the later stages read it from here.
"""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from how2.common.errors import Flag, Unusable
from how2.processing.sources.official.english import cut_subtitles
from how2.records import Alignment, Sentence, Video, Word
from how2.workdir.folder import Workdir

# Where a sentence's text came from, the most trusted first.
SUBTITLES, COPY, CHANGED_SUBTITLES, COPY_2000H = "subtitles", "copy", "changed subtitles", "2000h copy"
# The release gives no times for its action features. They are one vector per 16 frames at 30 a second.
ACTION_WINDOW_SECONDS = 16 / 30

Timed = TypeVar("Timed", Sentence, Alignment)


class Segment(Struct, array_like=True, gc=False):
    """A line of Kaldi's `segments`. The times are as spelled there, since checksums tell 8.3 from 8.30."""

    id: str
    start: str
    end: str

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end, in seconds."""
        return float(self.start), float(self.end)


class RecipeEntry(Struct, omit_defaults=True):
    """All that the recipe and the copies say of one video."""

    # In the order spoken.
    segments: list[Segment] = []
    # Sentence id to its first and past-last character in the subtitles' text.
    offsets: dict[str, tuple[int, int]] = {}
    subtitles_sha1: str | None = None
    english: dict[str, str] = {}
    # For the 300h set: the 2000h set's wording, which the 300h checksums do not vouch for.
    english_2000h: dict[str, str] = {}
    portuguese: dict[str, str] = {}
    # The summary task's texts, already in word tokens.
    summary: str | None = None
    transcript: str | None = None
    # Kaldi addresses and an .npy file, all of them read once and found whole.
    matrices: dict[str, str] = {}
    cmvn: str | None = None
    action_features: str | None = None
    # A published recipe gives the rows themselves, with all the text that could be restored.
    sentences: list[Sentence] = []
    alignments: list[Alignment] = []
    # How many of them had a translation into each language.
    translated: dict[str, int] = {}
    # The seconds by which the media is later than all these times, and the sentences that it lacks.
    shift: float = 0.0
    absent: list[str] = []

    def in_media(self, row: Timed) -> Timed:
        """Return a row with its times on the media's clock, or with none if the media lacks it."""
        if not (self.shift or self.absent):
            return row

        def moved(time: float | None) -> float | None:
            return None if time is None or row.id in self.absent else round(max(time + self.shift, 0), 3)

        if isinstance(row, Sentence):
            return replace(row, start=moved(row.start), end=moved(row.end))
        words = [Word(word.text, moved(word.start), moved(word.end)) for word in row.words]
        return replace(row, start=moved(row.start), end=moved(row.end), words=words)


class Candidates(Struct, omit_defaults=True):
    """A video's entry without features, and every file in which the copies claim to have them."""

    # The fingerprints in existing work folders hold this field under its other name.
    entry: RecipeEntry = field(name="dossier")
    # Under each sentence's id, and the video's id for its CMVN statistics.
    addresses: dict[str, list[str]] = {}
    action_features: list[str] = []
    # For each kind of text in the entry, the file that gave its first line, or "release".
    origins: dict[str, str] = {}

    def files(self) -> list[str]:
        """Return the paths of the archives and arrays."""
        archives = {address.rpartition(":")[0] for each in self.addresses.values() for address in each}
        return sorted(archives) + self.action_features


def spelled(seconds: float) -> str:
    """Return a time for Kaldi's `segments`: fine enough to name a sample, and never in exponent form."""
    return f"{seconds:.7f}".rstrip("0").removesuffix(".")


def read_entry(workdir: Workdir, video: Video) -> RecipeEntry:
    """Return a video's entry, which is empty if the video is of no recipe."""
    if video.recipe is None:
        return RecipeEntry()
    return msgspec.json.decode(workdir.resolve(video.recipe).read_bytes(), type=RecipeEntry)


def lacks_all_text(video: Video) -> bool:
    """Return whether one of How2's videos has neither subtitles nor any text from a copy."""
    return video.is_how2 and not (video.subtitles or video.origins.keys() & {"english", "portuguese"})


def fixed_sentences(
    video_id: str, entry: RecipeEntry, subtitles: Path | None
) -> tuple[list[Sentence], Flag | None]:
    """Return every sentence of the entry with the best text there is for it, and a flag if any has none."""
    if entry.sentences:
        lost = sum(row.text is None for row in entry.sentences)
        detail = (
            f"{lost} of {len(entry.sentences)} sentences lack their text, which is in no file that was found."
        )
        return list(map(entry.in_media, entry.sentences)), Flag("no_text", detail) if lost else None
    sources = {SUBTITLES: {}, COPY: entry.english, CHANGED_SUBTITLES: {}, COPY_2000H: entry.english_2000h}
    reason, cause = "no_text", "No copy has the text, and there are no subtitles."
    if subtitles:
        try:
            ids = [segment.id for segment in entry.segments]
            texts, is_original = cut_subtitles(subtitles, ids, entry.offsets, entry.subtitles_sha1)
            sources[SUBTITLES if is_original else CHANGED_SUBTITLES] = texts
        except Unusable as error:
            reason, cause = error.reason, error.detail
    rows = []
    for segment in entry.segments:
        found = next((origin for origin, texts in sources.items() if segment.id in texts), None)
        portuguese = entry.portuguese.get(segment.id)
        row = Sentence(
            id=segment.id,
            video_id=video_id,
            text=sources[found][segment.id] if found else None,
            start=segment.span[0],
            end=segment.span[1],
            fixed_times=True,
            origin=found,
            translations={"pt": portuguese} if portuguese else {},
        )
        rows.append(entry.in_media(row))
    lost = sum(row.text is None for row in rows)
    flag = Flag(reason, f"{lost} of {len(rows)} sentences lack their English. {cause}")
    return rows, flag if lost else None
