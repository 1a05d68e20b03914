"""Estimate between which times each sentence is spoken, from its cue and from how well nearby cues fit.

Cues may be early, late or loose by any amount, so the anchors of the sentences nearby show how far speech
reaches from a cue's start and end. That keeps a word from straying into speech that has no text.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.processing.alignment.anchors import STEP_RATE, Anchor
from how2.processing.alignment.tokens import Token
from how2.records import Sentence

# The lags between cue and speech are taken from this many of the nearest sentences with an anchored edge,
_NEAREST_LAGS = 15
# and fewer than this show nothing.
_MIN_LAGS = 4
# Some anchors are wrong, so the greatest likely lag is Tukey's fence: this far beyond the upper quartile,
_FENCE_INTERQUARTILE_RANGES = 1.0
# and this much more.
_MARGIN_SECONDS = 0.05
# A few words can be anchored in other speech by chance. If a sentence's anchors outside its span last longer
# than this, or all its words are anchored there, it is the cue that is wrong.
_MAX_CHANCE_ANCHOR_SECONDS = 1.5


def cue_spans(
    sentences: Sequence[Sentence], tokens: Sequence[Token], anchors: Sequence[Anchor], origin: float
) -> tuple[np.ndarray, list[Anchor]]:
    """Return the span of each token's sentence, as tokens x (start, end), and the anchors to trust.

    Spans and anchors count seconds from `origin`. An edge of which the cues tell nothing is infinite.
    """
    numbers = np.array([token.sentence for token in tokens], int)
    present, owners, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    firsts = sizes.cumsum() - sizes
    cued = np.array([(sentences[each].start, sentences[each].end) for each in present], float).reshape(-1, 2)
    starts, ends = np.full((2, len(tokens)), np.nan)
    for each in anchors:
        starts[each.token], ends[each.token] = each.first_step / STEP_RATE, each.end_step / STEP_RATE
    # Starts are negated, so that a greater time lies further out at either edge.
    earliest = -_outer_limits(origin - cued[:, 0], -starts[firsts])
    latest = _outer_limits(cued[:, 1] - origin, ends[firsts + sizes - 1])
    spans, middles = np.column_stack([earliest, latest])[owners], (starts + ends) / 2
    is_outside = (middles < spans[:, 0]) | (middles > spans[:, 1])
    is_long = np.bincount(owners, np.where(is_outside, ends - starts, 0)) > _MAX_CHANCE_ANCHOR_SECONDS
    has_wrong_cue = (is_long | (np.bincount(owners, is_outside) == sizes))[owners]
    spans[has_wrong_cue] = -np.inf, np.inf
    return spans, [each for each in anchors if has_wrong_cue[each.token] or not is_outside[each.token]]


def _outer_limits(cued: np.ndarray, spoken: np.ndarray) -> np.ndarray:
    """Return each sentence's cue time plus the greatest lag that is likely there, or infinity."""
    lags = spoken - cued
    known = np.flatnonzero(np.isfinite(lags))
    if len(known) < _MIN_LAGS:
        return np.full(len(cued), np.inf)
    nearby = sliding_window_view(lags[known], min(_NEAREST_LAGS, len(known)))
    lower, upper = np.quantile(nearby, [0.25, 0.75], axis=1)
    limits = upper + _FENCE_INTERQUARTILE_RANGES * (upper - lower) + _MARGIN_SECONDS
    rows = (known.searchsorted(np.arange(len(cued))) - _NEAREST_LAGS // 2).clip(0, len(nearby) - 1)
    return np.where(np.isnan(cued), np.inf, cued + limits[rows])
