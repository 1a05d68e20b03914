"""Choose each word's search window: around its anchor, or else between anchors and near its cue."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, Anchor
from how2.processing.alignment.tokens import Token
from how2.records import Sentence

# A word's window reaches this far on either side of its anchor or of its time by the cues.
_REACH_SECONDS = 4.0
# Without cue times it reaches at least this far,
_UNCUED_REACH_SECONDS = 15.0
# or further if few words lack an anchor: they share this many seconds.
_UNCUED_TOTAL_REACH_SECONDS = 2000.0
_ANCHOR_TOLERANCE_SECONDS = 0.3
# The usual speaking rate.
_SECONDS_PER_LETTER = 0.07
# More than anyone says.
_MAX_LETTERS_PER_SECOND = 40
_MAX_PASSAGE_SECONDS = 60.0
_MIN_PASSAGE_SECONDS = 0.1


class Passage(NamedTuple):
    """Consecutive tokens that are aligned in one go, and the seconds between which each may lie."""

    tokens: np.ndarray
    earliest: np.ndarray
    latest: np.ndarray


class Windows:
    """Each token's `earliest`, `likeliest` and `latest` times, which never fall from token to token.

    They and the anchors count seconds from `origin`. An anchor may be off by `tolerance` seconds.
    """

    def __init__(
        self,
        sentences: Sequence[Sentence],
        tokens: Sequence[Token],
        anchors: Sequence[Anchor],
        origin: float,
        duration: float,
        tolerance: float = _ANCHOR_TOLERANCE_SECONDS,
    ) -> None:
        # For each token: its anchor's start and end or NaN, its sentence, and its length in letters.
        starts, ends = self._anchored = np.full((2, len(tokens)), np.nan)
        for each in anchors:
            starts[each.token], ends[each.token] = each.first_step / STEP_RATE, each.end_step / STEP_RATE
        owners = self._owners = np.array([token.sentence for token in tokens], int)
        lengths = self._lengths = np.array([token.spoken_letters + 1 for token in tokens], int)
        expected, reach = _cued_times(sentences, owners, lengths, origin), _REACH_SECONDS
        if expected is None:
            expected = (lengths.cumsum() - lengths / 2) * _SECONDS_PER_LETTER
            unanchored = len(tokens) - len(anchors)
            reach = max(_UNCUED_REACH_SECONDS, _UNCUED_TOTAL_REACH_SECONDS / (unanchored + 10))
        if anchors:
            expected += ((starts + ends) / 2 - expected)[_nearest_anchors(owners, starts)]
        # The room between the anchors on either side.
        low = np.fmax.accumulate(np.append(0, ends))[:-1]
        high = np.fmin.accumulate(np.append(starts, duration)[::-1])[::-1][1:]
        self.likeliest = np.maximum.accumulate(expected.clip(low, high))
        earliest = np.where(np.isfinite(starts), starts - _REACH_SECONDS, self.likeliest - reach)
        latest = np.where(np.isfinite(ends), ends + _REACH_SECONDS, self.likeliest + reach)
        # A short word may be anchored on the wrong side of a pause, so each may go as far as its neighbours.
        earliest = np.maximum(earliest, np.append(0, low[:-1])) - tolerance
        latest = np.minimum(latest, np.append(high[1:], duration)) + tolerance
        self.earliest = np.minimum.accumulate(earliest[::-1])[::-1].clip(0, duration)
        self.latest = np.maximum.accumulate(latest).clip(0, duration)

    def passages(self) -> Iterator[Passage]:
        """Yield passages in order and without overlap.

        They are cut where the windows part, or else in a long pause between anchors, best between sentences.
        """
        tokens = np.flatnonzero(np.isfinite(self._anchored[0]) | self._has_room())
        earliest, latest = self.earliest[tokens], self.latest[tokens]
        starts, ends = self._anchored[:, tokens]
        pauses = starts[1:] - ends[:-1]
        qualities = np.nan_to_num(pauses.clip(0, 1), nan=-2) + (np.diff(self._owners[tokens]) > 0)
        cuts = np.where(np.isfinite(pauses), ends[:-1] + pauses / 2, (latest[:-1] + earliest[1:]) / 2)
        parted = earliest[1:] >= latest[:-1]
        first, floor = 0, 0.0
        while first < len(tokens):
            half, end = earliest.searchsorted(earliest[first] + np.array([0.5, 1]) * _MAX_PASSAGE_SECONDS)
            if parted[first:end].any():
                end = first + parted[first:end].argmax() + 1
            elif end < len(tokens):
                end = half + qualities[half - 1 : end].argmax()
            ceiling = max(floor, cuts[end - 1]) if end < len(tokens) else np.inf
            limits = (each[first:end].clip(floor, ceiling) for each in (earliest, latest))
            passage = Passage(tokens[first:end], *limits)
            if passage.latest[-1] - passage.earliest[0] >= _MIN_PASSAGE_SECONDS:
                yield passage
            first, floor = end, ceiling

    def widen(self, passage: Passage) -> Passage:
        """Return the passage with its windows widened, within its own ends, to cover these."""
        tokens, earliest, latest = passage
        earliest = np.minimum(earliest, self.earliest[tokens]).clip(earliest[0])
        return Passage(tokens, earliest, np.maximum(latest, self.latest[tokens]).clip(0, latest[-1]))

    def _has_room(self) -> np.ndarray:
        """Return which tokens to seek: of more words than their window can hold, only the first and last."""
        letters = np.append(0, self._lengths.cumsum())
        before = letters[:-1] - letters[np.searchsorted(self.latest, self.earliest, "right")]
        after = letters[np.searchsorted(self.earliest, self.latest)] - letters[1:]
        return np.minimum(before, after) < _MAX_LETTERS_PER_SECOND * (self.latest - self.earliest)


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
