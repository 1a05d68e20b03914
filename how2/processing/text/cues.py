"""Text with times, as subtitles give them."""

from collections.abc import Iterable
from typing import NamedTuple


class Cue(NamedTuple):
    # Free of markup, with its line breaks.
    text: str
    start: float
    end: float
    # Times inside the cue, each as (the `ink` of the text before it, seconds).
    marks: tuple[tuple[int, float], ...] = ()
    speaker: str | None = None


class Subtitles(NamedTuple):
    cues: list[Cue]
    # Whether the file has the form of YouTube's speech recognition.
    automatic: bool = False


class TimedText(NamedTuple):
    text: str
    start: float
    end: float


def ink(text: str) -> int:
    """The number of characters other than spaces: a position that re-wrapping does not move."""
    return sum(map(len, text.split()))


def cue_from_pieces(
    pieces: Iterable[tuple[float | None, str]], start: float, end: float, speaker: str | None = None
) -> Cue:
    """A cue from runs of text, each with its own starting time if it has one."""
    texts, marks, position, latest = [], [], 0, start
    for time, text in pieces:
        if time is not None and latest <= time <= end:
            marks.append((position, time))
            latest = time
        texts.append(text)
        position += ink(text)
    return Cue("".join(texts), start, end, tuple(marks), speaker)
