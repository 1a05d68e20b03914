"""The `cut` stage: write a WAV and an MP4 for each kept sentence, and one WAV of all a video's sound."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, convert

from how2.common.errors import Flag, Unusable
from how2.common.settings import Option, Settings
from how2.processing.media.wav import write_shifted
from how2.records import Alignment, Clip, Video
from how2.runner.stage import Cost, Rows, Stage

_SOUND = Cost(7, 200)
# For an hour of 720p at 30 frames a second.
_ENCODING, _COPYING_SECONDS = Cost(450, 400), 15


# A class of its own, because the fingerprints in existing work folders hold exactly these fields.
class Quality(Settings, frozen=True):
    """Whether clips have a picture, and how x264 encodes it."""

    video: Annotated[bool, Option("--video/--no-video", "Write MP4 clips as well as WAV.")] = True
    crf: Annotated[int, Meta(ge=0, le=51)] = 23
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"] = "veryfast"


class CutSettings(Quality, frozen=True):
    """These also say how much of the picture is copied from the source, and how high it may be."""

    clips: Annotated[
        Literal["encode", "copy"], Option("--clips", "copy is quicker, but some readers miscount its frames.")
    ] = "encode"
    splice: bool = True
    max_height: Annotated[
        Annotated[int, Meta(ge=2)] | None, Option("--clip-height", "Scale higher clips down to this.")
    ] = None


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
        settings, inputs = self.settings, (alignments.content_hash, self.context.sound(video))
        if not (settings.video and video.has_picture):
            return *inputs, None
        more = [settings.clips == "copy" and "copy", not settings.splice and "unspliced", settings.max_height]
        return *inputs, Quality(crf=settings.crf, preset=settings.preset), *filter(None, more)

    def cost(self, video: Video) -> Cost:
        settings, status = self.settings, self.context.files.status(str(video.media))
        if not (settings.video and video.has_picture and video.duration and status):
            return _SOUND
        source = status[0] / 1e6 * 3600 / video.duration
        if settings.clips == "copy" and not settings.max_height:
            return Cost(_SOUND.core_seconds + _COPYING_SECONDS, _SOUND.megabytes + source)
        share = share_of_720p(video) * min((settings.max_height or math.inf) / (video.height or 360), 1) ** 2
        size = min(source, _ENCODING.megabytes * share)
        return Cost(_SOUND.core_seconds + _ENCODING.core_seconds * share, _SOUND.megabytes + size)

    def process(self, rows: Rows, folder: Path) -> Iterator[Clip | Flag]:
        from how2.processing.media.clips import Encoding, cut_clips

        video, spans, settings = rows.video, kept_spans(rows.alignments), self.settings
        recording = f"{video.id}.wav"
        encoding = convert(settings, Encoding, from_attributes=True) if settings.video else None
        media = self.workdir.resolve(str(video.media))
        clips = cut_clips(media, spans, folder, folder / recording, encoding, video.audio_track)
        if lacking := len(spans) - len(clips):
            detail = f"{lacking} of {len(spans)} sentences start after the end of the media."
            if not clips:
                raise Unusable("media_too_short", detail)
            yield Flag("media_too_short", detail)
        unshifted = f"{video.id}.unshifted.wav" if video.time_shift and clips else None
        if unshifted and video.time_shift:
            write_shifted(folder / recording, folder / unshifted, -video.time_shift)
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
                    unshifted=unshifted and self.path(video.id, unshifted),
                    checksum=clip.checksum,
                    lead_in=clip.lead_in.seconds if clip.lead_in else 0.0,
                    lead_in_frames=clip.lead_in.frames if clip.lead_in else 0,
                )


def kept_spans(rows: Iterable[Alignment]) -> dict[str, tuple[float, float]]:
    """Return the start and end in seconds of each kept sentence, by its id."""
    return {
        row.id: (row.start, row.end)
        for row in rows
        if row.keep and row.start is not None and row.end is not None
    }


def share_of_720p(video: Video) -> float:
    """Return a video's pixels a second over those of 720p at 30 frames a second. Unknown counts as 360p."""
    return (video.width or 640) * (video.height or 360) * (video.frame_rate or 30) / (1280 * 720 * 30)
