"""Filter banks and pitch per sentence, and CMVN statistics per video. A copy's are used as they are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.errors import Flag, Unusable
from how2.processing.sources.official.dossier import Dossier, read_dossier
from how2.records import Clip, SpeechFeatures, Video
from how2.runner.ledger import require_finished
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest

MODEL = "kaldi-fbank40-pitch3"


class Speech(Stage[tuple[Video, list[Clip]]]):
    name = "speech"
    command = "extract-features"
    files = "features/speech"
    nothing_to_do = "no video has clips or a copy's features"

    @property
    def manifest(self) -> Manifest[SpeechFeatures]:
        return self.workdir.speech

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.sentences, "segment")
        if any(video.media and "speech" not in video.origins for video in self.context.videos):
            require_finished(self.workdir, self.workdir.clips, "cut")

    def settings(self) -> Any:
        return self.config.speech

    def inputs(self) -> Iterator[tuple[str, Any]]:
        clips = self.workdir.clips.blocks()
        for video in self.context.videos:
            imported = self.context.files(video.official) if "speech" in video.origins else None
            if imported or video.id in clips:
                yield video.id, (imported, clips[video.id].essence if video.id in clips else None)

    def task(self, video_id: str) -> tuple[Video, list[Clip]]:
        return self.video(video_id), self.workdir.clips.of(video_id)

    def work(self, task: tuple[Video, list[Clip]], folder: Path, threads: int) -> Output:
        video, clips = task
        dossier = read_dossier(self.workdir, video)
        # One video's statistics must not span two extractors, so a copy with gaps yields to the clips.
        if dossier.matrices and {clip.id for clip in clips} <= dossier.matrices.keys():
            return [self._imported(video.id, dossier, folder)], None
        return self._computed(video.id, clips, folder)

    def _computed(self, video_id: str, clips: list[Clip], folder: Path) -> Output:
        from how2.processing.features.archives import write_matrices
        from how2.processing.features.speech import fbank_pitch
        from how2.processing.media.wav import read_wav

        matrices = {}
        for clip in clips:
            try:
                features = fbank_pitch(read_wav(self.workdir.resolve(clip.audio)))
            except (FileNotFoundError, Unusable) as error:
                detail = f"{clip.audio} is missing or damaged. `how2 cut` makes it again."
                raise Unusable("damaged_clip", detail, retryable=True) from error
            if len(features):
                matrices[clip.id] = features
        short = f"{len(clips) - len(matrices)} of {len(clips)} clips are shorter than one 25 ms frame."
        if not matrices:
            raise Unusable("too_short", short)
        offsets = write_matrices(folder / "feats.ark", sorted(matrices.items()), self.config.speech.compress)
        row = SpeechFeatures(
            video_id=video_id,
            model=MODEL,
            cmvn=self._write_statistics(video_id, list(matrices.values()), folder),
            matrices={name: self.path(video_id, f"feats.ark:{offsets[name]}") for name in matrices},
            clips={clip.id: clip.checksum for clip in clips},
        )
        return [row], Flag("too_short", short) if len(matrices) < len(clips) else None

    def _imported(self, video_id: str, dossier: Dossier, folder: Path) -> SpeechFeatures:
        from how2.processing.features.archives import read_matrix

        cmvn = dossier.cmvn
        if cmvn is None:
            matrices = [read_matrix(self.workdir.address(address)) for address in dossier.matrices.values()]
            cmvn = self._write_statistics(video_id, matrices, folder)
        return SpeechFeatures(
            video_id=video_id, model=MODEL, cmvn=cmvn, matrices=dossier.matrices, imported=True
        )

    def _write_statistics(self, video_id: str, matrices: list[Any], folder: Path) -> str:
        from how2.processing.features.archives import cmvn_statistics, write_matrices

        offsets = write_matrices(folder / "cmvn.ark", [(video_id, cmvn_statistics(matrices))])
        return self.path(video_id, f"cmvn.ark:{offsets[video_id]}")
