"""What Parakeet and Whisper have in common: each turns a window of speech into timed words."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from how2.processing.recognition.voice_activity import SpeechWindow


class RecognisedWord(NamedTuple):
    """A word as the recogniser wrote it, with the space before it and the punctuation after it."""

    text: str
    # The window's frames that it was heard in, as a slice's bounds. Pauses next to it may be included.
    first_frame: int
    end_frame: int
    # One for each token that is not punctuation.
    probabilities: list[float]

    @property
    def ends_sentence(self) -> bool:
        """Whether a full stop, a question mark or an exclamation mark follows it."""
        return self.text.endswith((".", "?", "!"))

    def is_within(self, frames: slice) -> bool:
        """Return whether the word's middle lies in these frames."""
        return frames.start <= (self.first_frame + self.end_frame) // 2 < frames.stop

    def shifted(self, frames: int) -> "RecognisedWord":
        """Return the word as it lies in a window that starts this many frames earlier."""
        return self._replace(first_frame=self.first_frame + frames, end_frame=self.end_frame + frames)


class Hypothesis(NamedTuple):
    """A recogniser's output for one window."""

    tokens: list[int]
    words: list[RecognisedWord]
    # The search was stopped at its limit of tokens, which only a loop reaches.
    is_cut_short: bool = False


class Recogniser(Protocol):
    """A loaded model. It never samples, so its output is repeatable."""

    # Whether it is told the language. If it is not, it writes the one that it hears.
    takes_language: bool

    def recognise(self, window: SpeechWindow, prompt: Sequence[int]) -> Hypothesis:
        """Return what is said in a window. `prompt` holds the tokens of what was said before."""


def spoken_probabilities(texts: Sequence[str], probabilities: Sequence[float]) -> list[float]:
    """Return the probabilities of a word's tokens without its punctuation, which cannot be misheard."""
    is_spoken = [any(char.isalnum() or char == "\ufffd" for char in text) for text in texts]
    return [each for each, spoken in zip(probabilities, is_spoken, strict=True) if spoken] or [1.0]
