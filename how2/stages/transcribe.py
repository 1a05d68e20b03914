"""The `transcribe` stage: Whisper writes down the speech that has no text. `segment` makes it sentences."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from how2.common.errors import Flag, Unusable
from how2.common.settings import Device, Model, Option, Settings
from how2.processing.recognition import options
from how2.processing.recognition.machine_text import Transcription
from how2.processing.recognition.models import prepare_model
from how2.processing.sources.recipe import fixed_sentences, read_entry
from how2.records import Video
from how2.runner.stage import Context, Cost, Stage
from how2.workdir.folder import Workdir

if TYPE_CHECKING:
    from how2.processing.recognition.recogniser import Recogniser

TRANSCRIPTIONS = "transcriptions"

# The start and end in seconds of each of a recipe's segments that has no text, by its id.
_Gaps = dict[str, tuple[float, float]]
# Measured for base, and scaled by the others' numbers of weights.
_SECONDS_PER_HOUR = {"tiny": 330, "base": 620, "small": 2_000, "large-v3-turbo": 6_800}


class TranscribeSettings(Settings, frozen=True):
    """Whether to recognise speech, and with which model."""

    enabled: Annotated[
        bool, Option("--transcribe/--no-transcribe", "Let Whisper write the text of videos that have none.")
    ] = False
    model: Annotated[
        Model, Option("--asr-model", "tiny, base, small, large-v3-turbo, a hub name or a folder.")
    ] = options.RecogniserOptions().model
    device: Device = "auto"


class Transcribe(Stage[TranscribeSettings]):
    """Writes transcriptions.jsonl, with a row for each video that has sound and lacks text."""

    name = "transcribe"
    settings_type = TranscribeSettings
    writes = TRANSCRIPTIONS
    nothing_to_do = "no video has sound without text"

    def __init__(self, context: Context, command: str, settings: TranscribeSettings) -> None:
        super().__init__(context, command, settings)
        # By the hashes of the files that they were read from.
        self._known_gaps: dict[tuple[str | None, str | None], _Gaps] = {}
        if not settings.enabled:
            self.nothing_to_do = "it is turned off, and --transcribe turns it on"

    @property
    def device(self) -> str | None:
        return self.settings.device

    def check(self) -> None:
        if self.settings.enabled:
            options.check(self._recogniser_options())

    def prepare(self) -> None:
        super().prepare()
        if any(map(self.depends_on, self.context.videos)):
            # Here the download shows its progress, and the workers need no network.
            prepare_model(self._recogniser_options())

    def settings_used(self) -> Any:
        return self.language, self.context.files.of_model(self.settings.model)

    def depends_on(self, video: Video) -> Any:
        if not (self.settings.enabled and video.media):
            return None
        gaps = self._gaps(video)
        return (self.context.sound(video), gaps) if gaps or lacks_text(video) else None

    def cost(self, video: Video) -> Cost:
        if not (self.settings.enabled and lacks_text(video)):
            return Cost()
        return Cost(_SECONDS_PER_HOUR.get(self.settings.model, max(_SECONDS_PER_HOUR.values())))

    def is_away(self, video_id: str) -> bool:
        # Hours of work must not go with one flag.
        return not self.settings.enabled or super().is_away(video_id)

    def load(self, video: Video) -> tuple[Video, _Gaps]:
        return video, self._gaps(video)

    def process(self, rows: tuple[Video, _Gaps], folder: Path) -> Iterator[Transcription | Flag]:
        video, gaps = rows
        recogniser = _load_recogniser(self._recogniser_options())
        media = self.workdir.resolve(str(video.media))
        row = Transcription(video_id=video.id, model=self.settings.model)
        try:
            if gaps:
                row.segments = dict(
                    zip(gaps, recogniser.transcribe_spans(media, [*gaps.values()]), strict=True)
                )
            else:
                row.passages = recogniser.transcribe(media, video.audio_track)
        except Unusable as problem:
            if not gaps:
                raise
            # A recipe's video goes on with its sound and its segments.
            yield Flag(problem.reason, problem.detail, problem.retryable)
        yield row

    def _gaps(self, video: Video) -> _Gaps:
        files = self.context.files
        if not (entry_hash := files(video.recipe)):
            return {}
        key = entry_hash, files(video.subtitles)
        if key not in self._known_gaps:
            subtitles = self.workdir.resolve(video.subtitles) if video.subtitles else None
            entry = read_entry(self.workdir, video)
            sentences, _ = fixed_sentences(video.id, entry, subtitles)
            self._known_gaps[key] = {
                each.id: (each.start, each.end)
                for each in sentences
                if each.text is None and each.start is not None and each.end is not None
            }
        return self._known_gaps[key]

    def _recogniser_options(self) -> options.RecogniserOptions:
        return options.RecogniserOptions(
            model=self.settings.model,
            language=self.language,
            device=self.settings.device,
            threads=self.threads,
        )


def lacks_text(video: Video) -> bool:
    """Return whether a video could have its text from the recogniser alone. A recipe's fixes its segments."""
    return not (video.subtitles or video.recipe)


def read_transcription(workdir: Workdir, video: Video) -> Transcription | None:
    """Return what the stage wrote for a video, if anything."""
    return msgspec.convert(workdir.manifest(TRANSCRIPTIONS).first(video.id), Transcription | None)


@cache
def _load_recogniser(chosen: options.RecogniserOptions) -> "Recogniser":
    """Return a recogniser, which a worker keeps from one video to the next."""
    # CTranslate2 is slow to load, and most commands do not need it.
    from how2.processing.recognition.recogniser import Recogniser

    return Recogniser(chosen)
