"""Cues become one stream of spoken words, each with the time that its cue suggests."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from how2.processing.text.cues import Cue, count_chars
from how2.processing.text.unspoken import CUE_BREAK, NOTE, TURN, mask_unspoken

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile(r"[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Chinese and Japanese put no space after a sentence.
_TOKEN = re.compile(rf"{NOTE}+|{TURN}+|[^\s{NOTE}{TURN}。？！]+[。？！」』]*|\S")
_CLOSING = re.compile(r"[.,;:?!…]+[\"”’')]*")

# Seconds per character of brisk speech.
_PACE = 0.06


@dataclass(slots=True)
class CueWord:
    """This is a word with its punctuation, and its times in seconds as estimated from its cue."""

    text: str
    start: float
    end: float
    opens_cue: bool
    opens_turn: bool


def spoken_words(cues: Sequence[Cue]) -> list[CueWord]:
    """Return the words of the cues, without notes, lyrics and speakers' labels."""
    if not cues:
        return []
    whole = CUE_BREAK.join(_CONTROLS.sub(" ", cue.text) for cue in cues)
    texts = mask_unspoken(whole.replace(". . .", "...")).split(CUE_BREAK)
    starts = sorted(cue.start for cue in cues)
    words: list[CueWord] = []
    speaker, new_turn = None, False
    for cue, text in zip(cues, texts, strict=True):
        if cue.speaker not in (None, speaker):
            speaker, new_turn = cue.speaker, True
        opens_cue = True
        for token, start, end in _timed_tokens(text, cue, _spoken_end(cue, starts)):
            if token.startswith(TURN):
                new_turn = True
            elif _CLOSING.fullmatch(token) and words and not new_turn and not opens_cue:
                _attach(words[-1], token)
            elif not token.startswith(NOTE):
                words.append(CueWord(token, start, end, opens_cue, new_turn))
                opens_cue = new_turn = False
    return words


def _attach(word: CueWord, punctuation: str) -> None:
    """Punctuation that stands alone, as it does where a note was taken out, closes the word before it."""
    if not word.text.endswith((".", "?", "!")):
        word.text = word.text.rstrip(",;:") + punctuation


def _spoken_end(cue: Cue, starts: list[float]) -> float:
    """A cue may stay on screen beside the next one, but its words are over by then."""
    brisk_end = max(
        [cue.start + _PACE * count_chars(cue.text), *(time + _PACE for _, time in cue.word_times)]
    )
    end = cue.end if cue.end > cue.start else brisk_end
    following = bisect_right(starts, cue.start)
    return min(end, max(starts[following], brisk_end)) if following < len(starts) else end


def _timed_tokens(text: str, cue: Cue, cue_end: float) -> Iterator[tuple[str, float, float]]:
    """Yield (token, start, end), with times interpolated by length between those that are known."""
    word_times = {0: cue.start, **dict(cue.word_times), count_chars(text): cue_end}
    known = sorted(word_times)

    def time_at(position: int) -> float:
        index = bisect_left(known, position)
        if known[index] == position:
            return word_times[position]
        left, right = known[index - 1], known[index]
        return word_times[left] + (word_times[right] - word_times[left]) * (position - left) / (right - left)

    position = 0
    for token in _TOKEN.findall(text):
        start, end = time_at(position), time_at(position + len(token))
        position += len(token)
        if cue.word_times:
            # Only starts are given, so a pause would otherwise hide in the word before it.
            end = min(end, start + _longest_duration(token))
        if visible := unicodedata.normalize("NFC", _INVISIBLE.sub("", token)):
            yield visible, start, end


def _longest_duration(word: str) -> float:
    return 0.3 + _PACE * (len(word) + 3 * sum(map(str.isdigit, word)))
