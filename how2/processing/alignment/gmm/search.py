"""Find the Viterbi path through a passage's graph.

There is no beam: each node is active only within its token's time window. A frame's acoustic score is a
weighted sum of two log-likelihood ratios (LLRs): the network's against any sound, and the GMM's against a
phone loop, which is the best path through any sequence of phones.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from how2.common.jit import njit
from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.gmm.frontend import FRAME_RATE, streams
from how2.processing.alignment.gmm.graph import GARBAGE, JUNCTION, PAUSE, PHONE, SUBSTITUTE, build_graph
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import NOISE, STATES, AcousticModel
from how2.processing.alignment.gmm.network import FRAMES_PER_STEP, NO_SPEECH, PhoneScores
from how2.processing.alignment.lexicon import Lattice
from how2.processing.alignment.phones import NEAREST_ENGLISH, SILENCE
from how2.processing.alignment.tokens import Token
from how2.processing.alignment.windows import Passage

_LOG_ZERO = -1e30
# Frames that are scored at once. With a power of two, the senones' rows would collide in the CPU's cache.
BLOCK_FRAMES = 320
# Costs in nats per frame. The garbage model stands for speech that has no text.
_GARBAGE_COST = 1.1
_MID_CLAUSE_GARBAGE_COST = 1.2
_SUBSTITUTE_COST = 0.55
_MID_CLAUSE_PAUSE_COST = 0.2
# A word's frame costs this much for each frame by which it lies outside its sentence's span.
_OUTSIDE_CUE_COST_PER_FRAME = 0.08
# This is well below the garbage model's cost, so that clear speech outweighs a mistimed cue.
_MAX_OUTSIDE_CUE_COST = 0.5
# The floor on a frame's LLR in nats, so that no one frame can rule out a word.
_MIN_FRAME_LLR = -12.0
_MIN_NETWORK_LLR = -6.0
# Garbage may hold short pauses, so its probability under the network is taken to be at least this.
_MIN_GARBAGE_PROBABILITY = 0.1
# Clear speech gives high LLRs to right and half-right phones alike. This share of the best makes up for that.
_BEST_OUTPUT_SHARE = 0.5
# In nats, for each phone of the phone loop.
_PHONE_INSERTION_PENALTY = 6.0
# The compiled loops need a constant, and their cache would not notice a change to one in another file.
_STATES, _FRAMES_PER_STEP = 3, 2
assert (_STATES, _FRAMES_PER_STEP) == (STATES, FRAMES_PER_STEP)
_ARCS = "Tuple((b1[::1], i8[::1], i8[::1], f8[::1]))"
_ACOUSTICS = "Tuple((f4[:, ::1], i8[:, ::1], f4[:, ::1], i8[:, ::1], f8, f8))"

_SILENCE_SENONES = SILENCE * STATES + np.arange(STATES)
# No word uses the noise senones: the first stands for garbage, and a pause may score as the second.
GARBAGE_SENONE, _BACKGROUND_SENONE = NOISE * STATES, NOISE * STATES + 1


class Tuning(NamedTuple):
    """The constants that differ between English and other languages."""

    # The weights of the two models' LLRs in the search.
    gmm_weight: float
    network_weight: float
    # Nats that are added to the GMM's LLR in every frame.
    llr_offset: float
    # Nats per frame of a gap that parts a clause's first or last word from the others.
    stray_word_cost: float
    # Nats for skipping a run of words at a sentence's edge.
    edge_run_cost: float
    # Seconds by which an anchor may be off.
    anchor_tolerance: float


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
    # The network's output for the phone and its state.
    outputs: np.ndarray
    # In nats: the GMM's LLR, and the network's less a share of the best that any state has in that frame.
    llr: np.ndarray
    network_llr: np.ndarray


class Search:
    """The Viterbi search of one passage, which can be run with differently adapted models."""

    def __init__(
        self,
        model: AcousticModel,
        tuning: Tuning,
        words: Sequence[tuple[Token, Lattice]],
        spans: np.ndarray,
        passage: Passage,
    ) -> None:
        """Prepare a search among the recording's `words`, in which each lies within its window.

        `spans` is words x 2: the seconds between which the cues put each one's sentence.
        """
        graph = build_graph([words[number] for number in passage.tokens], tuning.edge_run_cost)
        self._model, self._graph, self._tuning = model, graph, tuning
        # Each node's token, by its number in the recording, or -1 between words.
        self._tokens = np.where(graph.kinds == PHONE, np.append(passage.tokens, -1)[graph.tokens], -1)
        # Each node's span in frames. A gap may lie anywhere.
        self._spans = FRAME_RATE * np.where(
            self._tokens[:, None] >= 0, spans[self._tokens], [-np.inf, np.inf]
        )
        earliest, latest = (np.round(each * STEP_RATE).astype(int) * FRAMES_PER_STEP for each in passage[1:])
        self.start, self.end = int(earliest[0]), int(latest[-1])
        # A gap is open for as long as the token on either side, so that some path always gets through.
        opens = np.append(self.start, earliest)[graph.tokens + (graph.kinds == PHONE)]
        opens = np.minimum.accumulate(opens[::-1])[::-1]
        closes = np.append(latest, self.end)[graph.tokens]
        frames = np.arange(self.start, self.end)
        self._band = np.column_stack(
            [np.searchsorted(closes, frames), np.searchsorted(opens, frames, "right")]
        )

        is_garbage = np.isin(graph.kinds, [GARBAGE, SUBSTITUTE])
        self._senones = model.senones(graph.triphones)
        self._senones[graph.kinds == PAUSE] = _SILENCE_SENONES
        self._senones[is_garbage] = GARBAGE_SENONE
        self._outputs = graph.triphones[:, 1:2] * STATES + np.arange(STATES)
        self._outputs[graph.kinds == PAUSE] = NO_SPEECH
        self._outputs[is_garbage] = GARBAGE_SENONE
        at_break = graph.breaks[graph.tokens]
        near_break = ~at_break & (np.roll(graph.breaks, 1) | np.roll(graph.breaks, -1))[graph.tokens]
        self._transitions = model.transitions[np.take(NEAREST_ENGLISH, graph.triphones[:, 1])]
        self._transitions[is_garbage] = 0
        self._transitions[graph.kinds == SUBSTITUTE] -= _SUBSTITUTE_COST
        self._transitions[(graph.kinds == GARBAGE) & ~at_break] -= _MID_CLAUSE_GARBAGE_COST
        self._transitions[(graph.kinds == PAUSE) & ~at_break] -= _MID_CLAUSE_PAUSE_COST
        self._transitions[(graph.kinds != PHONE) & near_break] -= tuning.stray_word_cost

    def run(
        self, mixtures_of: Callable[[int], Mixtures], cepstra: np.ndarray, network: PhoneScores
    ) -> BestPath:
        """Return the best path, given the whole recording's cepstra and each block's Gaussians."""
        graph, lows, highs = self._graph, *self._band.T
        arcs = graph.kinds == JUNCTION, graph.edges, graph.sources, graph.costs
        offsets = np.append(0, (highs - lows).cumsum())
        choices = np.empty(offsets[-1], np.uint16)
        scores, ends = np.full(self._senones.shape, _LOG_ZERO), np.full((2, len(graph.kinds)), _LOG_ZERO)
        ends[0, (graph.kinds == JUNCTION).argmax()] = 0
        loop_scores = np.zeros((len(self._model.transitions), STATES))
        blocks = []
        for first, end in pairwise(
            [0, *range(BLOCK_FRAMES - self.start % BLOCK_FRAMES, len(lows), BLOCK_FRAMES), len(lows)]
        ):
            band, start = self._band[first:end], self.start + first
            mixtures = mixtures_of(start // BLOCK_FRAMES)
            wanted = np.arange(len(mixtures.phones)) < loop_scores.size
            wanted[self._senones[band[0, 0] : band[-1, 1]]] = True
            needed, row_of = np.flatnonzero(wanted), wanted.cumsum() - 1
            llrs = self._llrs(mixtures.score(streams(cepstra, start, start + len(band)), needed), loop_scores)
            by_network = _network_llrs(network, start, start + len(band))
            acoustics = llrs, row_of[self._senones], by_network, self._outputs, *self._tuning[:2]
            spans, room = self._spans - start, choices[offsets[first] :]
            _advance(arcs, self._transitions, acoustics, spans, band, scores, ends, room)
            blocks.append((slice(first, end), row_of, llrs, by_network))
        nodes, states = np.empty((2, len(lows)), np.int64)
        _trace_back(arcs, choices, offsets[:-1] - lows, nodes, states)
        senones, outputs = self._senones[nodes, states], self._outputs[nodes, states]
        on_path = [
            (llrs[row_of[senones[own]], np.arange(llrs.shape[1])], _relative_llrs(by_network, outputs[own]))
            for own, row_of, llrs, by_network in blocks
        ]
        phones = np.take(NEAREST_ENGLISH, graph.triphones[nodes, 1])
        progress = np.cumsum(np.diff(states, prepend=0) != 0)
        return BestPath(
            self.start, self._tokens[nodes], phones, progress, senones, outputs, *np.hstack(on_path)
        )

    def _llrs(self, likelihoods: np.ndarray, loop_scores: np.ndarray) -> np.ndarray:
        """Return the log-likelihoods (senones x frames) less those of the phone loop."""
        loop = np.empty(likelihoods.shape[1], np.float32)
        _phone_loop(likelihoods, self._model.transitions, loop_scores, loop)
        likelihoods -= loop - np.float32(self._tuning.llr_offset)
        llrs = np.maximum(likelihoods, _MIN_FRAME_LLR, out=likelihoods)
        llrs[_SILENCE_SENONES] = np.maximum(llrs[_SILENCE_SENONES], llrs[_BACKGROUND_SENONE])
        llrs[GARBAGE_SENONE] = -_GARBAGE_COST
        return llrs


def _network_llrs(network: PhoneScores, start: int, end: int) -> np.ndarray:
    """Return the network's LLRs between two frames, as steps x outputs. Garbage scores as any speech."""
    first, last = start // FRAMES_PER_STEP, end // FRAMES_PER_STEP
    llrs = np.maximum(network.llrs(first, last), _MIN_NETWORK_LLR)
    llrs[:, GARBAGE_SENONE] = np.log(network.speech[first:last].clip(_MIN_GARBAGE_PROBABILITY))
    return llrs


def _relative_llrs(llrs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the LLR of each frame's output, less a share of the best one's. `llrs` is steps x outputs."""
    steps = np.arange(len(outputs)) // FRAMES_PER_STEP
    return llrs[steps, outputs] - _BEST_OUTPUT_SHARE * llrs.max(axis=1)[steps]


@njit("(f4[:, ::1], f4[:, :, ::1], f8[:, ::1], f4[::1])", fastmath=True)
def _phone_loop(
    likelihoods: np.ndarray, transitions: np.ndarray, scores: np.ndarray, gains: np.ndarray
) -> None:
    """Fill in what each frame adds to the best path through any phones. `scores` carries over."""
    for t in range(len(gains)):
        entry = best = _LOG_ZERO
        for phone in range(len(scores)):
            leaving = scores[phone, _STATES - 1] + transitions[phone, _STATES - 1, 1]
            entry = max(entry, leaving - _PHONE_INSERTION_PENALTY)
        for phone in range(len(scores)):
            arriving = entry
            for state in range(_STATES):
                old = scores[phone, state]
                new = max(arriving, old + transitions[phone, state, 0])
                new += likelihoods[phone * _STATES + state, t]
                scores[phone, state], best = new, max(best, new)
                arriving = old + transitions[phone, state, 1]
        for phone in range(len(scores)):
            for state in range(_STATES):
                scores[phone, state] -= best
        gains[t] = best


@njit(f"({_ARCS}, f4[:, :, ::1], {_ACOUSTICS}, f8[:, ::1], i8[:, ::1], f8[:, ::1], f8[:, ::1], u2[::1])")
def _advance(
    arcs: tuple[np.ndarray, ...],
    transitions: np.ndarray,
    acoustics: tuple[Any, ...],
    spans: np.ndarray,
    band: np.ndarray,
    scores: np.ndarray,
    ends: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Run the Viterbi recursion on `scores` and `ends` for the frames of `band`, within its nodes.

    `acoustics` holds the GMM's LLRs and each state's row in them, the same for the network, and the weights.
    `spans` holds the frames between which the cues put each node, counted from the first of `band`.
    A choice is a back-pointer: the arc that led to a node, above one bit for each newly entered state.
    `ends` holds each node's score on leaving it, and then room for those of the frame before.
    """
    is_junction, edges, sources, costs = arcs
    llrs, rows, network_llrs, outputs, gmm_weight, network_weight = acoustics
    exits, earlier = ends[0], ends[1]
    cell = 0
    for t in range(len(band)):
        low, high = band[t, 0], band[t, 1]
        by_network = network_llrs[t // _FRAMES_PER_STEP]
        for node in range(low, high):
            earlier[node] = exits[node]
        for node in range(low, high):
            instant = is_junction[node]
            arriving, choice = _LOG_ZERO, 0
            for edge in range(edges[node], edges[node + 1]):
                source = sources[edge]
                score = (exits[source] if instant else earlier[source]) - costs[edge]
                if source >= low and score > arriving:
                    arriving, choice = score, (edge - edges[node]) << _STATES
            if not instant:
                outside = max(spans[node, 0] - t, t - spans[node, 1], 0.0)
                cue_cost = min(_OUTSIDE_CUE_COST_PER_FRAME * outside, _MAX_OUTSIDE_CUE_COST)
                for state in range(_STATES):
                    old = scores[node, state]
                    staying = old + transitions[node, state, 0]
                    choice |= (arriving > staying) << state
                    # Unsigned indices spare Numba the test for negative ones.
                    fit = gmm_weight * llrs[np.uint64(rows[node, state]), t] - cue_cost
                    fit += network_weight * by_network[np.uint64(outputs[node, state])]
                    scores[node, state] = max(arriving, staying) + fit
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
