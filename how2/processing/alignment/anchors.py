"""Find anchors: runs of words whose place in the audio is beyond doubt. Cue times are not used.

Like a local alignment of two gene sequences, the search may pass over any sound and any text. It works
through the recording a stretch at a time, so its cost is linear.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from how2.common.jit import njit

# The search takes this many steps a second.
STEP_RATE = 50

_STRETCH = 24 * STEP_RATE
# What is found this close to the end of a stretch is left for the next one to decide.
_OVERLAP = 3 * STEP_RATE
_LONGEST_PAUSE = STEP_RATE // 2
# In nats.
_MISSING_WORD_COST = 15.0
# A unit counts for no more than this, however long it is drawn out.
_MOST_PER_UNIT = 4.0
# In nats: for leaving the text, and for passing over any of it.
_GAP_COST, _JUMP_COST = np.float32(5), np.float32(30)
_NEVER = np.float32(-1e9)
# A plausible word lasts at most this many times as long as is usual for its units, and this many steps more.
_MOST_DRAWN_OUT, _FINAL_LENGTHENING = 1.8, 8


class _Scope(NamedTuple):
    units_back: int
    units_ahead: int
    # In nats: for each word passed over, and what a run of words needs.
    skip_cost: float
    evidence: float


# A stretch is compared with the next minute of text, and only if that fails with minutes on either side.
_NEAR, _FAR = _Scope(0, 1200, 1.0, 70.0), _Scope(8000, 8000, 0.13, 110.0)


class _Text(NamedTuple):
    units: np.ndarray
    # Where each word begins among the units, and the last one ends.
    bounds: np.ndarray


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
    gains: Callable[[int, int], np.ndarray],
    steps: int,
    spellings: Sequence[Sequence[int]],
    look_back: bool = False,
) -> list[Anchor]:
    """Return the anchors of a recording, in order.

    `gains(start, end)` is steps x units: by how many nats each unit (half a phone, or a letter) fits better
    than any sound at all. A token's spelling lists its units, each of which lasts a step or more. Where the
    gains are rough, false anchors can run ahead in the text, and `look_back` lets the search return at once.
    """
    text = _Text(np.fromiter(chain(*spellings), np.int64), np.cumsum([0, *map(len, spellings)]))
    anchors: list[Anchor] = []
    near = _NEAR._replace(units_back=_NEAR.units_ahead) if look_back else _NEAR
    start = token = 0
    while start < steps:
        end = min(start + _STRETCH, steps)
        limit = end if end == steps else end - _OVERLAP
        table = gains(start, end)
        found = _sure_words(table, text, token, near) or _sure_words(table, text, token, _FAR)
        found = [
            each._replace(first_step=start + each.first_step)
            for each in found
            if start + each.end_step <= limit
        ]
        anchors += found
        start, token = (found[-1].end_step, found[-1].token + 1) if found else (limit, token)
    return _in_order(anchors)


def plausible(anchors: Sequence[Anchor], shortest_run: int) -> list[Anchor]:
    """Return the anchors less those that come by chance: drawn-out words, and runs of too few units."""
    if not anchors:
        return []
    tokens, steps, units = np.array(
        [(each.token, len(each.units), 1 + np.count_nonzero(np.diff(each.units))) for each in anchors]
    ).T
    brisk = steps <= _MOST_DRAWN_OUT * np.median(steps / units) * units + _FINAL_LENGTHENING
    runs = ((np.diff(tokens, prepend=-2) > 1) | ~brisk).cumsum()
    return list(compress(anchors, brisk & (np.bincount(runs, units * brisk)[runs] >= shortest_run)))


def _in_order(anchors: Sequence[Anchor]) -> list[Anchor]:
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


def _sure_words(gains: np.ndarray, text: _Text, expected: int, scope: _Scope) -> list[Anchor]:
    """Return the words on the best path that lie in a run with enough evidence."""
    reach = text.bounds[expected] + np.array([-scope.units_back, scope.units_ahead])
    low, high = np.searchsorted(text.bounds[:-1], reach)
    units, bounds = (
        text.units[text.bounds[low] : text.bounds[high]],
        text.bounds[low : high + 1] - text.bounds[low],
    )
    path = _best_path(gains, units, bounds, int(expected - low), scope.skip_cost)
    steps = np.flatnonzero(path >= 0)
    best = units[path[steps]]
    owners = np.searchsorted(bounds, path[steps], "right") - 1
    words, firsts, lengths = np.unique(owners, return_index=True, return_counts=True)
    evidence = np.minimum(
        np.bincount(owners, gains[steps, best])[words], _MOST_PER_UNIT * np.diff(bounds)[words]
    )
    # A run goes on past one word that is missing, at a price.
    advances, pauses = np.diff(words, prepend=-3), np.diff(steps, prepend=0)[firsts]
    opens = (advances > 2) | (pauses > _LONGEST_PAUSE * advances)
    evidence -= _MISSING_WORD_COST * ((advances > 1) & ~opens)
    runs = opens.cumsum()
    table = np.column_stack([low + words, steps[firsts], firsts, firsts + lengths])
    sure = table[np.bincount(runs, evidence)[runs] >= scope.evidence]
    return [Anchor(token, step, best[first:end]) for token, step, first, end in sure.tolist()]


def _best_path(
    gains: np.ndarray, units: np.ndarray, bounds: np.ndarray, expected: int, skip_cost: float
) -> np.ndarray:
    """Return each step's place among the units, or -1."""
    inside = np.empty((len(gains) + 1, len(units) + 1), np.float32)
    waiting = np.empty((len(gains) + 1, len(bounds)), np.float32)
    _search(gains, units, bounds, expected, skip_cost, inside, waiting)
    path = np.full(len(gains), -1)
    _trace_back(inside, waiting, bounds, int(waiting[-1].argmax()), path)
    return path


@njit("(f4[:, ::1], i8[::1], i8[::1], i8, f8, f4[:, ::1], f4[:, ::1])")
def _search(
    gains: np.ndarray,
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
        inside[0, i] = _NEVER
    for word in range(len(bounds)):
        waiting[0, word] = -skip_cost * abs(word - expected) - _JUMP_COST * (word != expected)
    for t in range(len(gains)):
        old, new, gain = inside[t], inside[t + 1], gains[t]
        new[0] = passing = _NEVER
        for i in range(len(units)):
            new[i + 1] = max(old[i], old[i + 1]) + gain[np.uint64(units[i])]
        for word in range(len(bounds)):
            first = bounds[word]
            best = max(waiting[t, word], new[first] - _GAP_COST)
            waiting[t + 1, word] = max(best, passing)
            passing = max(passing, best - _JUMP_COST) - skip_cost
            if first < len(units):
                new[first + 1] = max(new[first + 1], waiting[t, word] + gain[units[first]])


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
