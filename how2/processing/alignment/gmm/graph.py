"""Build a passage's search graph: every reading of every word, with pauses, garbage and skips."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from how2.processing.alignment.gmm.model import FIRST, INSIDE, LAST
from how2.processing.alignment.lexicon import Lattice
from how2.processing.alignment.phones import SILENCE, Pronunciation
from how2.processing.alignment.tokens import Token

# Kinds of node. A junction lies between words and takes no time; the others have three states.
JUNCTION, PAUSE, GARBAGE, PHONE = range(4)

# Costs in nats.
_PAUSE = 6.0
_GARBAGE = 15.0
_SKIP_WORD = 65.0
# An optional word has to be spoken clearly.
_SKIP_OPTIONAL = -10.0
_SKIP_SENTENCE = 80.0
# For each word of a run at a sentence's edge, where labels, notes and credits stand.
_SKIP_RUN_WORD = 3.0
# In place of such a run's usual cost, if one of these marks parts it from the rest.
_SKIP_PARTED_RUN = dict.fromkeys(":：", -3.0) | dict.fromkeys(".!?。！？", 8.0)
_LONGEST_RUN = 20
# A word this short, such as "a" or "the", is often too faint to prove that it is spoken.
_FAINT_LETTERS = 3
# So few letters of a sentence that nobody says would find a place at the edge of a neighbour.
_CHANCE_LETTERS = 8
# For a word that ends as if before a pause.
_CLEAN_END = 5.0
_RARER_READING = 2.0

_QUIET = INSIDE, SILENCE, SILENCE, SILENCE


class Graph(NamedTuple):
    """The nodes of a passage, in the order of their tokens. A token's nodes begin with the gap before it."""

    kinds: np.ndarray
    tokens: np.ndarray
    # Whether the node lies where a sentence or a clause ends.
    at_break: np.ndarray
    # Whether it lies one word from there.
    near_break: np.ndarray
    # Place in the word, phone, phone before and phone after.
    triphones: np.ndarray
    # Node n is entered from sources[edges[n] : edges[n + 1]].
    edges: np.ndarray
    sources: np.ndarray
    costs: np.ndarray


class _Arc(NamedTuple):
    """One pronunciation of one spoken word, from one place to another. One without phones goes unsaid."""

    source: int
    target: int
    phones: Pronunciation
    cost: float


_Entries = list[tuple[int, float]]


def build_graph(tokens: Sequence[Token], lattices: Sequence[Lattice], run_cost: float) -> Graph:
    """Return the graph of consecutive tokens, given the ways to say each and the cost of an edge run."""
    leaving: list[list[_Arc]] = [[]]
    firsts = [_lay_out(lattice, leaving) for lattice in lattices] + [len(leaving) - 1]
    builder = _Builder(leaving)
    sentences = {number: list(own) for number, own in groupby(tokens, lambda token: token.sentence)}
    breaks, junctions, cost_of = [True], [], partial(_run_cost, run_cost)
    for index, (token, following) in enumerate(zip_longest(tokens, tokens[1:])):
        builder.token = index
        junctions.append(builder.add_place(firsts[index], between_tokens=True))
        for place in range(firsts[index] + 1, firsts[index + 1]):
            builder.add_place(place, between_tokens=False)
        skips = builder.to_junction[firsts[index + 1]]
        skips.append((junctions[-1], _SKIP_OPTIONAL if token.optional else _SKIP_WORD))
        sentence = sentences[token.sentence]
        if following is None or following.sentence != token.sentence:
            skips.append((junctions[0], _SKIP_SENTENCE))
            for cut in range(max(len(sentence) - _LONGEST_RUN, 1), len(sentence)):
                skips.append((junctions[cut], cost_of(sentence[cut:], sentence[:cut], sentence[cut - 1])))
            junctions = []
        elif (cut := len(junctions)) <= _LONGEST_RUN:
            skips.append((junctions[0], cost_of(sentence[:cut], sentence[cut : cut + _LONGEST_RUN], token)))
        breaks.append(not junctions or not _ends_in_letter(token.text))
    builder.token = len(tokens)
    builder.add_place(firsts[-1], between_tokens=True)
    return builder.finish(np.array(breaks))


def _run_cost(usual: float, run: Sequence[Token], rest: Sequence[Token], before_cut: Token) -> float:
    """Return the nats for passing over the words at a sentence's edge, given the word left of the cut."""
    cost = _SKIP_PARTED_RUN.get(before_cut.text[-1], usual)
    if cost > 0 and sum(token.letters for token in run) <= _FAINT_LETTERS:
        return _SKIP_WORD
    if cost == usual and sum(token.letters for token in rest) <= _CHANCE_LETTERS:
        return max(cost, _SKIP_SENTENCE)
    return cost + _SKIP_RUN_WORD * len(run)


def _ends_in_letter(text: str) -> bool:
    """Return whether a word ends without punctuation. In Indic scripts, a final vowel is a mark."""
    return text[-1].isalnum() or unicodedata.category(text[-1])[0] == "M"


def _lay_out(lattice: Lattice, leaving: list[list[_Arc]]) -> int:
    """Add a token's arcs after the last place, and return that place. Arcs only lead forward."""
    first = len(leaving) - 1
    for slot in lattice:
        start = len(leaving) - 1
        end = start + 1 + sum(len(reading) - 1 for reading in slot if reading)
        leaving += [[] for _ in range(start, end)]
        spare = iter(range(start + 1, end))
        for rank, reading in enumerate(slot):
            source, cost = start, _RARER_READING * (rank > 0)
            for position, word in enumerate(reading or [((),)], 1):
                target = next(spare) if position < len(reading) else end
                leaving[source] += [_Arc(source, target, phones, cost) for phones in word]
                source, cost = target, 0.0
    return first


class _Builder:
    def __init__(self, leaving: list[list[_Arc]]) -> None:
        self.token = 0
        self.to_junction: dict[int, _Entries] = defaultdict(list)
        # The last nodes of the words that end at a place: by the next phone, then by their own.
        self._to_word: dict[int, dict[int, dict[int, list[int]]]] = defaultdict(dict)
        self._leaving = leaving
        self._nodes: list[tuple[int, ...]] = []
        self._entries: _Entries = []

    def _add(self, kind: int, entries: _Entries, triphone: tuple[int, ...] = _QUIET) -> int:
        self._entries += entries
        self._nodes.append((kind, self.token, len(self._entries), *triphone))
        return len(self._nodes) - 1

    def add_place(self, place: int, between_tokens: bool) -> int:
        """Add the gap at a place and the words that leave it, and return its junction."""
        junction = len(self._nodes) + 1 + between_tokens
        entries = self.to_junction.pop(place, [])
        entries.append((self._add(PAUSE, [(junction, _PAUSE)]), 0))
        if between_tokens:
            entries.append((self._add(GARBAGE, [(junction, _GARBAGE)]), 0))
        self._add(JUNCTION, entries)
        arrivals = self._to_word.pop(place, {})
        for arc in self._leaving[place]:
            if not arc.phones:
                self.to_junction[arc.target].append((junction, arc.cost))
                continue
            ways_in = {SILENCE: [junction]} | arrivals.get(arc.phones[0], {})
            self._add_word(
                arc, {before: [(node, arc.cost) for node in nodes] for before, nodes in ways_in.items()}
            )
        return junction

    def _add_word(self, arc: _Arc, ways_in: dict[int, _Entries]) -> None:
        """Add a word, with a node for each phone that may come before its first and after its last."""
        position = FIRST
        for phone, after in pairwise(arc.phones):
            ways_in = {phone: [(node, 0.0) for node in self._add_phone(ways_in, position, phone, after)]}
            position = INSIDE
        position, phone = position + LAST, arc.phones[-1]
        self.to_junction[arc.target] += [
            (node, _CLEAN_END) for node in self._add_phone(ways_in, position, phone, SILENCE)
        ]
        for after in dict.fromkeys(each.phones[0] for each in self._leaving[arc.target] if each.phones):
            nodes = self._add_phone(ways_in, position, phone, after)
            self._to_word[arc.target].setdefault(after, {}).setdefault(phone, []).extend(nodes)

    def _add_phone(self, ways_in: dict[int, _Entries], position: int, phone: int, after: int) -> list[int]:
        return [
            self._add(PHONE, entries, (position, phone, before, after)) for before, entries in ways_in.items()
        ]

    def finish(self, breaks: np.ndarray) -> Graph:
        nodes = np.array(self._nodes)
        sources, costs = zip(*self._entries, strict=True)
        kinds, tokens, edges = nodes[:, :3].T.copy()
        return Graph(
            kinds,
            tokens,
            breaks[tokens],
            (~breaks & (np.roll(breaks, 1) | np.roll(breaks, -1)))[tokens],
            nodes[:, 3:],
            np.append(0, edges),
            np.array(sources),
            np.array(costs, np.float64),
        )
