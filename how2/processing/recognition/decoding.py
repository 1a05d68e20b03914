"""Decoding a recording window by window, and recovering from Whisper's known failures."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from how2.processing.recognition.machine_text import Passage, TimedWord
from how2.processing.recognition.voice_activity import FRAME_SECONDS, Window
from how2.processing.recognition.whisper import Encoding, RecognisedWord, Whisper

# Whisper was trained to write at most this many tokens for a window.
_MAX_TOKENS = 224
# No speech needs more, even in scripts that take several tokens for a letter. The limit cuts a loop short.
_TOKENS_PER_SECOND = 30
_PROMPT_TOKENS = 100
# A failed window is tried again in two parts, unless it is this short.
_SHORTEST_SPLIT_SECONDS = 8.0
_SHORTEST_SPEECH_SECONDS = 0.15
# A word that takes this much longer than slow speech would stands where Whisper left words out.
_SKIPPED_SECONDS = 1.5
_TOKEN_SECONDS = 0.4
# No word holds a longer pause.
_PAUSE_SECONDS = 0.4
# Text loops if this many of its token n-grams, and a third of them, are repeats.
_LOOP_REPEATS = 24
_LOOP_NGRAM = 4
_UNPUNCTUATED_WORDS = 30
# A window is in another language if that is this many times as probable as the expected one.
_FOREIGN_ODDS = 10
# A word or two do not show their language, so less speech than this goes with the rest of the recording.
_IDENTIFIABLE_SECONDS = 2.0
_NO_SPEECH_PROBABILITY = 0.55
# Singing makes "no speech" more probable, so that lowers the confidence. So does music next to speech.
_NO_SPEECH_WEIGHT = 0.5
# Whisper takes the spoken forms of these languages for one another.
_SIMILAR_LANGUAGES = [
    {"as", "bn"},
    {"be", "ru"},
    {"bs", "hr", "sr"},
    {"de", "lb", "yi"},
    {"es", "gl"},
    {"fa", "tg"},
    {"hi", "ur"},
    {"id", "jw", "ms", "su"},
    {"nn", "no"},
    {"yue", "zh"},
]


class Decoder:
    """This decodes the windows of one recording in order, each with the text before it as its prompt."""

    def __init__(self, whisper: Whisper) -> None:
        self._whisper = whisper
        self._prompt: list[int] = []
        # Seconds of speech by the language that was heard.
        self.languages: dict[str, float] = defaultdict(float)

    def forget_prompt(self) -> None:
        """Start afresh, for audio that may repeat the last. Whisper skips speech that its prompt has."""
        self._prompt = []

    def decode(self, window: Window) -> Iterator[Passage]:
        """Yield the words of the window, or of each of its parts if it had to be split.

        Speech in another language is counted and not decoded, since Whisper would translate it.
        """
        if window.speech_seconds < _SHORTEST_SPEECH_SECONDS:
            return
        encoding = self._whisper.encode(window)
        language = self._spoken_language(encoding, window)
        no_speech = self._whisper.no_speech_probability(encoding)
        if language != self._whisper.language:
            # Whisper names a language for music too.
            if no_speech < _NO_SPEECH_PROBABILITY:
                self.languages[language] += window.speech_seconds
            return

        seconds = len(window) * FRAME_SECONDS
        limit = min(_MAX_TOKENS, round(_TOKENS_PER_SECOND * (seconds + 1)))
        tokens = self._whisper.decode(encoding, self._prompt, limit)
        words = self._whisper.words(encoding, window, tokens) if len(tokens) < limit else []
        failed = len(tokens) >= limit or _is_repetitive(tokens) or _skips_speech(window, words)
        if failed:
            # The prompt may be the cause.
            self.forget_prompt()
        if (failed or self._lost_punctuation(words)) and seconds >= _SHORTEST_SPLIT_SECONDS:
            cut = window.longest_pause(len(window) // 3, 2 * len(window) // 3)
            yield from self.decode(window[:cut])
            yield from self.decode(window[cut:])
        elif words:
            self.languages[language] += window.speech_seconds
            # Whisper copies its prompt's style, so only punctuated text becomes one.
            if not failed and _has_punctuation(words):
                self._prompt = (self._prompt + tokens)[-_PROMPT_TOKENS:]
            yield [_timed(word, window, 1 - _NO_SPEECH_WEIGHT * no_speech) for word in words]

    def _lost_punctuation(self, words: list[RecognisedWord]) -> bool:
        """Return whether a long text is bare, unless the recording has been so all along, as Thai is."""
        is_expected = bool(self._prompt) or not self.languages
        return is_expected and len(words) >= _UNPUNCTUATED_WORDS and not _has_punctuation(words)

    def _spoken_language(self, encoding: Encoding, window: Window) -> str:
        """Return the expected language, unless another is far more probable."""
        expected = self._whisper.language
        if window.speech_seconds < _IDENTIFIABLE_SECONDS <= self.languages.get(expected, 0):
            return expected
        probabilities = self._whisper.detect_language(encoding)
        accepted = {expected}.union(*(group for group in _SIMILAR_LANGUAGES if expected in group))
        best = max(probabilities, key=probabilities.__getitem__)
        is_foreign = probabilities[best] > _FOREIGN_ODDS * sum(
            probabilities.get(each, 0) for each in accepted
        )
        return best if is_foreign else expected


def _skips_speech(window: Window, words: list[RecognisedWord]) -> bool:
    """Return whether there is more speech before the first word, or up to a next one, than is written."""
    edges = [0, *(word.first_frame for word in words), len(window)]
    written = [0, *(_TOKEN_SECONDS * len(word.probabilities) for word in words)]
    return any(
        window[first:end].speech_seconds - seconds >= _SKIPPED_SECONDS
        for (first, end), seconds in zip(pairwise(edges), written, strict=True)
    )


def _is_repetitive(tokens: list[int]) -> bool:
    ngrams = [tuple(tokens[index : index + _LOOP_NGRAM]) for index in range(len(tokens) - _LOOP_NGRAM + 1)]
    return len(ngrams) - len(set(ngrams)) >= max(_LOOP_REPEATS, len(ngrams) / 3)


def _has_punctuation(words: list[RecognisedWord]) -> bool:
    """Return whether a mark ends a clause. The brackets of a sound note do not."""
    return any(unicodedata.category(word.text[-1]) == "Po" for word in words)


def _timed(word: RecognisedWord, window: Window, scale: float) -> TimedWord:
    """Return the word with the times of the speech within its frames, so that pauses lie between words.

    Its tokens' probabilities are multiplied by `scale`.
    """
    frames = window[word.first_frame : max(word.end_frame, word.first_frame + 1)]
    times = frames.times[frames.is_speech] if frames.speech_seconds else frames.times
    # Whisper gives a word the pause before it, and with that the end of the last word or a stray sound.
    runs = np.split(times, np.flatnonzero(np.diff(times) > _PAUSE_SECONDS) + 1)
    times = next(run for run in reversed(runs) if 2 * len(run) >= max(map(len, runs)))
    start, end = round(float(times[0]), 3), round(float(times[-1]) + FRAME_SECONDS, 3)
    probabilities = [round(each * scale, 3) for each in word.probabilities]
    return TimedWord(word.text.replace("\ufffd", ""), start, end, probabilities)
