"""Find anchors with the network alone, from two context-independent units per phone."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from how2.processing.alignment.anchors import Anchor, find_anchors
from how2.processing.alignment.gmm.frontend import streams
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.gmm.network import FRAMES_PER_STEP, NO_SPEECH, PhoneScores
from how2.processing.alignment.lexicon import Lattice, likeliest_words
from how2.processing.alignment.phones import NEAREST_ENGLISH

# A unit is compared with this share of the best one's log-likelihood ratio, as any text beats the average.
_BEST_UNIT_SHARE = 0.43
# The floor on that ratio, in nats.
_MIN_LLR = -6.0


def anchors(network: PhoneScores, lattices: Sequence[Lattice]) -> list[Anchor]:
    """Return the anchors of the words' likeliest readings."""
    spellings = [units_of(chain(*likeliest_words(lattice))) for lattice in lattices]
    return find_anchors(partial(unit_llrs, network), network.steps, spellings)


def units_of(phones: Iterable[int]) -> list[int]:
    """Return the two units of each phone in turn."""
    return [2 * phone + half for phone in phones for half in (0, 1)]


def features(cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return the features from one step to another, as streams x coefficients x steps."""
    return streams(cepstra, start * FRAMES_PER_STEP, end * FRAMES_PER_STEP, FRAMES_PER_STEP)


def senones(found: Iterable[Anchor], steps: int) -> np.ndarray:
    """Return a senone for each step of an anchor, and -1 for the other steps."""
    units = np.full(steps, -1)
    for anchor in found:
        units[anchor.first_step : anchor.end_step] = anchor.units
    # The first half of a phone opens in its first state, and the second closes in its last.
    opens, closes = np.diff(units, prepend=-1) != 0, np.diff(units, append=-1) != 0
    phones, late = np.divmod(units, 2)
    return np.where(
        units < 0, -1, np.take(NEAREST_ENGLISH, phones) * STATES + np.where(late, 1 + closes, 1 - opens)
    )


def unit_llrs(network: PhoneScores, start: int, end: int) -> np.ndarray:
    """Return steps x units: each unit's log-likelihood ratio against the best unit and no speech, in nats."""
    llrs = network.llrs(start, end)
    halves = np.empty((end - start, llrs.shape[1] // STATES * 2), np.float32)
    for half in (0, 1):
        np.maximum(llrs[:, half::STATES], llrs[:, half + 1 :: STATES], out=halves[:, half::2])
    halves -= np.maximum(llrs[:, [NO_SPEECH]], _BEST_UNIT_SHARE * halves.max(axis=1, keepdims=True))
    return np.maximum(halves, _MIN_LLR, out=halves)
