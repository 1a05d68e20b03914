"""The rows of the manifests. docs/work-folder.md describes every field.

Times are seconds on the clock that a player shows. Paths are relative to the work folder, except for
a user's own files, which are named where they lie.
"""

from msgspec import Struct, field

# In the order in which tables list them. The official release calls its test split dev5.
SPLITS = ("train", "val", "dev5", "test", "held")

SAMPLE_RATE = 16_000


def to_samples(seconds: float) -> int:
    """Return the number of the 16 kHz sample that is nearest to a time."""
    return round(seconds * SAMPLE_RATE)


def to_seconds(samples: int) -> float:
    """Return the length in seconds of a number of 16 kHz samples."""
    return samples / SAMPLE_RATE


class Video(Struct, kw_only=True):
    """A video that `fetch` found: its files, and what is known about it."""

    id: str
    media: str | None = None
    # Its subtitles, or else its plain transcript.
    subtitles: str | None = None
    source: str | None = None
    title: str | None = None
    summary: str | None = None
    license: str | None = None
    channel: str | None = None
    automatic_subtitles: bool = False
    # By language, the translators' subtitles that were asked for. A bilingual file is named here too.
    translations: dict[str, str] = {}
    duration: float | None = None
    has_picture: bool = False
    # The picture's stored size in pixels, and its frames a second.
    width: int | None = None
    height: int | None = None
    frame_rate: float | None = None
    # The index of the sound track in the corpus's language, where that is not the default one.
    audio_track: int | None = None
    # The fields below are set only for the videos of a recipe, such as the official How2.
    split: str | None = None
    # The file that holds its entry in the recipe.
    recipe: str | None = field(default=None, name="official")
    # Where each of its parts came from.
    origins: dict[str, str] = {}
    # Whether the recipe is one that `how2 export recipe` wrote.
    published: bool = False
    # For media that was checked by aligning: the seconds that were added to the recipe's times.
    time_shift: float | None = None

    @property
    def is_how2(self) -> bool:
        """Whether it is one of the official How2's videos."""
        return bool(self.recipe) and not self.published


class Pair(Struct):
    """The part of a translator's subtitles that goes with a sentence."""

    text: str
    # The probability that it is the sentence's whole translation and no more.
    confidence: float


class Sentence(Struct, kw_only=True):
    """One sentence of a video, whatever its text was read from."""

    id: str
    video_id: str
    # None for a recipe's sentence whose text is lost.
    text: str | None
    # What the cues suggest, or with `fixed_times` the exact edges of its clip.
    start: float | None = None
    end: float | None = None
    fixed_times: bool = field(default=False, name="official")
    # Where the text came from: None for subtitles, "transcript" or "machine". A recipe's sentence has "copy",
    # "subtitles" or "changed subtitles".
    origin: str | None = None
    # By language: a recipe's, or those of the `pairs` that are sure enough.
    translations: dict[str, str] = {}
    pairs: dict[str, Pair] = {}
    # For a published recipe's translations: "subtitles" or "post-edit".
    translation_origins: dict[str, str] = {}
    # The text as its source has it, if a correction has changed it.
    written: str | None = None
    # For machine text: the mean probability that Whisper gave its tokens.
    confidence: float | None = None
    # The name that the subtitles or the transcript give to whoever says it.
    speaker: str | None = None
    # Some of its speech is missing from the text, as where YouTube writes "[ __ ]".
    incomplete: bool = False


class Word(Struct, gc=False):
    """A written word and when it is spoken. Its times are None if it was not found in the audio."""

    text: str
    start: float | None
    end: float | None


class Alignment(Struct, kw_only=True):
    """Where a sentence and its words were found in the audio, and whether it is kept."""

    id: str
    video_id: str
    # The label: the sentence's text without any unheard run at its edges.
    text: str | None
    start: float | None
    end: float | None
    score: float | None
    keep: bool
    reason: str | None = None
    fixed_times: bool = field(default=False, name="official")
    video_score: float | None = None
    # Audio time = cue time * (1 + cue_drift) + cue_offset.
    cue_offset: float | None = None
    cue_drift: float | None = None
    words: list[Word] = []
    # The sentence's own text, if the label differs from it.
    written: str | None = None
    # What was taken for its speaker's name is spoken, as in "Flour: two cups", so it has no speaker.
    name_is_spoken: bool = False
    # The written words that are not heard; and in seconds, the speech that has no text and the longest pause.
    unheard: list[str] | None = None
    untranscribed: float | None = None
    longest_pause: float | None = None


class Clip(Struct, kw_only=True):
    """The WAV and the MP4 of a kept sentence."""

    id: str
    video_id: str
    audio: str
    video: str | None = None
    start: float = 0.0
    end: float = 0.0
    # The whole video's audio, which wav.scp names.
    recording: str | None = None
    # For a shifted video, the same on the recipe's clock, to which `segments` keeps. wav.scp names this.
    unshifted: str | None = None
    checksum: str | None = None
    # What a copied MP4 holds before its start, hidden by an edit list: in seconds, and in frames.
    lead_in: float = 0.0
    lead_in_frames: int = 0


class SpeechFeatures(Struct, kw_only=True):
    """A video's filter bank and pitch matrices, one per sentence, and their CMVN statistics."""

    video_id: str
    model: str
    # Kaldi addresses: "<ark path>:<byte offset>".
    cmvn: str
    matrices: dict[str, str]
    # Sentence id to the checksum of the clip that was read. Empty for imported features.
    clips: dict[str, str | None] = {}
    imported: bool = False


class VisualFeatures(Struct, kw_only=True):
    """A video's visual vectors: per window of 16 frames, for the whole video, and per sentence."""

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
    """A video's normalised text."""

    video_id: str
    model: str
    # Language to a file of "<sentence id> <normalised text>" lines.
    normalised: dict[str, str]


class Features(Struct, kw_only=True):
    """All the features of one video."""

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
    # What it shares with a video of another split, such as "speaker Diane".
    leaks: list[str] = []


class Failure(Struct, kw_only=True):
    """Why a command set a video aside or flagged it. common/reasons.py explains each reason."""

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


class Tally(Struct):
    """An amount of a corpus, as the summary, the report and `verify` count it."""

    videos: int = 0
    sentences: int = 0
    seconds: float = 0.0

    def add(self, videos: int = 0, sentences: int = 0, seconds: float = 0.0) -> None:
        """Count some more videos, sentences or seconds."""
        self.videos += videos
        self.sentences += sentences
        self.seconds += seconds
