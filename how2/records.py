"""The rows of the manifests. docs/work-folder.md describes every field.

Times are seconds on the clock that a player shows. Paths are relative to the work folder, except for
a user's own files, which are named where they lie.
"""

from msgspec import Struct

SPLITS = ("train", "val", "test", "held")
# The official release calls its test split dev5.
OFFICIAL_SPLITS = ("train", "val", "dev5")

SAMPLE_RATE = 16_000


def to_samples(seconds: float) -> int:
    """Return the number of the 16 kHz sample that is nearest to a time."""
    return round(seconds * SAMPLE_RATE)


def to_seconds(samples: int) -> float:
    """Return the length in seconds of a number of 16 kHz samples."""
    return samples / SAMPLE_RATE


class Video(Struct, kw_only=True):
    id: str
    media: str | None = None
    subtitles: str | None = None
    source: str | None = None
    title: str | None = None
    summary: str | None = None
    license: str | None = None
    automatic_subtitles: bool = False
    duration: float | None = None
    has_picture: bool = False
    # The fields below are set only for videos of the official How2.
    split: str | None = None
    official: str | None = None
    origins: dict[str, str] = {}


class Sentence(Struct, kw_only=True):
    id: str
    video_id: str
    # None for an official sentence whose English is lost.
    text: str | None
    # What the cues suggest, unless `official`: then the release's exact times.
    start: float | None = None
    end: float | None = None
    official: bool = False
    # Where an official sentence's English came from: "copy", "subtitles" or "changed subtitles".
    origin: str | None = None
    translations: dict[str, str] = {}


class Word(Struct, gc=False):
    text: str
    start: float | None
    end: float | None


class Alignment(Struct, kw_only=True):
    id: str
    video_id: str
    text: str | None
    start: float | None
    end: float | None
    score: float | None
    keep: bool
    reason: str | None = None
    official: bool = False
    video_score: float | None = None
    # Audio time = cue time * (1 + cue_drift) + cue_offset.
    cue_offset: float | None = None
    cue_drift: float | None = None
    words: list[Word] = []


class Clip(Struct, kw_only=True):
    id: str
    video_id: str
    audio: str
    video: str | None = None
    start: float = 0.0
    end: float = 0.0
    # The whole video's audio, which wav.scp names.
    recording: str | None = None
    checksum: str | None = None


class SpeechFeatures(Struct, kw_only=True):
    video_id: str
    model: str
    # Kaldi addresses: "<ark path>:<byte offset>".
    cmvn: str
    matrices: dict[str, str]
    # Sentence id to the checksum of the clip that was read. Empty for imported features.
    clips: dict[str, str | None] = {}
    imported: bool = False


class VisualFeatures(Struct, kw_only=True):
    video_id: str
    model: str
    # .npy files: windows x width; windows x (start, end); width; and `spans` x width.
    windows: str
    times: str | None
    pooled: str
    sentences: str | None = None
    spans: dict[str, tuple[float, float]] = {}
    imported: bool = False


class TextFeatures(Struct, kw_only=True):
    video_id: str
    model: str
    # Language to a file of "<sentence id> <normalised text>" lines.
    normalised: dict[str, str]


class Features(Struct, kw_only=True):
    video_id: str
    speech: SpeechFeatures | None = None
    visual: VisualFeatures | None = None
    text: TextFeatures | None = None


class Member(Struct, kw_only=True):
    """A video's place in the assembled dataset."""

    video_id: str
    # None if the video was left out, and then `reason` says why.
    split: str | None
    sentences: list[str] = []
    # Kept sentences that an exclusion list took out.
    excluded: list[str] = []
    seconds: float = 0.0
    reason: str | None = None


class Failure(Struct, kw_only=True):
    video_id: str
    stage: str
    reason: str
    detail: str
    retryable: bool = False
    # False for a flag: the video lacks something or is suspect, but goes on with what it has.
    set_aside: bool = True


class Translation(Struct, kw_only=True):
    """One line of translations/<language>.jsonl. It belongs to a wording, not to a sentence number."""

    video_id: str
    source: str
    text: str
    # "draft" is machine text and never enters the dataset; "post-edit" is a worker's accepted text.
    kind: str
    # The model, file or worker that it came from.
    author: str
