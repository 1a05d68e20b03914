"""Turn timed words into sentences with edges, confidence scores and reasons for rejection."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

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
# An unheard run at a sentence's edge leaves the label, so it counts less the more is heard: in full beside
# this many letters, and never for more than this many.
_EDGE_LETTERS, _MOST_EDGE = 3, 8
# Notes and credits are short. Beyond this many letters, a run is a sign that the rest fits only by chance.
_LONG_EDGE, _LONG_EDGE_SHARE = 24, 0.25
# A run is small beside this many times its letters, and set apart by one of these marks.
_SMALL_EDGE, _PARTING = 4, tuple(":.!?：。！？")
# A sentence of a word or two proves little either way, so the words around it have a small say.
_CONTEXT_LETTERS = 4
_CONTEXT_WORDS = 40
# Amid text that is not spoken, a sentence is free to find a place where it fits by chance.
_DOUBT = 0.25
_CONFIDENT = 0.5
# Fewer letters than this are no proof, if they are all that is found among this many words that are not.
_CHANCE_LETTERS, _CHANCE_WORDS = 40, 20
# Twice the pace of an auctioneer.
_IMPOSSIBLE_WORDS_PER_SECOND = 15
# Cues are too rough to show a drift between sentences that are closer than this.
_DRIFT_SECONDS = 15.0
_DRIFT_PAIRS = 4
_DRIFT_SAMPLE = 200
# Cues are for another cut if a running median of this many lags is, on average, this many seconds nearer.
_RUNNING_LAGS, _OTHER_CUT = 9, 0.4

_Spans = dict[int, tuple[float, float]]


def build_result(
    given: Sequence[Sentence],
    written: Sequence[Sequence[str]],
    tokens: Sequence[Token],
    timed: Mapping[int, TimedWord],
    duration: float,
    padding: float,
    english: bool,
) -> Aligned:
    """Return the alignment of the `given` sentences, whose words are `written`.

    `timed` holds the tokens that were found, by their numbers and in order of time.
    """
    # Whole milliseconds, so that no rounded time lies beyond the end.
    duration = int(duration * 1000) / 1000
    sentences = [
        AlignedSentence([Word(text, None, None) for text in each], None, None, 0.0, "no_words")
        for each in written
    ]
    spans: _Spans = {}
    for number, group in groupby(enumerate(tokens), lambda each: each[1].sentence):
        own = [(token, timed.get(index)) for index, token in group]
        if span := _describe(sentences[number], own, duration):
            spans[number] = span
    scores = _sentence_scores(tokens, timed, english)
    for number in list(_chance_matches(tokens, scores, spans, duration)):
        scores[number] *= _DOUBT
    for number, (start, end) in _padded(spans, duration, padding).items():
        sentence = sentences[number]
        sentence.start, sentence.end, sentence.score = (
            round(start, 3),
            round(end, 3),
            round(scores[number], 3),
        )
    confident = {index: span for index, span in spans.items() if scores[index] >= _CONFIDENT}
    if not confident and len(tokens) > _IMPOSSIBLE_WORDS_PER_SECOND * (duration + 1):
        raise Unusable("too_much_text", f"{len(tokens)} words cannot be spoken in {duration:.1f} s of audio.")
    score = sum(sentences[token.sentence].score for token in tokens) / max(len(tokens), 1)
    return Aligned(sentences, round(score, 3), *_cue_error(given, confident))


def _describe(
    sentence: AlignedSentence, tokens: Sequence[tuple[Token, TimedWord | None]], duration: float
) -> tuple[float, float] | None:
    """Fill in what was heard of a sentence's tokens, and return its start and end if any was."""
    heard = [(token, word) for token, word in tokens if word]
    unheard = [token.position for token, word in tokens if not word]
    sentence.unheard = [sentence.words[position].text for position in unheard]
    sentence.reason = None if heard else "not_found"
    if not heard:
        return None
    for token, word in heard:
        written = sentence.words[token.position]
        written.start, written.end = round(word.start, 3), round(min(word.end, duration), 3)
    (first, opening), (last, closing) = heard[0], heard[-1]
    if unheard and unheard[0] < first.position:
        sentence.heard_from = first.position
    if unheard and unheard[-1] > last.position:
        sentence.heard_to = last.position + 1
    gaps = [(after.start - before.end, after.untranscribed) for (_, before), (_, after) in pairwise(heard)]
    sentence.untranscribed = round(sum(speech for _, speech in gaps), 2)
    sentence.longest_pause = round(max([0.0, *(gap - speech for gap, speech in gaps)]), 2)
    return opening.start, min(closing.end, duration)


def _padded(spans: _Spans, duration: float, padding: float) -> _Spans:
    """Return the spans widened by `padding` seconds. Neighbours share the pause between them."""
    limits = [0.0, *((before[1] + after[0]) / 2 for before, after in pairwise(spans.values())), duration]
    return {
        index: (max(start - padding, low), min(end + padding, high))
        for (index, (start, end)), (low, high) in zip(spans.items(), pairwise(limits), strict=False)
    }


def _cue_error(given: Sequence[Sentence], spans: _Spans) -> tuple[float | None, float | None]:
    """Return the offset and drift of the cues, by medians, or None if the lags jump as in another cut."""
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
    offset = float(np.median(lags - drift * cued))
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(lags, _RUNNING_LAGS // 2, "symmetric"), _RUNNING_LAGS
    )
    if abs(lags - offset - drift * cued).mean() > abs(lags - np.median(around, axis=1)).mean() + _OTHER_CUT:
        return None, None
    return round(offset, 3), round(drift, 6)


def _chance_matches(
    tokens: Sequence[Token], scores: Mapping[int, float], spans: _Spans, duration: float
) -> Iterator[int]:
    """Yield the short sentences that fit somewhere although the text around them is not spoken."""
    owners = np.array([token.sentence for token in tokens])
    found = np.array([token.letters * (scores.get(token.sentence, 0) >= _CONFIDENT) for token in tokens])
    for number, (start, end) in spans.items():
        first, last = np.searchsorted(owners, [number, number + 1])
        around = found[max(first - _CONTEXT_WORDS, 0) : last + _CONTEXT_WORDS]
        is_alone = around.sum() < _CHANCE_LETTERS and np.sum(around == 0) >= _CHANCE_WORDS
        # An excerpt may hold just one sentence of its subtitles.
        if found[first] and is_alone and end - start < duration / 3:
            yield number


def _sentence_scores(
    tokens: Sequence[Token], timed: Mapping[int, TimedWord], english: bool
) -> dict[int, float]:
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
    owners, found = np.array([token.sentence for token in tokens]), np.array(list(timed), int)
    bounds = {
        sentence: np.searchsorted(owners, [sentence, sentence + 1])
        for sentence in set(owners[found].tolist())
    }
    for first, end in bounds.values():
        heard = found[slice(*np.searchsorted(found, [first, end]))]
        runs = {heard[0] - 1: totals[first : heard[0]], heard[-1]: totals[heard[-1] + 1 : end]}
        for cut, run in runs.items():
            letters, heard_letters = run[:, 1].sum(), totals[heard, 1].sum()
            # In other languages a part of any text fits too easily, so the run must be small or set apart.
            if not (english or _SMALL_EDGE * letters <= heard_letters or tokens[cut].text.endswith(_PARTING)):
                continue
            weight = min(letters * _EDGE_LETTERS / heard_letters, letters, _MOST_EDGE)
            run *= (weight + _LONG_EDGE_SHARE * max(letters - _LONG_EDGE, 0)) / max(letters, 1)
    sums = np.vstack([[0, 0], totals.cumsum(axis=0)])
    scores = {}
    for sentence, (first, end) in bounds.items():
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
