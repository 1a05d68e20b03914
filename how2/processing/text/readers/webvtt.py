"""Read WebVTT, SubRip and YouTube's SBV, which share their shape: a line of times, then text with tags.

Libraries for these either drop the times inside a cue or read cue names and comments as speech.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile

from how2.processing.text.cues import Cue, Subtitles, clock_seconds, count_chars, cue_from_pieces
from how2.processing.text.readers.markup import plain_text
from how2.processing.text.rolling import merge_highlights

_TIME = r"-?(?:\d{1,4}:)?\d{1,3}:\d{1,2}(?:[.,]\d{1,9}|:\d{3})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*[-–—]{{1,3}} ?>\s*({_TIME})(?!\S)")
_MEANT_AS_TIMING = re.compile(r"\s*\w+:\w\S*\s*-->")
_OTHER_BLOCK = re.compile(r"(NOTE|STYLE|REGION)\b")

_INNER_TIME = re.compile(rf"<({_TIME})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_UNCLOSED_TAG = re.compile(r"<[^\s>]{0,40}\s*\Z")
_RECOGNISED_WORD = re.compile(r"\d><c> ")

SBV_TIMING = re.compile(r"^[ \t]*(\d+:\d\d:\d\d\.\d+), ?(\d+:\d\d:\d\d\.\d+)[ \t]*$", re.MULTILINE)

# HLS segments that were joined into one file each keep their header, which maps their MPEG-TS clock.
_HEADER = re.compile(r"^(?=\ufeff?WEBVTT)", re.MULTILINE)
_STREAM_TICKS = re.compile(r"^X-TIMESTAMP-MAP=.*MPEGTS:(\d{1,12})", re.MULTILINE)
_LOCAL_TIME = re.compile(rf"^X-TIMESTAMP-MAP=.*LOCAL:({_TIME})", re.MULTILINE)
_TICKS_PER_SECOND = 90_000
_TICKS_WRAP_AT = 2**33


def read_webvtt(text: str) -> Subtitles:
    """Return the cues of a WebVTT file, with their voices and word times."""
    cues: list[Cue] = []
    for segment, offset in _segments(text):
        earlier = range(max(0, len(cues) - 4), len(cues))
        for cue in merge_highlights(_webvtt_cues(segment, offset)):
            # A cue that crosses from one segment into the next is in both.
            touching = (at for at in earlier if cue.start <= cues[at].end + 0.01)
            same = (at for at in touching if cues[at].text.split() == cue.text.split())
            if (index := next(same, None)) is None:
                cues.append(cue)
            else:
                cues[index] = cues[index]._replace(end=max(cues[index].end, cue.end))
    return Subtitles(cues, automatic=bool(_RECOGNISED_WORD.search(text)))


def read_subrip(text: str) -> Subtitles:
    """Return the cues of a SubRip file."""
    blocks = _blocks(text, numbered=True)
    styled = (each for start, end, lines in blocks for each in _cues("\n".join(lines), start, end))
    return Subtitles(merge_highlights(styled))


def read_sbv(text: str) -> Subtitles:
    """Return the cues of an SBV file, which YouTube Studio saves."""
    return read_webvtt(SBV_TIMING.sub(r"\1 --> \2", text).replace("[br]", "\n"))


def _segments(text: str) -> Iterator[tuple[str, float]]:
    """Yield each part that has a header, and the seconds by which its clock starts after the first part's."""
    origin = None
    for segment in _HEADER.split(text):
        ticks, local = _STREAM_TICKS.search(segment), _LOCAL_TIME.search(segment)
        if not (ticks and local):
            yield segment, 0.0
            continue
        origin = origin or (int(ticks[1]), _seconds(local[1]))
        elapsed = (int(ticks[1]) - origin[0]) % _TICKS_WRAP_AT / _TICKS_PER_SECOND
        yield segment, elapsed - (_seconds(local[1]) - origin[1])


def _webvtt_cues(text: str, offset: float) -> Iterator[tuple[Cue, str]]:
    for start, end, lines in _blocks(text):
        # An editor may have trimmed the line of one space with which YouTube opens a cue.
        if len(lines) > 1 and not lines[0] and not _OTHER_BLOCK.match(lines[1]):
            lines[0] = " "
        payload = _UNCLOSED_TAG.sub("", "\n".join(takewhile(bool, lines)))
        yield from _cues(payload, max(0.0, start + offset), max(0.0, end + offset), offset)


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
    return 0.0 if written.startswith("-") else round(clock_seconds(re.sub(r":(?=\d{3}$)", ".", written)), 3)


def _cues(payload: str, start: float, end: float, offset: float = 0.0) -> Iterator[tuple[Cue, str]]:
    """Yield a cue for each voice in a block, with its marked-up text. They share the time by length."""
    voices = list(_VOICE.finditer(payload))
    changes = [voice.start() for before, voice in pairwise(voices) if voice[1] != before[1]]
    turns = [payload[first:last] for first, last in pairwise([0, *changes, len(payload)])]
    lengths = list(accumulate(1 + count_chars(plain_text(turn)) for turn in turns))
    inner = [start + (end - start) * length / lengths[-1] for length in lengths[:-1]]
    for turn, (first, last) in zip(turns, pairwise([start, *inner, end]), strict=True):
        voice = _VOICE.search(turn)
        parts = _INNER_TIME.split(turn)
        times = [None, *(_seconds(time) + offset for time in parts[1::2])]
        speaker = " ".join(plain_text(voice[1] if voice else "").split()) or None
        cue = cue_from_pieces(zip(times, map(plain_text, parts[::2]), strict=True), first, last, speaker)
        yield cue, "".join(parts[::2])
