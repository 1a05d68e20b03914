"""The `visual` stage: one vector per 16 frames, pooled per video and per sentence."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, convert
from msgspec.structs import replace

from how2.common.errors import How2Error
from how2.common.neural import check_model
from how2.common.settings import Device, File, Model, Option, Settings
from how2.processing.features.pooling import pool_spans
from how2.processing.features.visual import RESNEXT, VisualOptions, blocked, load_extractor
from how2.processing.sources.recipe import ACTION_WINDOW_SECONDS, fixed_sentences, read_entry
from how2.records import Video, VisualFeatures
from how2.runner.stage import Cost, Rows, Stage
from how2.stages.cut import kept_spans, share_of_720p

# A worker keeps its model from one video to the next.
_load_extractor = cache(load_extractor)
# For an hour at 30 frames a second: ResNet-50 on a frame of each window, and decoding 720p.
_MODEL, _DECODING_SECONDS = Cost(500, 55), 70


class VisualSettings(Settings, frozen=True):
    """The visual model, and how it is run."""

    enabled: Annotated[bool, Option("--visual/--no-visual", "Make visual features.")] = True
    model: Annotated[Model, Option("--visual-model", "An image model.")] = VisualOptions().model
    weights: Annotated[
        File | None, Option("--visual-weights", "The checkpoint of the paper's ResNeXt-101.")
    ] = None
    frames_per_window: Annotated[int, Meta(ge=1, le=16)] = 1
    precision: Annotated[Literal["auto", "fp32", "bf16"], Option("--precision", "Of the visual model.")] = (
        "auto"
    )
    device: Device = "auto"


class Visual(Stage[VisualSettings]):
    """Writes NumPy arrays per video. Vectors that a copy holds are used where they lie."""

    name = "visual"
    settings_type = VisualSettings
    reads = ("alignments",)
    writes = "visual"
    output_folder = "features/visual"
    nothing_to_do = "no video has a picture or a copy's features"

    @property
    def device(self) -> str | None:
        return self.settings.device

    def check(self) -> None:
        model = self.settings.model
        is_new = "visual" in self.options.changed and self.settings.enabled
        if is_new and not blocked(self._model_options()) and model not in (RESNEXT, VisualOptions().model):
            check_model(model)

    def prepare(self) -> None:
        self.context.require("sentences")
        if not self.settings.enabled:
            self.nothing_to_do = "it is turned off, and --visual turns it on"
        elif any(video.has_picture and not self._imports(video) for video in self.context.videos):
            self.context.require("alignments")

    def settings_used(self) -> Any:
        # They concern only the videos whose vectors are computed.
        return None

    def depends_on(self, video: Video) -> Any:
        if not self.settings.enabled:
            return None
        if self._imports(video):
            return self.context.files(video.recipe)
        if video.has_picture and (alignments := self.context.block("alignments", video)):
            return self._model, self.context.files(video.media), alignments.content_hash
        return None

    def cost(self, video: Video) -> Cost:
        if not (self.settings.enabled and video.has_picture) or self._imports(video) or self._no_model:
            return Cost()
        rate = (video.frame_rate or 30) / 30
        # The ResNeXt takes about as long for a window as ResNet-50 does for three frames.
        frames = 3 if self.settings.model == RESNEXT else self.settings.frames_per_window
        seconds = _MODEL.core_seconds * frames * rate + _DECODING_SECONDS * share_of_720p(video)
        return Cost(seconds, _MODEL.megabytes * rate)

    def blocked_reason(self, video: Video) -> str | None:
        return None if self._imports(video) else self._no_model

    def process(self, rows: Rows, folder: Path) -> Iterator[VisualFeatures]:
        video = rows.video
        if self._imports(video):
            entry = read_entry(self.workdir, video)
            sentences, _ = fixed_sentences(video.id, entry, None)
            windows, spans = (
                str(entry.action_features),
                {
                    each.id: (each.start, each.end)
                    for each in sentences
                    if each.start is not None and each.end is not None
                },
            )
            vectors = np.load(self.workdir.resolve(windows))
            times = (np.arange(len(vectors))[:, None] + [0, 1]) * ACTION_WINDOW_SECONDS + entry.shift
        else:
            windows, spans = self.path(video.id, "windows.npy"), kept_spans(rows.alignments)
            extractor = _load_extractor(self._model_options(), self.threads)
            vectors, times = extractor.extract(self.workdir.resolve(str(video.media)))
            np.save(folder / "windows.npy", vectors)
        np.save(folder / "times.npy", times)
        np.save(folder / "pooled.npy", vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
        if spans:
            np.save(folder / "sentences.npy", pool_spans(vectors, times, list(spans.values())))
        yield VisualFeatures(
            video_id=video.id,
            model=self.settings.model,
            windows=windows,
            times=self.path(video.id, "times.npy"),
            pooled=self.path(video.id, "pooled.npy"),
            sentences=self.path(video.id, "sentences.npy") if spans else None,
            spans=spans,
            imported=self._imports(video),
        )

    def _imports(self, video: Video) -> bool:
        # A copy's features are the ResNeXt's, and one corpus never mixes models.
        return "visual" in video.origins and self.settings.model == RESNEXT

    def _model_options(self) -> VisualOptions:
        options = convert(self.settings, VisualOptions, from_attributes=True)
        return replace(options, weights=options.weights and self.workdir.address(options.weights))

    @cached_property
    def _model(self) -> Any:
        settings, files = self.settings, self.context.files
        return (
            files.of_model(settings.model),
            files(settings.weights),
            settings.frames_per_window,
            settings.precision,
        )

    @cached_property
    def _no_model(self) -> str | None:
        # A model that has been moved since it was set must not stop `status` or the other stages.
        try:
            return blocked(self._model_options())
        except How2Error as error:
            return str(error)
