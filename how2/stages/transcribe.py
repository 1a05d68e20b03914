"""The `transcribe` stage: a recogniser writes down speech that has no text. `segment` makes it sentences."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Struct

from how2.common.errors import Flag, Unusable, missing_extra, require_extra
from how2.common.settings import Device, Model, Option, Settings, Values
from how2.processing.recognition import models
from how2.processing.recognition.machine_text import ForeignSpeech, Transcription, describe_foreign
from how2.processing.sources.recipe import read_entry
from how2.records import Video
from how2.runner.stage import Context, Cost, Inputs, Stage

if TYPE_CHECKING:
    from how2.processing.recognition.recogniser import Transcriber

TRANSCRIPTIONS = "transcriptions"

# The start and end in seconds of each of a recipe's segments that has no text, by its id.
_Gaps = dict[str, tuple[float, float]]
# Measured for Parakeet and base, and scaled by the others' numbers of weights.
_SECONDS_PER_HOUR = {"tiny": 400, "base": 750, "small": 2_400, "large-v3-turbo": 8_200, "parakeet": 1_100}
# A worker's memory, found in the same way. Any other model counts as the largest.
_WORKER_MEGABYTES = {
    "tiny": 500,
    "base": 600,
    "small": 1_100,
    "medium": 2_200,
    "large-v3-turbo": 2_400,
    "parakeet": 2_400,
    "large-v3": 4_000,
}


class TranscribeSettings(Settings, frozen=True):
    """Whether to recognise speech, and with which models."""

    enabled: Annotated[
        bool, Option("--transcribe/--no-transcribe", "Recognise the speech of videos that have no text.")
    ] = False
    # A new work folder takes parakeet where that can run.
    model: Annotated[
        Model,
        Option("--asr-model", "parakeet, Whisper's base, small or large-v3-turbo, a hub name or a folder."),
    ] = models.DEFAULT_WHISPER
    # The Whisper model that tells languages and music apart, on the CPU, for a recogniser that cannot:
    # Parakeet, and Whisper's `*.en` and `turbo` models.
    identifier: Model = models.DEFAULT_IDENTIFIER
    # Where the recogniser runs: auto, cpu, cuda or cuda:N.
    device: Device = "auto"

    @classmethod
    def implied(cls, values: Values, new: Values, before: Values) -> Values:
        """Return the recogniser, and that videos without subtitles are downloaded only to be transcribed."""
        found: Values = {}
        enabled = bool(values.get("transcribe", {}).get("enabled"))
        if enabled or "without_subtitles" in values.get("fetch", {}):
            found["fetch"] = {"without_subtitles": enabled}
        if _needs_default_model(values, new, before):
            found["transcribe"] = {"model": models.default_model(values.get("language", "en"))}
        return found


class _LeftOut(Struct):
    foreign: list[ForeignSpeech] = []


class Transcribe(Stage[TranscribeSettings]):
    """Writes transcriptions.jsonl, with a row for each video that has sound and lacks text."""

    name = "transcribe"
    settings_type = TranscribeSettings
    version = 2
    shared_settings = ("language",)
    inputs = {"videos": ("media", "audio_track", "other_tracks")}
    writes = TRANSCRIPTIONS
    results = "machine text"
    is_optional = True
    nothing_to_do = "no video has sound without text"

    def __init__(self, context: Context, command: str, settings: TranscribeSettings) -> None:
        super().__init__(context, command, settings)
        self.device, self.language = settings.device, models.recognised_as(self.language)
        self.worker_megabytes = _WORKER_MEGABYTES.get(settings.model, max(_WORKER_MEGABYTES.values()))
        # By the hash of the entry that they were read from.
        self._known_gaps: dict[str, _Gaps] = {}
        if not settings.enabled:
            self.nothing_to_do = "it is turned off, and --transcribe turns it on"

    def check(self) -> None:
        if self.settings.enabled:
            models.check_recogniser(self.settings.model, self.language)
            models.model_name(self.settings.identifier)
            if "model" in self.options.given.get(self.name, {}) and models.is_parakeet(self.settings.model):
                require_extra("neural", "Parakeet")

    def prepare(self) -> None:
        super().prepare()
        if self.enabled and not self._missing_extra and any(map(self.applies, self.context.videos)):
            # Here the download shows its progress, and the workers need no network.
            models.prepare_model(self.settings.model, self.language)
            if models.needs_identifier(self.settings.model):
                models.prepare_model(self.settings.identifier)

    def summary(self) -> Iterator[str]:
        if foreign := [each for row in self.manifest.skim(_LeftOut) for each in row.foreign]:
            yield f"Not transcribed, being in other languages: {describe_foreign(foreign)}."

    def blocked_reason(self, video: Video) -> str | None:
        return self._missing_extra

    def applies(self, video: Video) -> bool:
        return bool(video.media and (lacks_text(video) or self._gaps(video)))

    def other_inputs(self, video: Video) -> dict[str, Any]:
        return {"gaps": self._gaps(video)}

    def cost(self, video: Video) -> Cost:
        if not lacks_text(video):
            return Cost()
        return Cost(_SECONDS_PER_HOUR.get(self.settings.model, max(_SECONDS_PER_HOUR.values())))

    def process(self, inputs: Inputs, folder: Path) -> Iterator[Transcription | Flag]:
        from how2.processing.audio_matching.sound_tracks import track_with_speech

        video, gaps = inputs.video, inputs["gaps"]
        transcriber = _load_transcriber(self.settings, self.language, self.threads)
        media = self.workdir.resolve(str(video.media))
        row = Transcription(video_id=video.id, model=self.settings.model)
        try:
            if gaps:
                passages, row.foreign = transcriber.transcribe_spans(
                    media, [*gaps.values()], video.audio_track
                )
                row.segments = dict(zip(gaps, passages, strict=True))
            else:
                (row.passages,), row.foreign = transcriber.transcribe(media, track_with_speech(video, media))
        except Unusable as problem:
            if not gaps:
                raise
            # A recipe's video goes on with its sound and its segments.
            yield Flag(problem.reason, problem.detail, problem.retryable)
        if row.foreign:
            yield Flag("mixed_languages", f"Speech was left out: {describe_foreign(row.foreign)}.")
        yield row

    @cached_property
    def _missing_extra(self) -> str | None:
        """How to install what the work folder's recogniser needs, if that is missing here."""
        return missing_extra("neural", "Parakeet") if models.is_parakeet(self.settings.model) else None

    def _gaps(self, video: Video) -> _Gaps:
        if not (key := self.context.files(video.recipe)):
            return {}
        if key not in self._known_gaps:
            self._known_gaps[key] = read_entry(self.workdir, video).spans(without_text=True)
        return self._known_gaps[key]


def lacks_text(video: Video) -> bool:
    """Return whether a video could have its text from the recogniser alone. A recipe's fixes its segments."""
    return not (video.subtitles or video.recipe)


def _needs_default_model(values: Values, new: Values, before: Values) -> bool:
    """Return whether a command leaves the recogniser to be chosen. Otherwise a work folder keeps its own."""
    now, given, was = (each.get("transcribe", {}) for each in (values, new, before))
    if "model" not in now:
        # It was just forgotten, or the stage is named for the first time.
        return "model" in was or ("enabled" in now and "enabled" not in was)
    # In another language, every video is transcribed anew in any case.
    has_new_language = values.get("language") != before.get("language") and "model" not in given
    return (
        has_new_language
        and now["model"] == models.PARAKEET
        and not models.parakeet_knows(values.get("language", "en"))
    )


@cache
def _load_transcriber(settings: TranscribeSettings, language: str, threads: int) -> "Transcriber":
    """Return the models, which a worker keeps from one video to the next."""
    # CTranslate2 is slow to load, and most commands do not need it.
    from how2.processing.recognition.recogniser import Transcriber, load_recogniser

    recogniser = load_recogniser(settings.model, language, settings.device, threads)
    return Transcriber(recogniser, language, settings.identifier, threads)
