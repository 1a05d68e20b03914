"""The `text` stage: each sentence as the paper's models read it, in lower case and without punctuation."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from how2.common.settings import Settings
from how2.processing.sources.recipe import lacks_all_text
from how2.processing.text.normalise import normalise
from how2.processing.translation.review import mend_translations
from how2.records import Alignment, Sentence, TextFeatures, Video
from how2.runner.stage import Stage
from how2.workdir.catalog import Catalog, all_translations, current_alignment

# A video's id, its sentences, their alignments by id, and its post-edits by source text and language.
_Rows = tuple[str, list[Sentence], dict[str, Alignment], dict[str, dict[str, str]]]


class Text(Stage[Settings]):
    """Writes a file of `<sentence id> <normalised text>` lines per video and language."""

    name = "text"
    reads = ("sentences",)
    writes = "text"
    output_folder = "features/text"
    nothing_to_do = "no video has text"

    def prepare(self) -> None:
        super().prepare()
        mend_translations(self.workdir)

    def settings_used(self) -> Any:
        return self.language

    def depends_on(self, video: Video) -> Any:
        sentences = self.context.block("sentences", video)
        if not sentences or lacks_all_text(video):
            return None
        more = list(filter(None, [self._catalog.post_edits(video.id), self._changed_labels(video)]))
        return (sentences.digest, *more) if more else sentences.digest

    def load(self, video: Video) -> _Rows:
        alignments = self.workdir.alignments.of(video.id) if self._changed_labels(video) else []
        by_id = {row.id: row for row in alignments}
        return video.id, self.workdir.sentences.of(video.id), by_id, self._catalog.post_edits(video.id)

    def process(self, rows: _Rows, folder: Path) -> Iterator[TextFeatures]:
        (video_id, sentences, alignments, post_edits), lines = rows, defaultdict(list)
        for sentence in sentences:
            label = (current_alignment(sentence, alignments.get(sentence.id)) or sentence).text
            for language, text in {
                self.language: label,
                **all_translations(sentence, label, post_edits),
            }.items():
                if text:
                    lines[language].append(f"{sentence.id} {normalise(text, language=language)}\n")
        for language, each in lines.items():
            (folder / f"{language}.txt").write_bytes("".join(each).encode())
        if paths := {language: self.path(video_id, f"{language}.txt") for language in lines}:
            yield TextFeatures(video_id=video_id, model="how2-normalised", normalised=paths)

    def _changed_labels(self, video: Video) -> tuple[str, str] | None:
        """Return the hashes that a video's labels depend on, if the aligner has changed any."""
        block = self.context.block("alignments", video)
        return (block.content_hash, block.optional_hash) if block and block.optional_hash else None

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.workdir)
