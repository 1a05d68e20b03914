"""Find the Viterbi path through a passage's graph, visiting each node only within its token's window."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from how2.common.jit import njit
from how2.processing.alignment.gmm.frontend import streams
from how2.processing.alignment.gmm.graph import GARBAGE, JUNCTION, PAUSE, PHONE, Graph
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import NOISE, STATES, AcousticModel
from how2.processing.alignment.phones import NEAREST_ENGLISH, SILENCE

_NEVER = -1e30
# No power of two, or all the senones' rows would compete for the same places in the processor's cache.
BLOCK = 320
# Nats a frame. Garbage and pauses are less likely in mid-clause, and no one frame can veto a word.
_GARBAGE_COST = 1.5
_MID_CLAUSE_GARBAGE_COST = 0.5
_MID_CLAUSE_PAUSE_COST = 0.3
_WORST_FIT = -12.0
# Nats for each phone of the free phone loop.
_FREE_PHONE_COST = 6.0
# The compiled loops need a constant, and their cache would not notice a change to one in another file.
_STATES = 3
assert _STATES == STATES
_ARCS = "Tuple((b1[::1], i8[::1], i8[::1], f8[::1]))"

_SILENCE_SENONES = SILENCE * STATES + np.arange(STATES)
# No word uses the noise senones: the first one's row holds the garbage, and the second helps the pauses.
GARBAGE_SENONE, _BACKGROUND_SENONE = NOISE * STATES, NOISE * STATES + 1


class Tuning(NamedTuple):
    """The constants that differ between English and other languages. Fits and costs are in nats a frame."""

    # Added to the fit of every frame.
    allowance: float
    # For a gap that parts a clause's first or last word from the others.
    stray_word_cost: float
    # In nats, for passing over a run of words at a sentence's edge.
    run_cost: float
    # The limits of what one word's fit counts for in the score.
    worst_fit: float
    best_fit: float
    # Seconds by which an anchor may be off.
    slack: float


class BestPath(NamedTuple):
    """The best path through a passage. Each array has a value for each frame from `start` on."""

    start: int
    # -1 between words.
    tokens: np.ndarray
    # A foreign phone is given as its nearest English one.
    phones: np.ndarray
    # Counts the states passed: STATES for each phone or gap.
    progress: np.ndarray
    senones: np.ndarray
    # By how many nats it fits better than the free phone loop.
    fit: np.ndarray


class Search:
    """The Viterbi search of one passage, which can be run with differently adapted models."""

    def __init__(
        self, model: AcousticModel, graph: Graph, earliest: np.ndarray, latest: np.ndarray, tuning: Tuning
    ) -> None:
        """Prepare a search in which each token lies between its `earliest` and `latest` frames."""
        self._model, self._graph, self._allowance = model, graph, tuning.allowance
        self.start, self.end = int(earliest[0]), int(latest[-1])
        # A gap is open for as long as the token on either side, so that some path always gets through.
        opens = np.append(self.start, earliest)[graph.tokens + (graph.kinds == PHONE)]
        opens = np.minimum.accumulate(opens[::-1])[::-1]
        closes = np.append(latest, self.end)[graph.tokens]
        frames = np.arange(self.start, self.end)
        self._band = np.column_stack(
            [np.searchsorted(closes, frames), np.searchsorted(opens, frames, "right")]
        )

        self._senones = model.senones(graph.triphones)
        self._senones[graph.kinds == PAUSE] = _SILENCE_SENONES
        self._senones[graph.kinds == GARBAGE] = GARBAGE_SENONE
        self._transitions = model.transitions[model.hmms[graph.triphones[:, 1]]]
        self._transitions[graph.kinds == GARBAGE] = 0
        self._transitions[(graph.kinds == GARBAGE) & ~graph.at_break] -= _MID_CLAUSE_GARBAGE_COST
        self._transitions[(graph.kinds == PAUSE) & ~graph.at_break] -= _MID_CLAUSE_PAUSE_COST
        self._transitions[(graph.kinds != PHONE) & graph.near_break] -= tuning.stray_word_cost

    def run(self, mixtures_of: Callable[[int], Mixtures], cepstra: np.ndarray) -> BestPath:
        """Return the best path, given the whole recording's cepstra and the model for each BLOCK of them."""
        graph, lows, highs = self._graph, *self._band.T
        arcs = graph.kinds == JUNCTION, graph.edges, graph.sources, graph.costs
        offsets = np.append(0, (highs - lows).cumsum())
        choices = np.empty(offsets[-1], np.uint16)
        scores, ends = np.full(self._senones.shape, _NEVER), np.full((2, len(graph.kinds)), _NEVER)
        ends[0, (graph.kinds == JUNCTION).argmax()] = 0
        free_scores = np.zeros((len(self._model.transitions), STATES))
        blocks = []
        for first, end in pairwise([0, *range(BLOCK - self.start % BLOCK, len(lows), BLOCK), len(lows)]):
            band, start = self._band[first:end], self.start + first
            mixtures = mixtures_of(start // BLOCK)
            wanted = np.arange(len(mixtures.phones)) < free_scores.size
            wanted[self._senones[band[0, 0] : band[-1, 1]]] = True
            needed, row_of = np.flatnonzero(wanted), wanted.cumsum() - 1
            fits = self._fits(mixtures.score(streams(cepstra, start, start + len(band)), needed), free_scores)
            rows = row_of[self._senones]
            _advance(arcs, self._transitions, fits, rows, band, scores, ends, choices[offsets[first] :])
            blocks.append((slice(first, end), row_of, fits))
        nodes, states = np.empty((2, len(lows)), np.int64)
        _trace_back(arcs, choices, offsets[:-1] - lows, nodes, states)
        senones = self._senones[nodes, states]
        fit = [fits[row_of[senones[frames]], np.arange(fits.shape[1])] for frames, row_of, fits in blocks]
        tokens = np.where(graph.kinds[nodes] == PHONE, graph.tokens[nodes], -1)
        phones = np.take(NEAREST_ENGLISH, graph.triphones[nodes, 1])
        progress = np.cumsum(np.diff(states, prepend=0) != 0)
        return BestPath(self.start, tokens, phones, progress, senones, np.concatenate(fit))

    def _fits(self, likelihoods: np.ndarray, free_scores: np.ndarray) -> np.ndarray:
        """Return the log likelihoods (senones x frames) less those of the free phone loop."""
        free = np.empty(likelihoods.shape[1], np.float32)
        _phone_loop(likelihoods, self._model.transitions, free_scores, free)
        likelihoods -= free - np.float32(self._allowance)
        fits = np.maximum(likelihoods, _WORST_FIT, out=likelihoods)
        fits[_SILENCE_SENONES] = np.maximum(fits[_SILENCE_SENONES], fits[_BACKGROUND_SENONE])
        fits[GARBAGE_SENONE] = -_GARBAGE_COST
        return fits


@njit("(f4[:, ::1], f4[:, :, ::1], f8[:, ::1], f4[::1])", fastmath=True)
def _phone_loop(
    likelihoods: np.ndarray, transitions: np.ndarray, scores: np.ndarray, gains: np.ndarray
) -> None:
    """Fill in what each frame adds to the best path through any phones. `scores` carries over."""
    for t in range(len(gains)):
        entry = best = _NEVER
        for phone in range(len(scores)):
            entry = max(
                entry, scores[phone, _STATES - 1] + transitions[phone, _STATES - 1, 1] - _FREE_PHONE_COST
            )
        for phone in range(len(scores)):
            arriving = entry
            for state in range(_STATES):
                old = scores[phone, state]
                new = (
                    max(arriving, old + transitions[phone, state, 0])
                    + likelihoods[phone * _STATES + state, t]
                )
                scores[phone, state], best = new, max(best, new)
                arriving = old + transitions[phone, state, 1]
        for phone in range(len(scores)):
            for state in range(_STATES):
                scores[phone, state] -= best
        gains[t] = best


@njit(f"({_ARCS}, f4[:, :, ::1], f4[:, ::1], i8[:, ::1], i8[:, ::1], f8[:, ::1], f8[:, ::1], u2[::1])")
def _advance(
    arcs: tuple[np.ndarray, ...],
    transitions: np.ndarray,
    fits: np.ndarray,
    rows: np.ndarray,
    band: np.ndarray,
    scores: np.ndarray,
    ends: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Take `scores` and `ends` through the frames of `fits`, visiting the nodes in each frame's `band`.

    A choice holds the edge that a node was entered by, above one bit for each state that was newly entered.
    `ends` holds each node's score on leaving it, and then room for those of the frame before.
    """
    is_junction, edges, sources, costs = arcs
    exits, earlier = ends[0], ends[1]
    cell = 0
    for t in range(len(band)):
        low, high = band[t, 0], band[t, 1]
        for node in range(low, high):
            earlier[node] = exits[node]
        for node in range(low, high):
            instant = is_junction[node]
            arriving, choice = _NEVER, 0
            for edge in range(edges[node], edges[node + 1]):
                source = sources[edge]
                score = (exits[source] if instant else earlier[source]) - costs[edge]
                if source >= low and score > arriving:
                    arriving, choice = score, (edge - edges[node]) << _STATES
            if not instant:
                for state in range(_STATES):
                    old = scores[node, state]
                    staying = old + transitions[node, state, 0]
                    choice |= (arriving > staying) << state
                    scores[node, state] = max(arriving, staying) + fits[rows[node, state], t]
                    arriving = old + transitions[node, state, 1]
                arriving = scores[node, _STATES - 1] + transitions[node, _STATES - 1, 1]
            exits[node], choices[cell] = arriving, choice
            cell += 1


@njit(f"({_ARCS}, u2[::1], i8[::1], i8[::1], i8[::1])")
def _trace_back(
    arcs: tuple[np.ndarray, ...],
    choices: np.ndarray,
    offsets: np.ndarray,
    nodes: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill in each frame's node and state. A node's choice in frame t lies at offsets[t] + node."""
    is_junction, edges, sources, _ = arcs
    t, node, state = len(offsets) - 1, len(is_junction) - 1, _STATES - 1
    while t >= 0:
        choice = np.int64(choices[offsets[t] + node])
        source = sources[edges[node] + (choice >> _STATES)]
        if is_junction[node]:
            node = source
            continue
        nodes[t], states[t] = node, state
        if choice >> state & 1:
            node, state = (node, state - 1) if state else (source, _STATES - 1)
        t -= 1
