"""The evidence that a run of phrases translates a sentence: meaning, time, length and punctuation.

Scores are natural logarithms of odds, and times are seconds. The weights are those of a conditional random
field, rounded from a maximum-likelihood fit on the tuning lessons of scripts/benchmark_translations.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex
from anyascii import anyascii
from numpy.lib.stride_tricks import sliding_window_view

from how2.processing.text.cues import count_chars
from how2.processing.translation.encoder import Vectors
from how2.processing.translation.lattice import Arcs, Floats, Indices
from how2.processing.translation.phrases import STOP, Ending

# By `Ending`, for each edge of a translation: where no full stop is expected, and where one is.
_EDGE_SCORES = np.array(
    [[0.0, 0.0, -0.3, -0.2, -2.0, -0.1, -1.4], [-0.2, -1.8, -1.7, -2.1, -3.5, -2.5, -3.6]]
)
# By `Ending`, for a phrase that ends inside a translation, and for one that translates nothing.
_INNER_SCORES = np.array([-1.1, -4.5, 0.0, 0.0, 0.0, 0.0, 0.0])
SKIP_SCORES = np.array([-2.7, -0.7, -1.5, -1.4, -1.0, -2.8, -2.0])
_OMISSION_SCORE = -2.4
_JOIN_SCORE = -5.5
_QUESTION_MISMATCH_SCORE = -2.0
_LENGTH_WEIGHT = 1.2
_TIME_WEIGHT = 0.65
_SHARED_WORD_SCORE = 3.0
# The mean cosine's weight for each token, and for each sentence.
_TOKEN_WEIGHT = 1.5
_SENTENCE_WEIGHT = 7.0
# A token's cosine with its best match is about 0.65 in a translation, and 0.37 in another sentence.
_NEUTRAL_COSINE = 0.5
# The scale of the timing error between unrelated edges.
_CHANCE_SPREAD_SECONDS = 5.0
_MAX_JOINED = 3
# A run of several phrases is tried up to this many times its expected length.
_MAX_LENGTH_RATIO = 3

_QUESTION = regex.compile(r"(?:[?？؟]|[か吗嗎])\W*$")


@dataclass
class Side:
    """A text in pieces. Arrays have a value per piece, and `chars` is the count before each and after all."""

    texts: Sequence[str]
    starts: Floats
    ends: Floats
    # Each piece's token embeddings, or none without a model.
    vectors: Sequence[Vectors] = ()

    def __post_init__(self) -> None:
        self.chars = np.cumsum([0, *map(count_chars, self.texts)], dtype=float)
        self.has_stop = np.array([bool(STOP.search(text)) for text in self.texts])
        self.asks = np.array([bool(_QUESTION.search(text)) for text in self.texts])
        self.stems = [set(regex.findall(r"\d+|\b[a-z]{4}", anyascii(text).lower())) for text in self.texts]


class Fit(NamedTuple):
    """How a translation relates to its source as a whole."""

    # Its characters per character of the source.
    ratio: float
    # Its delay behind each sentence.
    delays: Floats
    # The scale of the timing error that is left, or None if the source has no times.
    spread: float | None


class Evidence:
    """The scores of runs of the target's phrases, `first` to `end`, for the sentences `number` to `after`."""

    def __init__(self, source: Side, target: Side, endings: Indices, fit: Fit) -> None:
        self._source, self._target, self._fit = source, target, fit
        # Chinese and Thai subtitles, and some in any language, leave out their full stops.
        has_stops = 3 * np.sum(endings == Ending.FULL_STOP) >= source.has_stop.sum()
        # Both have a value for each edge: before each sentence or phrase, and after the last.
        self._expects_stop = (np.r_[True, source.has_stop] & has_stops).astype(np.intp)
        self._edges = np.r_[Ending.FULL_STOP, endings]
        self._inner = np.cumsum([0, *_INNER_SCORES[endings]])

    def arcs(self, number: int, bands: Sequence[range]) -> Iterator[Arcs]:
        """Yield the scored runs of phrases for a sentence alone, and then joined to the next ones."""
        chars = self._target.chars
        for after in range(number + 1, min(number + _MAX_JOINED + 1, len(bands))):
            first, end = np.broadcast_arrays(*np.ix_(bands[number], bands[after]))
            longest = _MAX_LENGTH_RATIO * self._fit.ratio * (self._length(number, after) + 5)
            is_run = (first < end) & ((chars[end] - chars[first] < longest) | (first + 1 == end))
            same = first[first == end] if after == number + 1 else first[0, :0]
            first, end = first[is_run], end[is_run]
            scores = self._score(number, after, first, end) if len(first) else np.zeros(0)
            omitted = np.full(len(same), _OMISSION_SCORE)
            yield Arcs(after, *map(np.concatenate, ([first, same], [end, same], [scores, omitted])))

    def _score(self, number: int, after: int, first: Indices, end: Indices) -> Floats:
        scores = (
            _LENGTH_WEIGHT * self._lengths(number, after, first, end)
            + _TIME_WEIGHT * self._times(number, after, first, end)
            + _SHARED_WORD_SCORE * self._shared_words(number, after, first, end)
            + _EDGE_SCORES[self._expects_stop[number], self._edges[first]]
            + _EDGE_SCORES[self._expects_stop[after], self._edges[end]]
            + (self._inner[end - 1] - self._inner[first])
            + _QUESTION_MISMATCH_SCORE * (self._source.asks[after - 1] != self._target.asks[end - 1])
            + _JOIN_SCORE * (after - number - 1)
        )
        if self._source.vectors:
            cosine, tokens = match_tokens(
                self._source.vectors[number:after], self._target.vectors, first, end
            )
            scores += (cosine - _NEUTRAL_COSINE) * (
                _TOKEN_WEIGHT * tokens + _SENTENCE_WEIGHT * (after - number)
            )
        return scores

    def _length(self, number: int, after: int) -> float:
        return max(self._source.chars[after] - self._source.chars[number], 1)

    def _lengths(self, number: int, after: int, first: Indices, end: Indices) -> Floats:
        length, found = self._length(number, after), self._target.chars[end] - self._target.chars[first]
        # A short sentence's length says less.
        return _log_odds(np.log(found / (self._fit.ratio * length)), np.sqrt(0.025 + 1 / length), chance=0.8)

    def _times(self, number: int, after: int, first: Indices, end: Indices) -> Floats | float:
        source, target, (_, delays, spread) = self._source, self._target, self._fit
        if not spread:
            return 0.0
        starts = target.starts[first] - source.starts[number] - delays[number]
        ends = target.ends[end - 1] - source.ends[after - 1] - delays[after - 1]
        chance = max(_CHANCE_SPREAD_SECONDS, 2 * spread)
        return _log_odds(starts, spread, chance) + _log_odds(ends, spread, chance)

    def _shared_words(self, number: int, after: int, first: Indices, end: Indices) -> Floats:
        """Return how many of the sentences' names, numbers and cognates each run has."""
        low, counts = first.min(), np.zeros(len(first))
        phrases = self._target.stems[low : end.max()]
        nearby = set().union(*phrases)
        for stem in (stem for stems in self._source.stems[number:after] for stem in sorted(stems & nearby)):
            before = np.cumsum([0, *(stem in each for each in phrases)])
            # A word that many phrases have says little.
            counts += (before[end - low] > before[first - low]) / before[-1] ** 0.5
        return counts


def match_tokens(
    sentences: Sequence[Vectors], phrases: Sequence[Vectors], first: Indices, end: Indices
) -> tuple[Floats, Floats]:
    """Return, per run of phrases, the mean cosine of its and the sentences' tokens with their best matches.

    This is the greedy matching of BERTScore. One product serves every run, and no run is embedded. The
    second array has the number of those tokens.
    """
    low, nearby = first.min(), phrases[first.min() : end.max()]
    cosines = np.concatenate(sentences) @ np.concatenate(nearby).T
    edges, longest = np.cumsum([0, *map(len, nearby)]), (end - first).max()
    theirs = np.r_[0, cosines.max(0).cumsum(dtype=float)][edges]
    # Each source token's best match in each phrase, and then in each run of each length.
    best = np.pad(np.maximum.reduceat(cosines, edges[:-1], axis=1), ((0, 0), (0, longest - 1)))
    ours = np.maximum.accumulate(sliding_window_view(best, longest, axis=1), axis=2).sum(0)
    total = ours[first - low, end - first - 1] + theirs[end - low] - theirs[first - low]
    tokens = len(cosines) + edges[end - low] - edges[first - low]
    return total / tokens, tokens


def _log_odds(error: Floats, spread: float, chance: float) -> Floats:
    """Return an error's log-likelihood ratio: Student's t of scale `spread` against a wide distribution."""
    related, unrelated = np.log1p((error / spread) ** 2 / 3), np.log1p((error / chance) ** 2 / 3)
    return np.log(chance / spread) - 2 * related + unrelated / 2
