"""The inner loops of the search for anchors. Call them through `Loops`."""

import numpy as np

from how2.native.compiling import loop

# In nats: for leaving the text, and for passing over any of it.
_GAP_COST, _JUMP_COST = np.float32(5), np.float32(30)
_NEVER = np.float32(-1e9)


@loop()
def search(
    gains: np.ndarray,
    units: np.ndarray,
    bounds: np.ndarray,
    expected: int,
    cost: float,
    inside: np.ndarray,
    waiting: np.ndarray,
) -> None:
    """After each step, the best scores inside each unit (from column 1 on) and waiting before each word."""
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


@loop()
def trace_back(
    inside: np.ndarray, waiting: np.ndarray, bounds: np.ndarray, word: int, path: np.ndarray
) -> None:
    """Each step's place among the units, on the path that ends waiting before `word`."""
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
