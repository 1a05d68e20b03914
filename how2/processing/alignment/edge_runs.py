"""Decide what becomes of an edge run: a run of unheard words at a sentence's start or end.

It is often a speaker's name, a note or a credit, and then leaves the label. But it may have been said, in
a way that the aligner does not know or under another voice. So it leaves only if no speech is in its place.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from how2.processing.alignment.result import ScoredWord, TimedTokens
from how2.processing.alignment.tokens import Token

# With less of a pause than this, a sentence may overlap the next one or be cut off by the recording's edge.
_MIN_PAUSE_SECONDS = 0.1
# In a shorter gap between two sentences, any speech may belong to either.
_MAX_SHARED_GAP_SECONDS = 2.0
# A run with one of these at its end is a speaker's name, if it has capitals or no speech is beside it.
_NAME_ENDINGS = (":", "：")
# A word this short, such as "so" or "it's", can be too faint for the sound to show that it was not said.
_FAINT_WORD_LETTERS = 4
# A run of at most this many words, such as a name or a number, may be taken for the speech in its place,
_MAX_UNTIMED_WORDS = 2
# if that lasts no longer than this for each letter, and this much more.
_MAX_SECONDS_PER_LETTER = 0.12
_MAX_EXTRA_SECONDS = 0.6


class EdgeRun(NamedTuple):
    """An edge run's words, less the optional ones, and what the sound shows of them."""

    tokens: list[Token]
    opens_sentence: bool
    # Unsaid words leave the label. Untimed ones stay, and their speech joins the clip. Doubt rejects it.
    verdict: Literal["unsaid", "untimed", "doubtful"]
    # The seconds by which speech that has no text reaches beyond the sentence's heard words.
    reach: float


def edge_runs(timed: TimedTokens, duration: float) -> Iterator[EdgeRun]:
    """Yield the edge runs of the sentences that have a timed word, in a recording of `duration` seconds."""
    tokens = [token for token, word in timed.items() if word or not token.optional]
    heard = [(index, token.sentence, word) for index, token in enumerate(tokens) if (word := timed[token])]
    # The recording's ends stand in as words.
    heard = [(-1, -1, ScoredWord(0, 0, 0)), *heard, (len(tokens), -2, ScoredWord(duration, duration, 0))]
    for (left, earlier, before), (right, later, after) in pairwise(heard):
        if earlier == later:
            continue
        unheard = tokens[left + 1 : right]
        gap = after.start - before.end
        # Speech that lies nearer to the neighbour may still be the run's.
        is_shared = after.untranscribed > 0 and gap < _MAX_SHARED_GAP_SECONDS
        is_at_an_end = left < 0 or right == len(tokens)
        is_crowded = (
            gap < _MIN_PAUSE_SECONDS if is_at_an_end else after.pause < _MIN_PAUSE_SECONDS or is_shared
        )
        if closing := [token for token in unheard if token.sentence == earlier]:
            yield _judged(closing, False, before.speech_after, is_crowded)
        if opening := [token for token in unheard if token.sentence == later]:
            yield _judged(opening, True, after.speech_before, is_crowded)


def _judged(tokens: list[Token], opens_sentence: bool, reach: float, is_crowded: bool) -> EdgeRun:
    letters = sum(token.spoken_letters for token in tokens)
    is_label = opens_sentence and tokens[-1].text.endswith(_NAME_ENDINGS)
    is_name = is_label and (not reach or all(token.text[0].isupper() for token in tokens))
    if is_name or not (reach or is_crowded or letters <= _FAINT_WORD_LETTERS):
        return EdgeRun(tokens, opens_sentence, "unsaid", 0)
    longest = _MAX_SECONDS_PER_LETTER * letters + _MAX_EXTRA_SECONDS
    if len(tokens) <= _MAX_UNTIMED_WORDS and (0 < reach <= longest or not (reach or is_crowded)):
        return EdgeRun(tokens, opens_sentence, "untimed", reach or _MIN_PAUSE_SECONDS)
    return EdgeRun(tokens, opens_sentence, "doubtful", 0)
