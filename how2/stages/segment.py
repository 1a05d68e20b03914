"""The `segment` stage: turn subtitles or a transcript into sentences. A recipe's are taken as they are."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from how2.common.console import say_ids
from how2.common.errors import Flag, How2Error, Unusable
from how2.common.settings import Count, File, Option, Positive, Settings
from how2.processing.decisions.corrections import correct
from how2.processing.decisions.store import Decision, Decisions
from how2.processing.recognition.machine_text import Transcription, machine_sentences, with_machine_text
from how2.processing.sources.recipe import fixed_sentences, read_entry
from how2.processing.text.formats import TRANSCRIPT_SUFFIXES
from how2.processing.text.language import check_language
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.processing.text.transcripts import read_transcript
from how2.processing.translation.tracks import add_translations
from how2.records import Sentence, Video
from how2.runner.stage import Stage
from how2.stages.transcribe import TRANSCRIPTIONS, lacks_text, read_transcription

_Rows = tuple[Video, Transcription | None, list[Decision]]


# A class of its own, because the fingerprints in existing work folders hold exactly these fields.
class Limits(Settings, frozen=True):
    """Limits on a sentence's length."""

    max_words: Annotated[Count | None, Option("--max-words", "Split sentences with more words.")] = None
    max_seconds: Annotated[Positive | None, Option("--max-seconds", "Split longer sentences.", "SECONDS")] = (
        None
    )


class SegmentSettings(Limits, frozen=True):
    """How text is split, which sentences people have corrected, and which translations are kept."""

    corrections: Annotated[
        list[File], Option("--corrections", "A table of sentence ids and their right text.", adds=True)
    ] = []
    min_pair_confidence: Annotated[
        float, Meta(ge=0, le=1), Option("--min-pair-confidence", "Keep subtitles' translations this sure.")
    ] = 0.8


class Segment(Stage[SegmentSettings]):
    """Writes sentences.jsonl."""

    name = "segment"
    settings_type = SegmentSettings
    writes = "sentences"

    def check(self) -> None:
        if self.settings.corrections and self.context.config.fetch.subset:
            raise How2Error(
                "How2's official sentences stay as released, so --corrections cannot change them."
            )
        if self.settings.corrections and self.context.config.fetch.recipe:
            raise How2Error("A recipe's sentences stay as published, so --corrections cannot change them.")

    def read_lists(self) -> None:
        self._read_corrections().save()

    def prepare(self) -> None:
        super().prepare()
        if self.context.config.transcribe.enabled:
            self.context.require(TRANSCRIPTIONS)
        # The videos are known only now, if this is the first run.
        self._corrections = self._read_corrections()
        self._corrections.save()
        say_ids("Unknown", "corrected id", (each.entry.id for each in self._corrections.of(None)))

    def settings_used(self) -> Any:
        return self.language, Limits(max_words=self.settings.max_words, max_seconds=self.settings.max_seconds)

    def depends_on(self, video: Video) -> Any:
        files = self.context.files(video.subtitles), self.context.files(video.recipe)
        inputs: tuple[Any, ...] = (
            *files,
            *((each.list_id, each.entry) for each in self._corrections.of(video.id)),
        )
        if tracks := {code: self.context.files(path) for code, path in video.translations.items()}:
            inputs = *inputs, tracks, self.settings.min_pair_confidence
        if not self._is_transcribed(video):
            return inputs
        # Without a row, `transcribe` has set the video aside or has yet to do it.
        block = self.context.block(TRANSCRIPTIONS, video)
        return (*inputs, block.digest) if block else None

    def load(self, video: Video) -> _Rows:
        transcription = read_transcription(self.workdir, video) if self._is_transcribed(video) else None
        return video, transcription, self._corrections.of(video.id)

    def process(self, rows: _Rows, folder: Path) -> Iterable[Sentence | Flag]:
        video, transcription, corrections = rows
        subtitles = self.workdir.resolve(video.subtitles) if video.subtitles else None
        entry = read_entry(self.workdir, video)
        if entry.segments or entry.sentences:
            sentences, flag = fixed_sentences(video.id, entry, subtitles)
            if transcription:
                sentences = [with_machine_text(each, transcription, self.language) for each in sentences]
            return [*sentences, flag] if flag else sentences
        if subtitles:
            sentences = self._from_file(video, subtitles)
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
            raise Unusable("no_subtitles", detail)
        sentences, flags = correct(sentences, corrections) if corrections else (sentences, [])
        tracks = {code: self.workdir.resolve(path) for code, path in video.translations.items()}
        flags += add_translations(sentences, tracks, self.language, self.settings.min_pair_confidence)
        return [*sentences, *flags]

    def _is_transcribed(self, video: Video) -> bool:
        if not (self.context.config.transcribe.enabled and video.media):
            return False
        return lacks_text(video) or bool(video.recipe and self.context.block(TRANSCRIPTIONS, video))

    def _from_file(self, video: Video, path: Path) -> list[Sentence]:
        limits = self.settings.max_words, self.settings.max_seconds
        about: Any = {"video_id": video.id, "language": self.language, "duration": video.duration}
        if path.suffix.lower() in TRANSCRIPT_SUFFIXES:
            sentences = read_transcript(path, *limits, **about)
        else:
            sentences = split_sentences(read_subtitles(path, self.language).cues, *limits, **about)
        if not sentences:
            raise Unusable("empty_subtitles", f"{path} holds no spoken words.")
        check_language(" ".join(sentence.text or "" for sentence in sentences), self.language)
        return sentences

    def _read_corrections(self) -> Decisions:
        return Decisions(self.workdir, "corrections", self.settings.corrections)

    @cached_property
    def _corrections(self) -> Decisions:
        return self._read_corrections()
