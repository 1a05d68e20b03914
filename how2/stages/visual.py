"""The `visual` stage: a vector per window of frames, pooled per video and per sentence, and the shot cuts.

The model's pass over the frames depends on the media and the model alone. When only the sentences change, its
files are taken from the earlier result, and pooled again.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from how2.common.errors import How2Error, missing_extra
from how2.common.files import digest, link_or_copy
from how2.common.hub import check_model, check_model_folder
from how2.common.settings import Device, LargeFile, Model, Option, Settings, Values
from how2.processing.features.pooling import cosine, count_cuts, pool_spans
from how2.processing.features.visual import (
    RESNET,
    RESNEXT,
    WINDOW_FRAMES,
    XCLIP,
    Encoder,
    Floats,
    VideoVectors,
    extract,
    find_cuts,
)
from how2.processing.features.visual_models import open_encoder
from how2.processing.sources.recipe import ACTION_WINDOW_SECONDS, read_entry
from how2.records import Video, VisualFeatures
from how2.runner.executors import visible_gpus
from how2.runner.stage import Context, Cost, Inputs, Stage
from how2.stages.cut import SPAN_FIELDS, kept_spans, share_of_720p
from how2.workdir.columns import Column
from how2.workdir.manifest import DamagedManifest

# ResNet-50 on a frame of each window, for an hour at 30 frames a second.
_RESNET_COST = Cost(400, 55)
# The core seconds to decode such an hour of 720p.
_DECODING_SECONDS = 100
_XCLIP_COST = Cost(450, 2)
# The files of the model's pass, in the order of `VideoVectors`.
_PASS_FILES = ("windows.npy", "times.npy", "cuts.npy")
_NO_WEIGHTS = (
    f"The visual model {RESNEXT} needs its authors' weights. Download resnext-101-kinetics.pth from the "
    "folder linked at https://github.com/kenshohara/video-classification-3d-cnn-pytorch, then run again "
    "with `--visual-weights FILE`."
)


class VisualSettings(Settings, frozen=True):
    """The visual model, and how it is run."""

    enabled: Annotated[bool, Option("--visual/--no-visual", "Make visual features.")] = True
    # With `--subset` or `--visual-weights`, the default is resnext101-kinetics.
    model: Annotated[Model, Option("--visual-model", "An image or video model.")] = RESNET
    weights: Annotated[
        LargeFile | None, Option("--visual-weights", "The checkpoint of the paper's ResNeXt-101.")
    ] = None
    # The frames of each window that an image model sees.
    frames_per_window: Annotated[int, Meta(ge=1, le=WINDOW_FRAMES)] = 1
    precision: Annotated[
        Literal["auto", "fp32", "bf16"], Option("--precision", "The visual model's arithmetic.")
    ] = "auto"
    # Where the visual model runs: auto, cpu, cuda or cuda:N.
    device: Device = "auto"

    @classmethod
    def implied(cls, values: Values, new: Values, before: Values) -> Values:
        """Return the ResNeXt as the model for How2 or for a file of weights, and no weights for any other."""
        visual, given = values.get("visual", {}), new.get("visual", {})
        if "model" in given:
            has_old_weights = visual.get("weights") and "weights" not in given
            return {"visual": {"weights": None}} if has_old_weights and given["model"] != RESNEXT else {}
        is_default = "model" not in visual and (
            values.get("fetch", {}).get("subset") or visual.get("weights")
        )
        return {"visual": {"model": RESNEXT}} if is_default or given.get("weights") else {}


class Visual(Stage[VisualSettings]):
    """Writes NumPy arrays per video. Vectors that a copy holds are used where they lie."""

    name = "visual"
    settings_type = VisualSettings
    version = 2
    inputs = {"videos": ("media",), "alignments": SPAN_FIELDS}
    cheap_inputs = ("alignments", "labels")
    writes = "visual"
    results = "visual features"
    output_folder = "features/visual"
    nothing_to_do = "no video has a picture or a copy's features"
    columns = (
        Column("shot_cuts", int, "cuts", "The cuts between shots inside the sentence."),
        Column("text_match", float, "-1 to 1", "How well the picture shows what the sentence says."),
    )

    def __init__(self, context: Context, command: str, settings: VisualSettings) -> None:
        super().__init__(context, command, settings)
        self.device = settings.device
        if not self.enabled:
            self.nothing_to_do = "it is turned off, and --visual turns it on"

    def table_columns(self) -> Sequence[Column]:
        # Whether another model has a text tower is known only once it has run.
        has_text_tower = self._may_have_text_tower
        with suppress(DamagedManifest):
            if (
                has_text_tower
                and (row := next(iter(self.manifest), None))
                and row.model == self.settings.model
            ):
                has_text_tower = bool(row.text_match)
        return [each for each in super().table_columns() if has_text_tower or each.name != "text_match"]

    def check(self) -> None:
        model = self.settings.model
        if not (self.enabled and self.name in self.options.given):
            return
        if not (reason := blocked(self._resolved())):
            if model not in (RESNEXT, RESNET, XCLIP):
                check_model(model)
        # A corpus that has none yet goes on without visual features, but none gives its own up for nothing.
        elif any(row.model != model for row in self.manifest) and not any(
            map(self._imports, self.context.videos)
        ):
            raise How2Error(reason)

    def prepare(self) -> None:
        self.context.require("sentences")
        if self.enabled and any(each.has_picture and not self._imports(each) for each in self.context.videos):
            self.context.require("alignments")

    def applies(self, video: Video) -> bool:
        return self._imports(video) or (video.has_picture and self.context.has_rows("alignments", video))

    def other_inputs(self, video: Video) -> dict[str, Any]:
        labels = self.context.hashes("alignments", ("id", "text")) if self._may_have_text_tower else {}
        return {
            "imported": self._imports(video) and self.context.files(video.recipe),
            "labels": labels.get(video.id),
        }

    def cost(self, video: Video) -> Cost:
        if not video.has_picture or self._imports(video) or self._no_model:
            return Cost()
        rate, decoding = (video.frame_rate or 30) / 30, _DECODING_SECONDS * share_of_720p(video)
        if self.settings.model == XCLIP:
            return Cost(_XCLIP_COST.core_seconds + decoding, _XCLIP_COST.megabytes)
        # The ResNeXt takes about as long for a window as ResNet-50 does for four frames.
        frames = 4 if self.settings.model == RESNEXT else self.settings.frames_per_window
        return Cost(_RESNET_COST.core_seconds * frames * rate + decoding, _RESNET_COST.megabytes * rate)

    def blocked_reason(self, video: Video) -> str | None:
        return None if self._imports(video) else self._no_model

    def process(self, inputs: Inputs, folder: Path) -> Iterator[VisualFeatures]:
        video, texts = inputs.video, {}
        if self._imports(video):
            entry = read_entry(self.workdir, video)
            windows, spans = str(entry.action_features), entry.spans()
            vectors, cuts = np.load(self.workdir.resolve(windows)), None
            times = (np.arange(len(vectors))[:, None] + [0, 1]) * ACTION_WINDOW_SECONDS + entry.shift
            np.save(folder / "times.npy", times)
        else:
            windows, spans = self.path(video.id, "windows.npy"), kept_spans(inputs["alignments"])
            vectors, times, cuts = self._pass_over_frames(inputs, folder)
            texts = self._text_vectors(inputs, folder)
        np.save(folder / "pooled.npy", vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
        pooled = pool_spans(vectors, times, list(spans.values()))
        if spans:
            np.save(folder / "sentences.npy", pooled)
        yield VisualFeatures(
            video_id=video.id,
            model=self.settings.model,
            windows=windows,
            times=self.path(video.id, "times.npy"),
            pooled=self.path(video.id, "pooled.npy"),
            sentences=self.path(video.id, "sentences.npy") if spans else None,
            spans=spans,
            imported=self._imports(video),
            shot_cuts={} if cuts is None else {name: count_cuts(cuts, span) for name, span in spans.items()},
            text_match={
                name: cosine(vector, texts[name])
                for name, vector in zip(spans, pooled, strict=True)
                if name in texts
            },
        )

    def encode_text(self, text: str) -> Floats:
        """Return a text's vector in the space of the visual vectors."""
        if not (self._may_have_text_tower and (encode := self._encoder().encode_text)):
            raise How2Error(
                f"The visual model {self.settings.model} has no text tower. "
                f"Run `how2 run --visual-model {XCLIP}`."
            )
        return encode(text)

    def _pass_over_frames(self, inputs: Inputs, folder: Path) -> VideoVectors:
        """Write the files of the model's pass, taking what still holds from an earlier result."""
        media = self.workdir.resolve(str(inputs.video.media))
        if earlier := inputs.earlier_of(self.version):
            for name in _PASS_FILES:
                link_or_copy(earlier.folder / name, folder / name)
        elif (earlier := inputs.earlier_of(1)) and _lacks_only_cuts(self.settings.model, media):
            for name in ("windows.npy", "times.npy"):
                link_or_copy(earlier.folder / name, folder / name)
            np.save(folder / "cuts.npy", find_cuts(media))
        else:
            for name, array in zip(_PASS_FILES, extract(self._encoder(), media, self.threads), strict=True):
                np.save(folder / name, np.asarray(array))
        return VideoVectors(*(np.load(folder / name) for name in _PASS_FILES))

    def _text_vectors(self, inputs: Inputs, folder: Path) -> dict[str, Floats]:
        """Return each label's vector by its sentence's id, or none if the model has no text tower.

        They are kept in texts.npz under the labels' hashes, also for rejected sentences, so that only new
        wording needs the model.
        """
        known: dict[str, Floats] = {}
        if earlier := inputs.earlier_of(self.version):
            if not (path := earlier.folder / "texts.npz").exists():
                return {}
            with np.load(path) as stored:
                known = dict(stored)
        elif not (self._may_have_text_tower and self._encoder().encode_text):
            return {}
        labels = {row.id: (digest(row.text.encode()), row.text) for row in inputs["alignments"] if row.text}
        vectors = {
            key: known[key] if key in known else self.encode_text(text) for key, text in labels.values()
        }
        np.savez(folder / "texts.npz", allow_pickle=False, **vectors)
        return {name: vectors[key] for name, (key, _) in labels.items()}

    @property
    def _may_have_text_tower(self) -> bool:
        return self.settings.model not in (RESNET, RESNEXT)

    def _encoder(self) -> Encoder:
        return _cached_encoder(self._resolved(), self.threads)

    def _imports(self, video: Video) -> bool:
        # A copy's features are the ResNeXt's, and one corpus never mixes models.
        return "visual" in video.origins and self.settings.model == RESNEXT

    def _resolved(self) -> VisualSettings:
        weights = self.settings.weights
        return replace(self.settings, weights=weights and self.workdir.address(weights))

    @cached_property
    def _no_model(self) -> str | None:
        # A model that has been moved since it was set must not stop `status` or the other stages.
        try:
            return blocked(self._resolved())
        except How2Error as error:
            return str(error)


def _lacks_only_cuts(model: str, media: Path) -> bool:
    """Return whether version 1's vectors still hold. It washed out HDR, ran late in AVI and mistook CLIP."""
    from how2.processing.media.containers import open_media
    from how2.processing.media.frames import stream_frames
    from how2.processing.media.hdr import is_hdr

    with open_media(media) as file, closing(stream_frames(media)) as frames:
        return model in (RESNET, RESNEXT) and file.format != "avi" and not is_hdr(next(frames).picture)


def blocked(settings: VisualSettings) -> str | None:
    """Return what the user must install or download before the model can load, or None.

    Settings that contradict each other or name a missing file raise How2Error.
    """
    model, weights = settings.model, settings.weights
    needs_torch = model != RESNET or settings.precision == "bf16" or settings.device.startswith("cuda")
    lacks_extra = missing_extra("neural", "these visual features") if needs_torch else None
    if model != RESNEXT:
        if weights is not None:
            raise How2Error(
                f"Visual weights are for the model {RESNEXT}, but the visual model is {model}. "
                f"Add `--visual-model {RESNEXT}`, or set `visual.weights` to null in a config file."
            )
        check_model_folder(model)
    elif weights is None:
        return " ".join(filter(None, [_NO_WEIGHTS, lacks_extra]))
    elif not Path(weights).is_file():
        raise How2Error(f"There is no file {weights}. The visual weights are resnext-101-kinetics.pth.")
    return lacks_extra


def load_encoder(settings: VisualSettings, threads: int = 1) -> Encoder:
    """Load the model, ready for any number of videos."""
    if reason := blocked(settings):
        raise How2Error(reason)
    device = settings.device
    # Importing torch only to learn that there is no GPU would take each worker seconds.
    if (
        settings.model == RESNET
        and device == "auto"
        and (not visible_gpus(device) or missing_extra("neural", ""))
    ):
        device = "cpu"
    return open_encoder(
        settings.model, settings.weights, settings.frames_per_window, settings.precision, device, threads
    )


# A worker keeps its model from one video to the next.
_cached_encoder = cache(load_encoder)
