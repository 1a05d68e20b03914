"""The best path through a passage's graph, visiting each node only within its token's window."""

from typing import NamedTuple

import numpy as np

from how2.native.loops import Loops
from how2.processing.alignment.english.lexicon import PHONES, SILENCE
from how2.processing.alignment.gmm.cepstra import streams
from how2.processing.alignment.gmm.graph import GARBAGE, JUNCTION, PAUSE, PHONE, Graph
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import NOISE, PLAIN_SENONES, STATES, AcousticModel

NEVER = -1e30
# No power of two, or all the senones' rows would compete for the same places in the processor's cache.
_BLOCK = 320
# Nats a frame. Unscripted sound and pauses are less likely in mid-clause, and no one frame can veto a word.
_GARBAGE_COST = 1.0
_MID_CLAUSE_GARBAGE_COST = 0.5
_MID_CLAUSE_PAUSE_COST = 0.3
_WORST_FIT = -12.0

_SILENCE_SENONES = SILENCE * STATES + np.arange(STATES)
# No word uses the noise senones: the first one's row holds the garbage, and the second helps the pauses.
GARBAGE_SENONE, _BACKGROUND_SENONE = NOISE * STATES, NOISE * STATES + 1

_loops = Loops("how2.processing.alignment.gmm.search_loops")


class Trace(NamedTuple):
    """What each frame of a passage is, from frame `start` on."""

    start: int
    # -1 between words.
    tokens: np.ndarray
    phones: np.ndarray
    # Counts the states passed: STATES for each phone or gap.
    progress: np.ndarray
    senones: np.ndarray
    # By how many nats it fits better than free phones do.
    fit: np.ndarray


class Search:
    def __init__(self, model: AcousticModel, graph: Graph, earliest: np.ndarray, latest: np.ndarray) -> None:
        """`earliest` and `latest` are each token's frames. The path runs from the first to the last."""
        self._model, self._graph = model, graph
        self._start, end = int(earliest[0]), int(latest[-1])
        # A gap is open for as long as the token on either side, so that some path always gets through.
        opens = np.append(self._start, earliest)[graph.tokens + (graph.kinds == PHONE)]
        opens = np.minimum.accumulate(opens[::-1])[::-1]
        closes = np.append(latest, end)[graph.tokens]
        frames = np.arange(self._start, end)
        self._band = np.column_stack(
            [np.searchsorted(closes, frames), np.searchsorted(opens, frames, "right")]
        )

        self._senones = model.triphones[tuple(graph.triphones.T)].astype(np.int64)
        self._senones[graph.kinds == PAUSE] = _SILENCE_SENONES
        self._senones[graph.kinds == GARBAGE] = GARBAGE_SENONE
        self._transitions = model.transitions[graph.triphones[:, 1]]
        self._transitions[graph.kinds == GARBAGE] = 0
        self._transitions[(graph.kinds == GARBAGE) & ~graph.at_break] -= _MID_CLAUSE_GARBAGE_COST
        self._transitions[(graph.kinds == PAUSE) & ~graph.at_break] -= _MID_CLAUSE_PAUSE_COST

    def run(self, mixtures: Mixtures, cepstra: np.ndarray) -> Trace:
        graph, lows, highs = self._graph, *self._band.T
        offsets = np.append(0, (highs - lows).cumsum())
        choices = np.empty(offsets[-1], np.uint16)
        scores, ends = np.full(self._senones.shape, NEVER), np.full((2, len(graph.kinds)), NEVER)
        ends[0, (graph.kinds == JUNCTION).argmax()] = 0
        free_scores = np.zeros((len(PHONES), STATES))
        blocks = []
        for first in range(0, len(lows), _BLOCK):
            band = self._band[first : first + _BLOCK]
            wanted = np.arange(len(mixtures.phones)) < PLAIN_SENONES
            wanted[self._senones[band[0, 0] : band[-1, 1]]] = True
            needed, row_of = np.flatnonzero(wanted), wanted.cumsum() - 1
            start = self._start + first
            fits = self._fits(mixtures.score(streams(cepstra, start, start + len(band)), needed), free_scores)
            rows = row_of[self._senones]
            _loops.advance(
                graph, self._transitions, fits, rows, band, scores, ends, choices[offsets[first] :]
            )
            blocks.append((slice(first, first + _BLOCK), row_of, fits))
        nodes, states = np.empty((2, len(lows)), np.int64)
        _loops.trace_back(graph, choices, offsets[:-1] - lows, nodes, states)
        senones = self._senones[nodes, states]
        fit = [fits[row_of[senones[frames]], np.arange(fits.shape[1])] for frames, row_of, fits in blocks]
        tokens = np.where(graph.kinds[nodes] == PHONE, graph.tokens[nodes], -1)
        progress = np.cumsum(np.diff(states, prepend=0) != 0)
        return Trace(self._start, tokens, graph.triphones[nodes, 1], progress, senones, np.concatenate(fit))

    def _fits(self, likelihoods: np.ndarray, free_scores: np.ndarray) -> np.ndarray:
        free = np.empty(likelihoods.shape[1], np.float32)
        _loops.free_phones(likelihoods, self._model.transitions, free_scores, free)
        likelihoods -= free
        fits = np.maximum(likelihoods, _WORST_FIT, out=likelihoods)
        fits[_SILENCE_SENONES] = np.maximum(fits[_SILENCE_SENONES], fits[_BACKGROUND_SENONE])
        fits[GARBAGE_SENONE] = -_GARBAGE_COST
        return fits
