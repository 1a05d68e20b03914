"""Define what an aligner takes and returns. Times are seconds from the first sample."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from how2.processing.alignment.tokens import Token
from how2.records import Word


class AlignerOptions(Struct, frozen=True, kw_only=True):
    """The choice of an aligner and its settings. docs/reference.md explains each option."""

    aligner: str = "gmm"
    language: str = "en"
    model: str = "facebook/wav2vec2-base-960h"
    lexicon: str | None = None
    refine_edges: bool = True
    padding: float = 0.05
    device: str = "auto"
    # None leaves torch's own setting.
    threads: int | None = None


class ScoredWord(NamedTuple):
    """A word that an aligner found, with its times in seconds and its confidence."""

    start: float
    end: float
    # That the speech here is this word.
    log_odds: float
    # Seconds after its end in which it may still sound, too faintly to be timed.
    fade: float = 0.0
    # Seconds since the word before: of speech that has no text, and of no speech.
    untranscribed: float = 0.0
    pause: float = 0.0
    # The seconds by which such speech reaches beyond the word's start and end, where it lies beside them.
    speech_before: float = 0.0
    speech_after: float = 0.0
    # The phones in such speech, if there is any and the aligner counts them: since the word before, or within
    # that reach at a sentence's edge.
    phones_before: int | None = None
    phones_after: int | None = None
    # The words that are said, and each phone's label and start in seconds since the word's.
    spoken: str = ""
    phones: Sequence[tuple[str, float]] = ()


# Tokens in spoken order, each with its word, or None if that was not found.
TimedTokens = dict[Token, ScoredWord | None]


class AlignedSentence(Struct):
    """The times and the score of one sentence."""

    # One per written word. docs/languages.md says what that is in a script without spaces.
    words: list[Word]
    # Padded edges for a clip. None if the sentence was not found.
    start: float | None
    end: float | None
    score: float
    # Why the sentence is unusable whatever its score: no_words or not_found.
    reason: str | None = None
    # The places of the first word that is heard and of the one after the last. The score is of these words.
    heard_from: int = 0
    heard_to: int | None = None
    # The words, anywhere in the sentence, that could be read out and are not heard.
    unheard: list[str] = []
    # Between its first and last word, in seconds: all speech that has no text, and the longest pause.
    untranscribed: float = 0.0
    longest_pause: float = 0.0

    @property
    def label(self) -> slice:
        """The part of `words` that is left without any unheard run at either edge."""
        return slice(self.heard_from, self.heard_to)


class Aligned(Struct):
    """The alignment of one recording."""

    sentences: list[AlignedSentence]
    # The sentences' mean score, weighted by their numbers of words.
    score: float
    # Audio time = cue time * (1 + drift) + offset. None without cue times or confident sentences.
    offset: float | None
    drift: float | None

    @property
    def words(self) -> list[Word]:
        """Return the words of all sentences."""
        return [word for sentence in self.sentences for word in sentence.words]
