"""The `text` stage: each sentence as the paper's models read it, in lower case and without punctuation."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.settings import Settings
from how2.processing.sources.recipe import lacks_all_text
from how2.processing.text.normalise import normalise
from how2.records import TextFeatures, Video
from how2.runner.stage import Rows, Stage


class Text(Stage[Settings]):
    """Writes a file of `<sentence id> <normalised text>` lines per video and language."""

    name = "text"
    reads = ("sentences",)
    writes = "text"
    output_folder = "features/text"
    nothing_to_do = "no video has text"

    def settings_used(self) -> Any:
        return self.language

    def depends_on(self, video: Video) -> Any:
        sentences = self.context.block("sentences", video)
        return sentences.digest if sentences and not lacks_all_text(video) else None

    def process(self, rows: Rows, folder: Path) -> Iterator[TextFeatures]:
        lines = defaultdict(list)
        for sentence in rows.sentences:
            for language, text in {self.language: sentence.text, **sentence.translations}.items():
                if text:
                    lines[language].append(f"{sentence.id} {normalise(text, language=language)}\n")
        for language, each in lines.items():
            (folder / f"{language}.txt").write_bytes("".join(each).encode())
        if paths := {language: self.path(rows.video.id, f"{language}.txt") for language in lines}:
            yield TextFeatures(video_id=rows.video.id, model="how2-normalised", normalised=paths)
