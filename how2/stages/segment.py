"""The `segment` stage: turn subtitles or a transcript into sentences. A recipe's are taken as they are."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, convert

from how2.common.console import counted, say_ids
from how2.common.errors import Flag, How2Error, Unusable
from how2.common.settings import Count, File, Model, Option, Positive, Settings
from how2.processing.decisions.corrections import correct, corrections_of
from how2.processing.decisions.store import Decisions
from how2.processing.recognition.machine_text import Transcription, machine_sentences, with_machine_text
from how2.processing.sources.recipe import read_entry
from how2.processing.text.formats import TABLE_ROWS, TRANSCRIPT_SUFFIXES
from how2.processing.text.language import check_language
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.processing.text.transcripts import read_transcript
from how2.processing.translation import fallback
from how2.processing.translation.encoder import DEFAULT_MODEL, NO_MODEL, is_supported
from how2.processing.translation.tracks import ALL, add_pairs, with_sure_translations
from how2.records import Sentence, Video
from how2.runner.plan import Plan
from how2.runner.stage import ALL_FIELDS, Cost, Inputs, Stage
from how2.stages.transcribe import TRANSCRIPTIONS, lacks_text
from how2.workdir.columns import Column

# The core seconds to pair an hour's sentences with one track by their meaning.
_PAIRING_SECONDS = 25
_VIDEOS_SHOWN = 5


class SegmentSettings(Settings, frozen=True):
    """How text is split, which sentences people have corrected, and which translations are kept."""

    max_words: Annotated[Count | None, Option("--max-words", "Split sentences with more words.")] = None
    max_seconds: Annotated[Positive | None, Option("--max-seconds", "Split longer sentences.", "SECONDS")] = (
        None
    )
    corrections: Annotated[
        list[File],
        Option(
            "--corrections",
            "A table of sentence ids and their right text.",
            adds=True,
            decisions="corrections",
        ),
    ] = []
    min_pair_confidence: Annotated[
        float, Meta(ge=0, le=1), Option("--min-pair-confidence", "Keep subtitles' translations this sure.")
    ] = 0.8
    pairing_model: Annotated[
        Model, Option("--pairing-model", "A folder with the model that pairs translations, or none.")
    ] = DEFAULT_MODEL


class Segment(Stage[SegmentSettings]):
    """Writes sentences.jsonl."""

    name = "segment"
    settings_type = SegmentSettings
    version = 4
    thresholds = ("min_pair_confidence",)
    judges_videos = False
    ignored_settings = ("corrections", "pairing_model")
    shared_settings = ("language",)
    inputs = {"videos": ("subtitles", "translations", "recipe", "duration"), TRANSCRIPTIONS: ALL_FIELDS}
    writes = results = "sentences"
    columns = (
        Column("id", str, "", "The sentence's id: its video's id and its number.", "sentence.id"),
        Column("video_id", str, "", "The id of its video.", "sentence.video_id"),
        Column("text", str, "", "Its label: the text as the aligner heard it."),
        Column("origin", str, "", "Where the text came from, such as subtitles, transcript or machine."),
        Column(
            "confidence",
            float,
            "0 to 1",
            "The recogniser's confidence in machine text.",
            "sentence.confidence",
        ),
        Column("speaker", str, "", "Who says it: a name from the text, or else the id of a diarized voice."),
    )

    def table_columns(self) -> list[Column]:
        codes = {*self.context.config.fetch.translation_codes}
        if ALL in codes:
            codes = {code for video in self.context.videos for code in video.translations}
        meaning = "The probability that its translation from subtitles is the whole one and no more."
        return [
            *self.columns,
            *(
                Column(f"pair_confidence_{code}", float, "0 to 1", meaning, f"pair_confidences.{code}")
                for code in sorted(codes)
            ),
        ]

    def check(self) -> None:
        if self.settings.corrections and self.context.config.fetch.rebuilds:
            raise How2Error("The sentences of How2 and other recipes stay as published: drop --corrections.")

    def prepare(self) -> None:
        super().prepare()
        if self.context.config.transcribe.enabled:
            self.context.require(TRANSCRIPTIONS)
        # The videos are known only now, if this is the first run.
        self._corrections = self._read_corrections()
        self._corrections.save()
        say_ids("Unknown", "corrected id", (each.entry.id for each in self._corrections.of(None)))
        if self.settings.pairing_model != NO_MODEL:
            self._prepare_pairing_model()

    def applies(self, video: Video) -> bool:
        # Without a row, `transcribe` has set the video aside or has yet to do it.
        is_transcribed = self.context.config.transcribe.enabled and video.media and lacks_text(video)
        return not is_transcribed or self.context.has_rows(TRANSCRIPTIONS, video)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        suffix = Path(video.subtitles or "").suffix.lower()
        model = self._pairing_model() if self._can_pair_by_meaning(video) else DEFAULT_MODEL
        return {
            "corrections": corrections_of(self._corrections, video.id),
            "is_transcript": suffix in TRANSCRIPT_SUFFIXES,
            # MicroDVD counts frames.
            "frame_rate": video.frame_rate if suffix == ".sub" else None,
            "passed_over": [] if self.context.config.transcribe.enabled else video.passed_over,
            # Nothing stands for the default.
            "pairing_model": model != DEFAULT_MODEL and self.context.files.of_model(model),
        }

    def cost(self, video: Video) -> Cost:
        is_paired = self._can_pair_by_meaning(video) and self.settings.pairing_model != NO_MODEL
        return Cost(_PAIRING_SECONDS * len(video.translations)) if is_paired else Cost()

    def summary(self) -> Iterator[str]:
        if self._pairing_model() == NO_MODEL and any(map(self._can_pair_by_meaning, self.context.videos)):
            yield fallback.ADVICE
        # Without `--transcribe`, the reason `no_subtitles` names these files.
        if self.context.config.transcribe.enabled and (
            videos := [video for video in self.context.videos if video.passed_over and lacks_text(video)]
        ):
            yield f"Transcribed, as no file of the same name was usable: {counted(len(videos), 'video')}."
            yield from (f"  {video.id}: {' '.join(video.passed_over)}" for video in videos[:_VIDEOS_SHOWN])
            if len(videos) > _VIDEOS_SHOWN:
                yield "  videos.jsonl has the others, under `passed_over`."

    def judge(self, inputs: Inputs, rows: Sequence[Sentence | Flag]) -> Iterator[Sentence | Flag]:
        least = self.settings.min_pair_confidence
        return (row if isinstance(row, Flag) else with_sure_translations(row, least) for row in rows)

    def process(self, inputs: Inputs, folder: Path) -> Iterable[Sentence | Flag]:
        video, corrections = inputs.video, inputs["corrections"]
        transcription = convert(next(iter(inputs[TRANSCRIPTIONS]), None), Transcription | None)
        subtitles = self.workdir.resolve(video.subtitles) if video.subtitles else None
        entry = read_entry(self.workdir, video)
        if entry.sentences:
            sentences = list(map(entry.in_media, entry.sentences))
            if transcription:
                sentences = [with_machine_text(each, transcription, self.language) for each in sentences]
            return [*sentences, *entry.text_flags()]
        if subtitles:
            sentences = self._from_file(video, subtitles, inputs["frame_rate"])
        elif transcription:
            limits = self.settings.max_words, self.settings.max_seconds
            sentences = machine_sentences(
                transcription.passages, *limits, video_id=video.id, language=self.language
            )
        elif video.recipe:
            # A copy can hold a summary, and nothing to cut into sentences.
            return []
        else:
            detail = f"No subtitles or transcript lie beside {video.media}, and it has no text track."
            raise Unusable("no_subtitles", " Passed over: ".join([detail, *inputs["passed_over"]]))
        sentences, flags = correct(sentences, corrections) if corrections else (sentences, [])
        tracks = {code: self.workdir.resolve(path) for code, path in video.translations.items()}
        flags += add_pairs(sentences, tracks, self.language, self._pairing_model())
        return [*sentences, *flags]

    def _from_file(self, video: Video, path: Path, frame_rate: float | None) -> list[Sentence]:
        limits = self.settings.max_words, self.settings.max_seconds
        about: Any = {"video_id": video.id, "language": self.language, "duration": video.duration}
        if path.suffix.lower() in TRANSCRIPT_SUFFIXES:
            sentences = read_transcript(path, *limits, **about, frame_rate=frame_rate)
        else:
            sentences = split_sentences(read_subtitles(path, self.language).cues, *limits, **about)
        if not sentences:
            raise Unusable("empty_subtitles", f"{path} holds no spoken words.")
        for sentence in sentences:
            if path.name == TABLE_ROWS and sentence.speaker_origin:
                sentence.speaker_origin = "table"
        check_language(" ".join(sentence.text or "" for sentence in sentences), self.language)
        return sentences

    def _can_pair_by_meaning(self, video: Video) -> bool:
        return not video.recipe and any(is_supported(self.language, code) for code in video.translations)

    def _pairing_model(self) -> str:
        """Return the model that is in use, which is none while the default one cannot be had."""
        model = self.settings.pairing_model
        return NO_MODEL if model == DEFAULT_MODEL and fallback.lacks_model(self.workdir) else model

    def _prepare_pairing_model(self) -> None:
        """Download the model if a track is waiting for it. Here that shows its progress."""
        if videos := {video.id for video in self.context.videos if self._can_pair_by_meaning(video)}:
            ledger = self.ledger()
            if self._pairing_model() == NO_MODEL or videos & Plan(self, ledger).outdated:
                versions = {ledger.entries[each].version for each in videos & ledger.entries.keys()}
                fallback.fetch_or_do_without(
                    self.workdir, self.settings.pairing_model, self.version in versions
                )

    def _read_corrections(self) -> Decisions:
        return Decisions(self.workdir, "corrections", self.settings.corrections)

    @cached_property
    def _corrections(self) -> Decisions:
        return self._read_corrections()
