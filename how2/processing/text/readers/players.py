"""Read the line-by-line formats of media players: MicroDVD, which counts frames, and LRC."""

import re
from itertools import pairwise

import pysubs2

from how2.processing.text.cues import Cue, TranscriptCues, clock_seconds, cue_from_pieces
from how2.processing.text.readers.markup import plain_text

MICRODVD_LINE = r"\{\d+\}\{\d*\}"
_STATED_FRAME_RATE = re.compile(r"\A\{[01]\}\{[01]\} *([1-9]\d{0,2}(?:[.,]\d+)?) *$", re.MULTILINE)
_OPEN_END = re.compile(r"^(\{\d+\})\{\}", re.MULTILINE)
# A slash makes its line italic, and a letter with a colon sets a style, colour or font.
_MICRODVD_STYLE = re.compile(r"(?<=[}|])/|\{[A-Za-z]:[^{}]*\}")

_LRC_TIME = r"\d{1,3}:\d\d(?:[.:]\d{1,3})?"
_LRC_LINE = re.compile(rf"^[ \t]*((?:\[{_LRC_TIME}\])+)(.*)", re.MULTILINE)
_LRC_WORD_TIME = re.compile(rf"[<\[]({_LRC_TIME})[>\]]")
_LRC_OFFSET = re.compile(r"^\[offset: *([+-]?\d{1,9}) *\]", re.MULTILINE | re.IGNORECASE)
LRC_HEADER = r"\[(?:ti|ar|al|au|by|re|ve|length|offset):"


def read_microdvd(text: str, frame_rate: float | None) -> TranscriptCues:
    """Return a MicroDVD file's cues. They have times if the file or the video has a frame rate."""
    if stated := _STATED_FRAME_RATE.match(text):
        frame_rate, text = float(stated[1].replace(",", ".")), text[stated.end() :]
    text = _MICRODVD_STYLE.sub("", _OPEN_END.sub(r"\1\1", text))
    events = pysubs2.SSAFile.from_string(text, format_="microdvd", fps=frame_rate or 1)
    cues = [Cue(plain_text(event.plaintext), event.start / 1000, event.end / 1000) for event in events]
    return TranscriptCues(sorted(cues, key=lambda cue: cue.start), is_timed=bool(frame_rate))


def read_lrc(text: str) -> TranscriptCues:
    """Return an LRC file's cues. A line is repeated for each of its stamps, and lasts until the next one."""
    # A positive offset makes the lines come earlier.
    offset = int(found[1]) / 1000 if (found := _LRC_OFFSET.search(text)) else 0.0

    def seconds(time: str) -> float:
        minutes, _, rest = time.partition(":")
        return max(0.0, clock_seconds(f"{minutes}:{rest.replace(':', '.')}") - offset)

    stamped = [
        (seconds(time), words)
        for stamps, words in _LRC_LINE.findall(text)
        for time in re.findall(_LRC_TIME, stamps)
    ]
    if not stamped:
        raise ValueError("no line starts with a time such as [01:02.50]")
    stamped.sort(key=lambda line: line[0])
    cues = []
    for (start, words), (end, _) in pairwise(stamped + stamped[-1:]):
        parts = _LRC_WORD_TIME.split(words)
        times = [start, *map(seconds, parts[1::2])]
        pieces = zip([None, *times[1:]], parts[::2], strict=True)
        cues.append(cue_from_pieces(pieces, start, max(end, *times)))
    return TranscriptCues([cue for cue in cues if cue.text.strip()])
