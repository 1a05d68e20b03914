"""This module reads the time stamps in a transcript pasted from YouTube or saved by a meeting app."""

import re
from itertools import pairwise
from typing import NamedTuple

from how2.processing.text.cues import Cue
from how2.processing.text.speakers import NAME, is_name
from how2.processing.text.vocabulary import Vocabulary

_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:[.,]\d{1,3})?"
_TIMES = rf"(?P<start>{_CLOCK})(?: ?(?:-->|[-–—]) ?(?P<end>{_CLOCK}))?"
# YouTube follows "1:05" with "1 minute, 5 seconds" for screen readers, and pastes it with no space.
_READ_OUT = re.compile(
    r"\s*(?:\d+ (?:hour|minute|second)s?(?:, (?=\d))?){1,3}|\s*(?:\d+ [^\W\d]+,? ?){1,3}(?=\n)"
)
_STAMP = re.compile(
    rf"(?:^(?:\[(?P<bracketed_name>[^\[\]\d\n][^\[\]\n]{{0,40}})\]|(?P<name>{NAME}):?)[ \t]+(?:[-–|] )?)?"
    rf"(?<![\w:.,])(?P<bracket>[\[(])?{_TIMES}(?(bracket)[\])](?:\(http[^\s()]*\))?)"
    r"(?=[^\w:]|:\s|\Z|\d+ (?:hour|minute|second)|(?<=[\])])|[^\W\d]{3})",
    re.MULTILINE,
)
_SEPARATOR = re.compile(r"[ \t]*(?:[:|]|[-–—](?= ))?")
_CHAPTER_TITLE = re.compile(r"(?=[^a-z])\S+(?: \S+){0,9}(?<![.,;:!])")
# These are seconds. No time of day is written as "0:45", and YouTube's stamps come far more often than this.
_MINUTE = 60
_HOUR = 3600


class _Stamp(NamedTuple):
    # These are its place in the text, with the name before it and the separator after it.
    first: int
    last: int
    start: float
    end: float | None
    speaker: str | None
    opens_line: bool
    # It is in brackets or on a line of its own, where nobody would write a time that is spoken.
    stands_apart: bool


def read_stamped(text: str, vocabulary: Vocabulary) -> tuple[list[Cue], bool] | None:
    """Return a cue for each time stamp and whether the times are the media's, or None without stamps."""
    stamps = _choose([_stamp(match, vocabulary) for match in _STAMP.finditer(text)], text.count("\n") + 1)
    if not stamps:
        return None
    bodies = [text[stamp.last : following.first] for stamp, following in pairwise(stamps)]
    bodies.append(text[stamps[-1].last :])
    ends = [stamp.start for stamp in stamps[1:] + stamps[-1:]]
    cues = [
        Cue(body, stamp.start, stamp.end or end, speaker=stamp.speaker)
        for stamp, end, body in zip(stamps, ends, _without_chapter_titles(bodies), strict=True)
    ]
    preamble = text[: stamps[0].first].strip()
    is_heading = stamps[0].opens_line and (stamps[0].start < 10 or "." not in preamble)
    if preamble and not (is_heading and len(preamble) < 500):
        cues.insert(0, Cue(preamble, 0.0, stamps[0].start))
    # Some apps stamp the time of day, and two pasted parts may each start from zero.
    return cues, stamps[0].start < _HOUR and all(one.start <= other.start for one, other in pairwise(stamps))


def _seconds(clock: str) -> float:
    parts = clock.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _stamp(match: re.Match[str], vocabulary: Vocabulary) -> _Stamp:
    text, last = match.string, match.end()
    if read_out := _READ_OUT.match(text, last):
        numbers = [int(number) for number in re.findall(r"\d+", read_out[0])]
        parts = [int(part) for part in re.split("[:.,]", match["start"])]
        if list(filter(None, numbers)) == list(filter(None, parts)):
            last = read_out.end()
    if separator := _SEPARATOR.match(text, last):
        last = separator.end()
    stands_last = not text[last : last + 80].partition("\n")[0].strip()
    name = match["bracketed_name"] or (
        match["name"] if match["name"] and is_name(match["name"], vocabulary) else None
    )
    speaker = name if match["bracket"] or stands_last else None
    first = match.start() if speaker else match.start("bracket" if match["bracket"] else "start")
    opens_line = not text[max(0, first - 20) : first].rpartition("\n")[2].strip()
    end = _seconds(match["end"]) if match["end"] else None
    stands_apart = bool(match["bracket"]) or (opens_line and stands_last)
    return _Stamp(first, last, _seconds(match["start"]), end, speaker, opens_line, stands_apart)


def _choose(candidates: list[_Stamp], lines: int) -> list[_Stamp]:
    """Return the times that are stamps, and not speech such as "we meet at 3:30"."""
    apart = [stamp for stamp in candidates if stamp.stands_apart]
    leading = [stamp for stamp in candidates if stamp.stands_apart or stamp.opens_line]
    stamps = apart if 2 * len(apart) >= len(leading) else leading
    if len(stamps) < 2 and candidates and candidates[0].start < _MINUTE and candidates[0].first < 200:
        # Pasted into one paragraph, stamps are told from spoken times only by their steady rise.
        rising = candidates[:1]
        for stamp in candidates[1:]:
            if 0 < stamp.start - rising[-1].start <= _MINUTE:
                rising.append(stamp)
        if len(rising) > 1 and (rising[0].opens_line or len(rising) > 3):
            return rising
    if not stamps:
        return []
    # Times of day open a line or two by chance, but not line after line, and they have no seconds.
    is_series = len(stamps) > 2 or (len(stamps) == 2 and (bool(apart) or stamps[0].start >= _HOUR))
    is_regular = is_series and stamps[0].opens_line and stamps[0].first < 200 and 6 * len(stamps) >= lines
    return stamps if stamps[0].start < _MINUTE or is_regular or len(apart) > 3 else []


def _without_chapter_titles(bodies: list[str]) -> list[str]:
    """YouTube gives each stamp one line, so a second is the next chapter's title or the page's footer."""
    split = [[line.strip() for line in body.split("\n") if line.strip()] for body in bodies]
    extra = [line for lines in split for line in lines[1:]]
    is_youtube = 2 * sum(len(lines) == 1 for lines in split) >= len(split)
    if is_youtube and all(_CHAPTER_TITLE.fullmatch(line) and not line[0].islower() for line in extra):
        split = [lines[:1] for lines in split]
    return ["\n".join(lines) for lines in split]
