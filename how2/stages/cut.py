"""The `cut` stage: write a WAV and an MP4 for each kept sentence, and one WAV of all a video's sound."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, convert

from how2.common.errors import Flag, Unusable
from how2.common.files import link_or_copy
from how2.common.settings import Option, Settings
from how2.processing.media.wav import write_shifted
from how2.records import SAMPLE_RATE, Alignment, Clip, Video, recording_id, sound_track
from how2.runner.stage import Cost, Inputs, Stage

# The fields of an alignment that `kept_spans` reads.
SPAN_FIELDS = ("id", "start", "end", "keep")

_SOUND = Cost(7, 200)
# The share of that which is the whole recording, whose 16 kHz copy stays beside clips of another rate.
_RECORDING_SHARE = 0.6
_USUAL_SOURCE_RATE = 48_000
# Encoding an hour of 720p at 30 frames a second.
_ENCODING = Cost(450, 400)
# The core seconds to copy an hour's frames instead.
_COPYING_SECONDS = 15


class CutSettings(Settings, frozen=True):
    """The WAVs' sample rate, whether clips have a picture, and how that is encoded or copied."""

    video: Annotated[bool, Option("--video/--no-video", "Write MP4 clips as well as WAV.")] = True
    # x264's quality, from 0 to 51. Lower is better and larger.
    crf: Annotated[int, Meta(ge=0, le=51)] = 23
    # x264's speed.
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"] = "veryfast"
    clips: Annotated[
        Literal["encode", "copy"], Option("--clips", "copy is quicker, but some readers miscount its frames.")
    ] = "encode"
    # Whether a clip takes the source's own frames where it can. If not, every frame is encoded.
    splice: bool = True
    max_height: Annotated[
        Annotated[int, Meta(ge=2)] | None, Option("--clip-height", "Scale higher clips down to N lines.")
    ] = None
    sample_rate: Annotated[
        Literal["source"] | Annotated[int, Meta(ge=8_000, le=192_000)],
        Option("--sample-rate", "The rate of WAVs and exports. Features stay at 16 kHz.", "HZ|source"),
    ] = SAMPLE_RATE


class Cut(Stage[CutSettings]):
    """Writes clips.jsonl and the clips."""

    name = "cut"
    settings_type = CutSettings
    version = 4
    inputs = {
        "videos": ("media", "audio_track", "time_shift"),
        "alignments": (*SPAN_FIELDS, "audio_track", "audio_channel"),
    }
    ignored_settings = cheap_inputs = ("sample_rate",)
    needs = ("alignments",)
    writes = results = output_folder = "clips"
    nothing_to_do = "no video has sound and a kept sentence"

    def applies(self, video: Video) -> bool:
        return bool(video.media) and super().applies(video)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        rate = self.settings.sample_rate
        return {"sample_rate": None if rate == SAMPLE_RATE else rate}

    def cost(self, video: Video) -> Cost:
        settings, status = self.settings, self.context.files.status(str(video.media))
        rate = _USUAL_SOURCE_RATE if settings.sample_rate == "source" else settings.sample_rate
        times = 1 if rate == SAMPLE_RATE else _RECORDING_SHARE + rate / SAMPLE_RATE
        sound = Cost(_SOUND.core_seconds * times, _SOUND.megabytes * times)
        if not (settings.video and video.has_picture and video.duration and status):
            return sound
        source = status[0] / 1e6 * 3600 / video.duration
        if settings.clips == "copy" and not settings.max_height:
            return Cost(sound.core_seconds + _COPYING_SECONDS, sound.megabytes + source)
        share = share_of_720p(video) * min((settings.max_height or math.inf) / (video.height or 360), 1) ** 2
        size = min(source, _ENCODING.megabytes * share)
        return Cost(sound.core_seconds + _ENCODING.core_seconds * share, sound.megabytes + size)

    def process(self, inputs: Inputs, folder: Path) -> Iterator[Clip | Flag]:
        from how2.processing.media.audio import source_rate, stream_audio
        from how2.processing.media.clips import CutClip, Encoding, cut_clips, resample_clips

        video, spans, settings = inputs.video, kept_spans(inputs["alignments"]), self.settings
        # If only the sample rate has changed, the MP4s and the rows stay as they are.
        earlier = inputs.earlier_of(self.version)
        encodes = settings.video and not earlier
        encoding = convert(settings, Encoding, from_attributes=True) if encodes else None
        media, track = self.workdir.resolve(str(video.media)), sound_track(video, inputs["alignments"])
        rate = _clip_rate(settings.sample_rate, source_rate(media, track))
        channels = {row.id: row.audio_channel for row in inputs["alignments"]}
        clips: dict[str, CutClip] = {}
        for channel in dict.fromkeys(map(channels.get, spans)):
            own = {name: span for name, span in spans.items() if channels[name] == channel}
            whole = folder / f"{recording_id(video.id, channel)}.wav"
            clips |= cut_clips(media, own, folder, whole, encoding, track, channel)
            if rate != SAMPLE_RATE:
                audio = stream_audio(media, track=track, channel=channel, rate=rate)
                resample_clips(audio, rate, {name: own[name] for name in own if name in clips}, folder, whole)
            if video.time_shift and clips:
                write_shifted(whole, whole.with_suffix(".unshifted.wav"), -video.time_shift)
        if lacking := len(spans) - len(clips):
            detail = f"{lacking} of {len(spans)} sentences start after the end of the media."
            if not clips:
                raise Unusable("media_too_short", detail)
            yield Flag("media_too_short", detail)
        if settings.sample_rate not in ("source", rate):
            yield Flag("low_sample_rate", f"Its sound has {rate:,} Hz, not {settings.sample_rate:,}.")
        if earlier:
            for name in (Path(clip.video).name for clip in earlier.rows if clip.video):
                link_or_copy(earlier.folder / name, folder / name)
            yield from earlier.rows
            return
        for name, (start, end) in spans.items():
            if clip := clips.get(name):
                recording = self.path(video.id, recording_id(video.id, channels[name]))
                yield Clip(
                    id=name,
                    video_id=video.id,
                    audio=self.path(video.id, clip.audio.name),
                    video=self.path(video.id, clip.video.name) if clip.video else None,
                    start=start,
                    end=end,
                    recording=f"{recording}.wav",
                    unshifted=f"{recording}.unshifted.wav" if video.time_shift else None,
                    checksum=clip.checksum,
                    lead_in=clip.lead_in.seconds if clip.lead_in else 0.0,
                    lead_in_frames=clip.lead_in.frames if clip.lead_in else 0,
                )


def _clip_rate(asked: int | Literal["source"], source: int) -> int:
    """Return the sample rate of a source's clips. Only How2's own 16 kHz is ever reached by upsampling."""
    if asked == "source":
        return source
    return asked if asked == SAMPLE_RATE else min(asked, source)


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
