"""The `align` stage: give every word its times, and every sentence a score that decides if it is kept."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from how2.common.errors import Flag, How2Error, Unusable
from how2.common.settings import Device, File, Model, NotNegative, Option, Positive, Settings
from how2.processing.alignment import aligners
from how2.processing.alignment.labels import label_sentences
from how2.processing.alignment.result import AlignerOptions
from how2.processing.recognition import machine_text
from how2.processing.sources.recipe import read_entry
from how2.records import Alignment, Sentence, Video
from how2.runner.stage import Cost, Rows, Stage
from how2.stages.transcribe import lacks_text

_DEFAULTS = AlignerOptions()
_CONFIDENT = 0.5
_DOUBTFUL = "doubtful_text"
# The aligner's own reasons, which no setting changes.
_NOT_TIMED = ("no_words", "not_found")
# In seconds. How2's edges are loose by a few tenths, and a video that was edited again is off by more.
_TIMELINE_TOLERANCE = 1.0

if TYPE_CHECKING:
    _AlignerName = str
else:
    _AlignerName = Literal[*aligners.ALIGNERS]

# A worker keeps its aligner from one video to the next.
_load_aligner = cache(aligners.load_aligner)


class AlignSettings(Settings, frozen=True):
    """The aligner, and what a sentence needs in order to be kept."""

    aligner: Annotated[_AlignerName, Option("--aligner", "ctc needs the neural extra.")] = "gmm"
    model: Annotated[Model, Option("--model", "The ctc aligner's wav2vec2-style model.")] = _DEFAULTS.model
    lexicon: Annotated[File | None, Option("--lexicon", "More pronunciations for the gmm aligner.")] = None
    min_score: Annotated[
        float, Meta(ge=0, le=1), Option("--min-score", "Keep sentences that score this.", "SCORE")
    ] = _CONFIDENT
    min_machine_score: Annotated[
        float, Meta(ge=0, le=1), Option("--min-machine-score", "The same for machine text.", "SCORE")
    ] = machine_text.MIN_SCORE
    min_confidence: Annotated[
        float,
        Meta(ge=0, le=1),
        Option("--min-confidence", "The confidence that machine text needs too.", "P"),
    ] = machine_text.MIN_CONFIDENCE
    max_unheard: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Option("--max-unheard", "Reject sentences with more unheard words."),
    ] = None
    max_untranscribed: Annotated[
        NotNegative | None,
        Option("--max-untranscribed", "Reject those with more speech that has no text.", "SECONDS"),
    ] = None
    max_pause: Annotated[
        NotNegative | None, Option("--max-pause", "Reject those with a longer pause.", "SECONDS")
    ] = None
    min_duration: Annotated[
        NotNegative | None, Option("--min-duration", "Reject shorter clips.", "SECONDS")
    ] = None
    max_duration: Annotated[Positive | None, Option("--max-duration", "Reject longer clips.", "SECONDS")] = (
        None
    )
    keep_incomplete: Annotated[
        bool, Option("--keep-incomplete/--drop-incomplete", "Sentences that hide a word, as [ __ ] does.")
    ] = True
    padding: NotNegative = _DEFAULTS.padding
    device: Device = "auto"


class _Measured(Struct):
    video_id: str
    score: float | None
    longest_pause: float | None = None


class Align(Stage[AlignSettings]):
    """Writes alignments.jsonl, with a row for every sentence of a video that has sound."""

    name = "align"
    settings_type = AlignSettings
    reads = ("sentences",)
    writes = "alignments"
    nothing_to_do = "no video has both sound and sentences"

    @property
    def device(self) -> str | None:
        return self.settings.device if self._is_neural else None

    @property
    def threshold(self) -> Any:
        settings = self.settings
        machine = settings.min_machine_score, settings.min_confidence
        filters = (
            *self._limits,
            settings.min_duration,
            settings.max_duration,
            settings.keep_incomplete and None,
        )
        # The ledgers of existing work folders hold the score alone.
        if any(each is not None for each in filters):
            return settings.min_score, *machine, *filters
        is_default = machine == (machine_text.MIN_SCORE, machine_text.MIN_CONFIDENCE)
        return settings.min_score if is_default else (settings.min_score, *machine)

    def check(self) -> None:
        aligners.check(self._aligner_options())
        if (self.settings.min_duration or 0) > (self.settings.max_duration or math.inf):
            raise How2Error("--min-duration is above --max-duration, so no sentence could be kept.")

    def prepare(self) -> None:
        super().prepare()
        if any(limit is not None for limit in self._limits):
            # An earlier release did not measure what these filters need.
            self.manifest.mend()
            rows = self.manifest.skim(_Measured)
            self.damaged = {
                row.video_id for row in rows if row.score is not None and row.longest_pause is None
            }

    def settings_used(self) -> Any:
        settings, files = self.settings, self.context.files
        model = files.of_model(settings.model) if self._is_neural else None
        return self.language, settings.aligner, model, files(self._lexicon), settings.padding

    def depends_on(self, video: Video) -> Any:
        sentences = self.context.block("sentences", video)
        if not (video.media and sentences):
            return None
        # The verdicts on machine text also depend on its confidence.
        is_machine = self.context.config.transcribe.enabled and lacks_text(video)
        inputs = sentences.digest if is_machine else sentences.content_hash, self.context.sound(video)
        more = sentences.optional_hash, video.published and self.context.files(video.recipe)
        return *inputs, *filter(None, more)

    def cost(self, video: Video) -> Cost:
        return Cost() if video.published else Cost(1000 if self._is_neural else 25, 0.5)

    def process(self, rows: Rows, folder: Path) -> Iterable[Alignment]:
        from how2.processing.media.audio import stream_audio

        if rows.video.published:
            entry = read_entry(self.workdir, rows.video)
            return map(entry.in_media, entry.alignments)
        # The gmm aligner's model hears nothing above 6.8 kHz.
        media = self.workdir.resolve(str(rows.video.media))
        audio = stream_audio(media, rough=not self._is_neural, track=rows.video.audio_track)
        return label_sentences(partial(_load_aligner, self._aligner_options()), audio, rows.sentences)

    def apply_threshold(self, video: Video, rows: Sequence[Alignment]) -> Iterator[Alignment | Unusable]:
        settings = self.settings
        is_needed = lacks_text(video) or not settings.keep_incomplete
        sentences = {each.id: each for each in self.workdir.sentences.of(video.id)} if is_needed else {}
        reasons = [_rejection(row, sentences.get(row.id), settings) for row in rows]
        yield from (replace(row, keep=not why, reason=why) for row, why in zip(rows, reasons, strict=True))
        if all(reasons) and (filtered := set(reasons) - {*_NOT_TIMED, _DOUBTFUL, "low_score"}):
            yield Unusable(
                "filtered_out",
                f"No sentence passes the filters: {', '.join(sorted(map(str, filtered)))}.",
            )
        elif all(reasons) and any(each.confidence is not None for each in sentences.values()):
            yield Unusable(_DOUBTFUL, "Whisper is unsure of every sentence, or the aligner does not hear it.")
        elif all(reasons):
            best = f"the best scores {max(row.score or 0 for row in rows):.2f}"
            detail = f"No sentence was found in the audio: {best}, and {settings.min_score} is needed."
            yield Unusable("not_aligned", detail)
        elif video.time_shift is not None and (absent := sum(row.start is None for row in rows)):
            detail = f"Shifted by {video.time_shift:+.2f} s, it lacks {absent} of {len(rows)} sentences."
            yield Flag("sentences_cut_out", detail)
        elif video.is_how2 and (problem := _timeline_mismatch(rows) or _ends_early(video, rows)):
            yield Flag("timeline_mismatch", problem)

    @property
    def _limits(self) -> tuple[float | None, ...]:
        return self.settings.max_unheard, self.settings.max_untranscribed, self.settings.max_pause

    @property
    def _is_neural(self) -> bool:
        return self.settings.aligner != "gmm"

    @property
    def _lexicon(self) -> str | None:
        return self.settings.lexicon and self.workdir.original_or_copy(self.settings.lexicon)

    def _aligner_options(self) -> AlignerOptions:
        settings = self.settings
        return AlignerOptions(
            aligner=settings.aligner,
            language=self.language,
            model=settings.model,
            lexicon=self._lexicon and self.workdir.address(self._lexicon),
            padding=settings.padding,
            device=settings.device,
            threads=self.threads,
        )


def _rejection(row: Alignment, sentence: Sentence | None, settings: AlignSettings) -> str | None:
    """Return why a sentence is not kept, or None. One with fixed times is always kept."""
    if row.fixed_times:
        return None
    if row.reason in _NOT_TIMED:
        return row.reason
    score, seconds = row.score or 0, round((row.end or 0) - (row.start or 0), 3)
    if sentence and sentence.confidence is not None:
        if score < settings.min_machine_score or sentence.confidence < settings.min_confidence:
            return _DOUBTFUL
    elif score < settings.min_score:
        return "low_score"
    if sentence and sentence.incomplete and not settings.keep_incomplete:
        return "incomplete"
    limits = {
        "unheard_words": (len(row.unheard or ()), settings.max_unheard),
        "untranscribed_speech": (row.untranscribed or 0, settings.max_untranscribed),
        "long_pause": (row.longest_pause or 0, settings.max_pause),
        "clip_too_short": (settings.min_duration or 0, seconds),
        "clip_too_long": (seconds, settings.max_duration),
    }
    return next((name for name, (value, most) in limits.items() if most is not None and value > most), None)


def _timeline_mismatch(rows: Sequence[Alignment]) -> str | None:
    """Return a message if the words are not spoken within their sentences' fixed times."""
    scored = [row for row in rows if row.fixed_times and row.score is not None]
    shifts = [shift for row in scored if (shift := _shift(row)) is not None]
    if 2 * len(shifts) < len(scored):
        found = f"Only {len(shifts)} of {len(scored)} official sentences were found in the audio."
        return f"{found} It may be another video, or another edit."
    moved = [shift for shift in shifts if abs(shift) > _TIMELINE_TOLERANCE]
    if 4 * len(moved) > len(shifts):
        where = f"{len(moved)} of {len(shifts)} sentences are spoken {median(moved):+.1f} s"
        return f"{where} from their official times. Clips still follow the official times."
    return None


def _shift(row: Alignment) -> float | None:
    """Return the seconds by which the speech lies outside the row's times, or None if it is in doubt."""
    times = [time for word in row.words for time in (word.start, word.end) if time is not None]
    if not times or row.start is None or row.end is None or (row.score or 0) < _CONFIDENT:
        return None
    return max(min(min(times) - row.start, 0), max(max(times) - row.end, 0), key=abs)


def _ends_early(video: Video, rows: Sequence[Alignment]) -> str | None:
    """Return a message if the media ends before the last sentence with fixed times."""
    last = max((row.end or 0 for row in rows if row.fixed_times), default=0)
    if video.duration and last > video.duration + _TIMELINE_TOLERANCE:
        return f"The media ends at {video.duration:.1f} s, and the official segments at {last:.1f} s."
    return None
