"""Cues become full sentences. The official How2's sentences are rebuilt as they were released."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.errors import Unusable
from how2.processing.sources.official.dossier import read_dossier
from how2.processing.sources.official.english import official_sentences
from how2.records import Sentence, Video
from how2.runner.ledger import require_finished
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest


class Segment(Stage[Video]):
    name = command = "segment"

    @property
    def manifest(self) -> Manifest[Sentence]:
        return self.workdir.sentences

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.videos, "fetch")

    def settings(self) -> Any:
        return self.config.language, self.config.segment

    def inputs(self) -> Iterator[tuple[str, Any]]:
        digest = self.context.files
        for video in self.context.videos:
            subtitles = video.subtitles and digest(video.subtitles)
            yield video.id, (subtitles, digest(video.official))

    def task(self, video_id: str) -> Video:
        return self.video(video_id)

    def work(self, task: Video, folder: Path, threads: int) -> Output:
        subtitles = self.workdir.resolve(task.subtitles) if task.subtitles else None
        dossier = read_dossier(self.workdir, task)
        if dossier.segments:
            return official_sentences(task.id, dossier, subtitles)
        if subtitles:
            return self._from_cues(task.id, subtitles), None
        if task.official:
            # A copy can hold a summary, and nothing to cut into sentences.
            return [], None
        raise Unusable(
            "no_subtitles", f"No subtitle file lies beside {task.media}, and it has no text track."
        )

    def _from_cues(self, video_id: str, path: Path) -> list[Sentence]:
        from how2.processing.text.language import check_language
        from how2.processing.text.sentences import split_sentences
        from how2.processing.text.subtitles import read_subtitles

        limits = self.config.segment
        found = split_sentences(read_subtitles(path).cues, limits.max_words, limits.max_seconds)
        if not found:
            raise Unusable("empty_subtitles", f"{path} holds no spoken words.")
        check_language(" ".join(sentence.text for sentence in found), self.config.language)
        return [
            Sentence(
                id=f"{video_id}_{number}", video_id=video_id, text=each.text, start=each.start, end=each.end
            )
            for number, each in enumerate(found)
        ]
