"""Pairing sentences with the parts of a translator's subtitles, which have their own cues and stops.

This is sentence alignment after Gale and Church (1993), with times, punctuation and shared words as well as
lengths. The translation is cut into phrases. A path through both texts gives a run of phrases to each
sentence or to several joined ones, and may pass over a sentence or some phrases. A pair's confidence is its
posterior probability over all paths. Scores are natural logarithms of odds, and times are seconds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex
from anyascii import anyascii
from numpy.typing import NDArray

from how2.processing.text.cues import Cue, count_chars
from how2.processing.text.sentences import Words, join_words, sentence_words
from how2.processing.text.writing import COMMAS, SURE_STOPS
from how2.records import Pair, Sentence

Floats = NDArray[np.float64]

_STOP = regex.compile(rf"[.?!…{SURE_STOPS}]\W*$")
_QUESTION = regex.compile(r"[?？؟]\W*$")
_PAUSES = (*COMMAS, ":", "：", "—", "–")

# How a phrase ends: with a full stop; as a sentence or a sign does without one; with its cue and a comma;
# with its cue alone; or with a comma alone.
_FULL_STOP, _SENTENCE, _CUE_AND_COMMA, _CUE, _COMMA = range(5)
# The scores of each ending: for a translation where no full stop is expected, and where one is; within a
# translation; and for what a translator has added.
_ENDING = np.array([[-0.5, -0.5, -1.0, -1.5, -3.0], [0.0, -3.0, -7.0, -8.0, -8.0]])
_WITHIN = np.array([-1.5, -4.5, 0.0, 0.0, 0.0])
_ADDED = np.array([-4.5, -2.0, -6.0, -5.0, -7.0])
# The scores of joining two sentences, leaving one out, adding text over speech, and losing a question mark.
_JOIN, _LEAVE_OUT, _OVER_SPEECH, _QUESTION_LOST = -2.0, -3.0, -2.0, -2.5
_MOST_JOINED = 3
# For each word that both texts have, such as a name, a number or a cognate.
_SHARED_WORD = 1.0
# The phrases to either side of a sentence's expected place that are tried, in the first pass and later.
_WIDE, _NARROW = 40, 16
# How far an edge may lie from its sentence's before anything is known, and how far an unrelated one does.
_FIRST_SPREAD, _CHANCE_SPREAD = 8.0, 5.0
_SAME_TIME = 0.2
# Below this mean score per sentence, the pairs are no better than those with another video's subtitles.
_RELATED = 0.7


@dataclass
class _Text:
    """A text in pieces. Arrays have a value per piece, and `chars` is the count before each and after all."""

    texts: list[str]
    starts: Floats
    ends: Floats

    def __post_init__(self) -> None:
        self.chars = np.cumsum([0, *map(count_chars, self.texts)], dtype=float)
        self.has_stop = np.array([bool(_STOP.search(text)) for text in self.texts])
        self.asks = np.array([bool(_QUESTION.search(text)) for text in self.texts])
        self.stems = [set(regex.findall(r"\d+|\b[a-z]{4}", anyascii(text).lower())) for text in self.texts]


class _Fit(NamedTuple):
    """How a translation relates to its source as a whole."""

    # Its characters per character of the source.
    ratio: float
    # Per sentence, how much later it is; and how far its edges stray from that. None if there are no times.
    delays: Floats
    spread: float | None


class _Step(NamedTuple):
    """A sentence's most probable run of phrases, with that run's probability and its own score."""

    first: int
    end: int
    probability: float
    score: float


def pair_sentences(sentences: Sequence[Sentence], cues: Sequence[Cue], language: str) -> list[Pair | None]:
    """Return each sentence's translation among cues in another `language`, or None if it has none there."""
    phrases, endings = _phrases(sentence_words(cues, language))
    if not (phrases and sentences):
        return [None] * len(sentences)
    target = _Text(
        list(map(join_words, phrases)),
        np.maximum.accumulate([phrase[0].start for phrase in phrases]),
        np.maximum.accumulate([phrase[-1].end for phrase in phrases]),
    )
    starts = np.maximum.accumulate([sentence.start or 0.0 for sentence in sentences])
    ends = np.array([sentence.end or 0.0 for sentence in sentences])
    source = _Text([sentence.text or "" for sentence in sentences], starts, ends)
    fit, places = _first_guess(source, target)
    width = _WIDE if fit.spread else _WIDE + min(len(phrases) // 20, 200)
    for _ in range(3):
        steps = _Lattice(source, target, endings, fit, places, width).best_steps()
        fit, places, width = _refit(source, target, steps, fit), [step.first for step in steps], _NARROW
    # The track may cover only a part of the video.
    paired = np.flatnonzero([step.end > step.first for step in steps])
    scores = (
        [max(step.score, _LEAVE_OUT) for step in steps[paired[0] : paired[-1] + 1]] if len(paired) else [0]
    )
    related = np.mean(scores) > (_RELATED if fit.spread else 0)
    pairs: list[Pair | None] = [None] * len(steps)
    for number in paired.tolist():
        step = steps[number]
        confidence = step.probability * _plausibility(step.score) * related
        if not _has_firm_edges(source, target, number, step, fit.delays[number]):
            confidence /= 2
        words = [word for phrase in phrases[step.first : step.end] for word in phrase]
        pairs[number] = Pair(join_words(words), round(float(confidence), 3))
    return pairs


def _phrases(sentences: list[Words]) -> tuple[list[Words], NDArray[np.intp]]:
    """Return the runs of words between the places where a translation may end, and how each ends."""
    phrases, endings = [], []
    for words in sentences:
        first = 0
        for end, word in enumerate(words, 1):
            is_last, has_comma = end == len(words), word.text.endswith(_PAUSES)
            if is_last:
                endings.append(_FULL_STOP if _STOP.search(word.text) else _SENTENCE)
            elif words[end].opens_cue:
                before_capital = words[end].text[0].isupper() or (word.text.isupper() and len(word.text) > 1)
                endings.append(_CUE_AND_COMMA if has_comma else _SENTENCE if before_capital else _CUE)
            elif has_comma:
                endings.append(_COMMA)
            else:
                continue
            phrases.append(words[first:end])
            first = end
    return phrases, np.array(endings, np.intp)


def _first_guess(source: _Text, target: _Text) -> tuple[_Fit, Sequence[int]]:
    """Return a loose fit, and the phrase at which each sentence is expected to start."""
    delays = np.zeros(len(source.texts))
    if not source.ends.any():
        ratio = target.chars[-1] / source.chars[-1]
        return _Fit(ratio, delays, None), np.searchsorted(target.chars, source.chars[:-1] * ratio).tolist()
    # Either text may cover only a part of the video.
    shared = max(source.starts[0], target.starts[0]), min(source.ends[-1], target.ends[-1])
    ours, theirs = (np.diff(np.interp(shared, text.ends, text.chars[1:]))[0] for text in (source, target))
    ratio = theirs / ours if min(ours, theirs) > 50 else target.chars[-1] / source.chars[-1]
    return _Fit(ratio, delays, _FIRST_SPREAD), np.searchsorted(target.starts, source.starts).tolist()


def _refit(source: _Text, target: _Text, steps: list[_Step], fit: _Fit) -> _Fit:
    """Return the fit that the surer pairs suggest. The delay may drift, or jump at a cut."""
    sure = np.flatnonzero([step.end > step.first and step.probability > 0.4 for step in steps])
    if len(sure) < 2:
        return fit
    first, end = np.array([(steps[number].first, steps[number].end) for number in sure]).T
    ratio = float(np.median((target.chars[end] - target.chars[first]) / np.diff(source.chars)[sure]))
    if fit.spread is None:
        return fit._replace(ratio=ratio)
    lags = np.column_stack(
        [target.starts[first] - source.starts[sure], target.ends[end - 1] - source.ends[sure]]
    )
    nearby = [np.median(lags[max(at - 6, 0) : at + 7]) for at in range(len(sure))]
    spread = np.median(np.abs(lags - np.array(nearby)[:, None])) / np.log(2)
    # Few pairs would fit their own noise.
    return _Fit(ratio, np.interp(np.arange(len(steps)), sure, nearby), float(spread) + 0.05 + 0.5 / len(sure))


def _plausibility(score: float) -> float:
    """Return a factor that lowers the confidence of a pair that fits badly, but has no rival."""
    return float(1 / (1 + np.exp(-3 - score)))


def _has_firm_edges(source: _Text, target: _Text, number: int, step: _Step, delay: float) -> bool:
    """Return whether each edge of a pair is at a full stop in either text, or at the same time in both."""
    after_stop = not (number and step.first) or source.has_stop[number - 1] or target.has_stop[step.first - 1]
    at_stop = source.has_stop[number] or target.has_stop[step.end - 1]
    starts_together = abs(target.starts[step.first] - source.starts[number] - delay) < _SAME_TIME
    ends_together = abs(target.ends[step.end - 1] - source.ends[number] - delay) < _SAME_TIME
    return bool((after_stop or starts_together) and (at_stop or ends_together))


class _Lattice:
    """The scores of every way to go on, from each sentence and each phrase in a band around its place."""

    def __init__(
        self,
        source: _Text,
        target: _Text,
        endings: NDArray[np.intp],
        fit: _Fit,
        places: Sequence[int],
        width: int,
    ) -> None:
        self._source, self._target, self._endings, self._fit = source, target, endings, fit
        # Chinese, Japanese and Thai subtitles, and some in any language, leave out their full stops.
        has_stops = 3 * target.has_stop.sum() >= source.has_stop.sum()
        self._expects_stop = (source.has_stop & has_stops).astype(np.intp)
        self._within = np.cumsum([0, *_WITHIN[endings] * (1 if has_stops else 0.3)])
        count = len(target.texts)
        centres = np.maximum.accumulate([*places, count])
        lows = np.clip(centres - width, 0, count)
        lows[0] = 0
        # Each band reaches into the next, so that a path always exists.
        highs = np.minimum(np.maximum(centres + width, [*lows[1:], count]), count)
        self._bands = [np.arange(low, high + 1) for low, high in zip(lows, highs, strict=True)]

    def best_steps(self) -> list[_Step]:
        """Return each sentence's most probable run of phrases, by the forward-backward algorithm."""
        count, bands = len(self._source.texts), self._bands
        added = [self._added(number) for number in range(count + 1)]
        moves = [list(self._moves(number)) for number in range(count)]
        # Per band: the score of all paths up to each phrase, with any added phrases passed over.
        forward = [np.full(len(band), -np.inf) for band in bands]
        forward[0][0] = 0
        for number in range(count + 1):
            forward[number] = _log_sum(forward[number][:, None] + added[number], axis=0)
            for after, scores in enumerate(moves[number] if number < count else (), number + 1):
                forward[after] = np.logaddexp(
                    forward[after], _log_sum(forward[number][:, None] + scores, axis=0)
                )
        backward = {count: added[count][:, -1]}
        steps = []
        for number in reversed(range(count)):
            onward = [scores + backward[after] for after, scores in enumerate(moves[number], number + 1)]
            from_here = _log_sum(np.concatenate(onward, axis=1), axis=1)
            backward[number] = _log_sum(added[number] + from_here, axis=1)
            posterior = forward[number][:, None] + onward[0] - forward[count][-1]
            row, column = np.unravel_index(posterior.argmax(), posterior.shape)
            first, end = int(bands[number][row]), int(bands[number + 1][column])
            steps.append(
                _Step(first, end, float(np.exp(posterior.max())), float(moves[number][0][row, column]))
            )
        return steps[::-1]

    def _moves(self, number: int) -> Iterator[Floats]:
        """Yield, for this sentence alone and joined to the next ones, scores of first x past-last phrases."""
        for after in range(number + 1, min(number + _MOST_JOINED, len(self._source.texts)) + 1):
            first, end = self._bands[number][:, None], self._bands[after][None, :]
            scores = np.where(first < end, self._paired(number, after, first, end), -np.inf)
            if after == number + 1:
                scores = np.where(first == end, _LEAVE_OUT, scores)
            yield scores

    def _paired(self, number: int, after: int, first: NDArray[np.intp], end: NDArray[np.intp]) -> Floats:
        """Return the scores of phrases `first` to `end` as translating sentences `number` to `after`."""
        source, target, fit = self._source, self._target, self._fit
        opening, last = np.minimum(first, len(target.texts) - 1), np.maximum(end - 1, 0)
        scores = _ENDING[self._expects_stop[after - 1], self._endings[last]] + _JOIN * (after - number - 1)
        scores = scores + self._within[last] - self._within[first]
        scores += _QUESTION_LOST * (source.asks[after - 1] != target.asks[last])
        length = source.chars[after] - source.chars[number]
        found = np.maximum(target.chars[end] - target.chars[first], 1)
        # A short sentence's length says less.
        scores += _odds(np.log(found / (fit.ratio * length)), np.sqrt(0.012 + 0.6 / length), chance=0.8)
        if fit.spread:
            starts = target.starts[opening] - source.starts[number] - fit.delays[number]
            ends = target.ends[last] - source.ends[after - 1] - fit.delays[after - 1]
            chance = max(_CHANCE_SPREAD, 2 * fit.spread)
            scores += _odds(starts, fit.spread, chance) + _odds(ends, fit.spread, chance)
        for stems in source.stems[number:after]:
            scores += self._shared(stems, first, end)
        return scores

    def _shared(self, stems: set[str], first: NDArray[np.intp], end: NDArray[np.intp]) -> Floats:
        """Return the score for a sentence's words that are also in phrases `first` to `end`."""
        low, high = int(first.min()), int(end.max())
        common = [stems & each for each in self._target.stems[low:high]]
        scores = np.zeros((first.size, end.size))
        for stem in set().union(*common):
            before = np.cumsum([0, *(stem in each for each in common)])
            # A word that many phrases have says little.
            scores += (before[np.maximum(end - low, 0)] > before[np.minimum(first, high) - low]) / before[
                -1
            ] ** 0.5
        return _SHARED_WORD * scores

    def _added(self, number: int) -> Floats:
        """Return the scores of passing over phrases before a sentence, such as a sign or a credit."""
        first, end = self._bands[number][:, None], self._bands[number][None, :]
        last = np.maximum(end - 1, 0)
        scores = _ADDED[self._endings[last]] + (self._within[last] - self._within[first]) / 2
        scores = scores + _OVER_SPEECH * self._speech_within(number, first, last)
        return np.where(first < end, scores, np.where(first == end, 0.0, -np.inf))

    def _speech_within(self, number: int, first: NDArray[np.intp], last: NDArray[np.intp]) -> Floats | float:
        """Return the share of phrases `first` to `last` that is outside the pause before a sentence."""
        source, target, count = self._source, self._target, len(self._source.texts)
        if not self._fit.spread:
            return 0.5
        delay = self._fit.delays[min(number, count - 1)]
        start, end = target.starts[np.minimum(first, len(target.texts) - 1)], target.ends[last]
        pause_start = source.ends[number - 1] + delay if number else -np.inf
        pause_end = source.starts[number] + delay if number < count else np.inf
        silent = np.minimum(end, pause_end) - np.maximum(start, pause_start)
        return 1 - np.clip(silent / np.maximum(end - start, 0.1), 0, 1)


def _odds(error: Floats, spread: float, chance: float) -> Floats:
    """Return the log odds that an error is from a narrow distribution with long tails, and not a wide one."""
    return (
        np.log(chance / spread)
        - 2 * np.log1p((error / spread) ** 2 / 3)
        + np.log1p((error / chance) ** 2 / 3) / 2
    )


def _log_sum(scores: Floats, axis: int) -> Floats:
    return np.logaddexp.reduce(scores, axis=axis)
