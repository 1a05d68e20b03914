"""The rows of the manifests. docs/work-folder.md describes every field.

Times are seconds on the clock that a player shows. Paths are relative to the work folder, except for
a user's own files, which are named where they lie.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec import Struct, field

# In the order in which tables list them. The official release calls its test split dev5.
SPLITS = ("train", "val", "dev5", "test", "held")

SAMPLE_RATE = 16_000
_MIN_PHONE_MILLISECONDS = 10


def to_samples(seconds: float) -> int:
    """Return the number of the 16 kHz sample that is nearest to a time."""
    return round(seconds * SAMPLE_RATE)


def to_seconds(samples: int) -> float:
    """Return the length in seconds of a number of 16 kHz samples."""
    return samples / SAMPLE_RATE


def channel_letter(audio_channel: int) -> str:
    """Return `A` for the first channel and `B` for the second, as telephone corpora call them."""
    return chr(ord("A") + audio_channel)


def recording_id(video_id: str, audio_channel: int | None) -> str:
    """Return Kaldi's name for a video's sound, or as in `call-A` for one channel of it."""
    return video_id if audio_channel is None else f"{video_id}-{channel_letter(audio_channel)}"


class Video(Struct, kw_only=True):
    """A video that `fetch` found: its files, and what is known about it."""

    # The fields that name files, whose content counts in a fingerprint.
    FILES: ClassVar = ("media", "subtitles", "translations", "recipe")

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
    # If it has no transcript: a sentence for each file of its name that is none, which says why.
    passed_over: list[str] = []
    # By language, the translators' subtitles that were asked for. A bilingual file is named here too.
    translations: dict[str, str] = {}
    duration: float | None = None
    has_picture: bool = False
    # The picture's stored size in pixels, and its frames a second.
    width: int | None = None
    height: int | None = None
    frame_rate: float | None = None
    # The stream index of the sound track that its tags or its recipe name, if that is not the default one.
    audio_track: int | None = None
    # The tracks that may have the speech instead. `transcribe` and `align` listen to them.
    other_tracks: list[int] = []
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
    # For machine text: the mean probability that the recogniser gave its tokens.
    confidence: float | None = None
    # The name that the subtitles or the transcript give to whoever says it.
    speaker: str | None = None
    # None for a label among the words, which may be speech after all. "field" for a transcript's tier, column
    # or time stamp, and "table" for a table of clips, whose ids hold in the whole corpus.
    speaker_origin: str | None = None
    # Some of its speech is missing from the text, as where YouTube writes "[ __ ]".
    incomplete: bool = False


class Phone(Struct, gc=False):
    """A phone and when it is spoken, such as `IY1` in ARPAbet or `ʁ` in IPA. A pause in a word is `sil`."""

    text: str
    start: float
    end: float


class Word(Struct, gc=False, omit_defaults=True):
    """A written word and when it is spoken. Its times are None if it was not found in the audio."""

    text: str
    start: float | None
    end: float | None
    # What is said, if that is not the word as written: "three" for "3".
    expansion: str | None = field(default=None, name="spoken")
    # The phones, and between each two the milliseconds since the word's start: "TH 90 R 135 IY1".
    # A manifest is read several times quicker with one string for a word than with an object for each phone.
    packed_phones: str = field(default="", name="phones")

    @property
    def phones(self) -> list[Phone]:
        """Its phones, which fill it from start to end. Only the gmm aligner gives any."""
        if not self.packed_phones or self.start is None or self.end is None:
            return []
        parts = self.packed_phones.split()
        edges = [self.start, *(round(self.start + int(each) / 1000, 3) for each in parts[1::2]), self.end]
        return list(map(Phone, parts[::2], edges, edges[1:]))

    @property
    def spoken(self) -> str | None:
        """What is said, in lower case and without punctuation. It is None for a word without phones."""
        if not self.packed_phones:
            return None
        return bare_word(self.text) if self.expansion is None else self.expansion

    def pronounce(self, spoken: str, phones: Sequence[tuple[str, float]]) -> None:
        """Store what is said, and each phone's label and start in seconds since the word's start."""
        assert self.start is not None and self.end is not None
        self.expansion = None if spoken == bare_word(self.text) else spoken
        length = round(1000 * (self.end - self.start))
        shortest = min(_MIN_PHONE_MILLISECONDS, length // max(len(phones), 1))
        parts, edge = [label for label, _ in phones[:1]], 0
        for place, (label, start) in enumerate(phones[1:], 1):
            # Each phone gets room, after the one before it and inside the word.
            edge = min(max(round(1000 * start), edge + shortest), length - (len(phones) - place) * shortest)
            parts += [str(edge), label]
        self.packed_phones = " ".join(parts)


def bare_word(word: str) -> str:
    """Return a word in lower case, without the punctuation around it."""
    word = unicodedata.normalize("NFC", word).lower().replace("’", "'")
    return word.strip("\"'“”‘«».,;:!?…()[]{}<>*_-–—„¿¡،؛؟۔।。、，！？「」")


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
    # Where speakers have their own channels, the one on which it is spoken, from 0. Its clip holds only that.
    audio_channel: int | None = None
    # The one of its video's `other_tracks` on which the text is spoken, if any.
    audio_track: int | None = None


def sound_track(video: Video, alignments: Iterable[Alignment]) -> int | None:
    """Return the stream index of the track that a video was aligned on, or None for the default track."""
    return next((row.audio_track for row in alignments if row.audio_track is not None), video.audio_track)


class Clip(Struct, kw_only=True):
    """The WAV and the MP4 of a kept sentence."""

    id: str
    video_id: str
    audio: str
    video: str | None = None
    start: float = 0.0
    end: float = 0.0
    # The whole video's audio, or the channel that it was cut from, which wav.scp names.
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
    """A video's visual vectors: per window of frames, for the whole video, and per sentence."""

    video_id: str
    model: str
    # .npy files: windows x width; windows x (start, end); width; and `spans` x width.
    windows: str
    times: str | None
    pooled: str
    sentences: str | None = None
    spans: dict[str, tuple[float, float]] = {}
    imported: bool = False
    # By sentence id: the cuts inside it, and the cosine of its vector and its text's.
    shot_cuts: dict[str, int] = {}
    text_match: dict[str, float] = {}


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


class Voice(Struct, kw_only=True):
    """One of the voices that `diarize` tells apart within a video."""

    video_id: str
    # Its number in the video, and its row in the file of `embeddings`.
    voice: int
    # The name that the text gives it.
    name: str | None = None
    turns: list[tuple[float, float]]
    # The length of the speech that was embedded, and that of the video.
    seconds: float
    duration: float
    # The share of that speech which has no more than a telephone's band.
    narrowband: float
    # A .npy file of voices x width, and the fingerprint of the model and the threshold that made it.
    embeddings: str
    made_by: str


class VideoSpeakers(Struct, kw_only=True):
    """Who speaks in a video. A speaker is a name, or else an id that holds in the whole corpus."""

    video_id: str
    # The speaker of each of its voices.
    voices: list[str]
    # Sentence id to its start, its end and its speaker.
    sentences: dict[str, tuple[float, float, str]]
    # The groups of similar voices that its speakers are in, each by one of its ids.
    groups: list[str] = []


class Member(Struct, kw_only=True):
    """A video's place in the assembled dataset."""

    video_id: str
    # None if the video was left out, and then `reason` says why.
    split: str | None
    sentences: list[str] = []
    # Kept sentences that an exclusion list or `--keep` took out, and those that only `--keep` did.
    excluded: list[str] = []
    filtered: list[str] = []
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


class Removed(Struct):
    """A video that `how2 remove` deleted, and that `fetch` leaves out from then on."""

    video_id: str
    # Its file or its address on a site, and the hash of its media, by which it is known under another name.
    key: str | None = None
    content: str | None = None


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
