"""The `cut` stage: write a WAV and an MP4 for each kept sentence, and one WAV of all a video's sound."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from how2.common.errors import Flag, Unusable
from how2.common.settings import Option, Settings
from how2.records import Alignment, Clip, Video
from how2.runner.stage import Rows, Stage


class CutSettings(Settings, frozen=True):
    """Whether clips have a picture, and how x264 encodes it."""

    video: Annotated[bool, Option("--video/--no-video", "Write MP4 clips as well as WAV.")] = True
    crf: Annotated[int, Meta(ge=0, le=51)] = 23
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"] = "veryfast"


class Cut(Stage[CutSettings]):
    """Writes clips.jsonl and the clips."""

    name = "cut"
    settings_type = CutSettings
    reads = ("alignments",)
    writes = "clips"
    output_folder = "clips"
    nothing_to_do = "no video has sound and a kept sentence"

    def settings_used(self) -> Any:
        # They concern only the videos that have a picture.
        return None

    def depends_on(self, video: Video) -> Any:
        alignments = self.context.block("alignments", video)
        if not (video.media and alignments):
            return None
        encoding = self.settings if self.settings.video and video.has_picture else None
        return alignments.content_hash, self.context.sound(video), encoding

    def process(self, rows: Rows, folder: Path) -> Iterator[Clip | Flag]:
        from how2.processing.media.clips import Encoding, cut_clips

        video, spans, settings = rows.video, kept_spans(rows.alignments), self.settings
        recording = f"{video.id}.wav"
        encoding = Encoding(settings.crf, settings.preset) if settings.video else None
        media = self.workdir.resolve(str(video.media))
        clips = cut_clips(media, spans, folder, folder / recording, encoding, video.audio_track)
        if lacking := len(spans) - len(clips):
            detail = f"{lacking} of {len(spans)} sentences start after the end of the media."
            if not clips:
                raise Unusable("media_too_short", detail)
            yield Flag("media_too_short", detail)
        for name, (start, end) in spans.items():
            if clip := clips.get(name):
                yield Clip(
                    id=name,
                    video_id=video.id,
                    audio=self.path(video.id, clip.audio.name),
                    video=self.path(video.id, clip.video.name) if clip.video else None,
                    start=start,
                    end=end,
                    recording=self.path(video.id, recording),
                    checksum=clip.checksum,
                )


def kept_spans(rows: Iterable[Alignment]) -> dict[str, tuple[float, float]]:
    """Return the start and end in seconds of each kept sentence, by its id."""
    return {
        row.id: (row.start, row.end)
        for row in rows
        if row.keep and row.start is not None and row.end is not None
    }
