"""Export the aligned sentences as WebVTT or SubRip subtitles that can be read on a screen."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from itertools import accumulate, pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np
import regex

from how2.common.files import write_lines
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.writing import COMMAS, SURE_STOPS, UNSPACED
from how2.tools.export.format import TIMES, Contents, Format
from how2.tools.export.items import ExportItem

_USAGE = """\
`{split}/VIDEO.LANGUAGE.SUFFIX` holds a video's sentences in the dataset, with a file for each translation.
A cue has at most two lines of 42 characters, and its times are the aligner's. A translation is spread evenly
over its sentence's time. Machine text is in `VIDEO.machine.LANGUAGE.SUFFIX`.
"""

# A wide character, as in Chinese, counts as two.
_LINE_WIDTH = 42
_MAX_CUE_SECONDS = 7.0
_MIN_CUE_SECONDS = 1.0
# A word, or one character of a script without spaces, with its punctuation and the space after it.
_TOKEN = regex.compile(
    rf"(?:[\p{{Ps}}\p{{Pi}}]*[{UNSPACED}][\p{{M}}]*[^\P{{P}}\p{{Ps}}\p{{Pi}}]*|[^\s{UNSPACED}]+)\s*"
)
# Where SubRip's players would read markup or a time.
_MARKUP = re.compile(r"(<(?=[/\w])|\{(?=\\)|--(?=>))")
_MARKS = (*COMMAS, *SURE_STOPS, *".?!:")


class _Word(NamedTuple):
    text: str
    start: float
    end: float
    # Whether the aligner gave it these times.
    is_timed: bool


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[list[_Word]]
    speaker: str | None


def _write(
    render: Callable[[list[_Cue]], Iterator[str]], suffix: str, folder: Path, contents: Contents
) -> None:
    for recording in contents.recordings():
        tracks: dict[str, list[_Cue]] = {}
        for item in recording.items:
            own = f"{MACHINE}.{contents.language}" if item.origin == MACHINE else contents.language
            for name, text in {own: item.text, **item.translations}.items():
                if words := _timed_words(item, text or "", is_spoken=name == own):
                    tracks.setdefault(name, []).extend(_cues(words, item.speaker))
        for name, cues in tracks.items():
            path = folder / recording.split / f"{recording.video.id}.{name}.{suffix}"
            write_lines(path, render(_in_sequence(cues)))


def _timed_words(item: ExportItem, text: str, is_spoken: bool) -> list[_Word]:
    """Return a text's words. Those that the aligner did not time are spread between those that it did."""
    assert item.span
    tokens = _TOKEN.findall(" ".join(text.split()))
    starts, ends, position = {}, {}, 0
    bare = "".join(text.split())
    for word in item.words if is_spoken else ():
        written = "".join(word.text.split())
        if (found := bare.find(written, position)) >= 0:
            position = found + len(written)
            if word.start is not None and word.end is not None:
                starts[found], ends[position] = word.start, word.end
    known = sorted([(0, item.span[0]), *starts.items(), *ends.items(), (len(bare), item.span[1])])
    edges = [0, *accumulate(len(token.strip()) for token in tokens)]
    even = np.interp(edges, [place for place, _ in known], [time for _, time in known]).tolist()
    return [
        _Word(token, starts.get(first, even[number]), ends.get(last, even[number + 1]), first in starts)
        for number, (token, (first, last)) in enumerate(zip(tokens, pairwise(edges), strict=True))
    ]


def _cues(words: list[_Word], speaker: str | None) -> Iterator[_Cue]:
    """Yield a sentence's cues, each short enough to read."""
    pieces = max(
        ceil(_width(words) / (2 * _LINE_WIDTH)), ceil((words[-1].end - words[0].start) / _MAX_CUE_SECONDS)
    )
    lines = [words] if _width(words) <= _LINE_WIDTH or len(words) == 1 else _cut(words, 1 / 2, _LINE_WIDTH)
    if len(words) == 1 or (pieces == 1 and max(map(_width, lines)) <= _LINE_WIDTH):
        yield _Cue(words[0].start, words[-1].end, lines, speaker)
        return
    pieces = max(pieces, 2)
    for part in _cut(words, pieces // 2 / pieces):
        yield from _cues(part, speaker)


def _cut(words: list[_Word], share: float, widest: float = np.inf) -> list[list[_Word]]:
    """Return the words in two parts, cut near a share of their width, at any punctuation or pause."""
    before = [0, *accumulate(_width([word]) + word.text.endswith(" ") for word in words)]

    def cost(at: int) -> float:
        is_too_wide = max(before[at] - words[at - 1].text.endswith(" "), before[-1] - before[at]) > widest
        pause = min(words[at].start - words[at - 1].end, 0.5)
        at_mark = words[at - 1].text.rstrip().endswith(_MARKS)
        return abs(before[at] / before[-1] - share) - 0.2 * at_mark - 0.3 * pause + is_too_wide

    at = min(range(1, len(words)), key=cost)
    return [words[:at], words[at:]]


def _width(words: list[_Word]) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in "".join(word.text for word in words).strip())


def _in_sequence(cues: list[_Cue]) -> list[_Cue]:
    """Return the cues in order of time, with a brief one held for as long as the next leaves room."""
    cues = sorted(cues, key=lambda cue: cue.start)
    limits = [*(cue.start for cue in cues[1:]), np.inf]
    return [
        cue._replace(end=max(min(max(cue.end, cue.start + _MIN_CUE_SECONDS), limit), cue.start + 0.001))
        for cue, limit in zip(cues, limits, strict=True)
    ]


def _stamp(seconds: float, mark: str = ".") -> str:
    whole, milliseconds = divmod(round(1000 * max(seconds, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"


def _webvtt(cues: list[_Cue]) -> Iterator[str]:
    yield "WEBVTT"
    for cue in cues:
        yield f"\n{_stamp(cue.start)} --> {_stamp(cue.end)}"
        latest, text = _stamp(cue.start), f"<v {escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        for line in cue.lines:
            for word in line:
                # The format wants each time after the last, and within the cue.
                if word.is_timed and latest < _stamp(word.start) < _stamp(cue.end):
                    latest = _stamp(word.start)
                    text += f"<{latest}>"
                text += escape(word.text, quote=False)
            yield text.rstrip()
            text = ""


def _subrip(cues: list[_Cue]) -> Iterator[str]:
    for number, cue in enumerate(cues, 1):
        yield f"{number}\n{_stamp(cue.start, ',')} --> {_stamp(cue.end, ',')}"
        for line in cue.lines:
            # SubRip has no escapes. An invisible word joiner keeps text from being read as markup.
            yield _MARKUP.sub("\\1\u2060", "".join(word.text for word in line).strip())
        yield ""


def _format(title: str, suffix: str, render: Callable[[list[_Cue]], Iterator[str]], more: str = "") -> Format:
    usage = _USAGE.replace("SUFFIX", suffix) + more
    return Format(title, partial(_write, render, suffix), usage, TIMES, parts=("translations",))


WEBVTT = _format(
    "WebVTT subtitles", "vtt", _webvtt, "Cues have their speakers' names and their words' times.\n"
)
SUBRIP = _format("SubRip subtitles", "srt", _subrip)
