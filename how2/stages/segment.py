"""The `segment` stage: turn cues into full sentences. A recipe's sentences are taken as it gives them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from how2.common.errors import Flag, Unusable
from how2.common.settings import Count, Option, Positive, Settings
from how2.processing.sources.recipe import fixed_sentences, read_entry
from how2.processing.text.language import check_language
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import Sentence, Video
from how2.runner.stage import Rows, Stage


class SegmentSettings(Settings, frozen=True):
    """Limits on a sentence's length."""

    max_words: Annotated[Count | None, Option("--max-words", "Split sentences with more words.")] = None
    max_seconds: Annotated[Positive | None, Option("--max-seconds", "Split longer sentences.", "SECONDS")] = (
        None
    )


class Segment(Stage[SegmentSettings]):
    """Writes sentences.jsonl."""

    name = "segment"
    settings_type = SegmentSettings
    writes = "sentences"

    def settings_used(self) -> Any:
        return self.language, self.settings

    def depends_on(self, video: Video) -> Any:
        return self.context.files(video.subtitles), self.context.files(video.recipe)

    def process(self, rows: Rows, folder: Path) -> Iterable[Sentence | Flag]:
        video = rows.video
        subtitles = self.workdir.resolve(video.subtitles) if video.subtitles else None
        entry = read_entry(self.workdir, video)
        if entry.segments:
            sentences, flag = fixed_sentences(video.id, entry, subtitles)
            return [*sentences, flag] if flag else sentences
        if subtitles:
            return self._from_cues(video, subtitles)
        if video.recipe:
            # A copy can hold a summary, and nothing to cut into sentences.
            return []
        raise Unusable(
            "no_subtitles", f"No subtitle file lies beside {video.media}, and it has no text track."
        )

    def _from_cues(self, video: Video, path: Path) -> list[Sentence]:
        cues, limits = read_subtitles(path).cues, self.settings
        sentences = split_sentences(cues, limits.max_words, limits.max_seconds, video_id=video.id)
        if not sentences:
            raise Unusable("empty_subtitles", f"{path} holds no spoken words.")
        check_language(" ".join(sentence.text or "" for sentence in sentences), self.language)
        return sentences
