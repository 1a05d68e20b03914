"""The `features` stage: join the speech, visual and text features, which are made apart, in one manifest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.settings import Settings
from how2.records import Features
from how2.runner.stage import CorpusStage
from how2.workdir.manifest import encode


class JoinFeatures(CorpusStage[Settings]):
    """Writes features.jsonl."""

    name = writes = "features"

    def depends_on(self) -> tuple[Any, ...]:
        workdir, visual = self.workdir, self.context.config.visual
        parts = workdir.videos, workdir.speech, workdir.visual, workdir.text
        return visual.model, visual.enabled, [manifest.digest() for manifest in parts]

    def run(self) -> None:
        self.manifest.write(encode([row]) for row in self._rows())

    def outputs(self) -> list[Path]:
        return [self.manifest.path]

    def _rows(self) -> Iterator[Features]:
        workdir, settings = self.workdir, self.context.config.visual
        for video_id in workdir.videos.blocks():
            speech, text = workdir.speech.first(video_id), workdir.text.first(video_id)
            visual = workdir.visual.first(video_id)
            # `--only` can leave vectors of the model that was set before.
            if visual and (visual.model != settings.model or not settings.enabled):
                visual = None
            if speech or visual or text:
                yield Features(video_id=video_id, speech=speech, visual=visual, text=text)
