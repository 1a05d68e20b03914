"""Define what an aligner takes and returns. Times are seconds from the first sample."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from how2.records import Sentence, Word

if TYPE_CHECKING:
    import numpy as np


class AlignerOptions(Struct, frozen=True, kw_only=True):
    """The choice of an aligner and its settings. docs/settings.md explains each option."""

    aligner: str = "gmm"
    language: str = "en"
    model: str = "facebook/wav2vec2-base-960h"
    lexicon: str | None = None
    padding: float = 0.05
    device: str = "auto"
    # None leaves torch's own setting.
    threads: int | None = None


class TimedWord(NamedTuple):
    """A word that an aligner found."""

    start: float
    end: float
    # Log odds that it is this word.
    evidence: float
    # Seconds of other speech since the word before.
    untranscribed: float = 0.0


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


class Aligner(Protocol):
    """A forced aligner. `base.WordAligner` is the easy way to write one."""

    def align(self, audio: Iterable["np.ndarray"], sentences: Sequence[Sentence]) -> Aligned:
        """Time the sentences, given in spoken order, in blocks of 16 kHz mono int16 samples."""
