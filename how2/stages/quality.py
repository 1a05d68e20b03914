"""The `quality` stage: measure how each clip sounds."""

from collections.abc import Iterator
from typing import Annotated, Any

from how2.common.settings import Option, Settings
from how2.processing.media.wav import Samples, read_clip, to_floats
from how2.records import Clip, Video, sound_track
from how2.runner.stage import Cost, Inputs
from how2.stages.measure import SoundMeasure
from how2.workdir.columns import Column


class QualitySettings(Settings, frozen=True):
    """Whether the clips are measured."""

    enabled: Annotated[
        bool, Option("--quality/--no-quality", "Measure DNSMOS, bandwidth, loudness and clipping.")
    ] = False


class Quality(SoundMeasure[QualitySettings]):
    """Writes quality.jsonl. DNSMOS hears 16 kHz, and the other measures the source's own sample rate."""

    name = "quality"
    settings_type = QualitySettings
    columns = (
        Column("dnsmos", float, "1 to 5", "The overall quality that listeners would give, by DNSMOS P.835."),
        Column("dnsmos_signal", float, "1 to 5", "How free of distortion the speech is, by DNSMOS P.835."),
        Column("dnsmos_background", float, "1 to 5", "How free of noise and music it is, by DNSMOS P.835."),
        Column("bandwidth", float, "Hz", "The highest frequency that the source's sound really holds."),
        Column("treble", float, "dB", "The share of the source's power that lies above 6 kHz."),
        Column("loudness", float, "LUFS", "The clip's integrated loudness, by ITU-R BS.1770."),
        Column("clipping", float, "0 to 1", "The share of the source's samples that were clipped."),
    )

    def cost(self, video: Video) -> Cost:
        return Cost(150, 0.1)

    def measure_clips(self, inputs: Inputs, clips: list[Clip]) -> Iterator[dict[str, Any]]:
        from how2.processing.media.audio import excerpts, source_rate, stream_audio

        video, alignments = inputs.video, inputs["alignments"]
        media, track = self.workdir.resolve(str(video.media)), sound_track(video, alignments)
        rate, channels = source_rate(media, track), {row.id: row.audio_channel for row in alignments}
        for channel in {channels[clip.id] for clip in clips}:
            own = sorted(
                (clip for clip in clips if channels[clip.id] == channel), key=lambda clip: clip.start
            )
            spans = [(round(clip.start * rate), round(clip.end * rate)) for clip in own]
            sources = excerpts(stream_audio(media, track=track, channel=channel, rate=rate), spans)
            for clip, source in zip(own, sources, strict=True):
                yield {"id": clip.id} | _measures(read_clip(self.workdir.root, clip), source, rate)


def _measures(clip: Samples, source: Samples, rate: int) -> dict[str, float | None]:
    """Return the columns of a clip, given at 16 kHz and at the `rate` of its `source`."""
    from how2.processing.quality.dnsmos import dnsmos
    from how2.processing.quality.waveform import bandwidth, clipping, loudness, treble

    scores, samples = dnsmos(to_floats(clip)), to_floats(source)
    level, high = loudness(samples, rate), treble(samples, rate)
    return {
        "dnsmos": round(scores.overall, 3),
        "dnsmos_signal": round(scores.signal, 3),
        "dnsmos_background": round(scores.background, 3),
        "bandwidth": bandwidth(samples, rate),
        "treble": high and round(high, 1),
        "loudness": level and round(level, 2),
        "clipping": round(clipping(samples), 5),
    }
