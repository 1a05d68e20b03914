"""The `faces` stage: find the face that speaks each sentence, and store its track."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from how2.common.errors import require_extra
from how2.common.hub import fetch_model, find_onnx_model
from how2.common.settings import Model, Option, Settings
from how2.processing.faces.sightings import FACES, track_name
from how2.processing.media.wav import read_around
from how2.records import Clip, Video
from how2.runner.stage import Cost, Inputs
from how2.stages.cut import share_of_720p
from how2.stages.measure import Measure
from how2.workdir.columns import Column

if TYPE_CHECKING:
    from how2.processing.faces.active_speaker import Speaking
    from how2.processing.faces.detector import FaceDetector

YUNET = "opencv/face_detection_yunet"
_YUNET_FILE = "face_detection_yunet_2023mar.onnx"
_YUNET_REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
# Detecting and tracking one face for an hour.
_TRACKING = Cost(400, 6)
# Decoding an hour of 720p at 30 frames a second.
_DECODING_SECONDS = 200


class FaceSettings(Settings, frozen=True):
    """Whether to look for the speaker's face, and with which detector."""

    enabled: Annotated[bool, Option("--faces/--no-faces", "Find the face that speaks each sentence.")] = False
    model: Annotated[Model, Option("--face-model", "YuNet's ONNX file or a hub name.", "NAME|FILE")] = YUNET


class Faces(Measure[FaceSettings]):
    """Writes faces.jsonl, and the track of each visible speaker, from which its mouth is cropped."""

    name = FACES
    settings_type = FaceSettings
    inputs = {
        "videos": ("media",),
        "alignments": ("id", "words"),
        "clips": ("id", "start", "end", "checksum"),
    }
    needs = ("clips",)
    needs_media = True
    results = "face tracks"
    nothing_to_do = "it is turned off, or no video has a picture and clips"
    columns = (
        Column("speaker_visible", bool, "", "Whether a face is seen to speak at least half of the sentence."),
        Column("visible_share", float, "0 to 1", "The share of the sentence in which that face is seen."),
        Column("face_box", list, "pixels", "That face's x, y, width and height in the source, as shown."),
        Column("lip_sync", float, "-1 to 1", "The correlation of speech and lips, for the best face."),
        Column("av_offset", float, "s", "How much later the sound is than the visible speaker's lips."),
    )

    def check(self) -> None:
        if self.enabled:
            require_extra("faces", "--faces")
            # Here a download shows its progress, and a bad model is refused before the videos are aligned.
            _load_detector(self.settings.model)

    def applies(self, video: Video) -> bool:
        return video.has_picture and super().applies(video)

    def cost(self, video: Video) -> Cost:
        if not video.has_picture:
            return Cost()
        return Cost(_TRACKING.core_seconds + _DECODING_SECONDS * share_of_720p(video), _TRACKING.megabytes)

    def process(self, inputs: Inputs, folder: Path) -> Iterator[dict[str, Any]]:
        from how2.processing.faces.active_speaker import OffsetPrior, faces_around, find_speaker
        from how2.processing.faces.lip_sync import CONTEXT_SECONDS, Articulation

        clips: list[Clip] = sorted(inputs["clips"], key=lambda clip: clip.start)
        spans = [(clip.start, clip.end) for clip in clips]
        paths = [folder / track_name(clip.id, span) for clip, span in zip(clips, spans, strict=True)]
        words = {row.id: row.words for row in inputs["alignments"]}

        def speech(clip: Clip) -> Articulation:
            return Articulation(
                *read_around(self.workdir.root, clip, CONTEXT_SECONDS), words.get(clip.id, [])
            )

        # The first pass learns the video's offset. The faces wait on disk for the second.
        media, prior = self.workdir.resolve(str(inputs.video.media)), OffsetPrior()
        found = faces_around(media, spans, _load_detector(self.settings.model))
        for clip, span, path, faces in zip(clips, spans, paths, found, strict=True):
            np.save(path, faces)
            prior.add(find_speaker(faces, speech(clip), span))
        for clip, span, path in zip(clips, spans, paths, strict=True):
            evidence = np.load(path), speech(clip), span
            speaking = find_speaker(*evidence, prior.without(find_speaker(*evidence)))
            if speaking and speaking.is_visible:
                np.save(path, speaking.track)
            else:
                path.unlink()
            yield {"id": clip.id, "video_id": clip.video_id} | _values(speaking)


def _values(speaking: "Speaking | None") -> dict[str, Any]:
    """Return a sentence's columns, given the face that follows it best."""
    visible = speaking if speaking and speaking.is_visible else None
    return {
        "speaker_visible": visible is not None,
        "visible_share": round(speaking.visible_share, 3) if speaking else 0.0,
        "face_box": visible and visible.box,
        "lip_sync": speaking and round(speaking.lip_sync, 3),
        "av_offset": visible and visible.offset,
    }


@cache
def _load_detector(model: str) -> "FaceDetector":
    """Return the detector, which a worker keeps from one video to the next."""
    from how2.processing.faces.detector import FaceDetector

    if model == YUNET:
        return FaceDetector(fetch_model(model, [_YUNET_FILE], _YUNET_REVISION) / _YUNET_FILE)
    return FaceDetector(find_onnx_model(model, "face model"))
