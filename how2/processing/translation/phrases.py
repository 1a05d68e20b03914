"""Cut a translator's subtitles into phrases: the runs between the places where a translation may end."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import regex

from how2.processing.text.cues import Cue
from how2.processing.text.language import keep_language
from how2.processing.text.sentences import Words, sentence_words
from how2.processing.text.words import CueWord, join_words
from how2.processing.text.writing import COMMAS, SURE_STOPS, UNSPACED, is_unspaced, visible

STOP = regex.compile(rf"[.?!…{SURE_STOPS}]\W*$")
_PAUSES = (*COMMAS, ":", "：", "—", "–")
# These marks carry their own space.
_WIDE_MARKS = tuple("。？！，、；：")
# Japanese subtitles have no full stops, but the verb's form shows where a sentence ends.
_FINAL_FORM = regex.compile(
    r"(?:[まで]す|した|せん|しょう|さい|だ|だろう|った|[いるたうん][かねよ])[かねよ]?[”」]?$"
)
# In a script without spaces, a line break parts clauses as a space does. One before a turn or a note stays.
_UNSPACED_LINE_END = regex.compile(rf"\n(?<=[{UNSPACED}].*\n)(?![-－–—>＞(（\[【]|.{{0,12}}[:：])")


class Ending(IntEnum):
    """How a phrase ends."""

    FULL_STOP = 0
    # A cue without a mark, before a capital or a silence. Signs and credits end so.
    UNMARKED_SENTENCE = 1
    CUE_AND_COMMA = 2
    CUE = 3
    COMMA = 4
    # A space or a line break in a script that has none between words.
    SPACE = 5
    # The same beside a Latin word or a number, which gets its spaces anywhere in a sentence.
    SPACE_BY_LATIN = 6


class Phrase(NamedTuple):
    """A run of words, with the space that stands before it if any, and its times in seconds."""

    text: str
    start: float
    end: float
    ending: Ending


def split_phrases(cues: Sequence[Cue], language: str) -> list[Phrase]:
    """Return the phrases of the cues' spoken words, in order."""
    sentences = sentence_words([_tidy(cue) for cue in keep_language(cues, language)], language)
    words = [word for sentence in sentences for word in sentence]
    for before, word in pairwise(words):
        # Without a space, the clauses of two cues would run together.
        if word.opens_cue:
            word.joined = False
        if before.text.endswith(_WIDE_MARKS):
            word.joined = True
    sentence_ends = {id(sentence[-1]) for sentence in sentences}
    phrases, first = [], 0
    for end, word in enumerate(words, 1):
        following = words[end] if end < len(words) else None
        ending = _ending(words[max(first, end - 8) : end], following, id(word) in sentence_ends)
        if ending is not None:
            text = " " * (not words[first].joined) + join_words(words[first:end])
            phrases.append(Phrase(text, words[first].start, word.end, ending))
            first = end
    return phrases


def join_phrases(phrases: Sequence[Phrase]) -> str:
    """Return phrases as running text."""
    return "".join(phrase.text for phrase in phrases).lstrip()


def _tidy(cue: Cue) -> Cue:
    return cue._replace(text=_UNSPACED_LINE_END.sub(" ", visible(cue.text)))


def _ending(words: Words, following: CueWord | None, ends_sentence: bool) -> Ending | None:
    """Return how a phrase ends with these words, or None if it goes on."""
    last = words[-1].text
    if ends_sentence and STOP.search(last):
        return Ending.FULL_STOP
    if (following is None or not following.joined) and _FINAL_FORM.search(join_words(words)):
        return Ending.FULL_STOP
    if following is None:
        return Ending.UNMARKED_SENTENCE
    if last.endswith(_PAUSES):
        if following.opens_cue:
            return Ending.CUE_AND_COMMA
        is_in_number = following.joined and last[-2:-1].isdigit() and following.text[0].isdigit()
        return None if is_in_number else Ending.COMMA
    unspaced = is_unspaced(last), is_unspaced(following.text)
    if following.opens_cue:
        has_capitals = following.text[0].isupper() or (last.isupper() and len(last) > 1)
        return (
            Ending.UNMARKED_SENTENCE if (has_capitals or ends_sentence) and not any(unspaced) else Ending.CUE
        )
    if any(unspaced):
        return None if following.joined else Ending.SPACE if all(unspaced) else Ending.SPACE_BY_LATIN
    return Ending.UNMARKED_SENTENCE if ends_sentence else None
