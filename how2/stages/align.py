"""The `align` stage: give every word its times, and every sentence a score that decides if it is kept."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from how2.common.errors import Flag, Unusable
from how2.common.settings import Device, File, Model, NotNegative, Option, Settings
from how2.processing.alignment import aligners
from how2.processing.alignment.result import AlignerOptions
from how2.processing.recognition import machine_text
from how2.records import Alignment, Sentence, Video
from how2.runner.stage import Rows, Stage
from how2.stages.transcribe import lacks_text

_DEFAULTS = AlignerOptions()
_CONFIDENT = 0.5
_DOUBTFUL = "doubtful_text"
# In seconds. How2's edges are loose by a few tenths, and a video that was edited again is off by more.
_TIMELINE_TOLERANCE = 1.0

if TYPE_CHECKING:
    _AlignerName = str
else:
    _AlignerName = Literal[*aligners.ALIGNERS]

# A worker keeps its aligner from one video to the next.
_load_aligner = cache(aligners.load_aligner)


class AlignSettings(Settings, frozen=True):
    """The aligner, and the score that a sentence needs."""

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
    padding: NotNegative = _DEFAULTS.padding
    device: Device = "auto"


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
        # The ledgers of existing work folders hold the score alone.
        is_default = machine == (machine_text.MIN_SCORE, machine_text.MIN_CONFIDENCE)
        return settings.min_score if is_default else (settings.min_score, *machine)

    def check(self) -> None:
        aligners.check(self._aligner_options())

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
        return sentences.digest if is_machine else sentences.content_hash, self.context.sound(video)

    def process(self, rows: Rows, folder: Path) -> Iterable[Alignment]:
        from how2.processing.media.audio import stream_audio

        found = {sentence.id: _unaligned(sentence) for sentence in rows.sentences}
        if spoken := [sentence for sentence in rows.sentences if sentence.text]:
            # The gmm aligner's model hears nothing above 6.8 kHz.
            media = self.workdir.resolve(str(rows.video.media))
            audio = stream_audio(media, rough=not self._is_neural, track=rows.video.audio_track)
            aligned = _load_aligner(self._aligner_options()).align(audio, spoken)
            for sentence, result in zip(spoken, aligned.sentences, strict=True):
                row = found[sentence.id]
                row.words, row.score, row.reason = result.words, result.score, result.reason
                row.video_score, row.cue_offset, row.cue_drift = aligned.score, aligned.offset, aligned.drift
                if not sentence.fixed_times:
                    row.start, row.end = result.start, result.end
        return found.values()

    def apply_threshold(self, video: Video, rows: Sequence[Alignment]) -> Iterator[Alignment | Unusable]:
        threshold = self.settings.min_score
        sentences = self.workdir.sentences.of(video.id) if lacks_text(video) else []
        # Whisper's doubt about its own words says nothing of a person's correction.
        confidences = {
            each.id: 1.0 if each.written else each.confidence
            for each in sentences
            if each.confidence is not None
        }
        rows = [_with_verdict(row, self.settings, confidences.get(row.id)) for row in rows]
        yield from rows
        if confidences and not any(row.keep for row in rows):
            yield Unusable(_DOUBTFUL, "Whisper is unsure of every sentence, or the aligner does not hear it.")
        elif not any(row.keep for row in rows):
            best = f"the best scores {max(row.score or 0 for row in rows):.2f}, and {threshold} is needed"
            yield Unusable("not_aligned", f"No sentence was found in the audio: {best}.")
        elif problem := _timeline_mismatch(rows) or _ends_early(video, rows):
            yield Flag("timeline_mismatch", problem)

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


def _unaligned(sentence: Sentence) -> Alignment:
    start, end = (sentence.start, sentence.end) if sentence.fixed_times else (None, None)
    return Alignment(
        id=sentence.id,
        video_id=sentence.video_id,
        text=sentence.text,
        start=start,
        end=end,
        score=None,
        keep=True,
        fixed_times=sentence.fixed_times,
    )


def _with_verdict(row: Alignment, settings: AlignSettings, confidence: float | None) -> Alignment:
    """Return the row with its `keep` and `reason`. A sentence with fixed times is always kept.

    `confidence` is Whisper's in a sentence that it wrote, and None for any other.
    """
    if row.fixed_times:
        return replace(row, keep=True, reason=None)
    if row.reason not in (None, "low_score", _DOUBTFUL):
        return replace(row, keep=False)
    if confidence is not None:
        keep = (row.score or 0) >= settings.min_machine_score and confidence >= settings.min_confidence
        return replace(row, keep=keep, reason=None if keep else _DOUBTFUL)
    keep = (row.score or 0) >= settings.min_score
    return replace(row, keep=keep, reason=None if keep else "low_score")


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
