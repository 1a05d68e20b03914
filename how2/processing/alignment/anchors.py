"""Find anchors: runs of words whose place in the audio is certain. Cue times are not used.

The search is a local alignment, like Smith-Waterman's, that may skip any audio and any text. It works through
the recording a window at a time, so its cost is linear. Time is counted in steps of 20 ms, and text in units:
half phones for the gmm aligner, and letters for the ctc aligner.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from how2.common.jit import njit

# Steps per second.
STEP_RATE = 50

_WINDOW_STEPS = 24 * STEP_RATE
# What is found this close to the end of a window is left for the next one to decide.
_OVERLAP_STEPS = 3 * STEP_RATE
# A longer pause ends a run of words.
_MAX_PAUSE_STEPS = STEP_RATE // 2
# Nats for a word that is missing within a run.
_MISSING_WORD_COST = 15.0
# A unit adds at most this many nats to a run's score, however long it is drawn out.
_MAX_SCORE_PER_UNIT = 4.0
# Nats for opening a gap in the audio.
_GAP_COST = np.float32(5)
# Nats for opening a gap in the text.
_JUMP_COST = np.float32(30)
_LOG_ZERO = np.float32(-1e9)


class _Scope(NamedTuple):
    units_back: int
    units_ahead: int
    # Nats for each word that is skipped.
    skip_cost: float
    # The nats that a run of words needs to be anchored.
    min_run_score: float


# A window is compared with the next minute of text, and only if that fails with minutes on either side.
_NEAR, _FAR = _Scope(0, 1200, 1.0, 70.0), _Scope(8000, 8000, 0.13, 110.0)


class Anchor(NamedTuple):
    """A token whose place in the audio is certain."""

    token: int
    first_step: int
    # The unit in each of its steps.
    units: np.ndarray

    @property
    def end_step(self) -> int:
        """Return the step after its last."""
        return self.first_step + len(self.units)


def find_anchors(
    llrs: Callable[[int, int], np.ndarray],
    steps: int,
    spellings: Sequence[Sequence[int]],
) -> list[Anchor]:
    """Return the anchors of a recording, in order.

    `llrs(start, end)` is steps x units: each unit's log-likelihood ratio against any sound, in nats. A
    token's spelling lists its units, each of which lasts a step or more.
    """
    units, bounds = np.fromiter(chain(*spellings), np.int64), np.cumsum([0, *map(len, spellings)])
    anchors: list[Anchor] = []
    start = token = 0
    while start < steps:
        end = min(start + _WINDOW_STEPS, steps)
        limit = end if end == steps else end - _OVERLAP_STEPS
        search = partial(_anchors_in_window, llrs(start, end), units, bounds, token)
        found = [each._replace(first_step=start + each.first_step) for each in search(_NEAR) or search(_FAR)]
        found = [each for each in found if each.end_step <= limit]
        anchors += found
        start, token = (found[-1].end_step, found[-1].token + 1) if found else (limit, token)
    return _longest_increasing(anchors)


def _longest_increasing(anchors: Sequence[Anchor]) -> list[Anchor]:
    """Return the most anchors that keep to the order of the text. A preview or a recap does not."""
    # The best chain of each length: its last anchor, and the chain before that.
    chains: list[tuple[Anchor, Any]] = []
    for anchor in anchors:
        length = bisect_left(chains, anchor.token, key=lambda each: each[0].token)
        chains[length : length + 1] = [(anchor, chains[length - 1] if length else None)]
    kept, link = [], chains[-1] if chains else None
    while link:
        anchor, link = link
        kept.append(anchor)
    return kept[::-1]


def _anchors_in_window(
    llrs: np.ndarray, units: np.ndarray, bounds: np.ndarray, expected: int, scope: _Scope
) -> list[Anchor]:
    """Return the words on the best path that lie in a high-scoring run. `bounds` parts units into words."""
    reach = bounds[expected] + np.array([-scope.units_back, scope.units_ahead])
    low, high = np.searchsorted(bounds[:-1], reach)
    units, bounds = units[bounds[low] : bounds[high]], bounds[low : high + 1] - bounds[low]
    inside = np.empty((len(llrs) + 1, len(units) + 1), np.float32)
    waiting = np.empty((len(llrs) + 1, len(bounds)), np.float32)
    _search(llrs, units, bounds, int(expected - low), scope.skip_cost, inside, waiting)
    path = np.full(len(llrs), -1)
    _trace_back(inside, waiting, bounds, int(waiting[-1].argmax()), path)
    steps = np.flatnonzero(path >= 0)
    best = units[path[steps]]
    owners = np.searchsorted(bounds, path[steps], "right") - 1
    words, firsts, lengths = np.unique(owners, return_index=True, return_counts=True)
    scores = np.bincount(owners, llrs[steps, best])[words]
    scores = np.minimum(scores, _MAX_SCORE_PER_UNIT * np.diff(bounds)[words])
    # A run goes on past one word that is missing, at a price.
    advances, pauses = np.diff(words, prepend=-3), np.diff(steps, prepend=0)[firsts]
    opens = (advances > 2) | (pauses > _MAX_PAUSE_STEPS * advances)
    scores -= _MISSING_WORD_COST * ((advances > 1) & ~opens)
    runs = opens.cumsum()
    table = np.column_stack([low + words, steps[firsts], firsts, firsts + lengths])
    sure = table[np.bincount(runs, scores)[runs] >= scope.min_run_score]
    return [Anchor(token, step, best[first:end]) for token, step, first, end in sure.tolist()]


@njit("(f4[:, ::1], i8[::1], i8[::1], i8, f8, f4[:, ::1], f4[:, ::1])")
def _search(
    llrs: np.ndarray,
    units: np.ndarray,
    bounds: np.ndarray,
    expected: int,
    cost: float,
    inside: np.ndarray,
    waiting: np.ndarray,
) -> None:
    """Fill in each step's best scores inside each unit (from column 1 on) and waiting before each word."""
    skip_cost = np.float32(cost)
    for i in range(len(units) + 1):
        inside[0, i] = _LOG_ZERO
    for word in range(len(bounds)):
        waiting[0, word] = -skip_cost * abs(word - expected) - _JUMP_COST * (word != expected)
    for t in range(len(llrs)):
        old, new, llr = inside[t], inside[t + 1], llrs[t]
        new[0] = passing = _LOG_ZERO
        for i in range(len(units)):
            new[i + 1] = max(old[i], old[i + 1]) + llr[np.uint64(units[i])]
        for word in range(len(bounds)):
            first = bounds[word]
            best = max(waiting[t, word], new[first] - _GAP_COST)
            waiting[t + 1, word] = max(best, passing)
            passing = max(passing, best - _JUMP_COST) - skip_cost
            if first < len(units):
                new[first + 1] = max(new[first + 1], waiting[t, word] + llr[units[first]])


@njit("(f4[:, ::1], f4[:, ::1], i8[::1], i8, i8[::1])")
def _trace_back(
    inside: np.ndarray, waiting: np.ndarray, bounds: np.ndarray, word: int, path: np.ndarray
) -> None:
    """Fill in each step's place among the units, on the path that ends waiting before `word`."""
    t, column = len(path), 0
    while t > 0:
        if column:
            t -= 1
            path[t] = column - 1
            opens = column == bounds[word] + 1
            if opens and waiting[t, word] > max(inside[t, column], inside[t, column - 1]):
                column = 0
            elif inside[t, column - 1] > inside[t, column]:
                column, word = column - 1, word - opens
        elif waiting[t, word] == waiting[t - 1, word]:
            t -= 1
        else:
            if waiting[t, word] == inside[t, bounds[word]] - _GAP_COST:
                column = bounds[word]
            word -= 1
