"""Count the phones of the speech that a sentence's text omits, beside the sentence and between its words.

The search keeps a clause's words together. So where the text omits a phrase, it often moves the words next
to it, or draws them out over it. A sentence that has any speech without text in or beside it is therefore
aligned once more, by the network alone, with a garbage model that costs nothing per step. The greater count
of the two paths stands, and no time changes.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np

from how2.common.jit import njit
from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.gmm.first_pass import unit_llrs, units_of
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.gmm.network import PhoneScores
from how2.processing.alignment.gmm.search import BestPath
from how2.processing.alignment.result import ScoredWord
from how2.processing.alignment.tokens import Token

# In nats, for each phone of the phone loop.
_PHONE_INSERTION_PENALTY = 3.0
# Nats for entering the garbage model before or after a sentence.
_OUTER_GARBAGE_COST = 14.0
# Between two words it costs more, or a short word would stray to any like sound in a neighbour's speech.
_INNER_GARBAGE_COST = 24.0
# Nats for passing over a unit, since a quick phone lasts less than two steps.
_SKIP_UNIT_COST = 2.0
# The back-pointers grow with the square of a sentence's length, and take 200 MB for this many seconds.
_MAX_REALIGNED_SECONDS = 240
_LOG_ZERO = -1e30


def with_phone_counts(
    words: Mapping[Token, ScoredWord],
    tokens: Sequence[Token],
    paths: Iterable[BestPath],
    network: PhoneScores,
) -> dict[Token, ScoredWord]:
    """Return the words with the number of phones in the other speech around each. Paths number `tokens`."""
    spellings = {tokens[number]: units for path in paths for number, units in _spellings(path)}
    counted = dict(words)
    for _, group in groupby(words, lambda token: token.sentence):
        own = list(group)
        before, after = _counts([words[each] for each in own], [spellings[each] for each in own], network)
        for place, phones in before.items():
            counted[own[place]] = words[own[place]]._replace(phones_before=phones)
        counted[own[-1]] = counted[own[-1]]._replace(phones_after=after)
    return counted


def _counts(
    words: Sequence[ScoredWord], spellings: Sequence[list[int]], network: PhoneScores
) -> tuple[dict[int, int], int | None]:
    """Return the phones of any other speech before each place in a sentence, and after its last word."""
    first, last = words[0], words[-1]
    start, end = first.start - first.speech_before, last.end + last.speech_after
    gaps = {0: (start, first.start)} if first.speech_before else {}
    for place, (earlier, word) in enumerate(pairwise(words), 1):
        if word.untranscribed:
            gaps[place] = earlier.end, word.start
    before = {place: _count_phones(_speech_llrs(network, *gap)) for place, gap in gaps.items()}
    after = _count_phones(_speech_llrs(network, last.end, end)) if last.speech_after else None
    if (gaps or last.speech_after) and end - start <= _MAX_REALIGNED_SECONDS:
        for place, phones in _phones_between_words(_speech_llrs(network, start, end), spellings):
            before[place] = max(phones, before.get(place, 0))
    return before, after


def _spellings(path: BestPath) -> Iterator[tuple[int, list[int]]]:
    """Yield the number of each token on a path, and the units of the reading that the path took."""
    starts = np.flatnonzero((np.diff(path.progress // STATES, prepend=-1) != 0) & (path.tokens >= 0))
    phones = zip(path.tokens[starts].tolist(), (path.outputs[starts] // STATES).tolist(), strict=True)
    for number, group in groupby(phones, lambda each: each[0]):
        yield number, units_of(phone for _, phone in group)


def _speech_llrs(network: PhoneScores, start: float, end: float) -> np.ndarray:
    """Return the LLRs of the steps between two times that have speech, as steps x units."""
    first, last = np.clip([int(start * STEP_RATE), int(end * STEP_RATE)], 0, network.steps)
    return unit_llrs(network, first, last)[network.is_speech[first:last]]


def _phones_between_words(llrs: np.ndarray, spellings: Sequence[list[int]]) -> Iterator[tuple[int, int]]:
    """Yield the place of each word, but the first, that follows garbage, and the phones in that garbage."""
    firsts = np.cumsum([0, *map(len, spellings)])
    costs = np.full(firsts[-1] + 1, np.inf)
    costs[firsts], costs[[0, -1]] = _INNER_GARBAGE_COST, _OUTER_GARBAGE_COST
    states = _viterbi(llrs, np.concatenate(spellings, dtype=np.int64), costs)
    for place in range(1, len(spellings)):
        if (is_garbage := states == 2 * firsts[place]).any():
            yield place, _count_phones(llrs[is_garbage])


def _count_phones(llrs: np.ndarray) -> int:
    """Return the number of phones on the best path through any phones, given LLRs as steps x units."""
    # For the best path into each half of each phone: its score, and its number of phones.
    scores, counts = np.full((llrs.shape[1] // 2, 2), -np.inf), np.zeros((llrs.shape[1] // 2, 2), int)
    best, count = 0.0, 0
    for step in llrs.reshape(len(llrs), *scores.shape):
        for half, arriving, phones in (
            (1, scores[:, 0], counts[:, 0]),
            (0, best - _PHONE_INSERTION_PENALTY, count + 1),
        ):
            counts[:, half] = np.where(arriving > scores[:, half], phones, counts[:, half])
            scores[:, half] = np.maximum(arriving, scores[:, half]) + step[:, half]
        last = scores[:, 1].argmax()
        best, count = scores[last, 1], int(counts[last, 1])
    return count


@njit("i8[::1](f4[:, ::1], i8[::1], f8[::1])")
def _viterbi(llrs: np.ndarray, units: np.ndarray, garbage_costs: np.ndarray) -> np.ndarray:
    """Return each step's state on the best path, or -1 throughout if the units do not fit into the steps.

    State 2n + 1 is the nth of `units`. State 2n is the garbage before it, which costs `garbage_costs[n]`.
    """
    count = 2 * len(units) + 1
    scores, jumps = np.full(count, _LOG_ZERO), np.zeros((len(llrs), count), np.int8)
    for t in range(len(llrs)):
        # From the last state down, so that those before it still have the scores of the step before.
        for state in range(count - 1, -1, -1):
            best = scores[state]
            if state % 2 == 0:
                arriving = scores[state - 1] if state else _LOG_ZERO if t else 0.0
                if arriving - garbage_costs[state // 2] > best:
                    best, jumps[t, state] = arriving - garbage_costs[state // 2], 1
            else:
                for jump, cost in ((1, 0.0), (2, 0.0), (4, _SKIP_UNIT_COST)):
                    arriving = scores[state - jump] if state >= jump else _LOG_ZERO if t else 0.0
                    if arriving - cost > best:
                        best, jumps[t, state] = arriving - cost, jump
                best += llrs[t, units[state // 2]]
            scores[state] = best
    states, state = np.full(len(llrs), -1), count - 2 + int(scores[-1] > scores[-2])
    if scores[state] > _LOG_ZERO / 2:
        for t in range(len(llrs) - 1, -1, -1):
            states[t] = state
            state -= jumps[t, state]
    return states
