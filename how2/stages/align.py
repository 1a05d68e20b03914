"""The `align` stage: give every word its times, and every sentence a score that decides if it is kept."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from how2.common.console import counted, listed
from how2.common.errors import Flag, How2Error, Unusable
from how2.common.settings import Device, File, Model, NotNegative, Option, Positive, Settings
from how2.processing.alignment import aligners
from how2.processing.alignment.labels import label_sentences
from how2.processing.alignment.phones import PhoneSet, in_phone_set
from how2.processing.alignment.result import AlignerOptions
from how2.processing.decisions.corrections import rejected_after_correction
from how2.processing.recognition import machine_text
from how2.processing.sources.recipe import has_alignments, read_entry
from how2.processing.text.language import base_language
from how2.records import Alignment, Sentence, Video
from how2.runner.stage import Context, Cost, Inputs, Stage
from how2.workdir.columns import Column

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
    refine_edges: Annotated[
        bool,
        Option("--refine-edges/--no-refine-edges", "Use gmm's edge network, which bars commercial use."),
    ] = True
    phone_set: Annotated[
        PhoneSet, Option("--phone-set", "How English phones are written. Only gmm gives phones.")
    ] = "arpabet"
    min_score: Annotated[
        float, Meta(ge=0, le=1), Option("--min-score", "Keep sentences that score at least this.", "SCORE")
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
    ] = 5.0
    min_duration: Annotated[
        NotNegative | None, Option("--min-duration", "Reject shorter clips.", "SECONDS")
    ] = None
    max_duration: Annotated[Positive | None, Option("--max-duration", "Reject longer clips.", "SECONDS")] = (
        None
    )
    keep_incomplete: Annotated[
        bool,
        Option("--keep-incomplete/--drop-incomplete", "Keep sentences that hide a word, as [ __ ] does."),
    ] = False
    # The seconds added to each end of a sentence.
    padding: NotNegative = _DEFAULTS.padding
    # Where the ctc aligner runs: auto, cpu, cuda or cuda:N.
    device: Device = "auto"


class _Verdict(Struct):
    keep: bool
    reason: str | None = None
    written: str | None = None


class Align(Stage[AlignSettings]):
    """Writes alignments.jsonl, with a row for every sentence of a video that has sound."""

    name = "align"
    settings_type = AlignSettings
    version = 3
    thresholds = (
        *("min_score", "min_machine_score", "min_confidence", "keep_incomplete"),
        *("max_unheard", "max_untranscribed", "max_pause", "min_duration", "max_duration"),
        "phone_set",
    )
    shared_settings = ("language",)
    inputs = {
        "videos": ("media", "audio_track", "other_tracks", "time_shift"),
        "sentences": (
            *("id", "text", "start", "end", "fixed_times", "speaker", "incomplete", "confidence"),
            "speaker_origin",
        ),
    }
    needs = ("sentences",)
    writes = results = "alignments"
    nothing_to_do = "no video has both sound and sentences"
    columns = (
        Column("start", float, "s", "Where the clip starts in its video."),
        Column("end", float, "s", "Where the clip ends in its video."),
        Column("duration", float, "s", "The clip's length."),
        Column(
            "score", float, "0 to 1", "The aligner's confidence that the text is spoken.", "alignment.score"
        ),
        Column("unheard", int, "words", "The written words that are not heard."),
        Column(
            "untranscribed", float, "s", "Speech in the clip that has no text.", "alignment.untranscribed"
        ),
        Column(
            "longest_pause", float, "s", "The longest pause between its words.", "alignment.longest_pause"
        ),
    )

    def __init__(self, context: Context, command: str, settings: AlignSettings) -> None:
        super().__init__(context, command, settings)
        # Every variety of English has the same dictionary.
        self.language = "en" if base_language(self.language) == "en" else self.language
        self.device = settings.device if self._is_neural else None

    def check(self) -> None:
        aligners.check(self._aligner_options())
        if (self.settings.min_duration or 0) > (self.settings.max_duration or math.inf):
            raise How2Error("--min-duration is above --max-duration, so no sentence could be kept.")

    def applies(self, video: Video) -> bool:
        return bool(video.media) and super().applies(video)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        return {"recipe": has_alignments(video) and self.context.files(video.recipe)}

    def summary(self) -> Iterator[str]:
        verdicts = Counter(
            (row.keep, row.reason, row.written is not None) for row in self.manifest.skim(_Verdict)
        )
        if changed := verdicts[True, None, True]:
            yield f"Labels that differ from your text, which `written` holds: {counted(changed, 'sentence')}."
        if rejected := Counter(reason for keep, reason, _ in verdicts.elements() if not keep):
            yield f"Rejected by the aligner: {counted(rejected.total(), 'sentence')} ({listed(rejected)})."
            yield from rejected_after_correction(self.workdir).splitlines()

    def cost(self, video: Video) -> Cost:
        return Cost() if has_alignments(video) else Cost(1000 if self._is_neural else 25, 0.5)

    def process(self, inputs: Inputs, folder: Path) -> Iterable[Alignment]:
        from how2.processing.alignment.channels import label_by_channel
        from how2.processing.audio_matching.sound_tracks import track_with_speech, track_with_text
        from how2.processing.media.audio import stream_audio

        video, sentences = inputs.video, inputs["sentences"]
        if has_alignments(video):
            entry = read_entry(self.workdir, video)
            return map(entry.in_media, entry.alignments)
        media, load = self.workdir.resolve(str(video.media)), partial(_load_aligner, self._aligner_options())
        # The gmm aligner's model hears nothing above 6.8 kHz.
        audio = partial(stream_audio, media, rough=not self._is_neural)
        if any(each.confidence is not None for each in sentences):
            # Machine text belongs to the track that `transcribe` took.
            track = track_with_speech(video, media)
        else:
            track = track_with_text(video, lambda each: load().align(audio(track=each), sentences).score)

        def label(some: Sequence[Sentence], channel: int | None) -> list[Alignment]:
            return label_sentences(load, audio(track=track, channel=channel), some)

        rows = label_by_channel(label, sentences, media, track)
        return rows if track == video.audio_track else [replace(row, audio_track=track) for row in rows]

    def judge(self, inputs: Inputs, rows: Sequence[Alignment]) -> Iterator[Alignment | Unusable]:
        video, settings = inputs.video, self.settings
        sentences = {each.id: each for each in inputs["sentences"]}
        if base_language(self.language) == "en":
            rows = [replace(row, words=in_phone_set(row.words, settings.phone_set)) for row in rows]
        reasons = [_rejection(row, sentences.get(row.id), settings) for row in rows]
        yield from (replace(row, keep=not why, reason=why) for row, why in zip(rows, reasons, strict=True))
        if all(reasons) and (filtered := set(reasons) - {*_NOT_TIMED, _DOUBTFUL, "low_score"}):
            yield Unusable(
                "filtered_out",
                f"No sentence passes the filters: {', '.join(sorted(map(str, filtered)))}.",
            )
        elif all(reasons) and any(each.confidence is not None for each in sentences.values()):
            yield Unusable(_DOUBTFUL, "Every sentence has a low confidence, or the aligner does not hear it.")
        elif all(reasons):
            best = f"the best scores {max(row.score or 0 for row in rows):.2f}"
            detail = f"No sentence was found in the audio: {best}, and {settings.min_score} is needed."
            yield Unusable("not_aligned", detail)
        elif video.time_shift is not None and (absent := sum(row.start is None for row in rows)):
            detail = (
                f"{absent} of {len(rows)} sentences are cut, muted or replaced in the copy, and get no clip."
            )
            yield Flag("sentences_cut_out", detail)
        elif not has_alignments(video) and (problem := _timeline_mismatch(rows) or _ends_early(video, rows)):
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
            refine_edges=settings.refine_edges,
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
