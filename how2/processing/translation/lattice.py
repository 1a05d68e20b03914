"""The forward-backward algorithm over the ways to give runs of phrases to sentences, in order.

A node is a number of sentences and a number of phrases that have been used up. Only the nodes in a band
around each sentence's expected place are searched. Scores are natural logarithms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Arcs(NamedTuple):
    """Runs of phrases, `first` to past-last `end`, that may translate the sentences up to number `after`."""

    after: int
    first: Indices
    end: Indices
    scores: Floats


class Match(NamedTuple):
    """A sentence's most probable run of phrases, which may be empty, its posterior and its arc's score."""

    first: int
    end: int
    probability: float
    score: float


def bands_around(places: Sequence[int], width: int, phrases: int) -> list[range]:
    """Return the phrases at which each sentence may start, and those at which the last may end."""
    centres = np.maximum.accumulate([*places, phrases])
    # Each band reaches back into the last, so that any number of phrases can be passed over.
    lows = np.clip(np.minimum(centres - width, [0, *centres[:-1]]), 0, phrases)
    highs = np.minimum(centres + width, phrases)
    return [range(low, high + 1) for low, high in zip(lows, highs, strict=True)]


def best_matches(
    bands: Sequence[range], arcs: Sequence[Sequence[Arcs]], skip_scores: Floats
) -> tuple[list[Match], float]:
    """Return each sentence's most probable run of phrases, and the score of all paths together.

    `arcs` has those that leave each sentence, the ones for that sentence alone first. `skip_scores` has the
    score of passing over each phrase between two sentences, as over a sign or a credit.
    """
    skipped = [np.cumsum([0, *skip_scores[band[:-1]]]) for band in bands]
    forward = [np.full(len(band), -np.inf) for band in bands]
    forward[0][0] = 0
    for number, leaving in enumerate([*arcs, ()]):
        forward[number] = np.logaddexp.accumulate(forward[number] - skipped[number]) + skipped[number]
        for after, first, end, scores in leaving:
            arriving = forward[number][first - bands[number].start] + scores
            np.logaddexp.at(forward[after], end - bands[after].start, arriving)
    backward, matches = {len(arcs): skipped[-1][-1] - skipped[-1]}, []
    for number in reversed(range(len(arcs))):
        low, from_here = bands[number].start, np.full(len(bands[number]), -np.inf)
        onward = [
            each.scores + backward[each.after][each.end - bands[each.after].start] for each in arcs[number]
        ]
        for each, scores in zip(arcs[number], onward, strict=True):
            np.logaddexp.at(from_here, each.first - low, scores)
        backward[number] = (
            np.logaddexp.accumulate((from_here + skipped[number])[::-1])[::-1] - skipped[number]
        )
        alone = arcs[number][0]
        posterior = np.exp(forward[number][alone.first - low] + onward[0] - forward[-1][-1])
        best = posterior.argmax()
        matches.append(
            Match(*(each[best].item() for each in (alone.first, alone.end, posterior, alone.scores)))
        )
    return matches[::-1], float(forward[-1][-1])
