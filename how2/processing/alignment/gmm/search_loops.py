"""The inner loops of the search. Call them through `Loops`."""

import numpy as np

from how2.native.compiling import loop
from how2.processing.alignment.gmm.graph import JUNCTION, Graph
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.gmm.search import NEVER

# Nats for each phone that no text predicts.
_FREE_PHONE_COST = 6.0


@loop("fast")
def free_phones(
    likelihoods: np.ndarray, transitions: np.ndarray, scores: np.ndarray, gains: np.ndarray
) -> None:
    """What each frame adds to the best path through any phones in any order. `scores` carries over."""
    for t in range(len(gains)):
        entry = best = NEVER
        for phone in range(len(scores)):
            entry = max(
                entry, scores[phone, STATES - 1] + transitions[phone, STATES - 1, 1] - _FREE_PHONE_COST
            )
        for phone in range(len(scores)):
            arriving = entry
            for state in range(STATES):
                old = scores[phone, state]
                new = (
                    max(arriving, old + transitions[phone, state, 0]) + likelihoods[phone * STATES + state, t]
                )
                scores[phone, state], best = new, max(best, new)
                arriving = old + transitions[phone, state, 1]
        for phone in range(len(scores)):
            for state in range(STATES):
                scores[phone, state] -= best
        gains[t] = best


@loop()
def advance(
    graph: Graph,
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
    kinds, edges, sources, costs = graph.kinds, graph.edges, graph.sources, graph.costs
    exits, earlier = ends[0], ends[1]
    cell = 0
    for t in range(len(band)):
        low, high = band[t, 0], band[t, 1]
        for node in range(low, high):
            earlier[node] = exits[node]
        for node in range(low, high):
            instant = kinds[node] == JUNCTION
            arriving, choice = NEVER, 0
            for edge in range(edges[node], edges[node + 1]):
                source = sources[edge]
                score = (exits[source] if instant else earlier[source]) - costs[edge]
                if source >= low and score > arriving:
                    arriving, choice = score, (edge - edges[node]) << STATES
            if not instant:
                for state in range(STATES):
                    old = scores[node, state]
                    staying = old + transitions[node, state, 0]
                    choice |= (arriving > staying) << state
                    scores[node, state] = max(arriving, staying) + fits[rows[node, state], t]
                    arriving = old + transitions[node, state, 1]
                arriving = scores[node, STATES - 1] + transitions[node, STATES - 1, 1]
            exits[node], choices[cell] = arriving, choice
            cell += 1


@loop()
def trace_back(
    graph: Graph, choices: np.ndarray, offsets: np.ndarray, nodes: np.ndarray, states: np.ndarray
) -> None:
    """Each frame's node and state. A node's choice in frame t lies at offsets[t] + node."""
    t, node, state = len(offsets) - 1, len(graph.kinds) - 1, STATES - 1
    while t >= 0:
        choice = np.int64(choices[offsets[t] + node])
        source = graph.sources[graph.edges[node] + (choice >> STATES)]
        if graph.kinds[node] == JUNCTION:
            node = source
            continue
        nodes[t], states[t] = node, state
        if choice >> state & 1:
            node, state = (node, state - 1) if state else (source, STATES - 1)
        t -= 1
