"""Move each word's edges from where the HMM changes state to where a phonetician would put them.

A small network, fitted by scripts/fit_boundaries.py, weighs the frames around an edge. It knows the kinds of
phone on either side, where the HMM's states change, and how the spectrum moves.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from how2.processing.alignment.gmm.search import BestPath
from how2.processing.alignment.phones import PHONES

WEIGHTS = Path(__file__).with_name("boundaries.npz")
_KINDS = [
    "SIL +NSN+ +SPN+", "AA AE AH AO AW AY EH EY IH IY OW OY UH UW", "ER R", "L W Y", "M N NG",
    "S Z SH ZH", "F TH HH", "V DH", "P T K CH", "B D G JH",
]  # fmt: skip
KINDS = np.array([next(i for i, kind in enumerate(_KINDS) if phone in kind.split()) for phone in PHONES])
# The frames that an edge may move by.
SHIFTS = np.arange(-10, 11)

_STATES_AROUND = 4
_TERMS = 4
# Roughly the standard deviation of a cepstral term.
_SPREAD = 15.0
Network = Mapping[str, np.ndarray]


@cache
def fitted_network() -> Network:
    """Return the weights that ship with the package."""
    with np.load(WEIGHTS) as arrays:
        return dict(arrays)


def describe(path: BestPath, cepstra: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's inputs for edges at these frames: edges x 2 kinds, edges x SHIFTS x measures."""
    last = len(path.phones) - 1
    phones = np.pad(KINDS[path.phones], 1)
    kinds = np.column_stack([phones[edges], phones[edges + 1]])
    frames = edges[:, None] + SHIFTS
    progress = np.concatenate([[-1], path.progress, [path.progress[last] + 1]])
    passed = progress[(frames + 1).clip(0, last + 2)] - progress[edges + 1, None]
    state = np.eye(2 * _STATES_AROUND, dtype=np.float32)[
        passed.clip(-_STATES_AROUND, _STATES_AROUND - 1) + _STATES_AROUND
    ]
    changes = (progress[(frames + 1).clip(0, last + 2)] != progress[frames.clip(0, last + 2)])[..., None]
    distance = np.broadcast_to(np.column_stack([SHIFTS, abs(SHIFTS)]) / 4, (*frames.shape, 2))
    sound = _spectral_movement(cepstra, path.start + SHIFTS[0], path.start + last + SHIFTS[-1] + 2)
    return kinds, np.concatenate(
        [state, changes, distance, sound[frames - SHIFTS[0]]], axis=-1, dtype=np.float32
    )


def _spectral_movement(cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return how the spectrum changes across each frame's start, at three ranges and on either side."""
    around = cepstra[np.arange(start - 4, end + 3).clip(0, len(cepstra) - 1)] / _SPREAD
    at = {offset: around[4 + offset :][: end - start] for offset in range(-4, 4)}
    steps = [
        at[0] - at[-1],
        at[1] - at[-2],
        (at[2] + at[3] - at[-3] - at[-4]) / 2,
        at[-1] - at[-3],
        at[2] - at[0],
    ]
    sizes = [np.sqrt(np.einsum("ij,ij->i", step, step))[:, None] / 2 for step in steps]
    return np.hstack([*(step[:, :_TERMS] for step in steps), *sizes, at[0][:, :2]])


def shifts(network: Network, kinds: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Return the median of each edge's likely shifts, in fractional frames."""
    before, after = kinds.T
    hidden = measures @ network["measures"] + (network["before"][before] + network["after"][after])[:, None]
    linear = network["linear_before"][before] + network["linear_after"][after]
    logits = np.maximum(hidden, 0) @ network["output"] + (measures @ linear[..., None])[..., 0]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    below = odds.cumsum(axis=1) - odds
    return (
        SHIFTS[0]
        - 0.5
        + ((odds.sum(axis=1, keepdims=True) / 2 - below) / (odds + 1e-20)).clip(0, 1).sum(axis=1)
    )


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
