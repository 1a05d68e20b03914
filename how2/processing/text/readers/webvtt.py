"""WebVTT and SubRip share their shape: a line of times, then text with tags.

Libraries for these either drop the times inside a cue or read cue names and comments as speech.
"""

import html
import re
from itertools import pairwise, takewhile

from how2.processing.text.cues import Cue, Subtitles, cue_from_pieces

_TIME = r"-?(?:\d{1,4}:)?\d{1,3}:\d{1,2}(?:[.,]\d{1,9}|:\d{3})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*[-–—]{{1,3}} ?>\s*({_TIME})(?!\S)")
_MEANT_AS_TIMING = re.compile(r"\s*\w+:\w\S*\s*-->")
_OTHER_BLOCK = re.compile(r"(NOTE|STYLE|REGION)\b")

_INNER_TIME = re.compile(rf"<({_TIME})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_LINE_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
# The standard takes every "<" for a tag, but people write "x < 5" and "<3".
_TAG = re.compile(r"<(?:[/.a-zA-Z]|\d+:)[^<>]*>|< ?/? ?[biu] ?>|\{\\[^{}]*\}|\{/?[biu]\}")
_UNCLOSED_TAG = re.compile(r"<[^\s>]{0,40}\s*\Z")
_RECOGNISED_WORD = re.compile(r"\d><c> ")


def read_webvtt(text: str) -> Subtitles:
    """Return the cues of a WebVTT file, with their voices and word times."""
    cues = []
    for start, end, lines in _blocks(text):
        # An editor may have trimmed the line of one space with which YouTube opens a cue.
        if len(lines) > 1 and not lines[0] and not _OTHER_BLOCK.match(lines[1]):
            lines[0] = " "
        payload = "\n".join(takewhile(bool, lines))
        cues.append(_cue(_UNCLOSED_TAG.sub("", payload), start, end))
    return Subtitles(cues, automatic=bool(_RECOGNISED_WORD.search(text)))


def read_subrip(text: str) -> Subtitles:
    """Return the cues of a SubRip file."""
    blocks = _blocks(text, numbered=True)
    return Subtitles([_cue("\n".join(lines), start, end) for start, end, lines in blocks])


def _blocks(text: str, numbered: bool = False) -> list[tuple[float, float, list[str]]]:
    """Return each pair of times with the lines that follow it, less the next cue's name or number."""
    lines = text.rstrip().split("\n")
    timings = {}
    for index, line in enumerate(lines):
        if match := _TIMING.match(line):
            timings[index] = _seconds(match[1]), _seconds(match[2])
        elif _MEANT_AS_TIMING.match(line) and index < len(lines) - 1:
            raise ValueError(f"line {index + 1} should hold two times, not {line[:60]!r}")
    blocks = []
    for index, following in pairwise([*timings, len(lines)]):
        body = lines[index + 1 : following]
        if following < len(lines):
            _drop_name(body, numbered)
        elif body and _MEANT_AS_TIMING.match(body[-1]):
            body.pop()
            _drop_name(body, numbered)
        blocks.append((*timings[index], body))
    return blocks


def _drop_name(body: list[str], numbered: bool) -> None:
    # Double-spaced SubRip has empty lines between a number and its times.
    filled = [index for index, line in enumerate(body) if line.strip()]
    if not filled:
        return
    last = filled[-1]
    apart = last > 0 and not body[last - 1].strip()
    is_number = body[last].strip().removeprefix("\ufeff").isdigit()
    touches_times = last == len(body) - 1
    if (touches_times and (apart or (is_number and last > 0))) or (numbered and apart and is_number):
        del body[last:]


def _seconds(written: str) -> float:
    if written.startswith("-"):
        return 0.0
    clock = re.sub(r",|:(?=\d{3}$)", ".", written)
    return round(sum(float(part) * 60**power for power, part in enumerate(reversed(clock.split(":")))), 3)


def _cue(payload: str, start: float, end: float) -> Cue:
    voice = _VOICE.search(payload)
    parts = _INNER_TIME.split(_LINE_BREAK.sub("\n", payload))
    times = [None, *map(_seconds, parts[1::2])]
    texts = [html.unescape(_TAG.sub("", part)).replace("\0", "\ufffd") for part in parts[::2]]
    return cue_from_pieces(zip(times, texts, strict=True), start, end, voice[1].strip() if voice else None)
