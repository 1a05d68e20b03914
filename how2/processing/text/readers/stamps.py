"""Read the time stamps in a transcript pasted from YouTube, or saved by a meeting app or a recogniser."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from how2.processing.text.cues import Cue, TranscriptCues, clock_seconds
from how2.processing.text.paragraphs import without_headings
from how2.processing.text.speakers import NAME, is_name, may_be_display_name, plain_names
from how2.processing.text.vocabulary import Vocabulary
from how2.processing.text.writing import is_punctuated, share

_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:[.,]\d{1,3})?"
_ARROW = r" {0,2}(?:-{1,2}>|=>|[-–—→~]) {0,2}"
_TIMES = rf"(?P<start>{_CLOCK})(?:{_ARROW}(?P<end>{_CLOCK}))?"
# These other forms are rewritten as a clock in square brackets.
_F4_STAMP = re.compile(r"#(\d\d?(?::\d\d){1,2})(?:[-.,](\d{1,3}))?#")
_ODD_BRACKETS = re.compile(rf"[<{{]({_CLOCK})[>}}]")
_TIME_CODE = re.compile(r"\b(\d\d)[:;](\d\d)[:;](\d\d)[:;]\d\d\b")
_SECONDS = r"(\d{1,5}(?:\.\d+(?: ?s)?| ?s))"
_SECONDS_RANGE = re.compile(rf"^[ \t]*[\[(]? *{_SECONDS}{_ARROW} *{_SECONDS}[\])]?", re.MULTILINE)

# Copied from Teams, a turn opens with initials, a name, and its time both in words and as a clock.
# Each passage of the turn then opens with the name and its time in words.
_TIME_IN_WORDS = r"\d+ [^\W\d]+(?:,? \d+ [^\W\d]+){0,2}"
_TEAMS_TURN = re.compile(
    rf"^(?:[^\W\da-z]{{1,3}}\n+)?(.{{1,80}})\n+{_TIME_IN_WORDS}\s?({_CLOCK})$(?:\n+\1 {_TIME_IN_WORDS}$)?",
    re.MULTILINE,
)
_TEAMS_PASSAGE = re.compile(rf"^(.{{1,80}}?) ({_TIME_IN_WORDS})$", re.MULTILINE)
_MEETING_NOTICE = re.compile(
    r"^.{0,80} (?:(?:started|stopped) transcription|(?:joined|left) the meeting)$", re.MULTILINE
)

# YouTube follows "1:05" with "1 minute, 5 seconds" for screen readers, and pastes it with no space.
_READ_OUT = re.compile(
    r"\s*(?:\d+ (?:hour|minute|second)s?(?:, (?=\d))?){1,3}|\s*(?:\d+ [^\W\d]+,? ?){1,3}(?=\n)"
)
_STAMP = re.compile(
    r"(?:^(?:\[(?P<bracketed_name>[^\[\]\d\n][^\[\]\n]{0,40})\]"
    r"|(?P<name>[^\W\d][^\n:]{0,60}?):?)(?P<gap>[ \t]+(?:[-–|·•] )?|(?=[\[(][\d:.]+[\])]:)))?"
    rf"(?(gap)|(?<![\w:.,]))(?P<bracket>[\[(])?{_TIMES}(?(bracket)[\])](?:\(http[^\s()]*\))?)"
    r"(?=[^\w:]|:\s|\Z|\d+ (?:hour|minute|second)|(?<=[\])])|[^\W\d]{3})",
    re.MULTILINE,
)
_SEPARATOR = re.compile(r"[ \t]*(?:[:|]|[-–—](?= ))?")
_SENTENCE_END = re.compile(r"(?:\w{3}\.|[,;?!。？！])$")
_CHAPTER_TITLE = re.compile(r"(?=[^a-z])\S+(?: \S+){0,9}(?<![.,;:!])")
# A first stamp below this is no time of day, and YouTube's stamps come far more often.
_MINUTE = 60
# A first stamp beyond this is a time of day.
_HOUR = 3600
# A place beside the stamps holds the speakers if this share of the stamps have something like a name there.
_MIN_NAMED_SHARE = 0.8


class _Stamp(NamedTuple):
    # Its offsets in the text, with the name before it and the separator after it.
    first: int
    last: int
    start: float
    end: float | None
    speaker: str | None
    opens_line: bool
    # It is in brackets or on a line of its own, where nobody would write a time that is spoken.
    stands_apart: bool


def read_stamped(text: str, vocabulary: Vocabulary) -> TranscriptCues | None:
    """Return a cue for each time stamp, or None for a text without stamps."""
    text = _with_plain_stamps(text)
    matches = list(_STAMP.finditer(text))
    names = _speakers_among([_lead(match) for match in matches if _is_set_off(match)], vocabulary)
    stamps = _choose([_stamp(match, names, vocabulary) for match in matches], text.count("\n") + 1)
    if not stamps:
        return None
    edges = [0, *(edge for stamp in stamps for edge in (stamp.first, stamp.last)), len(text)]
    passages = [
        [line.strip() for line in text[first:last].split("\n") if line.strip()]
        for first, last in zip(edges[::2], edges[1::2], strict=True)
    ]
    if not any(stamp.speaker for stamp in stamps):
        stamps = _take_name_lines(stamps, passages, vocabulary)
    bodies, speakers = passages[1:], plain_names(stamp.speaker for stamp in stamps if stamp.speaker)
    ends = [stamp.start for stamp in stamps[1:] + stamps[-1:]]
    cues = [
        Cue(body, stamp.start, stamp.end or end, speaker=speakers.get(stamp.speaker or ""))
        for stamp, end, body in zip(stamps, ends, _without_chapter_titles(bodies), strict=True)
    ]
    preamble = "\n".join(passages[0])
    is_heading = stamps[0].opens_line and (stamps[0].start < 10 or "." not in preamble)
    if preamble and not (is_heading and len(preamble) < 500):
        # f4 and its kin put each stamp after its words, so the speech starts before the first.
        lines = [line.strip() for line in text[: stamps[0].first].strip().split("\n")]
        spoken = without_headings(lines, is_punctuated(text), vocabulary)
        titles = {line for line, kept in zip(lines, spoken, strict=True) if not kept}
        cues.insert(
            0, Cue("\n".join(line for line in passages[0] if line not in titles), 0.0, stamps[0].start)
        )
    # Some apps stamp the time of day, and two pasted parts may each start from zero.
    is_timed = stamps[0].start < _HOUR and all(one.start <= other.start for one, other in pairwise(stamps))
    return TranscriptCues(cues, is_timed)


def _with_plain_stamps(text: str) -> str:
    """Return the text with every other form of stamp as a clock, and without a meeting app's notices."""
    text = _F4_STAMP.sub(lambda match: f"[{match[1]}.{match[2] or 0}]", _MEETING_NOTICE.sub("", text))
    text = _TIME_CODE.sub(r"\1:\2:\3", _ODD_BRACKETS.sub(r"[\1]", text))
    if len(_SECONDS_RANGE.findall(text)) > 1 or re.match(r"[\[(]", text):
        text = _SECONDS_RANGE.sub(
            lambda match: f"[{' - '.join(_clock(float(each.rstrip(' s'))) for each in match.groups())}]", text
        )
    names = {name for name, _ in _TEAMS_TURN.findall(text) if not re.match(_CLOCK, name)}

    def stamp(name: str, clock: str, written: str) -> str:
        return f"{name} [{clock}]" if name in names else written

    if not any(match[1] in names for match in _TEAMS_PASSAGE.finditer(text)):
        return text
    text = _TEAMS_TURN.sub(lambda match: stamp(match[1], match[2], match[0]), text)
    return _TEAMS_PASSAGE.sub(
        lambda match: stamp(match[1], _clock(_spoken_seconds(match[2])), match[0]), text
    )


def _spoken_seconds(words: str) -> int:
    """Return the seconds in `1 hour 2 minutes`. In most European languages the units start as in English."""
    parts = re.findall(r"(\d+) (\w\w)", words.lower())
    return sum(int(number) * {"se": 1, "mi": _MINUTE}.get(unit, _HOUR) for number, unit in parts)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _lead(match: re.Match[str]) -> str:
    """Return what stands before a time at the start of its line, which may be a name."""
    return match["name"] or match["bracketed_name"] or ""


def _is_set_off(match: re.Match[str]) -> bool:
    """Return whether a time is written or placed as a stamp is, and as "John 3:16" is not."""
    ends_line = not match.string[match.end() : match.end() + 80].partition("\n")[0].strip(" :")
    is_padded = match["start"].startswith("0") or match["start"].count(":") > 1
    return bool(match["bracket"] or ends_line or is_padded or match["gap"] not in (None, " "))


def _speakers_among(texts: list[str], vocabulary: Vocabulary) -> set[str]:
    """Return the names among the texts that stand in one place beside each stamp.

    Speech differs from stamp to stamp. Names recur, and nearly every stamp has one.
    """
    counts = Counter(
        text
        for text in texts
        if text and not _SENTENCE_END.search(text) and may_be_display_name(text.rstrip(":"), vocabulary)
    )
    recur = len(counts) < counts.total() and 2 * len(counts) <= counts.total() + 2
    look_right = len(counts) > 1 and all(
        re.fullmatch(NAME, text) and is_name(text, vocabulary) for text in counts
    )
    if (recur or look_right) and share(text in counts for text in texts) >= _MIN_NAMED_SHARE:
        return set(counts)
    return {text for text, count in counts.items() if count > 1 and is_name(text, vocabulary)}


def _take_name_lines(stamps: list[_Stamp], passages: list[list[str]], vocabulary: Vocabulary) -> list[_Stamp]:
    """Return the stamps with the names on the line after or before each, which are taken out of `passages`.

    `passages` has the lines before the first stamp, and then those after each.
    """
    after = [lines[0] if len(lines) > 1 else "" for lines in passages[1:]]
    before = [lines[-1] if len(lines) > (index > 0) else "" for index, lines in enumerate(passages[:-1])]
    for texts, holders, position in (after, passages[1:], 0), (before, passages[:-1], -1):
        if names := _speakers_among(texts, vocabulary):
            return [
                stamp._replace(speaker=lines.pop(position).rstrip(":")) if text in names else stamp
                for stamp, text, lines in zip(stamps, texts, holders, strict=True)
            ]
    return stamps


def _stamp(match: re.Match[str], names: set[str], vocabulary: Vocabulary) -> _Stamp:
    text, last = match.string, match.end()
    if read_out := _READ_OUT.match(text, last):
        numbers = [int(number) for number in re.findall(r"\d+", read_out[0])]
        parts = [int(part) for part in re.split("[:.,]", match["start"])]
        if list(filter(None, numbers)) == list(filter(None, parts)):
            last = read_out.end()
    if separator := _SEPARATOR.match(text, last):
        last = separator.end()
    stands_last = not text[last : last + 80].partition("\n")[0].strip()
    name = _lead(match)
    looks_right = match["bracketed_name"] or (re.fullmatch(NAME, name) and is_name(name, vocabulary))
    is_speaker = (looks_right and (match["bracket"] or stands_last)) or (name in names and _is_set_off(match))
    speaker = name if is_speaker else None
    first = match.start() if speaker else match.start("bracket" if match["bracket"] else "start")
    opens_line = not text[max(0, first - 20) : first].rpartition("\n")[2].strip()
    end = clock_seconds(match["end"]) if match["end"] else None
    stands_apart = bool(match["bracket"]) or (opens_line and stands_last)
    return _Stamp(first, last, clock_seconds(match["start"]), end, speaker, opens_line, stands_apart)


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


def _without_chapter_titles(bodies: list[list[str]]) -> list[str]:
    """YouTube gives each stamp one line, so a second is the next chapter's title or the page's footer."""
    extra = [line for lines in bodies for line in lines[1:]]
    is_youtube = 2 * sum(len(lines) == 1 for lines in bodies) >= len(bodies)
    if is_youtube and all(_CHAPTER_TITLE.fullmatch(line) and not line[0].islower() for line in extra):
        bodies = [lines[:1] for lines in bodies]
    return ["\n".join(lines) for lines in bodies]
