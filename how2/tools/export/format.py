"""Define what an export format declares, and the contents that its writer and the card are given."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from how2.common.console import counted, progress
from how2.common.errors import How2Error, Unusable
from how2.pipeline import config
from how2.pipeline.table import select
from how2.processing.media.audio import source_rate
from how2.processing.recognition.machine_text import MACHINE
from how2.records import SAMPLE_RATE, SPLITS, Video
from how2.tools.export.items import OTHER_FIELDS, ExportItem, Recording
from how2.workdir.folder import Workdir

# Large enough to stream well, and small enough to share among a loader's workers.
_SHARD_BYTES = 500_000_000
# The parts that stand for several fields.
_GROUPS = ("columns", "translations")
# The parts of a sentence that a manifest, which names files of the work folder, has room for.
MANIFEST_PARTS = (*_GROUPS, "audio")
# Those that a shard, which stands alone, has room for.
SHARD_PARTS = (
    *MANIFEST_PARTS,
    "phones",
    "video",
    "speech_features",
    "sentence_vector",
    "sentence_windows",
    "video_vector",
)


class ExportRequest(NamedTuple):
    """What `how2 export` was asked for."""

    workdir: Workdir
    out: Path
    # Whether a recipe holds corrections, post-edits and machine text.
    own_text: bool = False
    # The translation that ESPnet gets, or "none".
    to: str | None = None
    # Whether RTTM files come with the voices' embeddings.
    embeddings: bool = False
    # The loudness in LUFS to which the formats for speech synthesis scale each clip.
    loudness: float | None = None
    # The SentencePiece model whose token ids Auto-AVSR gets.
    spm_model: str | None = None
    # The condition that sentences must pass, and the splits and the fields to write. Empty means all.
    where: str | None = None
    splits: Sequence[str] = ()
    columns: Sequence[str] = ()


class Requirement(NamedTuple):
    """What a sentence must have for a format to hold it."""

    what: str
    met: Callable[[ExportItem], object]
    remedy: str


AUDIO = Requirement("audio", lambda item: item.audio_file, "Audio needs the videos' media and `how2 cut`.")
TIMES = Requirement("times", lambda item: item.span, "Times need the videos' media and `how2 align`.")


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


class Contents:
    """The sentences that an export holds. A first pass counts them, as all splits must share one schema."""

    def __init__(self, request: ExportRequest, requires: Requirement | None) -> None:
        context = config.open_context(request.workdir)
        self.request, self._catalog, self._requires = request, context.catalog(), requires
        self.settings = context.config
        self.language = self.settings.language
        # A manifest is of no use without its audio and its text.
        self._fields = {"id", *request.columns, *(("audio", "text") if requires is AUDIO else ())}
        # Phones are held by their words.
        self._fields.update(["words"] if "phones" in self._fields else [])
        members = sorted(self._catalog.members(), key=lambda member: member.video_id)
        self.members = select(context, members, request.where, request.splits)
        self.splits: dict[str, SplitContents] = {}
        self.translations: set[str] = set()
        # Those of the translations that were not asked for, too.
        self._languages: set[str] = set()
        self.speech_models: set[str] = set()
        self.visual_models: set[str] = set()
        # How many clips have each sample rate, and how many were measured to fill under half of its band.
        self.sample_rates: Counter[int] = Counter()
        self.narrow_clips = 0
        # How many clips have each lower rate in their source.
        self.upsampled: Counter[int] = Counter()
        for split in SPLITS:
            for recording in self._read(split):
                self._count(recording)
        self.videos = [video for counts in self.splits.values() for video in counts.videos]
        self.sentences = sum(counts.sentences for counts in self.splits.values())
        self.parts = sum((counts.parts for counts in self.splits.values()), Counter[str]())
        self.origins = {origin for counts in self.splits.values() for origin in counts.origins}
        # Machine text never goes without its mark.
        self._fields.update(["origin"] if MACHINE in self.origins and self.has("text") else [])
        self.columns = [column for name, column in self._catalog.columns.items() if self.has(name)]

    def has(self, name: str) -> bool:
        """Return whether a column or another field is among those that the export holds."""
        return not self.request.columns or name in self._fields

    def check_fields(self, parts: Sequence[str]) -> None:
        """Refuse a field that was asked for, and is neither a column nor one of a format's `parts`."""
        known = [*self._catalog.columns, *OTHER_FIELDS, *(each for each in parts if each not in _GROUPS)]
        known += [f"{kind}_{code}" for code in sorted(self._languages) for kind in ("text", "origin")]
        if unknown := [name for name in self.request.columns if name not in known]:
            raise How2Error(f"There is no column `{unknown[0]}`. The columns are: {', '.join(known)}.")

    def describe_rates(self) -> str:
        """Return the clips' sample rate, or each rate with its number of clips."""
        if len(self.sample_rates) == 1:
            return f"{min(self.sample_rates):,} Hz"
        return ", ".join(f"{rate:,} Hz ({counted(n, 'clip')})" for rate, n in self.sample_rates.most_common())

    def describe_upsampling(self) -> str:
        """Return a sentence on the clips whose sources have a lower sample rate, or nothing."""
        rates = " or ".join(f"{rate:,}" for rate in sorted(self.upsampled))
        return (
            rates
            and f"Upsampled from {rates} Hz, which adds nothing: {counted(self.upsampled.total(), 'clip')}."
        )

    def recordings(self, split: str | None = None) -> Iterator[Recording]:
        """Yield the videos of one split, or of all in turn, with a progress bar for each split."""
        for name in [split] if split else self.splits:
            yield from progress(
                self._read(name), label=name, unit="video", total=len(self.splits[name].videos)
            )

    def items(self, split: str) -> Iterator[ExportItem]:
        """Yield the sentences of one split."""
        return (item for recording in self.recordings(split) for item in recording.items)

    def _read(self, split: str) -> Iterator[Recording]:
        """Yield a split's videos with the sentences that the export holds. Both passes choose here."""
        for member in self.members:
            if member.split == split:
                recording = Recording(self._catalog, member, self.language)
                if self._requires:
                    recording.items = list(filter(self._requires.met, recording.items))
                for item in recording.items if self.request.columns else ():
                    self._languages.update(item.translations)
                    item.narrow(self.has)
                if recording.items:
                    yield recording

    def _count(self, recording: Recording) -> None:
        counts = self.splits.setdefault(recording.split, SplitContents())
        counts.videos.append(recording.video)
        for item in recording.items:
            counts.sentences += 1
            counts.words += len(item.words or (item.text or "").split())
            counts.seconds += item.seconds
            counts.audio_seconds += item.seconds if item.audio_file else 0
            counts.parts.update(item.parts())
            counts.origins.update(filter(None, [item.origin]))
            self.translations.update(item.translations)
        if clips := [item for item in recording.items if item.audio_file]:
            rate = clips[0].sample_rate
            self.sample_rates[rate] += len(clips)
            # No other rate is reached by upsampling. An export does not need the source to be there.
            if rate == SAMPLE_RATE:
                with suppress(Unusable, OSError):
                    media = self.request.workdir.resolve(str(recording.video.media))
                    if (original := source_rate(media, recording.audio_track)) < rate:
                        self.upsampled[original] += len(clips)
            if self.settings.quality.enabled:
                self.narrow_clips += sum(
                    (item.entry.columns["bandwidth"] or rate) < rate / 4 for item in clips
                )
        if recording.features.speech:
            self.speech_models.add(recording.features.speech.model)
        if recording.features.visual:
            self.visual_models.add(recording.features.visual.model)


class Format(NamedTuple):
    """An export format: how to write it, and what the dataset card says about it."""

    title: str
    # Writes all splits into an empty folder.
    write: Callable[[Path, Contents], None]
    # For the dataset card, in Markdown. `{split}` stands for a split, and `{language}` for the corpus's.
    usage: str
    requires: Requirement | None = None
    # The parts of a sentence, besides its text and times, that the format has room for.
    parts: tuple[str, ...] = ()
    # The pattern of a split's files, if the model hub can read them.
    hub_files: str | None = None
    # Whether it names the work folder's files by their absolute paths.
    has_absolute_paths: bool = False


def shards(contents: Contents) -> Iterator[tuple[str, Iterator[ExportItem]]]:
    """Yield each shard's name, such as `train-00000`, and its sentences."""
    for split in contents.splits:
        for number, items in group_by_size(contents.items(split), _SHARD_BYTES):
            yield f"{split}-{number:05}", items


def group_by_size(items: Iterable[ExportItem], limit: int) -> Iterator[tuple[int, Iterator[ExportItem]]]:
    """Yield numbered groups of consecutive items, each ending once it holds about `limit` bytes."""
    number = held = 0

    def group_of(item: ExportItem) -> int:
        nonlocal number, held
        if held >= limit:
            number, held = number + 1, 0
        held += item.estimate_bytes()
        return number

    return groupby(items, group_of)
