"""Pairing sentences with the parts of a translator's subtitles, which have their own cues and stops.

This is sentence alignment after Gale and Church (1993), with meaning, times and punctuation as well as
lengths. The translation is cut into phrases. A path through both texts gives a run of phrases to each
sentence or to several joined ones, and may pass over a sentence or some phrases. A pair's confidence comes
from its posterior probability over all paths. Times are seconds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from how2.processing.translation.encoder import Vectors
from how2.processing.translation.evidence import SKIP_SCORES, Evidence, Fit, Side, match_tokens
from how2.processing.translation.lattice import Floats, Indices, Match, bands_around, best_matches
from how2.processing.translation.phrases import Ending, Phrase, join_phrases
from how2.records import Pair, Sentence

# Gives each text's token embeddings.
Encode = Callable[[tuple[str, ...]], Sequence[Vectors]]

# The phrases to either side of a sentence's expected place that a pass searches.
_WIDE_BAND_PHRASES = 40
_NARROW_BAND_PHRASES = 12
_LATER_PASSES = 2
# The first pass tries this scale of timing error, for a track that is cued apart from the sentences.
_LOOSE_SPREAD_SECONDS = 8.0
# It also tries this one, for a track that is cued alike.
_TIGHT_SPREAD_SECONDS = 0.15
_SAME_TIME_SECONDS = 0.25

# The mean cosine of matched tokens between unrelated sentences.
_UNRELATED_COSINE = 0.37
# The least such mean for a track that is the video's.
_MIN_TRACK_COSINE = 0.49
# A pair's confidence is halved at this cosine.
_DOUBTFUL_PAIR_COSINE = 0.38
# It is also halved if the pairs around it have this one.
_DOUBTFUL_STRETCH_COSINE = 0.46
# The scale of the logistic curves through those points.
_COSINE_SCALE = 0.0125
_NEIGHBOURS = 3
# The video's own track pairs at least this share of one of the two texts.
_MIN_PAIRED_SHARE = 0.5

# Without a model, the most by which the median pair's log length ratio may differ from its track's.
_MAX_LENGTH_ERROR = 0.3
# A track that is cued apart must also fit the sentences better in their order than shuffled. A short text is
# shuffled more often, so that about this many sentences are tried.
_SHUFFLED_SENTENCES = 120
# The least such gain in score, per square root of the number of sentences, with and without their times.
_MIN_GAIN_TIMED, _MIN_GAIN_UNTIMED = 4.5, 3.0
# Without a model, a posterior's odds are divided by this if the pair lies between full stops.
_CAUTION_AT_STOPS = 3
# Elsewhere they are divided by more, as only meaning shows when clauses run behind their cues.
_CAUTION_ELSEWHERE = 8


class _Alignment(NamedTuple):
    matches: list[Match]
    fit: Fit
    # The score of all paths together.
    score: float


def pair_sentences(
    sentences: Sequence[Sentence], phrases: Sequence[Phrase], encode: Encode | None
) -> list[Pair | None]:
    """Return each sentence's translation among a track's phrases, or None if it has none there.

    No sentence gets one unless the track as a whole is shown to translate them.
    """
    pairs: list[Pair | None] = [None] * len(sentences)
    if not (phrases and sentences):
        return pairs
    source = _side([(each.text or "", each.start or 0.0, each.end or 0.0) for each in sentences], encode)
    target = _side([(each.text.strip(), each.start, each.end) for each in phrases], encode)
    endings = np.array([phrase.ending for phrase in phrases], np.intp)
    alignment = _align(source, target, endings)
    if not _pairs_enough(source, target, alignment.matches):
        return pairs
    if encode:
        confidences = _confidences_by_meaning(source, target, alignment.matches)
    else:
        confidences = _confidences_by_form(source, target, endings, alignment)
    for number, (match, confidence) in enumerate(zip(alignment.matches, confidences, strict=True)):
        if match.end > match.first and confidence:
            is_firm = _has_firm_edges(source, target, endings, number, alignment)
            text = join_phrases(phrases[match.first : match.end])
            pairs[number] = Pair(text, round(float(confidence if is_firm else confidence / 2), 3))
    return pairs


def _side(pieces: Sequence[tuple[str, float, float]], encode: Encode | None) -> Side:
    texts, starts, ends = zip(*pieces, strict=True)
    return Side(
        texts, np.maximum.accumulate(starts), np.maximum.accumulate(ends), encode(texts) if encode else ()
    )


def _align(source: Side, target: Side, endings: Indices) -> _Alignment:
    """Return the sentences' matches, after estimating the length ratio and the delay from earlier ones."""

    def search(fit: Fit, places: Sequence[int], width: int) -> _Alignment:
        evidence, bands = Evidence(source, target, endings, fit), bands_around(places, width, len(endings))
        arcs = [list(evidence.arcs(number, bands)) for number in range(len(source.texts))]
        matches, score = best_matches(bands, arcs, SKIP_SCORES[endings])
        return _Alignment(matches, _refit(source, target, matches, fit), score)

    fit, places = _first_guess(source, target)
    found = search(fit, places, _WIDE_BAND_PHRASES + (0 if fit.spread else min(len(endings) // 20, 200)))
    if fit.spread:
        in_time = search(fit._replace(spread=_TIGHT_SPREAD_SECONDS), places, _NARROW_BAND_PHRASES)
        found = max(found, in_time, key=lambda each: each.score)
    for _ in range(_LATER_PASSES):
        found = search(found.fit, [match.first for match in found.matches], _NARROW_BAND_PHRASES)
    return found


def _first_guess(source: Side, target: Side) -> tuple[Fit, Sequence[int]]:
    """Return a loose fit, and the phrase at which each sentence is expected to start."""
    delays, ratio = np.zeros(len(source.texts)), target.chars[-1] / source.chars[-1]
    if not source.ends.any():
        return Fit(ratio, delays, None), np.searchsorted(target.chars, source.chars[:-1] * ratio).tolist()
    # Either text may cover only a part of the video.
    shared = max(source.starts[0], target.starts[0]), min(source.ends[-1], target.ends[-1])
    ours, theirs = (np.diff(np.interp(shared, text.ends, text.chars[1:]))[0] for text in (source, target))
    ratio = theirs / ours if min(ours, theirs) > 50 else ratio
    return Fit(ratio, delays, _LOOSE_SPREAD_SECONDS), np.searchsorted(target.starts, source.starts).tolist()


def _refit(source: Side, target: Side, matches: list[Match], fit: Fit) -> Fit:
    """Return the fit that the surer pairs suggest. The delay may drift, or jump at a cut."""
    sure, first, end = _runs(matches, min_probability=0.4)
    if len(sure) < 2:
        return fit
    ratio = float(np.median(_length_ratios(source, target, sure, first, end)))
    if fit.spread is None:
        return fit._replace(ratio=ratio)
    lags = _lags(source, target, sure, first, end)
    nearby = [np.median(lags[max(at - 6, 0) : at + 7]) for at in range(len(sure))]
    spread = np.median(np.abs(lags - np.array(nearby)[:, None])) / np.log(2)
    # Few pairs would fit their own noise.
    return Fit(
        ratio, np.interp(np.arange(len(matches)), sure, nearby), float(spread) + 0.05 + 0.5 / len(sure)
    )


def _runs(matches: list[Match], min_probability: float = 0) -> Indices:
    """Return three rows: the numbers of the paired sentences, and their first and past-last phrases."""
    runs = [
        (number, first, end)
        for number, (first, end, probability, _) in enumerate(matches)
        if first < end and probability >= min_probability
    ]
    return np.array(runs, np.intp).reshape(-1, 3).T


def _length_ratios(source: Side, target: Side, numbers: Indices, first: Indices, end: Indices) -> Floats:
    return (target.chars[end] - target.chars[first]) / np.maximum(np.diff(source.chars)[numbers], 1)


def _lags(source: Side, target: Side, numbers: Indices, first: Indices, end: Indices) -> Floats:
    """Return how long after its sentence each run starts and ends, as pairs x 2."""
    return np.c_[target.starts[first] - source.starts[numbers], target.ends[end - 1] - source.ends[numbers]]


def _pairs_enough(source: Side, target: Side, matches: list[Match]) -> bool:
    """Return whether most of either text is paired. The other may cover more of the video."""
    paired, first, end = _runs(matches)
    ours = np.diff(source.chars)[paired].sum() / source.chars[-1]
    theirs = np.sum(target.chars[end] - target.chars[first]) / target.chars[-1]
    return bool(max(ours, theirs) >= _MIN_PAIRED_SHARE)


def _confidences_by_meaning(source: Side, target: Side, matches: list[Match]) -> Floats:
    """Return the posteriors, lowered where the texts are unalike, and zeros if they are so throughout."""
    cosines = np.full(len(matches), _UNRELATED_COSINE)
    paired, first, end = _runs(matches)
    for at, number in enumerate(paired):
        [cosines[number]], _ = match_tokens([source.vectors[number]], target.vectors, first[[at]], end[[at]])
    if cosines[paired[0] : paired[-1] + 1].mean() < _MIN_TRACK_COSINE:
        return np.zeros(len(matches))
    # A pair may have no rival and yet be wrong, as where a part of the track is another video's.
    around = np.zeros(len(matches))
    for at, number in enumerate(paired):
        around[number] = cosines[paired[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1]].mean()
    margins = np.array([cosines - _DOUBTFUL_PAIR_COSINE, around - _DOUBTFUL_STRETCH_COSINE])
    return _sigmoid(margins / _COSINE_SCALE).prod(0) * [match.probability for match in matches]


def _confidences_by_form(source: Side, target: Side, endings: Indices, found: _Alignment) -> Floats:
    """Return cautious posteriors, or zeros unless the track's lengths and times fit better than by chance."""
    paired, first, end = _runs(found.matches)
    errors = np.log(_length_ratios(source, target, paired, first, end) / found.fit.ratio)
    lags = _lags(source, target, paired, first, end)
    is_cued_alike = found.fit.spread and np.quantile(np.abs(lags), 0.75) < _SAME_TIME_SECONDS
    min_gain = _MIN_GAIN_TIMED if found.fit.spread else _MIN_GAIN_UNTIMED
    if np.median(np.abs(errors)) > _MAX_LENGTH_ERROR or not (
        is_cued_alike or _gain(source, target, endings, found) > min_gain
    ):
        return np.zeros(len(found.matches))
    posteriors, scores = np.array([match[2:] for match in found.matches]).T
    is_stop = np.r_[True, endings[:-1] == Ending.FULL_STOP, True]
    at_stops = [is_stop[match.first] and is_stop[match.end] for match in found.matches]
    caution = np.where(at_stops, _CAUTION_AT_STOPS, _CAUTION_ELSEWHERE)
    # A pair may have no rival and yet fit badly.
    return posteriors / (posteriors + caution * (1 - posteriors)) * _sigmoid(scores + 2)


def _gain(source: Side, target: Side, endings: Indices, found: _Alignment) -> float:
    """Return the statistic of a permutation test: how much better a track fits the sentences in order."""
    count, chance = len(source.texts), np.random.default_rng(0)
    scores = []
    for _ in range(min(max(_SHUFFLED_SENTENCES // count, 2), 4 * count)):
        # One cycle through all the sentences leaves none in its place.
        cycle = chance.permutation(count)
        order = np.roll(cycle, 1)[np.argsort(cycle)]
        scores.append(_align(_reordered(source, order), target, endings).score)
    return float((found.score - np.mean(scores)) / count**0.5)


def _reordered(source: Side, order: Indices) -> Side:
    """Return the sentences in another order, each with its own duration and with the pauses in place."""
    lengths = (source.ends - source.starts)[order]
    pauses = source.starts - np.r_[0, source.ends[:-1]]
    ends = np.cumsum(pauses + lengths)
    return _side(
        list(zip([source.texts[number] for number in order], ends - lengths, ends, strict=True)), None
    )


def _sigmoid(values: Floats) -> Floats:
    return (1 + np.tanh(values / 2)) / 2


def _has_firm_edges(source: Side, target: Side, endings: Indices, number: int, found: _Alignment) -> bool:
    """Return whether each edge of a pair is at a full stop in either text, or at the same time in both."""
    (first, end, *_), delay = found.matches[number], found.fit.delays[number]
    after_stop = (
        not (number and first) or source.has_stop[number - 1] or endings[first - 1] == Ending.FULL_STOP
    )
    at_stop = source.has_stop[number] or endings[end - 1] == Ending.FULL_STOP
    starts_together = abs(target.starts[first] - source.starts[number] - delay) < _SAME_TIME_SECONDS
    ends_together = abs(target.ends[end - 1] - source.ends[number] - delay) < _SAME_TIME_SECONDS
    return bool((after_stop or starts_together) and (at_stop or ends_together))
