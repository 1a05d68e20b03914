"""The `speech` stage: filter banks and pitch per sentence, and CMVN statistics per video."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from how2.common.errors import Flag, Unusable
from how2.common.settings import Option, Settings
from how2.processing.features.archives import cmvn_statistics, read_matrix, write_matrices
from how2.processing.media.wav import read_clip
from how2.processing.sources.recipe import RecipeEntry, read_entry
from how2.records import Clip, SpeechFeatures, Video
from how2.runner.stage import Cost, Inputs, Stage

MODEL = "kaldi-fbank40-pitch3"


class SpeechSettings(Settings, frozen=True):
    """How the matrices are stored."""

    compress: Annotated[bool, Option("--compress/--no-compress", "Write Kaldi's compressed matrices.")] = (
        False
    )


class Speech(Stage[SpeechSettings]):
    """Writes a Kaldi archive per video. Features that a copy holds are used where they lie."""

    name = "speech"
    settings_type = SpeechSettings
    inputs = {"clips": ("id", "checksum")}
    writes = "speech"
    results = "speech features"
    output_folder = "features/speech"
    nothing_to_do = "no video has clips or a copy's features"

    def prepare(self) -> None:
        self.context.require("sentences")
        if any(video.media and "speech" not in video.origins for video in self.context.videos):
            self.context.require("clips")

    def applies(self, video: Video) -> bool:
        return "speech" in video.origins or self.context.has_rows("clips", video)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        return {"imported": "speech" in video.origins and self.context.files(video.recipe)}

    def cost(self, video: Video) -> Cost:
        return Cost() if "speech" in video.origins else Cost(4, 12 if self.settings.compress else 45)

    def process(self, inputs: Inputs, folder: Path) -> Iterator[SpeechFeatures | Flag]:
        entry = read_entry(self.workdir, inputs.video)
        # One video's statistics must not span two extractors, so a copy with gaps yields to the clips.
        if entry.matrices and {clip.id for clip in inputs["clips"]} <= entry.matrices.keys():
            yield self._imported(inputs.video.id, entry, folder)
        else:
            yield from self._computed(inputs.video.id, inputs["clips"], folder)

    def _computed(self, video_id: str, clips: list[Clip], folder: Path) -> Iterator[SpeechFeatures | Flag]:
        # Numba takes a second to load, and only this stage's workers need it.
        from how2.processing.features.speech import fbank_pitch

        matrices = {}
        for clip in clips:
            try:
                features = fbank_pitch(read_clip(self.workdir.root, clip))
            except (FileNotFoundError, Unusable) as error:
                raise Unusable("damaged_clip", f"{clip.audio} is missing or damaged.", True) from error
            if len(features):
                matrices[clip.id] = features
        if len(matrices) < len(clips):
            detail = f"{len(clips) - len(matrices)} of {len(clips)} clips are shorter than one 25 ms frame."
            if not matrices:
                raise Unusable("too_short", detail)
            yield Flag("too_short", detail)
        offsets = write_matrices(folder / "feats.ark", sorted(matrices.items()), self.settings.compress)
        yield SpeechFeatures(
            video_id=video_id,
            model=MODEL,
            cmvn=self._write_statistics(video_id, list(matrices.values()), folder),
            matrices={name: self.path(video_id, f"feats.ark:{offsets[name]}") for name in matrices},
            clips={clip.id: clip.checksum for clip in clips},
        )

    def _imported(self, video_id: str, entry: RecipeEntry, folder: Path) -> SpeechFeatures:
        cmvn = entry.cmvn
        if cmvn is None:
            matrices = [read_matrix(self.workdir.address(address)) for address in entry.matrices.values()]
            cmvn = self._write_statistics(video_id, matrices, folder)
        return SpeechFeatures(
            video_id=video_id, model=MODEL, cmvn=cmvn, matrices=entry.matrices, imported=True
        )

    def _write_statistics(self, video_id: str, matrices: list[np.ndarray], folder: Path) -> str:
        """Write the CMVN statistics of a video's frames x 43 matrices, and return their Kaldi address."""
        offsets = write_matrices(folder / "cmvn.ark", [(video_id, cmvn_statistics(matrices))])
        return self.path(video_id, f"cmvn.ark:{offsets[video_id]}")
