"""What the recogniser wrote, how it becomes sentences, and which of those to trust.

Importing this module loads no recogniser.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from how2.processing.text.cues import cue_from_pieces
from how2.processing.text.sentences import split_sentences
from how2.records import Sentence

# The `origin` of a recogniser's sentences.
MACHINE = "machine"
# The least aligner's score that keeps such a sentence.
MIN_SCORE = 0.4
# The least mean token probability that keeps it. docs/measurements.md has the curve.
MIN_CONFIDENCE = 0.7


class TranscribedWord(Struct, array_like=True, gc=False):
    """A word as it was recognised, with its rough times in seconds and each spoken token's probability."""

    text: str
    start: float
    end: float
    probabilities: list[float]


# The words of one window of speech. A sentence may run on into the next, but not past an empty one, which
# stands for speech that was left out.
Passage = list[TranscribedWord]


class ForeignSpeech(Struct, array_like=True, gc=False):
    """Speech that was left out because it is in another language, with its times in seconds."""

    start: float
    end: float
    language: str


class Transcription(Struct, kw_only=True):
    """A video's row in transcriptions.jsonl."""

    video_id: str
    model: str
    passages: list[Passage] = []
    # For a recipe's video, in place of `passages`: those of each segment without text, by its id.
    segments: dict[str, list[Passage]] = {}
    foreign: list[ForeignSpeech] = []


def describe_foreign(speech: Iterable[ForeignSpeech]) -> str:
    """Return the seconds in each language as in "12.3 s in 'de', 4.0 s in 'fr'", the most first."""
    seconds: dict[str, float] = defaultdict(float)
    for each in speech:
        seconds[each.language] += each.end - each.start
    return ", ".join(
        f"{seconds[code]:,.1f} s in '{code}'" for code in sorted(seconds, key=lambda code: -seconds[code])
    )


def machine_sentences(
    passages: Sequence[Passage],
    max_words: int | None = None,
    max_seconds: float | None = None,
    *,
    video_id: str = "",
    language: str = "en",
) -> list[Sentence]:
    """Return the sentences, each with its confidence. The arguments are those of `split_sentences`.

    The text is split as subtitles are, which also removes Whisper's notes of sounds and its marked lyrics.
    """
    cues = [
        cue_from_pieces([(word.start, word.text) for word in words], words[0].start, words[-1].end)._replace(
            opens_utterance=before == []
        )
        for before, words in pairwise([None, *passages])
        if words
    ]
    sentences = split_sentences(cues, max_words, max_seconds, video_id=video_id, language=language)
    words = [word for words in passages for word in words]
    starts = [word.start for word in words]
    for sentence in sentences:
        first = min(bisect_left(starts, sentence.start or 0.0), len(words) - 1)
        end = bisect_left(starts, sentence.end or 0.0, first + 1)
        sentence.origin, sentence.confidence = MACHINE, _confidence(words[first:end])
    return sentences


def with_machine_text(sentence: Sentence, transcription: Transcription, language: str) -> Sentence:
    """Return a recipe's sentence as it is if it has text, and else with any that was heard in its segment."""
    passages = [] if sentence.text else transcription.segments.get(sentence.id, [])
    if text := " ".join(str(each.text) for each in machine_sentences(passages, language=language)):
        return replace(sentence, text=text, origin=MACHINE, confidence=_confidence(chain(*passages)))
    return sentence


def _confidence(words: Iterable[TranscribedWord]) -> float:
    """Return the mean probability of the words' tokens."""
    return round(fmean(each for word in words for each in word.probabilities), 3)
