"""Find anchors with a rough model: two halves of each phone, out of context, in every second frame."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, Anchor, find_anchors, plausible
from how2.processing.alignment.gmm.frontend import FRAME_RATE, streams
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.lexicon import Lattice, likeliest_words
from how2.processing.alignment.phones import SILENCE

# The frames in a step.
STEP = FRAME_RATE // STEP_RATE

# In nats.
_HEAD_START = 0.7
_WORST_GAIN = -6.0
_NEGLIGIBLE = -30.0
# No phone lasts this many steps.
_STEADY = 41
# Fewer words than this seldom hold the evidence for an anchor.
_SHORTEST_GAP = 3
# In half phones: a run of anchors that is kept, and one that a better model need not look at again.
_SHORTEST_RUN, _SETTLED_RUN = 12, 60


def anchors(model: AcousticModel, cepstra: np.ndarray, lattices: Sequence[Lattice]) -> list[Anchor]:
    """Return the anchors of the words' likeliest readings."""
    return find_anchors(
        partial(_gains, model.mixtures, cepstra), len(cepstra) // STEP, _spell(model, lattices)
    )


def more_anchors(
    model: AcousticModel, cepstra: np.ndarray, lattices: Sequence[Lattice], known: Sequence[Anchor]
) -> list[Anchor]:
    """Return the long runs of the known anchors, and what a rough model finds in the gaps between them."""
    known = plausible(known, _SETTLED_RUN)
    found, spellings = list(known), _spell(model, lattices)
    starts = [(0, 0), *((each.token + 1, each.end_step) for each in known)]
    ends = [*((each.token, each.first_step) for each in known), (len(lattices), len(cepstra) // STEP)]
    for (first, start), (last, end) in zip(starts, ends, strict=True):
        if last - first >= _SHORTEST_GAP:
            gains = partial(_gains, model.mixtures, cepstra[start * STEP : end * STEP])
            found += [
                Anchor(first + each.token, start + each.first_step, each.units)
                for each in find_anchors(gains, end - start, spellings[first:last], look_back=True)
            ]
    return plausible(sorted(found, key=lambda each: each.token), _SHORTEST_RUN)


def _spell(model: AcousticModel, lattices: Sequence[Lattice]) -> list[list[int]]:
    """Return the half phones of each word's likeliest reading."""
    hmms = model.hmms.tolist()
    return [
        [2 * hmms[phone] + half for word in likeliest_words(lattice) for phone in word for half in (0, 1)]
        for lattice in lattices
    ]


def features(cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return the features from one step to another, as streams x terms x steps."""
    return streams(cepstra, start * STEP, end * STEP, STEP)


def senones(found: Iterable[Anchor], steps: int) -> np.ndarray:
    """Return a senone for each step of an anchor, and -1 for the other steps."""
    units = np.full(steps, -1)
    for anchor in found:
        units[anchor.first_step : anchor.end_step] = anchor.units
    # The first half of a phone opens in its first state, and the second closes in its last.
    opens, closes = np.diff(units, prepend=-1) != 0, np.diff(units, append=-1) != 0
    phones, late = np.divmod(units, 2)
    return np.where(units < 0, -1, phones * STATES + np.where(late, 1 + closes, 1 - opens))


def _gains(mixtures: Mixtures, cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return steps x half phones: by how many nats each fits better than the average phone or silence."""
    states = mixtures.score(features(cepstra, start, end), np.arange(len(mixtures.means) * STATES)).reshape(
        -1, STATES, end - start
    )
    halves = np.maximum(states[:, :-1], states[:, 1:]).reshape(-1, end - start)
    halves = np.maximum(halves - halves.max(axis=0), _NEGLIGIBLE)
    average = np.log(np.exp(halves).mean(axis=0)) - _HEAD_START
    halves -= np.maximum(average, halves[2 * SILENCE : 2 * SILENCE + 2].max(axis=0))
    found = np.maximum(halves, _WORST_GAIN).T.copy()
    # A held note of music can pass for one phone for seconds, so what is steady earns nothing.
    sums = np.pad(found, ((_STEADY // 2 + 1, _STEADY // 2), (0, 0))).cumsum(axis=0)
    return found - np.maximum(sums[_STEADY:] - sums[:-_STEADY], 0) / _STEADY
