"""Remove the repeats of roll-up captions and of karaoke highlights, and keep speech that is repeated."""

from collections.abc import Iterable
from itertools import groupby, pairwise

from how2.processing.text.cues import Cue, count_chars

# A line that rolls up never leaves the screen for longer.
_MAX_GAP_SECONDS = 0.25
# A cue this short holds no speech of its own.
_FLASH_SECONDS = 0.05
_MAX_CARRIED_LINES = 4
# The longest pause between two highlighted words of one line.
_MAX_PAUSE_SECONDS = 3.0


def merge_highlights(styled: Iterable[tuple[Cue, str]]) -> list[Cue]:
    """Return one cue for each run that shows the same text while a highlight moves along it.

    Each cue comes with its text as written in the file, with the markup.
    """
    cues: list[Cue] = []
    markups: list[str] = []
    for cue, markup in styled:
        last = cues[-1] if cues else None
        if last and last.text.split() == cue.text.split() and last.start <= cue.start:
            highlights = [each for each in (*markups, markup) if _has_inner_tag(each, cue)]
            moves = highlights and markup != markups[-1] and cue.start - last.end <= _MAX_PAUSE_SECONDS
            # The highlight is back at its first word when the line is said again.
            if moves and not (markup == highlights[0] and markup in markups):
                cues[-1] = last._replace(end=max(last.end, cue.end))
                markups = [highlights[0], markup]
                continue
        cues.append(cue)
        markups = [markup]
    return cues


def _has_inner_tag(markup: str, cue: Cue) -> bool:
    return cue.text.strip() not in markup and ("<" in markup or "{" in markup)


def collapse(cues: list[Cue], automatic: bool = False) -> list[Cue]:
    """Return the cues, which are in order of time, without the text that each carries over from the last."""
    cues = list({(cue.start, cue.end, *cue.text.split()): cue for cue in cues}.values())
    carried = [0, *(_carried(before, cue) for before, cue in pairwise(cues))]
    # A cue that only repeats may be a real repetition. One that repeats and goes on is a sign of rolling.
    scrolls = [0 < length < count_chars(cue.text) for cue, length in zip(cues, carried, strict=True)]
    lasting = sum(cue.end - cue.start > _FLASH_SECONDS for cue in cues)
    rolls_throughout = automatic or (sum(scrolls) >= 2 and sum(scrolls) * 2 >= lasting)
    fresh = []
    for _, group in groupby(range(len(cues)), key=lambda index: carried[index] > 0):
        run = list(group)
        rolls = rolls_throughout or sum(scrolls[index] for index in run) >= 3
        for index in run:
            cue = cues[index]
            is_repeat = rolls or cue.end - cue.start <= _FLASH_SECONDS
            fresh.append(_without(cue, carried[index] if is_repeat else 0))
    return [cue for cue in fresh if cue.text]


def _carried(before: Cue, cue: Cue) -> int:
    """Return how many characters at the start of a cue repeat the last lines of the cue before."""
    first_line = cue.text.partition("\n")[0]
    timed_from_start = cue.word_times and cue.word_times[0][0] < count_chars(first_line)
    if cue.start - before.end > _MAX_GAP_SECONDS or not first_line.strip() or timed_from_start:
        return 0
    words = cue.text.split()
    lines = before.text.strip().split("\n")[-_MAX_CARRIED_LINES:]
    tails = (" ".join(lines[first:]).split() for first in range(len(lines)))
    repeated = [tail for tail in tails if words[: len(tail)] == tail]
    # When one line is said several times over, the reading that leaves something new is the right one.
    if len(repeated) > 1 and repeated[0] == words and cue.end - cue.start > _FLASH_SECONDS:
        del repeated[0]
    return count_chars("".join(repeated[0])) if repeated else 0


def _without(cue: Cue, length: int) -> Cue:
    """Return the cue without its first `length` characters and without spare spaces."""
    lines, position = [], 0
    for line in cue.text.split("\n"):
        words = []
        for word in line.split():
            position += len(word)
            if position > length:
                words.append(word)
        if words:
            lines.append(" ".join(words))
    word_times = tuple((offset - length, time) for offset, time in cue.word_times if offset >= length)
    return cue._replace(text="\n".join(lines), word_times=word_times)
