"""Define the aligners' base class, and check and load the chosen one. A check loads no Numba or torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from how2.common.errors import How2Error, require_extra
from how2.common.hub import check_model_folder
from how2.processing.alignment.ctc.languages import check_language
from how2.processing.alignment.lexicon import read_lexicon
from how2.processing.alignment.multilingual.espeak import choose_voices
from how2.processing.alignment.result import Aligned, AlignerOptions, TimedTokens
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
    def time_words(self, audio: TrimmedAudio, sentences: list[Sentence], tokens: list[Token]) -> TimedTokens:
        """Return the tokens that count for the score, with times from the start of the trimmed audio."""

    def align(self, audio: Iterable[np.ndarray], sentences: list[Sentence]) -> Aligned:
        """Time the sentences, given in spoken order, in blocks of 16 kHz mono int16 samples."""
        sound = TrimmedAudio(audio)
        written, tokens = split_words(sentences, self.split, self.english)
        timed = self.time_words(sound, sentences, tokens)
        for token, word in timed.items():
            timed[token] = word and word._replace(start=sound.start + word.start, end=sound.start + word.end)
        return build_result(sentences, written, timed, sound.duration, self.options.padding)


def widen(times: np.ndarray, limits: tuple[float, float], lead: float, tail: float) -> np.ndarray:
    """Return words' starts and ends, as 2 x words, moved outwards by `lead` and `tail` within the limits.

    Neighbours that would overlap share the time between them.
    """
    starts, ends = np.append(times[0], limits[1]), np.append(limits[0], times[1])
    shares = np.clip((starts - ends) / (lead + tail), 0, 1)
    ends = ends + tail * shares
    return np.array([np.maximum(starts - lead * shares, ends)[:-1], ends[1:]])


def _check_gmm(options: AlignerOptions) -> None:
    if base_language(options.language) != "en":
        choose_voices(options.language)
    if options.lexicon:
        read_lexicon(Path(options.lexicon))


def _check_ctc(options: AlignerOptions) -> None:
    require_extra("neural", "the ctc aligner")
    if options.lexicon:
        raise How2Error("The ctc aligner reads letters, not phones: drop the lexicon or use `--aligner gmm`.")
    check_model_folder(options.model)
    check_language(options.model, options.language)


# Each aligner's class, as module:name within this package, and a quick check of its options.
ALIGNERS = {"gmm": ("gmm.aligner:GmmAligner", _check_gmm), "ctc": ("ctc.aligner:CtcAligner", _check_ctc)}


def check(options: AlignerOptions) -> None:
    """Refuse options that no video could be aligned with."""
    if options.aligner not in ALIGNERS:
        raise How2Error(f"The `aligner` is {' or '.join(ALIGNERS)}, not {options.aligner!r}.")
    _, check_own = ALIGNERS[options.aligner]
    check_own(options)


def load_aligner(options: AlignerOptions) -> WordAligner:
    """Return the aligner that the options name, with its models loaded."""
    check(options)
    path, _ = ALIGNERS[options.aligner]
    return resolve_name(f"{__package__}.{path}")(options)
