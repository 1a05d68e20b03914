"""Turn timed words into sentences with edges, confidence scores and reasons for rejection."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from how2.common.errors import Unusable
from how2.processing.alignment.result import Aligned, AlignedSentence, TimedWord
from how2.processing.alignment.tokens import Token
from how2.records import Sentence, Word

# Evidence is in log odds.
_MISSING = -6.5
_UNTRANSCRIBED = -2.0
# It is weighed by letters, since a long word fits less often by chance.
_MOST_LETTERS = 10
_LETTERS_PER_SECOND = 14
# A sentence of a word or two proves little either way, so the words around it have a small say.
_CONTEXT_LETTERS = 4
_CONTEXT_WORDS = 40
# Amid text that is not spoken, a sentence is free to find a place where it fits by chance.
_DOUBT = 0.25
_CONFIDENT = 0.5
# Twice the pace of an auctioneer.
_IMPOSSIBLE_WORDS_PER_SECOND = 15
# Cues are too rough to show a drift between sentences that are closer than this.
_DRIFT_SECONDS = 15.0
_DRIFT_PAIRS = 4
_DRIFT_SAMPLE = 200

_Spans = dict[int, tuple[float, float]]


def build_result(
    given: Sequence[Sentence],
    written: Sequence[Sequence[str]],
    tokens: Sequence[Token],
    timed: Mapping[int, TimedWord],
    duration: float,
    padding: float,
) -> Aligned:
    """Return the alignment of the `given` sentences, whose words are `written`.

    `timed` holds the tokens that were found, by their numbers and in order of time.
    """
    # Whole milliseconds, so that no rounded time lies beyond the end.
    duration = int(duration * 1000) / 1000
    words = [[Word(text, None, None) for text in each] for each in written]
    sentences = [AlignedSentence(each, None, None, 0.0, "no_words") for each in words]
    for token in tokens:
        sentences[token.sentence].reason = "not_found"
    spans: _Spans = {}
    for index, found in timed.items():
        token, start, end = tokens[index], found.start, min(found.end, duration)
        word = words[token.sentence][token.position]
        word.start, word.end = round(start, 3), round(end, 3)
        spans[token.sentence] = spans.get(token.sentence, (start, end))[0], end
    scores = _sentence_scores(tokens, timed)
    for index, (start, end) in _padded(spans, duration, padding).items():
        sentences[index] = AlignedSentence(
            words[index], round(start, 3), round(end, 3), round(scores[index], 3)
        )
    confident = {index: span for index, span in spans.items() if scores[index] >= _CONFIDENT}
    if not confident and len(tokens) > _IMPOSSIBLE_WORDS_PER_SECOND * (duration + 1):
        raise Unusable("too_much_text", f"{len(tokens)} words cannot be spoken in {duration:.1f} s of audio.")
    score = sum(sentences[token.sentence].score for token in tokens) / max(len(tokens), 1)
    return Aligned(sentences, round(score, 3), *_cue_error(given, confident))


def _padded(spans: _Spans, duration: float, padding: float) -> _Spans:
    """Return the spans widened by `padding` seconds. Neighbours share the pause between them."""
    limits = [0.0, *((before[1] + after[0]) / 2 for before, after in pairwise(spans.values())), duration]
    return {
        index: (max(start - padding, low), min(end + padding, high))
        for (index, (start, end)), (low, high) in zip(spans.items(), pairwise(limits), strict=False)
    }


def _cue_error(given: Sequence[Sentence], spans: _Spans) -> tuple[float | None, float | None]:
    """Return the offset and drift of the cues, by medians, which a few stray cues cannot move."""
    times = np.array(
        [(given[index].start, given[index].end, *span) for index, span in spans.items()], float
    ).reshape(-1, 2, 2)
    cued, spoken = times[:, 0].ravel(), times[:, 1].ravel()
    cued, lags = cued[np.isfinite(cued)], (spoken - cued)[np.isfinite(cued)]
    if not len(cued):
        return None, None
    sample = slice(None, None, len(cued) // _DRIFT_SAMPLE + 1)
    distances, growths = (np.subtract.outer(each[sample], each[sample]) for each in (cued, lags))
    apart = distances >= _DRIFT_SECONDS
    drift = float(np.median(growths[apart] / distances[apart])) if apart.sum() >= _DRIFT_PAIRS else 0.0
    return round(float(np.median(lags - drift * cued)), 3), round(drift, 6)


def _sentence_scores(tokens: Sequence[Token], timed: Mapping[int, TimedWord]) -> dict[int, float]:
    """Return a score from 0 to 1 for each sentence that has a timed word."""
    totals = np.zeros((len(tokens), 2))
    last_sentence = None
    for index, token in enumerate(tokens):
        letters = min(token.letters, _MOST_LETTERS)
        if word := timed.get(index):
            untranscribed = _LETTERS_PER_SECOND * word.untranscribed if token.sentence == last_sentence else 0
            totals[index] = letters * word.evidence + untranscribed * _UNTRANSCRIBED, letters + untranscribed
            last_sentence = token.sentence
        elif not token.optional:
            totals[index] = letters * _MISSING, letters
    sums = np.vstack([[0, 0], totals.cumsum(axis=0)])
    owners = np.array([token.sentence for token in tokens])
    scores = {}
    for sentence in {tokens[index].sentence for index in timed}:
        first, end = np.searchsorted(owners, [sentence, sentence + 1])
        evidence, weight = sums[end] - sums[first]
        nearby, nearby_weight = (
            sums[min(end + _CONTEXT_WORDS, len(tokens))] - sums[max(first - _CONTEXT_WORDS, 0)]
        )
        context = nearby / nearby_weight
        log_odds = (evidence + _CONTEXT_LETTERS * context) / (weight + _CONTEXT_LETTERS) + _DOUBT * min(
            context, 0
        )
        scores[sentence] = float(1 / (1 + np.exp(-log_odds)))
    return scores
