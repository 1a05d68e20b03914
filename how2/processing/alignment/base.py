"""Provide the base class of the aligners, and the audio that it hands them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from how2.processing.alignment.result import Aligned, AlignerOptions, TimedWord
from how2.processing.alignment.scoring import build_result
from how2.processing.alignment.tokens import Token, split_words, splitter
from how2.processing.text.language import base_language
from how2.records import SAMPLE_RATE, Sentence, to_seconds


class TrimmedAudio:
    """Blocks of samples without the digital silence at the ends, so that padding changes no result.

    Once they have been read, `start` and `duration` give the seconds cut in front and those of the whole.
    """

    def __init__(self, audio: Iterable[np.ndarray]) -> None:
        self._audio = audio
        self.start = self.duration = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        read, given = 0, None
        for block in self._audio:
            sounding = block != 0
            if sounding.any():
                first, end = read + int(sounding.argmax()), read + len(block) - int(sounding[::-1].argmax())
                if given is None:
                    given, self.start = first, to_seconds(first)
                for position in range(given, first, SAMPLE_RATE):
                    yield np.zeros(min(first - position, SAMPLE_RATE), np.int16)
                yield block[first - read : end - read]
                given = end
            read += len(block)
        self.duration = to_seconds(read)


class WordAligner(ABC):
    """An aligner that only has to time words. Sentence edges, scores and cue offsets follow from them."""

    def __init__(self, options: AlignerOptions) -> None:
        self.options = options
        self.english = base_language(options.language) == "en"
        self.split = splitter(options.language)

    @abstractmethod
    def time_words(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence], tokens: list[Token]
    ) -> tuple[list[Token], dict[int, TimedWord]]:
        """Return the tokens that count for the score, and by their numbers the words that were found.

        Times are seconds from the start of the trimmed audio.
        """

    def align(self, audio: Iterable[np.ndarray], sentences: Sequence[Sentence]) -> Aligned:
        """Time the sentences, given in spoken order, in blocks of 16 kHz mono int16 samples."""
        trimmed = TrimmedAudio(audio)
        written, tokens = split_words(sentences, self.split, self.english)
        tokens, words = self.time_words(trimmed, sentences, tokens)
        timed = {
            token: word._replace(start=trimmed.start + word.start, end=trimmed.start + word.end)
            for token, word in words.items()
        }
        return build_result(
            sentences, written, tokens, timed, trimmed.duration, self.options.padding, self.english
        )
