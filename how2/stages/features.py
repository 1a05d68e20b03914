"""The `features` stage: join the speech, visual and text features, which are made apart, in one manifest."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from how2.common.settings import Settings
from how2.records import Features
from how2.runner.plan import Plan
from how2.runner.stage import ALL_FIELDS, CorpusStage


class JoinFeatures(CorpusStage[Settings]):
    """Writes features.jsonl."""

    name = writes = "features"
    inputs = dict.fromkeys(["videos", "speech", "visual", "text"], ALL_FIELDS)
    shared_settings = ("visual.model", "visual.enabled")

    def run(self, folder: Path) -> Iterator[Features]:
        workdir, settings = self.workdir, self.context.config.visual
        for video_id in workdir.videos.blocks():
            speech, text = workdir.speech.first(video_id), workdir.text.first(video_id)
            visual = workdir.visual.first(video_id)
            # `--only` can leave vectors of the model that was set before.
            if visual and not (
                settings.enabled and (visual.model == settings.model or video_id not in self._outdated)
            ):
                visual = None
            if speech or visual or text:
                yield Features(video_id=video_id, speech=speech, visual=visual, text=text)

    @cached_property
    def _outdated(self) -> set[str]:
        """The videos whose vectors are out of date. Moving a model's folder outdates none."""
        stage: Any = self.context.writers["visual"]
        return Plan(stage, stage.ledger()).outdated
