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

# Kinds of node. A junction lies between words and is non-emitting; the others are HMMs of three states.
# A substitute is garbage in the place of a word that is said in an unknown way, or replaced by another.
JUNCTION, PAUSE, GARBAGE, SUBSTITUTE, PHONE = range(5)

# All costs are in nats.
_PAUSE_COST = 6.0
_GARBAGE_COST = 22.0
_SKIP_WORD_COST = 65.0
# It is negative, so that an optional word is timed only if it is spoken clearly.
_SKIP_OPTIONAL_WORD_COST = -10.0
_SKIP_SENTENCE_COST = 80.0
# An edge run is a run of unspoken words at a sentence's start or end, where names, notes and credits stand.
_EDGE_RUN_COST_PER_WORD = 3.0
# These replace an edge run's usual cost if the mark parts it from the rest.
_EDGE_RUN_COST_BY_MARK = dict.fromkeys(":：", -3.0) | dict.fromkeys(".!?。！？", 8.0)
_MAX_EDGE_RUN_WORDS = 20
# A word this short, such as "a" or "the", is often too faint to prove that it is spoken.
_FAINT_WORD_LETTERS = 4
# So few letters of a sentence that nobody says would match by chance at the edge of a neighbour.
_CHANCE_MATCH_LETTERS = 8
# For a word whose last triphone has silence as its right context.
_SILENCE_CONTEXT_COST = 5.0
# For any reading but a word's likeliest.
_ALTERNATIVE_READING_COST = 2.0

_SILENCE_TRIPHONE = INSIDE, SILENCE, SILENCE, SILENCE


class Graph(NamedTuple):
    """The nodes of a passage, in the order of their tokens. A token's nodes begin with the gap before it."""

    kinds: np.ndarray
    tokens: np.ndarray
    # For each token, whether a sentence or a clause ends in the gap before it.
    breaks: np.ndarray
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


def build_graph(words: Sequence[tuple[Token, Lattice]], run_cost: float) -> Graph:
    """Return the graph of consecutive tokens, given the ways to say each and the cost of an edge run."""
    tokens, lattices = zip(*words, strict=True)
    leaving: list[list[_Arc]] = [[]]
    firsts = [_lay_out(lattice, leaving) for lattice in lattices] + [len(leaving) - 1]
    builder = _Builder(leaving)
    sentences = {number: list(own) for number, own in groupby(tokens, lambda token: token.sentence)}
    breaks, junctions, cost_of = [True], [], partial(_edge_run_cost, run_cost)
    for index, (token, following) in enumerate(zip_longest(tokens, tokens[1:])):
        builder.token = index
        junctions.append(builder.add_place(firsts[index], between_tokens=True))
        for place in range(firsts[index] + 1, firsts[index + 1]):
            builder.add_place(place, between_tokens=False)
        skips = builder.to_junction[firsts[index + 1]]
        skips.append((junctions[-1], _SKIP_OPTIONAL_WORD_COST if token.optional else _SKIP_WORD_COST))
        skips.append((builder.add_substitute(junctions[-1]), 0))
        sentence = sentences[token.sentence]
        if following is None or following.sentence != token.sentence:
            skips.append((junctions[0], _SKIP_SENTENCE_COST))
            for cut in range(max(len(sentence) - _MAX_EDGE_RUN_WORDS, 1), len(sentence)):
                skips.append((junctions[cut], cost_of(sentence[cut:], sentence[:cut], sentence[cut - 1])))
            junctions = []
        elif (cut := len(junctions)) <= _MAX_EDGE_RUN_WORDS:
            rest = sentence[cut : cut + _MAX_EDGE_RUN_WORDS]
            skips.append((junctions[0], cost_of(sentence[:cut], rest, token)))
        breaks.append(not junctions or not _ends_in_letter(token.text))
    builder.token = len(tokens)
    builder.add_place(firsts[-1], between_tokens=True)
    return builder.finish(np.array(breaks))


def _edge_run_cost(usual: float, run: Sequence[Token], rest: Sequence[Token], before_cut: Token) -> float:
    """Return the cost of skipping the words at a sentence's edge, given the word left of the cut."""
    cost = _EDGE_RUN_COST_BY_MARK.get(before_cut.text[-1], usual)
    if cost > 0 and sum(token.letters for token in run) <= _FAINT_WORD_LETTERS:
        return _SKIP_WORD_COST
    if cost == usual and sum(token.letters for token in rest) <= _CHANCE_MATCH_LETTERS:
        return max(cost, _SKIP_SENTENCE_COST)
    return cost + _EDGE_RUN_COST_PER_WORD * len(run)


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
            source, cost = start, _ALTERNATIVE_READING_COST * (rank > 0)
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
        # Each node's fields in turn, since a flat list becomes an array several times as fast.
        self._fields: list[int] = []
        self._count = 0
        self._entries: _Entries = []

    def _add(self, kind: int, entries: _Entries, triphone: tuple[int, ...] = _SILENCE_TRIPHONE) -> int:
        self._entries += entries
        self._fields += (kind, self.token, len(self._entries), *triphone)
        self._count += 1
        return self._count - 1

    def add_place(self, place: int, between_tokens: bool) -> int:
        """Add the gap at a place and the words that leave it, and return its junction."""
        junction = self._count + 1 + between_tokens
        entries = self.to_junction.pop(place, [])
        entries.append((self._add(PAUSE, [(junction, _PAUSE_COST)]), 0))
        if between_tokens:
            entries.append((self._add(GARBAGE, [(junction, _GARBAGE_COST)]), 0))
        self._add(JUNCTION, entries)
        arrivals = self._to_word.pop(place, {})
        for arc in self._leaving[place]:
            if not arc.phones:
                self.to_junction[arc.target].append((junction, arc.cost))
                continue
            ways_in = {SILENCE: [junction]} | arrivals.get(arc.phones[0], {})
            by_context = {before: [(node, arc.cost) for node in nodes] for before, nodes in ways_in.items()}
            self._add_word(arc, by_context)
        return junction

    def add_substitute(self, junction: int) -> int:
        """Add the garbage that may replace the token which leaves this junction, and return it."""
        return self._add(SUBSTITUTE, [(junction, _SKIP_WORD_COST)])

    def _add_word(self, arc: _Arc, ways_in: dict[int, _Entries]) -> None:
        """Add a word, with a cross-word triphone for each phone that may precede or follow it."""
        position = FIRST
        for phone, after in pairwise(arc.phones):
            ways_in = {phone: [(node, 0.0) for node in self._add_phone(ways_in, position, phone, after)]}
            position = INSIDE
        position, phone = position + LAST, arc.phones[-1]
        self.to_junction[arc.target] += [
            (node, _SILENCE_CONTEXT_COST) for node in self._add_phone(ways_in, position, phone, SILENCE)
        ]
        for after in dict.fromkeys(each.phones[0] for each in self._leaving[arc.target] if each.phones):
            nodes = self._add_phone(ways_in, position, phone, after)
            self._to_word[arc.target].setdefault(after, {}).setdefault(phone, []).extend(nodes)

    def _add_phone(self, ways_in: dict[int, _Entries], position: int, phone: int, after: int) -> list[int]:
        return [
            self._add(PHONE, entries, (position, phone, before, after)) for before, entries in ways_in.items()
        ]

    def finish(self, breaks: np.ndarray) -> Graph:
        nodes = np.array(self._fields, np.int64).reshape(self._count, -1)
        sources, costs = [source for source, _ in self._entries], [cost for _, cost in self._entries]
        kinds, tokens, edges = nodes[:, :3].T.copy()
        edges = np.append(0, edges)
        return Graph(kinds, tokens, breaks, nodes[:, 3:], edges, np.array(sources), np.array(costs, float))
