"""Each sentence as the paper's models read it: lower case, without punctuation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.records import Sentence, TextFeatures
from how2.runner.ledger import require_finished
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest

MODEL = "how2-normalised"


class Text(Stage[list[Sentence]]):
    name = "text"
    command = "extract-features"
    files = "features/text"
    nothing_to_do = "no video has text"

    @property
    def manifest(self) -> Manifest[TextFeatures]:
        return self.workdir.text

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.sentences, "segment")

    def settings(self) -> Any:
        return self.config.language

    def inputs(self) -> Iterator[tuple[str, Any]]:
        sentences = self.workdir.sentences.blocks()
        for video in self.context.videos:
            if video.id in sentences and (
                video.subtitles or video.origins.keys() & {"english", "portuguese"}
            ):
                yield video.id, sentences[video.id].digest

    def task(self, video_id: str) -> list[Sentence]:
        return self.workdir.sentences.of(video_id)

    def work(self, task: list[Sentence], folder: Path, threads: int) -> Output:
        from how2.processing.text.normalise import normalise

        lines: dict[str, list[str]] = {}
        for sentence in task:
            for language, text in {self.config.language: sentence.text, **sentence.translations}.items():
                if text:
                    lines.setdefault(language, []).append(f"{sentence.id} {normalise(text)}\n")
        for language, each in lines.items():
            (folder / f"{language}.txt").write_text("".join(each), "utf-8")
        video_id = task[0].video_id
        paths = {language: self.path(video_id, f"{language}.txt") for language in lines}
        return [TextFeatures(video_id=video_id, model=MODEL, normalised=paths)] if paths else [], None
