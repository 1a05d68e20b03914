"""From the words that an aligner heard to sentences with edges, scores and reasons."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from how2.common.errors import Unusable
from how2.processing.alignment.confidence import sentence_scores
from how2.processing.alignment.result import Aligned, AlignedSentence, Heard
from how2.processing.alignment.script import Token
from how2.processing.alignment.unpadded import Unpadded
from how2.records import Sentence, Word

_CONFIDENT = 0.5
# Twice the pace of an auctioneer.
_IMPOSSIBLE_WORDS_PER_SECOND = 15
# Cues are too rough to show a drift between sentences that are closer than this.
_DRIFT_SECONDS = 15.0
_DRIFT_PAIRS = 4
_DRIFT_SAMPLE = 200

_Spans = dict[int, tuple[float, float]]


def conclude(
    hints: Sequence[Sentence],
    tokens: Sequence[Token],
    heard: Mapping[int, Heard],
    sound: Unpadded,
    padding: float,
) -> Aligned:
    """`heard` is by token, in order of time, and counts time from the start of `sound`."""
    # Whole milliseconds, so that no rounded time lies beyond the end.
    duration = int(sound.duration * 1000) / 1000
    words = [[Word(text, None, None) for text in (hint.text or "").split()] for hint in hints]
    sentences = [AlignedSentence(each, None, None, 0.0, "no_words") for each in words]
    for token in tokens:
        sentences[token.sentence].reason = "not_found"
    spans: _Spans = {}
    for index, found in heard.items():
        token, start, end = tokens[index], sound.start + found.start, min(sound.start + found.end, duration)
        word = words[token.sentence][token.position]
        word.start, word.end = round(start, 3), round(end, 3)
        spans[token.sentence] = spans.get(token.sentence, (start, end))[0], end
    scores = sentence_scores(tokens, heard)
    for index, (start, end) in _padded(spans, duration, padding).items():
        sentences[index] = AlignedSentence(
            words[index], round(start, 3), round(end, 3), round(scores[index], 3)
        )
    confident = {index: span for index, span in spans.items() if scores[index] >= _CONFIDENT}
    if not confident and len(tokens) > _IMPOSSIBLE_WORDS_PER_SECOND * (duration + 1):
        raise Unusable("too_much_text", f"{len(tokens)} words cannot be spoken in {duration:.1f} s of audio.")
    score = sum(sentences[token.sentence].score for token in tokens) / max(len(tokens), 1)
    return Aligned(sentences, round(score, 3), *_cue_error(hints, confident))


def _padded(spans: _Spans, duration: float, padding: float) -> _Spans:
    """Neighbours share the pause between them."""
    limits = [0.0, *((before[1] + after[0]) / 2 for before, after in pairwise(spans.values())), duration]
    return {
        index: (max(start - padding, low), min(end + padding, high))
        for (index, (start, end)), (low, high) in zip(spans.items(), pairwise(limits), strict=False)
    }


def _cue_error(hints: Sequence[Sentence], spans: _Spans) -> tuple[float | None, float | None]:
    """The offset and drift of the cues, by medians, which a few stray cues cannot move."""
    times = np.array(
        [(hints[index].start, hints[index].end, *span) for index, span in spans.items()], float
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
