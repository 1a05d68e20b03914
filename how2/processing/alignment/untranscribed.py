"""Measure the speech that lies outside all timed words."""

from collections.abc import Mapping

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.result import ScoredWord
from how2.processing.alignment.tokens import Token

# A shorter sound is a click, a breath or the faint edge of a word.
_MIN_SPEECH_STEPS = 8
# Speech within this many seconds of a word is close to it.
_CLOSE_SECONDS = 1.5


def with_untranscribed(words: Mapping[Token, ScoredWord], is_speech: np.ndarray) -> dict[Token, ScoredWord]:
    """Return the words, given in spoken order, with the other speech around each. `is_speech` is per step."""
    starts, ends = np.array([word[:2] for word in words.values()]).reshape(-1, 2).T
    middles = (np.arange(len(is_speech)) + 0.5) / STEP_RATE
    is_outside = np.searchsorted(starts, middles) == np.searchsorted(ends, middles)
    runs = np.flatnonzero(np.diff(is_speech & is_outside, prepend=False, append=False)).reshape(-1, 2)
    firsts, lasts = runs[runs[:, 1] - runs[:, 0] >= _MIN_SPEECH_STEPS].T / STEP_RATE
    # The gaps go from the one before the first word to the one after the last.
    gaps = np.searchsorted(starts, (firsts + lasts) / 2)
    since, until = firsts - np.append(-np.inf, ends)[gaps], np.append(starts, np.inf)[gaps] - lasts
    # A run is beside the word that it is nearer to.
    before, after = np.zeros((2, len(words) + 1))
    np.maximum.at(before, gaps, np.where(until < since.clip(max=_CLOSE_SECONDS), until + lasts - firsts, 0))
    np.maximum.at(after, gaps, np.where(since <= until.clip(max=_CLOSE_SECONDS), since + lasts - firsts, 0))
    untranscribed = np.bincount(gaps, lasts - firsts, len(words) + 1)
    pauses = np.bincount(np.searchsorted(starts, middles[is_outside & ~is_speech]), minlength=len(words) + 1)
    rows = np.column_stack([untranscribed[:-1], pauses[:-1] / STEP_RATE, before[:-1], after[1:]]).tolist()
    return {
        token: word._replace(untranscribed=speech, pause=pause, speech_before=lead, speech_after=tail)
        for (token, word), (speech, pause, lead, tail) in zip(words.items(), rows, strict=True)
    }
