"""Find the paragraphs of a transcript without times: wrapped or not, under a title, and with names."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from how2.processing.text.cues import Cue
from how2.processing.text.speakers import BRACKETED_NAME, NAME, is_name, mask_speakers
from how2.processing.text.vocabulary import Vocabulary
from how2.processing.text.writing import (
    COMMAS,
    FULL_STOP,
    SURE_STOPS,
    is_punctuated,
    is_unspaced,
    is_upper_case,
    share,
)

_STOP = re.compile(rf"[.?!…{SURE_STOPS}][\"”’»)」\s]*$")
_HEADING = re.compile(r"#{1,6} [^#]*|[-=_*~ ]{3,}")
_HEADER_FIELD = re.compile(
    r"\W*(?:title|date|source|url|link|duration|length|language|channel|author|speakers|participants|video|file"
    r"|transcript(?:ion)?|(?:episode|lecture|lesson|chapter|part) #?\d+)\W{0,2}(?::| [-–—] |$)"
    r"|(?:episode|lecture|lesson|chapter|part) \d+\. [^.?!]+$|(?:recorded|published|uploaded) .*\d{4}$"
    r"|https?://\S+$",
    re.IGNORECASE,
)
_BYLINE = re.compile(rf"(?:[Bb]y|[Ww]ith) (?=[A-Z]){NAME}")
_MAX_TITLE_CHARS = 100
_NAME_LINE = re.compile(NAME)
# A line break matters before a label, and inside a hyphenated word.
_LABELLED_LINE = re.compile(rf">>|[^:：]{{1,60}}[:：]|{BRACKETED_NAME}")
# Some recognisers label every line, even in the middle of a sentence.
_REPEATED_LABEL = re.compile(rf"^(?:{BRACKETED_NAME}:?|{NAME}:) ")


def paragraph_cues(lines: list[str], vocabulary: Vocabulary, may_have_title: bool) -> Iterator[Cue]:
    """Yield a cue for each paragraph, or for each line where the lines are not merely wrapped."""
    lines = [" ".join(line.split()) for line in lines]
    has_stops = is_punctuated("\n".join(lines))
    if may_have_title:
        lines = without_headings(lines, has_stops, vocabulary)
    is_wrapped = _is_wrapped(lines, has_stops)
    # In a screenplay's layout, a name has a line of its own.
    counts = Counter(line for line in lines if has_stops and _NAME_LINE.fullmatch(line) and line[-1] != ".")
    names = {line for line, count in counts.items() if count > 1 and is_name(line, vocabulary)}
    paragraphs: list[tuple[str | None, list[str]]] = []
    last = ""
    for before, line in pairwise(["", *lines]):
        if line in names:
            paragraphs.append((line, []))
        elif line:
            goes_on = last.endswith(tuple(COMMAS)) or (
                has_stops and _REPEATED_LABEL.sub("", line)[:1].islower() and not _STOP.search(last)
            )
            if not paragraphs or not (last in names or goes_on or (is_wrapped and before)):
                paragraphs.append((None, []))
            paragraphs[-1][1].append(line)
        last = line or last
    for speaker, paragraph in paragraphs:
        yield Cue(_unwrap(paragraph), 0.0, 0.0, speaker=speaker, opens_utterance=True)


def without_headings(lines: list[str], has_stops: bool, vocabulary: Vocabulary) -> list[str]:
    """Return the lines less Markdown's headings, and less the title and header fields at the top."""
    has_marked_title = bool(_HEADING.fullmatch(lines[0]))
    lines = ["" if _HEADING.fullmatch(line) else line for line in lines]
    if len(lines) > 2 and _BYLINE.fullmatch(lines[1]) and not lines[2]:
        lines[1] = ""
    filled = [index for index, line in enumerate(lines) if line]
    for rank, (index, following) in enumerate(pairwise(filled[:10])):
        line = lines[index]
        is_field = _HEADER_FIELD.match(line) and len(line) <= _MAX_TITLE_CHARS and not line.endswith(".")
        may_be_title = rank == 0 and not has_marked_title
        if not (is_field or (may_be_title and _is_title(lines, index, following, has_stops, vocabulary))):
            break
        lines[index] = ""
    return lines


def _is_title(lines: list[str], index: int, following: int, has_stops: bool, vocabulary: Vocabulary) -> bool:
    """Return whether the first line is short, has no stop, and is set off from the speech after it."""
    line, rest = lines[index], lines[following:]
    _, labels = mask_speakers(line, line, vocabulary)
    is_speech = labels or line.endswith((":", *COMMAS)) or _STOP.search(line) or FULL_STOP.search(line[8:])
    if is_speech or len(line) > _MAX_TITLE_CHARS or (line in rest and _NAME_LINE.fullmatch(line)):
        return False
    new_sentence = not rest[0][0].islower()
    if following > index + 1:
        # Where every line is a short paragraph without a stop, the first is a sentence like the others.
        others_differ = len(rest[0]) > _MAX_TITLE_CHARS or any(one and other for one, other in pairwise(rest))
        return new_sentence if has_stops else others_differ or (rest[0].islower() and not line.islower())
    # A wrapped line ends only where the next word does not fit.
    had_room = len(line) + len(rest[0].split()[0]) + 1 < 0.9 * max(map(len, rest)) or is_unspaced(line)
    is_title_case = share(word[0].isupper() for word in line.split()) > 0.5 and rest[0].islower()
    return had_room and ((has_stops and new_sentence and not is_unspaced(line)) or is_title_case)


def _is_wrapped(lines: list[str], has_stops: bool) -> bool:
    """Return whether lines end because they are full, and not because a sentence does."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    if not breaks:
        return True
    # An unspaced script can be wrapped anywhere, so its full lines are all of one length.
    if share(is_unspaced(line) for line, _ in breaks) > 0.5:
        return has_stops or (len(breaks) > 2 and len({len(line) for line, _ in breaks}) == 1)
    if share(" " not in line for line, _ in breaks) > 0.8:
        return True
    width = max(len(line) for line, _ in breaks)
    full = share(len(line) + len(following.split()[0]) + 1 > 0.9 * width for line, following in breaks)
    is_full = full >= 0.8 and ((40 <= width <= 130 and len(breaks) > 1) or len(breaks) >= 10)
    capitals = share(after[0].isupper() for _, after in breaks) >= 0.8 and not is_upper_case("".join(lines))
    if not has_stops:
        return is_full and not capitals
    stops = share(_STOP.search(line) for line, _ in breaks) >= 0.6
    return is_full or not ((capitals and len(breaks) > 1) or stops)


def _unwrap(lines: list[str]) -> str:
    """Return a paragraph with only those line breaks that can mean something."""
    pieces = lines[:1]
    for line, following in pairwise(lines):
        matters = (
            _STOP.search(line)
            or line.endswith("-")
            or is_unspaced(line[-1] + following[0])
            or _LABELLED_LINE.match(following)
        )
        pieces += ["\n" if matters else " ", following]
    return "".join(pieces)
