"""Find which parts of a window are in the corpus's language, so that mixed recordings keep those.

Whisper gives each utterance a distribution over languages. One utterance is too short to trust, so a Viterbi
search with a cost for each switch groups them, and every group is then identified as a whole. Where the
recogniser writes whatever language it hears, the language of its text counts too.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from how2.processing.recognition.hypothesis import RecognisedWord
from how2.processing.recognition.models import WHISPER_LANGUAGES
from how2.processing.recognition.voice_activity import SpeechWindow
from how2.processing.recognition.whisper import Whisper
from how2.processing.text.language import language_probabilities

# Speech is in another language if that is this many times as probable as the expected one.
_FOREIGN_ODDS = 10
# Less speech than this, such as a name or a borrowed phrase, takes the recording's language, unless its text
# shows that it is a sentence of its own.
_MIN_SECONDS_TO_IDENTIFY = 2.0
# What a change of language costs the Viterbi search, in nats, in a pause of at least this length. A shorter
# pause is likely within a sentence, and costs more in proportion.
_SWITCH_COST = 0.7
_LONG_PAUSE_SECONDS = 1.0
# An utterance with less speech than this weighs less in the search, in proportion.
_FULL_WEIGHT_SECONDS = 3.0
# A language's probability counts as at least this, so that neither the sound nor the text decides alone.
_MIN_PROBABILITY = 1e-5
# A language that one utterance puts this many nats ahead is as likely as the expected one in that window.
_PRESENT_NATS = 5.0
# Text that puts the expected language this many nats ahead saves listening to its utterance.
_SURE_TEXT_NATS = 5.0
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


class LanguageRun(NamedTuple):
    """Consecutive frames of a window that are in one language, which has Whisper's code."""

    frames: slice
    language: str
    # The probability that they hold only music or noise.
    no_speech: float


class LanguageIdentifier:
    """Tells the expected language, given by Whisper's code, from all others."""

    def __init__(self, whisper: Whisper, expected: str) -> None:
        self.expected = expected
        self._whisper = whisper
        self._accepted = {expected}.union(*(group for group in _SIMILAR_LANGUAGES if expected in group))
        # The expected language is first in every vector of scores.
        self._codes = [expected, *(code for code in WHISPER_LANGUAGES if code not in self._accepted)]
        self._prior = np.zeros(len(self._codes))
        self._prior[0] = math.log(_FOREIGN_ODDS)

    def runs(
        self, window: SpeechWindow, words: Sequence[RecognisedWord] = (), heard_seconds: float = 0
    ) -> list[LanguageRun]:
        """Return the window's runs in order.

        `words` are those of a recogniser that was told no language, and `heard_seconds` is the recording's
        earlier speech in the expected one.
        """
        utterances, path = window.utterances(), [0]
        if len(utterances) > 1:
            path = _viterbi(self._scores(window, utterances, words), _switch_costs(window, utterances))
        switches = [utterances[index].start for index in np.flatnonzero(np.diff(path)) + 1]
        runs = [
            self._identified(window, slice(*edges), words) for edges in pairwise([0, *switches, len(window)])
        ]
        heard_seconds += sum(
            window[run.frames].speech_seconds for run in runs if run.language == self.expected
        )
        for index, run in enumerate(runs):
            is_short = window[run.frames].speech_seconds < _MIN_SECONDS_TO_IDENTIFY <= heard_seconds
            if is_short and not _opens_sentence(run.frames, words):
                runs[index] = run._replace(language=self.expected)
        return [_joined(list(group)) for _, group in groupby(runs, lambda run: run.language)]

    def _scores(
        self, window: SpeechWindow, utterances: list[slice], words: Sequence[RecognisedWord]
    ) -> np.ndarray:
        """Return the log scores of utterances x languages."""
        scores = np.array([self._text_scores(each, words) for each in utterances])
        weights = np.minimum([[window[each].speech_seconds / _FULL_WEIGHT_SECONDS] for each in utterances], 1)
        for index in np.flatnonzero(scores[:, 0] - scores[:, 1:].max(axis=1) < _SURE_TEXT_NATS):
            sound = self._whisper.guess_language(window[utterances[index]])
            scores[index] += weights[index] * self._log_probabilities(sound)
        is_present = (scores - scores[:, :1]).max(axis=0) >= _PRESENT_NATS
        return scores + weights * np.where(is_present, self._prior[0], self._prior)

    def _identified(
        self, window: SpeechWindow, frames: slice, words: Sequence[RecognisedWord]
    ) -> LanguageRun:
        languages, no_speech = self._whisper.identify(window[frames])
        scores = self._text_scores(frames, words) + self._log_probabilities(languages) + self._prior
        return LanguageRun(frames, self._codes[scores.argmax()], no_speech)

    def _text_scores(self, frames: slice, words: Sequence[RecognisedWord]) -> np.ndarray:
        """Return the log probabilities of the text in some frames, weighed by how sure it is."""
        if not (inside := [word for word in words if word.is_within(frames)]):
            return np.zeros(len(self._codes))
        # In a language that it lacks, a recogniser writes unsure nonsense in one that it has.
        weight = fmean(each for word in inside for each in word.probabilities) ** 2
        return weight * self._log_probabilities(language_probabilities("".join(word.text for word in inside)))

    def _log_probabilities(self, probabilities: Mapping[str, float]) -> np.ndarray:
        expected = sum(probabilities.get(code, 0) for code in self._accepted)
        values = [expected, *(probabilities.get(code, 0) for code in self._codes[1:])]
        return np.log(np.maximum(values, _MIN_PROBABILITY))


def _switch_costs(window: SpeechWindow, utterances: list[slice]) -> np.ndarray:
    """Return the cost of a change of language after each utterance but the last."""
    speech = [window.times[each][window.is_speech[each]] for each in utterances]
    pauses = np.array([after[0] - before[-1] for before, after in pairwise(speech)])
    return _SWITCH_COST * np.maximum(_LONG_PAUSE_SECONDS / pauses, 1)


def _viterbi(scores: np.ndarray, costs: np.ndarray) -> list[int]:
    """Return the best language for each utterance, given log scores of utterances x languages."""
    totals = scores.copy()
    for step, cost in enumerate(costs):
        totals[step + 1] += np.maximum(totals[step], totals[step].max() - cost)
    path = [int(totals[-1].argmax())]
    for before, cost in zip(totals[-2::-1], costs[::-1], strict=True):
        path.append(path[-1] if before[path[-1]] >= before.max() - cost else int(before.argmax()))
    return path[::-1]


def _opens_sentence(frames: slice, words: Sequence[RecognisedWord]) -> bool:
    first = next((index for index, word in enumerate(words) if word.is_within(frames)), None)
    return first is not None and (first == 0 or words[first - 1].ends_sentence)


def _joined(runs: list[LanguageRun]) -> LanguageRun:
    lengths = [run.frames.stop - run.frames.start for run in runs]
    no_speech = fmean([run.no_speech for run in runs], lengths)
    return LanguageRun(slice(runs[0].frames.start, runs[-1].frames.stop), runs[0].language, no_speech)
