"""Choose where each word is looked for: close to its anchor, or else between anchors and near its cue."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, Anchor
from how2.processing.alignment.tokens import Token
from how2.records import Sentence

# Seconds on either side of where a word is expected, with cue times and without.
_REACH, _BLIND_REACH = 4.0, 15.0
# Without cues, a few words are looked for further afield: this many seconds, shared among them.
_BLIND_EFFORT = 2000.0
# Seconds by which an anchor may be off.
SLACK = 0.3
_SECONDS_PER_LETTER = 0.07
# A digit is a word of its own.
_EXTRA_PER_DIGIT = 4
# More than anyone says.
_LETTERS_PER_SECOND = 40
_LONGEST_PASSAGE, _SHORTEST_PASSAGE = 60.0, 0.1


class Passage(NamedTuple):
    """Consecutive tokens that are aligned in one go, and the seconds between which each may lie."""

    tokens: np.ndarray
    earliest: np.ndarray
    latest: np.ndarray


def plan_passages(
    sentences: Sequence[Sentence],
    tokens: Sequence[Token],
    anchors: Sequence[Anchor],
    origin: float,
    duration: float,
    slack: float = SLACK,
) -> Iterator[Passage]:
    """Yield passages in order and without overlap. They and the anchors count seconds from `origin`."""
    if not tokens:
        return
    starts, ends, owners, lengths = _describe(tokens, anchors)
    earliest, _, latest = token_windows(sentences, tokens, anchors, origin, duration, slack)
    sought = np.flatnonzero(np.isfinite(starts) | _has_room(earliest, latest, lengths))
    yield from _split(
        Passage(sought, earliest[sought], latest[sought]), starts[sought], ends[sought], owners[sought]
    )


def token_windows(
    sentences: Sequence[Sentence],
    tokens: Sequence[Token],
    anchors: Sequence[Anchor],
    origin: float,
    duration: float,
    slack: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each token's earliest, likeliest and latest times, in seconds from `origin`."""
    starts, ends, owners, lengths = _describe(tokens, anchors)
    expected, reach = _cued_times(sentences, owners, lengths, origin), _REACH
    if expected is None:
        expected = (lengths.cumsum() - lengths / 2) * _SECONDS_PER_LETTER
        reach = max(_BLIND_REACH, _BLIND_EFFORT / (len(tokens) - len(anchors) + 10))
    if anchors:
        expected += ((starts + ends) / 2 - expected)[_nearest_anchors(owners, starts)]
    return _windows(starts, ends, expected, reach, slack, duration)


def widened(passage: Passage, earliest: np.ndarray, latest: np.ndarray) -> Passage:
    """Return the passage with its windows stretched, within its own ends, to take in these of all tokens."""
    return Passage(
        passage.tokens,
        np.minimum(passage.earliest, earliest[passage.tokens]).clip(passage.earliest[0]),
        np.maximum(passage.latest, latest[passage.tokens]).clip(0, passage.latest[-1]),
    )


def _describe(tokens: Sequence[Token], anchors: Sequence[Anchor]) -> tuple[np.ndarray, ...]:
    """Return for each token its anchor's start and end or NaN, its sentence, and its length in letters."""
    starts, ends = np.full((2, len(tokens)), np.nan)
    for anchor in anchors:
        starts[anchor.token], ends[anchor.token] = anchor.first_step / STEP_RATE, anchor.end_step / STEP_RATE
    lengths = [each.letters + 1 + _EXTRA_PER_DIGIT * sum(map(str.isdigit, each.text)) for each in tokens]
    return starts, ends, np.array([token.sentence for token in tokens]), np.array(lengths)


def _cued_times(
    sentences: Sequence[Sentence], owners: np.ndarray, lengths: np.ndarray, origin: float
) -> np.ndarray | None:
    """Return the middle of each token by the cues, or None without cue times."""
    edges = np.append(0, lengths.cumsum())
    middles = edges[1:] - lengths / 2
    present = np.unique(owners)
    places = edges[np.searchsorted(owners, np.add.outer(present, [0, 1]))].ravel()
    times = np.array([(sentences[index].start, sentences[index].end) for index in present], float).ravel()
    known = np.isfinite(times)
    if len(np.unique(times[known])) < 2:
        return None
    return np.interp(middles, places[known], times[known]) - origin


def _nearest_anchors(owners: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each token's nearest anchored token, in its own sentence if there is one."""
    places = np.arange(len(owners)) + len(owners) * owners
    anchored = np.flatnonzero(np.isfinite(starts))
    return anchored[np.interp(places, places[anchored], np.arange(len(anchored))).round().astype(int)]


def _windows(
    starts: np.ndarray, ends: np.ndarray, expected: np.ndarray, reach: float, slack: float, duration: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each token's earliest, likeliest and latest times, which never fall from token to token."""
    # The room between the anchors on either side.
    low = np.fmax.accumulate(np.append(0, ends))[:-1]
    high = np.fmin.accumulate(np.append(starts, duration)[::-1])[::-1][1:]
    centres = np.maximum.accumulate(expected.clip(low, high))
    earliest = np.where(np.isfinite(starts), starts - _REACH, centres - reach)
    latest = np.where(np.isfinite(ends), ends + _REACH, centres + reach)
    # A short word may be anchored on the wrong side of a pause, so each may go as far as its neighbours may.
    earliest = np.maximum(earliest, np.append(0, low[:-1])) - slack
    latest = np.minimum(latest, np.append(high[1:], duration)) + slack
    earliest, latest = np.minimum.accumulate(earliest[::-1])[::-1], np.maximum.accumulate(latest)
    return earliest.clip(0, duration), centres, latest.clip(0, duration)


def _has_room(earliest: np.ndarray, latest: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return which tokens to seek: of more words than their window can hold, only the first and last."""
    letters = np.append(0, lengths.cumsum())
    before = letters[:-1] - letters[np.searchsorted(latest, earliest, "right")]
    after = letters[np.searchsorted(earliest, latest)] - letters[1:]
    return np.minimum(before, after) < _LETTERS_PER_SECOND * (latest - earliest)


def _split(whole: Passage, starts: np.ndarray, ends: np.ndarray, owners: np.ndarray) -> Iterator[Passage]:
    """Cut where the windows part, or else in a long pause between anchors, best of all between sentences."""
    tokens, earliest, latest = whole
    pauses = starts[1:] - ends[:-1]
    qualities = np.nan_to_num(pauses.clip(0, 1), nan=-2) + (np.diff(owners) > 0)
    cuts = np.where(np.isfinite(pauses), ends[:-1] + pauses / 2, (latest[:-1] + earliest[1:]) / 2)
    parted = earliest[1:] >= latest[:-1]
    first, floor = 0, 0.0
    while first < len(tokens):
        half, end = np.searchsorted(earliest, earliest[first] + np.array([0.5, 1]) * _LONGEST_PASSAGE)
        if parted[first:end].any():
            end = first + parted[first:end].argmax() + 1
        elif end < len(tokens):
            end = half + qualities[half - 1 : end].argmax()
        ceiling = max(floor, cuts[end - 1]) if end < len(tokens) else np.inf
        passage = Passage(
            tokens[first:end], *(each[first:end].clip(floor, ceiling) for each in (earliest, latest))
        )
        if passage.latest[-1] - passage.earliest[0] >= _SHORTEST_PASSAGE:
            yield passage
        first, floor = end, ceiling
