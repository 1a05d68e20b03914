"""Cues are joined and split into full sentences."""

import math
from collections.abc import Iterator, Sequence

from how2.processing.text.cues import Cue
from how2.processing.text.punctuation import ends_sentence, has_stop, is_capitalised
from how2.processing.text.unspoken import is_upper_case
from how2.processing.text.vocabulary import CONJUNCTIONS, NON_FINAL, bare
from how2.processing.text.words import CueWord, spoken_words
from how2.records import Sentence

Words = list[CueWord]

# Seconds. A pause separates unpunctuated phrases; a silence separates even single words.
_PAUSE = 0.5
_SILENCE = 1.5
# After this, a capital starts a new sentence even if the last one lacks its full stop.
_LONG_SILENCE = 4.0
_FEWEST_WORDS = 3
# Unpunctuated text comes in pieces of about the length of How2's sentences, which average 18 words.
_PHRASE_WORDS = 25
_PHRASE_SECONDS = 15.0
# How2's longest test sentence has 103 words.
_LONGEST_WITHOUT_COMMAS = 120


def split_sentences(
    cues: Sequence[Cue], max_words: int | None = None, max_seconds: float | None = None, *, video_id: str = ""
) -> list[Sentence]:
    """Return the spoken sentences, with ids `<video_id>_<n>`, of cues that are in order of time."""
    words = spoken_words(cues)
    text = "".join(word.text for word in words)
    cased = not text.islower() and not is_upper_case(text)
    pieces = (
        piece
        for run in _split_at_stops(words, cased)
        for phrase in ([run] if _is_punctuated(run) else _split_unpunctuated(run, cased))
        for piece in _shorten(phrase, max_words or math.inf, max_seconds or math.inf)
    )
    spoken = (piece for piece in pieces if any(char.isalnum() for word in piece for char in word.text))
    return [_sentence(piece, video_id, number) for number, piece in enumerate(spoken)]


def _sentence(words: Words, video_id: str, number: int) -> Sentence:
    text = " ".join(word.text for word in words)
    start, end = round(min(word.start for word in words), 3), round(max(word.end for word in words), 3)
    return Sentence(id=f"{video_id}_{number}", video_id=video_id, text=text, start=start, end=end)


def _opens_sentence(before: CueWord, word: CueWord, cased: bool) -> bool:
    """Return whether a cue opens with a capital after one that could be complete."""
    complete = not before.text.endswith((",", ";", ":", ".")) and bare(before.text) not in NON_FINAL
    return cased and word.opens_cue and complete and is_capitalised(word.text)


def _split_at_stops(words: Words, cased: bool) -> Iterator[Words]:
    first = 0
    for index in range(1, len(words)):
        before, word = words[index - 1], words[index]
        numbers_a_step = index - first == 1 and before.text[:-1].isdigit() and not word.opens_cue
        earlier = words[index - 2].text if index - first > 1 else ""
        if (
            word.opens_turn
            or (ends_sentence(earlier, before.text, word.text, cased) and not numbers_a_step)
            or (word.start - before.end >= _LONG_SILENCE and _opens_sentence(before, word, cased))
        ):
            yield words[first:index]
            first = index
    if words:
        yield words[first:]


def _is_punctuated(run: Words) -> bool:
    """A stray full stop after minutes of bare words does not make them a sentence."""
    commas = sum(word.text.endswith((",", ";")) for word in run)
    longest = 2 * _PHRASE_WORDS if run[0].text.islower() else _LONGEST_WITHOUT_COMMAS
    return has_stop(run[-1].text) and len(run) <= longest + 40 * commas


def _split_unpunctuated(run: Words, cased: bool) -> Iterator[Words]:
    first = 0
    for index in range(1, len(run)):
        before, word = run[index - 1], run[index]
        pause = word.start - before.end
        is_phrase = index - first >= _FEWEST_WORDS
        # Within a cue, a pause after "the" is a hesitation.
        is_break = pause >= _PAUSE and (word.opens_cue or bare(before.text) not in NON_FINAL)
        if pause >= _SILENCE or (is_phrase and (is_break or _opens_sentence(before, word, cased))):
            yield from _shorten(run[first:index], _PHRASE_WORDS, _PHRASE_SECONDS)
            first = index
    yield from _shorten(run[first:], _PHRASE_WORDS, _PHRASE_SECONDS)


def _shorten(words: Words, max_words: float, max_seconds: float) -> Iterator[Words]:
    """Yield pieces within the limits, cut at the best comma, pause or cue end. A single word is never cut."""
    first = 0
    while True:
        limit, earliest, latest = first + 1, words[first].start, words[first].end
        while limit < len(words) and limit - first < max_words:
            earliest, latest = min(earliest, words[limit].start), max(latest, words[limit].end)
            if latest - earliest > max_seconds:
                break
            limit += 1
        if limit == len(words):
            yield words[first:]
            return
        _, cut = max((_cut_quality(words, first, cut, limit), cut) for cut in range(first + 1, limit + 1))
        yield words[first:cut]
        first = cut


def _cut_quality(words: Words, first: int, cut: int, limit: int) -> float:
    before, word = words[cut - 1], words[cut]
    leaves_a_stub = min(cut - first, len(words) - cut) < _FEWEST_WORDS
    return (
        2.0 * before.text.endswith((",", ";", ":", "-", "—", "…", "."))
        + 3.0 * min(max(word.start - before.end, 0.0), 1.0)
        + 1.5 * word.opens_cue
        + 0.7 * (bare(word.text) in CONJUNCTIONS)
        + 1.0 * (cut - first) / (limit - first)
        - 1.0 * (bare(before.text) in NON_FINAL or bare(before.text) in CONJUNCTIONS)
        - 3.0 * leaves_a_stub
    )
