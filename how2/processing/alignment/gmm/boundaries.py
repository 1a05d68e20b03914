"""Move the edges of words and phones from where the HMM changes state to where a phonetician would put them.

A small network, fitted by scripts/fit_boundaries.py, gives a distribution over the frames around an edge. Its
inputs are the broad phone classes on either side, the HMM's state changes, and cepstral differences.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from how2.processing.alignment.gmm.search import BestPath
from how2.processing.alignment.phones import PHONES

WEIGHTS = Path(__file__).with_name("boundaries.npz")
# Broad phone classes: silence, vowels, rhotics, approximants, nasals, three of fricatives and two of stops.
_KINDS = [
    "SIL +NSN+ +SPN+", "AA AE AH AO AW AY EH EY IH IY OW OY UH UW", "ER R", "L W Y", "M N NG",
    "S Z SH ZH", "F TH HH", "V DH", "P T K CH", "B D G JH",
]  # fmt: skip
KINDS = np.array([next(i for i, kind in enumerate(_KINDS) if phone in kind.split()) for phone in PHONES])
# The frames that an edge may move by.
SHIFTS = np.arange(-10, 11)

# The network can tell this many HMM states apart on either side of an edge.
_CONTEXT_STATES = 4
# It sees the differences of this many cepstral coefficients.
_DIFFERENCE_CEPS = 4
# Roughly the standard deviation of a cepstral coefficient.
_CEPSTRAL_STD = 15.0
Network = Mapping[str, np.ndarray]


def load_network(refine_edges: bool) -> Network:
    """Return the network, or without reading its file an empty one that moves no edge."""
    return dict(np.load(WEIGHTS)) if refine_edges else {}


def describe(path: BestPath, cepstra: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's inputs for edges at these frames: edges x 2 kinds, edges x SHIFTS x measures."""
    last = len(path.phones) - 1
    phones = np.pad(KINDS[path.phones], 1)
    kinds = np.column_stack([phones[edges], phones[edges + 1]])
    frames = edges[:, None] + SHIFTS
    progress = np.concatenate([[-1], path.progress, [path.progress[last] + 1]])
    passed = progress[(frames + 1).clip(0, last + 2)] - progress[edges + 1, None]
    passed = passed.clip(-_CONTEXT_STATES, _CONTEXT_STATES - 1) + _CONTEXT_STATES
    state = np.eye(2 * _CONTEXT_STATES, dtype=np.float32)[passed]
    changes = (progress[(frames + 1).clip(0, last + 2)] != progress[frames.clip(0, last + 2)])[..., None]
    distance = np.broadcast_to(np.column_stack([SHIFTS, abs(SHIFTS)]) / 4, (*frames.shape, 2))
    sound = _cepstral_differences(cepstra, path.start + SHIFTS[0], path.start + last + SHIFTS[-1] + 2)
    measures = [state, changes, distance, sound[frames - SHIFTS[0]]]
    return kinds, np.concatenate(measures, axis=-1, dtype=np.float32)


def _cepstral_differences(cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return the cepstral differences across each frame's start, at three ranges and on either side."""
    around = cepstra[np.arange(start - 4, end + 3).clip(0, len(cepstra) - 1)] / _CEPSTRAL_STD
    at = {offset: around[4 + offset :][: end - start] for offset in range(-4, 4)}
    across = [at[0] - at[-1], at[1] - at[-2], (at[2] + at[3] - at[-3] - at[-4]) / 2]
    steps = [*across, at[-1] - at[-3], at[2] - at[0]]
    sizes = [np.sqrt(np.einsum("ij,ij->i", step, step))[:, None] / 2 for step in steps]
    return np.hstack([*(step[:, :_DIFFERENCE_CEPS] for step in steps), *sizes, at[0][:, :2]])


def shifts(network: Network, kinds: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Return the median of each edge's distribution of shifts, in fractional frames."""
    if not network:
        return np.zeros(len(kinds))
    before, after = kinds.T
    hidden = measures @ network["measures"] + (network["before"][before] + network["after"][after])[:, None]
    linear = network["linear_before"][before] + network["linear_after"][after]
    logits = np.maximum(hidden, 0) @ network["output"] + (measures @ linear[..., None])[..., 0]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    below = odds.cumsum(axis=1) - odds
    below_median = ((odds.sum(axis=1, keepdims=True) / 2 - below) / (odds + 1e-20)).clip(0, 1)
    return SHIFTS[0] - 0.5 + below_median.sum(axis=1)


def word_frames(path: BestPath) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tokens on a path, and their first and end frames."""
    frames = np.flatnonzero(path.tokens >= 0)
    tokens, firsts, counts = np.unique(path.tokens[frames], return_index=True, return_counts=True)
    return tokens, frames[firsts], frames[firsts + counts - 1] + 1


def refine(network: Network, path: BestPath, cepstra: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return new frames for distinct, rising edges. They stay in order, apart and inside the passage."""
    moved = (edges + shifts(network, *describe(path, cepstra, edges))).clip(0, len(path.tokens))
    # Edges that would cross meet half way. A state lasts a frame, so there is always room.
    gaps = np.arange(len(edges))
    slack = (moved - gaps).clip(0, len(path.tokens) - len(edges) + 1)
    return gaps + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
