"""Read each word's phones and spoken form off the best path.

The path only says which HMMs it passed, and when. The reading of the word's lattice that has those HMMs gives
their labels and the words that were said.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from how2.processing.alignment.english.casual import with_casual_forms
from how2.processing.alignment.gmm.boundaries import Network, describe, shifts
from how2.processing.alignment.gmm.frontend import FRAME_RATE
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.gmm.search import BestPath
from how2.processing.alignment.lexicon import Lattice
from how2.processing.alignment.phones import NEAREST_ENGLISH, Pronunciation
from how2.processing.alignment.result import ScoredWord
from how2.processing.alignment.tokens import Token

_PAUSE = "sil"
# A shorter pause inside a word is mostly the closure of a stop, and counts as part of the next phone.
_MIN_PAUSE_FRAMES = 10


class PhoneTimer:
    """Adds phones and spoken forms to one recording's words. Labels are ARPAbet, or IPA if `foreign`."""

    def __init__(
        self,
        tokens: Sequence[Token],
        lattices: Sequence[Lattice],
        network: Network,
        cepstra: np.ndarray,
        foreign: bool,
    ) -> None:
        # A path numbers only the tokens that can be read.
        self._readable = [each for each in zip(tokens, lattices, strict=True) if each[1]]
        self._network, self._cepstra, self._foreign = network, cepstra, foreign

    def add(
        self, path: BestPath, words: Iterable[tuple[int, ScoredWord]]
    ) -> Iterator[tuple[Token, ScoredWord]]:
        """Yield the token of each of a path's numbered words, and the word with its phones."""
        starts = np.flatnonzero(np.diff(path.progress // STATES, prepend=-1))
        places = np.flatnonzero(path.tokens[starts] >= 0)
        # For each phone: its first frame, and the frame after the phone before.
        firsts = starts[places]
        ends_before = np.append(firsts[:1], starts[places[:-1] + 1])
        numbers, hmms = path.tokens[firsts], path.phones[firsts].tolist()
        is_inner = np.diff(numbers, prepend=-1) == 0
        has_pause = is_inner & (firsts - ends_before >= _MIN_PAUSE_FRAMES)
        edges = np.where(has_pause, firsts, ends_before)
        frames = (path.start + edges).astype(float)
        frames[is_inner] += shifts(self._network, *describe(path, self._cepstra, edges[is_inner]))
        times = (frames / FRAME_RATE).tolist()
        for number, word in words:
            first, end = numbers.searchsorted([number, number + 1]).tolist()
            (token, lattice), own = self._readable[number], hmms[first:end]
            texts, phones = _match(lattice, own) or _match(with_casual_forms(token, lattice), own) or ([], ())
            timed = []
            for place, phone in enumerate(phones, first):
                if has_pause[place]:
                    timed.append((_PAUSE, (path.start + int(ends_before[place])) / FRAME_RATE - word.start))
                if label := phone.ipa if self._foreign else phone.arpabet:
                    timed.append((label, times[place] - word.start))
            yield token, word._replace(spoken=" ".join(filter(None, texts)), phones=timed)


def _match(lattice: Lattice, hmms: list[int]) -> tuple[list[str], Pronunciation] | None:
    """Return each slot's text and all the phones, on the likeliest way through that has these HMMs."""
    if not lattice:
        return None if hmms else ([], ())
    for reading in lattice[0]:
        for phones in _prefixes(reading, hmms):
            if rest := _match(lattice[1:], hmms[len(phones) :]):
                return [reading.text, *rest[0]], phones + rest[1]
    return None


def _prefixes(words: Sequence[Sequence[Pronunciation]], hmms: list[int]) -> Iterator[Pronunciation]:
    """Yield the pronunciations of a row of spoken words with which the HMMs begin."""
    if not words:
        yield ()
        return
    for phones in words[0]:
        if [NEAREST_ENGLISH[phone] for phone in phones] == hmms[: len(phones)]:
            yield from (phones + rest for rest in _prefixes(words[1:], hmms[len(phones) :]))
