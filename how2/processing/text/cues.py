"""Every subtitle format is read into these records."""

from collections.abc import Iterable
from typing import NamedTuple

from how2.processing.text.writing import visible


class Cue(NamedTuple):
    """A cue is text without markup, shown from `start` to `end` seconds."""

    text: str
    start: float
    end: float
    # Each is (`count_chars` of the text before a word, the word's start in seconds).
    word_times: tuple[tuple[int, float], ...] = ()
    speaker: str | None = None
    # The file's layout says that a sentence starts here, as a transcript's new paragraph does.
    opens_utterance: bool = False


class Subtitles(NamedTuple):
    """These are a file's cues. `automatic` says that they have the form of YouTube's automatic captions."""

    cues: list[Cue]
    automatic: bool = False


def count_chars(text: str) -> int:
    """Return the number of characters other than spaces, which line wrapping does not change."""
    return sum(map(len, text.split()))


def cue_from_pieces(
    pieces: Iterable[tuple[float | None, str]], start: float, end: float, speaker: str | None = None
) -> Cue:
    """Return a cue joined from (start in seconds or None, text) pieces."""
    texts, word_times, position, latest = [], [], 0, start
    for time, text in pieces:
        if time is not None and latest <= time <= end:
            word_times.append((position, time))
            latest = time
        texts.append(text)
        position += count_chars(visible(text))
    return Cue("".join(texts), start, end, tuple(word_times), speaker)
