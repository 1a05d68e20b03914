"""A first, rough search for the runs of words that are beyond doubt. It does not look at cue times.

Like a local alignment of two gene sequences, it may pass over any sound and any text. It works through the
recording a stretch at a time, so its cost is linear.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from how2.native.loops import Loops

STEP_RATE = 50

_STRETCH = 24 * STEP_RATE
# What is found this close to the end of a stretch is left for the next one to decide.
_UNSETTLED = 3 * STEP_RATE
_LONGEST_PAUSE = STEP_RATE // 2
# In nats.
_UNHEARD_COST = 15.0
# A unit counts for no more than this, however long it is drawn out.
_MOST_PER_UNIT = 4.0

_loops = Loops("how2.processing.alignment.anchor_loops")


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
    token: int
    first_step: int
    # The unit in each of its steps.
    units: np.ndarray

    @property
    def end_step(self) -> int:
        return self.first_step + len(self.units)


def find_anchors(
    gains: Callable[[int, int], np.ndarray], steps: int, spellings: Sequence[Sequence[int]]
) -> list[Anchor]:
    """`gains(start, end)` is steps x units: by how many nats each unit fits better than any sound at all.

    A token's spelling lists its units, each of which lasts a step or more.
    """
    text = _Text(np.fromiter(chain(*spellings), np.int64), np.cumsum([0, *map(len, spellings)]))
    anchors: list[Anchor] = []
    start = token = 0
    while start < steps:
        end = min(start + _STRETCH, steps)
        settled = end if end == steps else end - _UNSETTLED
        heard = gains(start, end)
        found = _convincing(heard, text, token, _NEAR) or _convincing(heard, text, token, _FAR)
        found = [
            each._replace(first_step=start + each.first_step)
            for each in found
            if start + each.end_step <= settled
        ]
        anchors += found
        start, token = (found[-1].end_step, found[-1].token + 1) if found else (settled, token)
    return _in_order(anchors)


def _in_order(anchors: Sequence[Anchor]) -> list[Anchor]:
    """The most that keep to the order of the text. A preview or a recap does not."""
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


def _convincing(gains: np.ndarray, text: _Text, expected: int, scope: _Scope) -> list[Anchor]:
    """The words on the best path that lie in a run with enough evidence."""
    reach = text.bounds[expected] + np.array([-scope.units_back, scope.units_ahead])
    low, high = np.searchsorted(text.bounds[:-1], reach)
    units, bounds = (
        text.units[text.bounds[low] : text.bounds[high]],
        text.bounds[low : high + 1] - text.bounds[low],
    )
    path = _best_path(gains, units, bounds, int(expected - low), scope.skip_cost)
    steps = np.flatnonzero(path >= 0)
    heard = units[path[steps]]
    owners = np.searchsorted(bounds, path[steps], "right") - 1
    words, firsts, lengths = np.unique(owners, return_index=True, return_counts=True)
    evidence = np.minimum(
        np.bincount(owners, gains[steps, heard])[words], _MOST_PER_UNIT * np.diff(bounds)[words]
    )
    # A run goes on past one word that was not heard, at a price.
    advances, pauses = np.diff(words, prepend=-3), np.diff(steps, prepend=0)[firsts]
    opens = (advances > 2) | (pauses > _LONGEST_PAUSE * advances)
    evidence -= _UNHEARD_COST * ((advances > 1) & ~opens)
    runs = opens.cumsum()
    table = np.column_stack([low + words, steps[firsts], firsts, firsts + lengths])
    sure = table[np.bincount(runs, evidence)[runs] >= scope.evidence]
    return [Anchor(token, step, heard[first:end]) for token, step, first, end in sure.tolist()]


def _best_path(
    gains: np.ndarray, units: np.ndarray, bounds: np.ndarray, expected: int, skip_cost: float
) -> np.ndarray:
    """Each step's place among the units, or -1."""
    inside = np.empty((len(gains) + 1, len(units) + 1), np.float32)
    waiting = np.empty((len(gains) + 1, len(bounds)), np.float32)
    _loops.search(gains, units, bounds, expected, skip_cost, inside, waiting)
    path = np.full(len(gains), -1)
    _loops.trace_back(inside, waiting, bounds, int(waiting[-1].argmax()), path)
    return path
