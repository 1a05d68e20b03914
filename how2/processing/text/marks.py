"""Take out of a transcript what its writer added to the words: emphasis, footnote marks and notation."""

import re
from collections import defaultdict
from itertools import pairwise

from how2.processing.text.cues import Cue
from how2.processing.text.readers.markup import plain_text
from how2.processing.text.speakers import NAME
from how2.processing.text.writing import share

# Single stars may mark a note and `__init__` is a name, so those two marks are taken only from labels.
_EMPHASIS = re.compile(r"(?<![\w*])\*{2,3}(?=\S)([^*\n]+)\*{2,3}(?!\*)|(?<!\w)_(?=\w)([^_\n]+)(?<!\s)_(?!\w)")
_STYLED_LABEL = re.compile(r"(?<![\w*])(\*|__)(\w[^*\n:]{0,60}?)(?::\1|\1:)")
_LINK = re.compile(r"\[([^\W\d][^\[\]\n]*)\]\(https?://[^\s()]+\)")
_STYLE_TAG_END = re.compile(r"</(?:[biu]|em|strong|font|span|ruby)>", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"^ *(\d{1,5})(?: +(?=\D)|$)", re.MULTILINE)
# Fewer lines may count upwards by chance, as in a list of ingredients.
_MIN_NUMBERED_LINES = 4
_HEADING = re.compile(r"^(#{1,6}) +(.*)", re.MULTILINE)
_STAMP = re.compile(r"[\[(]?\d+(?::\d\d)+(?:[.,]\d+)?[\])]?")
# A dash, an angle bracket or a gap may stand for the colon after a name, and a stop for that after Q or A.
_DASHED_LABEL = re.compile(
    rf"^((?:{_STAMP.pattern} +)?)([QA](?=\. )|{NAME})(?: [-–—]| ?>| |(?<=\b[QA])\.) +(?=\D)", re.MULTILINE
)

# A number is joined to the end of a word, as in `direction.1`, `direction1` and `direction[1]`.
_JOINED_NUMBER = re.compile(
    r"\b(?P<word>[^\W\d_]+)(?P<stop>[.,;:?!]?[\"”’)]?)(?P<mark>\[?(?P<number>\d{1,3})\]?)(?=[.,;:?!]?(?!\S))"
)
# After a unit or a variable a raised number is a power, as in `km²`.
_RAISED_MARK = re.compile(
    r"(?:(?<=[^\W\d¹²³]{3})|(?<=[.,;:?!\"”’)]))(?:[⁰¹²³⁴-⁹]+|[†‡])|(?<=\w[.,;?!])\*(?!\S)"
)

# A word in braces or angle brackets, unless the text speaks of it, as of "a <div>".
_TAG = re.compile(
    r"(?<!\S)(?<!\ba )(?<!\ban )(?:\{[^\W\d][\w-]+(?: \w+){0,3}\}|<[^\W\d][^\W\d]+(?:[_-]\w+)*>)"
    r"(?! (?:tag|element)s?\b)(?!\w)"
)
_PAUSE = re.compile(r"(?<!\S)\((?:\d{0,2}[.,]\d{1,2}|\d{1,2}(?= ?s)|\.)(?: ?s(?:ec)?)?\)(?![^\s.,?!])")
# Conversation analysts mark lengthening, pitch, volume, latching, breaths and pace.
_PROSODY = re.compile(
    r"(?<=[^\W\d]):+(?=[^\W\d])|::+|[↑↓]|(?<!\d)°|(?<!\S)=|=(?!\S)|(?<!\S)\.h+\b|(?<!\S)>(?=\w)|(?<=\w)<(?!\S)"
)


def tidy_layout(text: str) -> str:
    """Return a plain text without styles, line numbers and footnote marks, and with labels as `Ana:`."""
    text = _without_footnote_marks(_without_line_numbers(_without_styles(text)))
    labels = [name for _, name in _DASHED_LABEL.findall(text)]
    if len(set(labels)) < len(labels) >= 0.6 * sum(bool(line.strip()) for line in text.split("\n")):
        text = _DASHED_LABEL.sub(r"\1\2: ", text)
    return _without_heading_marks(text)


def bracket_marks(cues: list[Cue]) -> list[Cue]:
    """Return the cues with tags such as `{breath}` and pauses such as `(0.4)` as notes in square brackets."""
    text = "\n".join(cue.text for cue in cues)
    # One number in brackets may be spoken, and tags that close are code.
    has_notation = len(_PAUSE.findall(text)) > 1
    marks = [_TAG] * ("</" not in text) + [_PAUSE] * has_notation

    def as_note(mark: re.Match[str]) -> str:
        return f"[{mark[0][1:-1]}]"

    def without_notation(text: str) -> str:
        for mark in marks:
            text = mark.sub(as_note, text)
        return _PROSODY.sub("", text) if has_notation else text

    return [cue._replace(text=without_notation(cue.text)) for cue in cues]


def _without_styles(text: str) -> str:
    """Return the text without the marks for bold and italics, of Markdown or HTML, and without links."""
    text = plain_text(text) if _STYLE_TAG_END.search(text) else text
    text = _EMPHASIS.sub(lambda match: match[1] or match[2], _LINK.sub(r"\1", text))
    return _STYLED_LABEL.sub(r"\2:", text)


def _without_line_numbers(text: str) -> str:
    """Return the text without the numbers that count its lines, which may start again on each page."""
    numbers = [int(number) for number in _LINE_NUMBER.findall(text)]
    counted = sum(after == one + 1 for one, after in pairwise(numbers))
    lines = sum(bool(line.strip()) for line in text.split("\n"))
    unnumbered = _LINE_NUMBER.sub("", text)
    # Someone may only be counting.
    has_sentences = len(unnumbered.split()) > 2 * lines
    return unnumbered if counted >= max(_MIN_NUMBERED_LINES, 0.8 * lines) - 1 and has_sentences else text


def _without_heading_marks(text: str) -> str:
    """Return the text with plain lines for the headings that are no titles, but stamps or speakers' names."""
    titles = defaultdict(list)
    for level, title in _HEADING.findall(text):
        titles[level].append(_STAMP.sub("", title).strip(" -–:"))
    turns = {
        level
        for level, names in titles.items()
        if all(re.fullmatch(f"(?:{NAME})?", name) for name in names)
        and share(not name or names.count(name) > 1 for name in names[:200]) > 0.6
    }
    has_stamps = share(_STAMP.search(line[:80]) for line in text.split("\n") if line.strip()) > 0.3

    def plain(heading: re.Match[str]) -> str:
        level, title = heading.groups()
        if level in turns:
            return title if _STAMP.search(title) else f"{title.rstrip(': ')}:"
        # Among stamps, a title would pass for the end of the passage before it.
        return "" if has_stamps else heading[0]

    return _HEADING.sub(plain, text)


def _without_footnote_marks(text: str) -> str:
    """Return the text without the numbers that count upwards at the ends of different words."""
    found = [match for match in _JOINED_NUMBER.finditer(text) if match["stop"] or len(match["word"]) > 2]
    # "Fig.2" is an abbreviation with its number.
    found = [match for match in found if not (match["word"].istitle() and len(match["word"]) <= 3)]
    marks = {match for match in found if match["stop"] and len(match["word"]) > 3}
    for one, other in pairwise(found):
        if int(other["number"]) == int(one["number"]) + 1 and one["word"].lower() != other["word"].lower():
            marks |= {one, other}
    starts = {match.start() for match in marks}
    text = _JOINED_NUMBER.sub(
        lambda match: match["word"] + match["stop"] if match.start() in starts else match[0], text
    )
    return _RAISED_MARK.sub("", text)
