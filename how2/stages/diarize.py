"""The `diarize` stage: find who speaks when in each video. `speakers` then links the voices across videos."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Struct

from how2.common.errors import Flag
from how2.common.settings import Model, Option, Positive, Settings
from how2.processing.dataset.groups import is_name
from how2.processing.speakers.clustering import WITHIN_VIDEO_THRESHOLD
from how2.processing.speakers.diarization import Attribution, Diarization, find_segments
from how2.processing.speakers.naming import LabelledSentence, read_labels
from how2.processing.speakers.networks import (
    CAMPPLUS,
    SpeakerNetworks,
    find_embedding_model,
    find_segmentation_model,
)
from how2.records import Video, Voice
from how2.runner.fingerprints import content_hash, fingerprint
from how2.runner.stage import Cost, Inputs, Stage
from how2.workdir.catalog import VideoEntry, join
from how2.workdir.columns import Column

DIARIZATION = "diarization"
_EMBEDDINGS = "embeddings.npy"


class DiarizeSettings(Settings, frozen=True):
    """Whether to tell voices apart, with which model, and how alike a video's segments of one voice are."""

    enabled: Annotated[bool, Option("--diarize/--no-diarize", "Find each sentence's speaker by voice.")] = (
        False
    )
    model: Annotated[Model, Option("--speaker-model", "An ONNX file or a hub name.", "NAME|FILE")] = CAMPPLUS
    # The similarity from which a video's segments are one voice.
    threshold: Positive = WITHIN_VIDEO_THRESHOLD


class DiarizedSentence(Struct, kw_only=True):
    """Who is heard in a sentence. A voice is a number within the video."""

    id: str
    video_id: str
    start: float
    end: float
    # The voice that speaks longest in it, if any does.
    heard: int | None
    # The voice that it is put down to, which follows its label where the sound leaves doubt.
    voice: int | None
    # The name that the text gives it, if that is not its voice's.
    name: str | None
    overlap: float | None
    speaker_changes: int | None


class Diarize(Stage[DiarizeSettings]):
    """Writes diarization.jsonl, with a row for each voice and each timed sentence, and the embeddings."""

    name = "diarize"
    settings_type = DiarizeSettings
    # Whether a sentence is kept does not count, so a new threshold embeds nothing again.
    inputs = {
        "videos": ("media", "audio_track"),
        "sentences": ("id", "speaker", "speaker_origin"),
        "alignments": ("id", "start", "end", "audio_track", "audio_channel", "name_is_spoken"),
    }
    needs = ("alignments",)
    needs_media = True
    writes = DIARIZATION
    output_folder = "stages/diarize"
    results = "voices"
    is_optional = True
    nothing_to_do = "it is turned off, or no video has sound and a kept sentence"
    columns = (
        Column(
            "overlap",
            float,
            "s",
            "The time in which a voice other than its speaker's is heard.",
            manifest=DIARIZATION,
        ),
        Column("speaker_changes", int, "", "How often one voice gives way to another.", manifest=DIARIZATION),
    )

    def check(self) -> None:
        if not self.enabled:
            return
        # Here a download shows its progress, and a bad model is refused before the videos are aligned.
        find_embedding_model(self.settings.model)
        find_segmentation_model()
        if self.name in self.options.given:
            SpeakerNetworks(self.settings.model)

    def cost(self, video: Video) -> Cost:
        return Cost(85, 0.3)

    def process(self, inputs: Inputs, folder: Path) -> Iterator[Voice | DiarizedSentence | Flag]:
        video, settings = inputs.video, self.settings
        joined = join(video, inputs.by_name, {}, ())
        sentences, (diarizations, heard) = joined.sentences, self._diarize_channels(joined)
        if not diarizations:
            yield Flag("no_voice", "The segmentation model hears no speech, so no speaker is known by voice.")
            return
        labels = [
            (each.speaker_label, is_name(each.speaker_label, each.speaker_origin)) for each in sentences
        ]
        names, speakers = read_labels(
            [LabelledSentence(*each, who) for each, who in zip(labels, heard, strict=True)]
        )
        np.save(folder / _EMBEDDINGS, np.concatenate([each.voices.values for each in diarizations]))
        voices = [(each, number) for each in diarizations for number in range(len(each.voices.values))]
        for voice, (diarization, number) in enumerate(voices):
            yield Voice(
                video_id=video.id,
                voice=voice,
                name=names.get(voice),
                turns=diarization.turns(number),
                seconds=round(float(diarization.voices.seconds[number]), 2),
                duration=video.duration or 0,
                narrowband=round(float(diarization.voices.narrowband[number]), 2),
                embeddings=self.path(video.id, _EMBEDDINGS),
                made_by=fingerprint(_load_networks(settings.model)[1], settings.threshold),
            )
        for entry, who, said_by in zip(sentences, heard, speakers, strict=True):
            if span := entry.span:
                yield DiarizedSentence(
                    id=entry.sentence.id,
                    video_id=video.id,
                    start=span[0],
                    end=span[1],
                    heard=who.voice if who else None,
                    voice=said_by.voice,
                    name=said_by.name,
                    overlap=who.overlap if who else None,
                    speaker_changes=who.speaker_changes if who else None,
                )

    def _diarize_channels(self, entry: VideoEntry) -> tuple[list[Diarization], list[Attribution | None]]:
        """Diarize the mix, or each channel that clips are cut from, and return who is heard in each sentence.

        The voices are numbered on from one channel to the next.
        """
        from how2.processing.media.audio import stream_audio

        video, sentences = entry.video, entry.sentences
        networks, media = _load_networks(self.settings.model)[0], self.workdir.resolve(str(video.media))
        diarizations: list[Diarization] = []
        heard: list[Attribution | None] = [None] * len(sentences)
        for channel in dict.fromkeys(each.audio_channel for each in sentences if each.span):
            spans = {
                n: each.span
                for n, each in enumerate(sentences)
                if each.span and each.audio_channel == channel
            }
            audio = stream_audio(media, track=entry.audio_track, channel=channel)
            if segments := list(find_segments(networks, audio, [*spans.values()], video.duration or 0)):
                first = sum(len(each.voices.values) for each in diarizations)
                diarizations.append(Diarization(segments, self.settings.threshold))
                for number, span in spans.items():
                    who = diarizations[-1].attribute(span)
                    heard[number] = who._replace(voice=first + who.voice) if who else None
        return diarizations, heard


@cache
def _load_networks(model: str) -> tuple[SpeakerNetworks, str]:
    """Return the networks, which a worker keeps from one video to the next, and the model's hash."""
    networks = SpeakerNetworks(model)
    return networks, content_hash(networks.embedding_file)
