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
from how2.records import TextFeatures, Video
from how2.runner.stage import Inputs, Stage
from how2.workdir.catalog import Catalog, join


class Text(Stage[Settings]):
    """Writes a file of `<sentence id> <normalised text>` lines per video and language."""

    name = "text"
    version = 2
    shared_settings = ("language",)
    inputs = {
        "sentences": ("id", "text", "translations", "fixed_times"),
        "alignments": ("id", "text", "written"),
    }
    needs = ("sentences",)
    writes = "text"
    results = "normalised text"
    output_folder = "features/text"
    nothing_to_do = "no video has text"

    def prepare(self) -> None:
        super().prepare()
        mend_translations(self.workdir)

    def applies(self, video: Video) -> bool:
        return super().applies(video) and not lacks_all_text(video)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        return {"post_edits": self._catalog.post_edits(video.id)}

    def process(self, inputs: Inputs, folder: Path) -> Iterator[TextFeatures]:
        video_id, lines = inputs.video.id, defaultdict(list)
        for entry in join(inputs.video, inputs.by_name, inputs["post_edits"], ()).sentences:
            for language, text in {self.language: entry.text, **entry.translations}.items():
                if text:
                    lines[language].append(f"{entry.sentence.id} {normalise(text, language=language)}\n")
        for language, each in lines.items():
            (folder / f"{language}.txt").write_bytes("".join(each).encode())
        if paths := {language: self.path(video_id, f"{language}.txt") for language in lines}:
            yield TextFeatures(video_id=video_id, model="how2-normalised", normalised=paths)

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.workdir)
