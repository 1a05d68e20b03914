"""One vector per 16 frames, pooled per video and per sentence. A copy's features are used as they are."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import convert
from msgspec.structs import replace

from how2.config import RESNEXT
from how2.processing.features.visual import VisualOptions
from how2.processing.sources.official.dossier import read_dossier
from how2.records import Video, VisualFeatures
from how2.runner.ledger import require_finished
from how2.runner.stage import Context, Output, Stage
from how2.stages.cut import Spans, kept_spans
from how2.workdir.manifest import Manifest

if TYPE_CHECKING:
    from how2.processing.features.visual import Extractor

# The release gives no times. Its files hold one vector per 16 frames at 30 frames a second.
_OFFICIAL_WINDOW_SECONDS = 16 / 30


class Visual(Stage[tuple[Video, Spans]]):
    name = "visual"
    command = "extract-features"
    files = "features/visual"
    nothing_to_do = "no video has a picture or a copy's features"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if not self.config.visual.enabled:
            self.nothing_to_do = "it is turned off, and --visual turns it on"

    @property
    def manifest(self) -> Manifest[VisualFeatures]:
        return self.workdir.visual

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.sentences, "segment")
        computes = any(video.has_picture and not self._imports(video) for video in self.context.videos)
        if computes and self.config.visual.enabled:
            require_finished(self.workdir, self.workdir.alignments, "align")

    def inputs(self) -> Iterator[tuple[str, Any]]:
        config, digest = self.config.visual, self.context.files
        if not config.enabled:
            return
        model = (
            self.context.model(config.model),
            digest(config.weights),
            config.frames_per_window,
            config.precision,
        )
        aligned = self.context.aligned()
        for video in self.context.videos:
            if self._imports(video):
                yield video.id, digest(video.official)
            elif video.has_picture and video.id in aligned:
                yield video.id, (model, digest(video.media), aligned[video.id])

    def device(self) -> str | None:
        return self.config.visual.device

    def obstacle(self, video_id: str) -> str | None:
        return self._no_model if not self._imports(self.video(video_id)) else None

    def task(self, video_id: str) -> tuple[Video, Spans]:
        return self.video(video_id), kept_spans(self.workdir.alignments.of(video_id))

    def work(self, task: tuple[Video, Spans], folder: Path, threads: int) -> Output:
        import numpy as np

        from how2.processing.features.pooling import pool_spans

        video, spans = task
        imported = self._imports(video)
        if imported:
            dossier = read_dossier(self.workdir, video)
            windows, spans = str(dossier.action_features), {each.id: each.span for each in dossier.segments}
            vectors = np.load(self.workdir.resolve(windows))
            times = (np.arange(len(vectors))[:, None] + [0, 1]) * _OFFICIAL_WINDOW_SECONDS
        else:
            vectors, times = _extractor(self._settings(), threads).extract(
                self.workdir.resolve(str(video.media))
            )
            windows = self.path(video.id, "windows.npy")
            np.save(folder / "windows.npy", vectors)
        np.save(folder / "times.npy", times)
        np.save(folder / "pooled.npy", vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
        if spans:
            np.save(folder / "sentences.npy", pool_spans(vectors, times, list(spans.values())))
        row = VisualFeatures(
            video_id=video.id,
            model=self.config.visual.model,
            windows=windows,
            times=self.path(video.id, "times.npy"),
            pooled=self.path(video.id, "pooled.npy"),
            sentences=self.path(video.id, "sentences.npy") if spans else None,
            spans=spans,
            imported=imported,
        )
        return [row], None

    def _imports(self, video: Video) -> bool:
        # A copy's features are the ResNeXt's, and one corpus never mixes models.
        return "visual" in video.origins and self.config.visual.model == RESNEXT

    def _settings(self) -> VisualOptions:
        config = self.config.visual
        return replace(
            convert(config, VisualOptions, from_attributes=True),
            weights=config.weights and self.workdir.address(config.weights),
        )

    @cached_property
    def _no_model(self) -> str | None:
        from how2.processing.features.visual import blocked

        return blocked(self._settings())


@cache
def _extractor(config: VisualOptions, threads: int) -> "Extractor":
    from how2.processing.features.visual import load_extractor

    return load_extractor(config, threads)
