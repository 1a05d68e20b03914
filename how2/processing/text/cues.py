"""Every format of subtitles or transcripts is read into these records."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from how2.processing.text.writing import visible

# Speech has more characters than this per second, and fewer per millisecond.
_MIN_CHARS_PER_SECOND = 0.05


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


class TranscriptCues(NamedTuple):
    """These are a transcript's cues, whose times count only if `is_timed`. `automatic` is a recogniser's."""

    cues: list[Cue]
    is_timed: bool = True
    automatic: bool = False


def count_chars(text: str) -> int:
    """Return the number of characters other than spaces, which line wrapping does not change."""
    return sum(map(len, text.split()))


def clock_seconds(clock: str) -> float:
    """Return the seconds in a time such as `1:02:03.5` or `2:03,5`."""
    parts = clock.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def fill_times(spans: Sequence[tuple[float | None, float | None]]) -> list[tuple[float, float]]:
    """Return each (start, end). A missing start is the last known time, and a missing end the next."""
    starts, latest = [], 0.0
    for start, end in spans:
        starts.append(latest if start is None else max(start, 0.0))
        latest = max(starts[-1], end or 0.0)
    filled, following = [], 0.0
    for start, (given, end) in zip(reversed(starts), reversed(spans), strict=True):
        filled.append((start, max(start, following if end is None else end)))
        following = filled[-1][1] if given is None else start
    return filled[::-1]


def units_per_second(cues: Sequence[Cue]) -> int:
    """Return 1 for cues timed in seconds, and 1000 if their pace shows that they count milliseconds."""
    length = sum(cue.end - cue.start for cue in cues)
    chars = sum(count_chars(cue.text) for cue in cues if cue.end > cue.start)
    return 1000 if chars < _MIN_CHARS_PER_SECOND * length else 1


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
