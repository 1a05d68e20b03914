"""Read the timed transcripts of speech corpora: NIST's STM, and HTK's and Audacity's labels."""

import re
from collections.abc import Sequence
from statistics import median

from how2.processing.text.cues import Cue, Subtitles, TranscriptCues, count_chars

_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_SPACE = r"[^\S\n]"
# The fields are recording, channel, speaker, start, end, an optional <category list>, and the words.
STM_LINE = rf"{_SPACE}*(\S+){_SPACE}+\S+{_SPACE}+(\S+){_SPACE}+({_NUMBER}){_SPACE}+({_NUMBER})(?!\S)"
_STM_SEGMENT = re.compile(rf"{STM_LINE}\s*(?:<(?!unk>)[^<>\s]*>)?(.*)", re.IGNORECASE)
_STM_UNSPOKEN = re.compile(
    r"ignore_time_segment_in_scoring|<sil>|\{\w+\}|\(%\w+\)|(?<=\w)\(\d\)", re.IGNORECASE
)
# Scoring may pass over a word in brackets, but it is spoken.
_STM_OPTIONAL = re.compile(r"\(([\w']+-|uh|um|ah|er|mm|hm+)\)", re.IGNORECASE)

_LABEL_LINE = re.compile(rf"\s*({_NUMBER})\s+({_NUMBER})(?:\s+(.*))?")
_MASTER_LABEL_FILE = re.compile(r'#!MLF!#|".*\.(?:lab|rec)"|\.')
_SCORE = re.compile(r"\s+-\d+\.\d+$")
# These are the labels of HTK, TIMIT, Kaldi, WebMAUS, FAVE and SPPAS for a stretch without words.
SILENCES = frozenset(
    {
        "",
        "sil",
        "sp",
        "spn",
        "pau",
        "h#",
        "<s>",
        "</s>",
        "<sil>",
        "!enter",
        "!exit",
        "<eps>",
        "<p:>",
        "{sl}",
        "#",
    }
)
_HTK_TICKS_PER_SECOND = 10_000_000
_MAX_CHARS_PER_SECOND = 100
# Labels whose median duration is below this are phones, not words.
_MAX_PHONE_SECONDS = 0.14


def read_stm(text: str) -> Subtitles:
    """Return the segments of an STM file, each with its speaker."""
    cues, recordings = [], set()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(";;"):
            continue
        if not (match := _STM_SEGMENT.fullmatch(line)):
            raise ValueError(f"line {number} should hold a name, a channel, a speaker and two times")
        recording, speaker, start, end, words = match.groups()
        recordings.add(recording)
        words = _STM_OPTIONAL.sub(r"\1", _STM_UNSPOKEN.sub("", words))
        cues.append(Cue(words, float(start), float(end), speaker=speaker, opens_utterance=True))
    if len(recordings) > 1:
        raise ValueError(f"it covers {len(recordings)} recordings. Give each its own file")
    return Subtitles(cues)


def label_lines(text: str) -> list[str]:
    """Return a text's lines, without the frame of an HTK master label file if it has one."""
    lines = text.strip().split("\n")
    if lines[0].strip() != "#!MLF!#":
        return lines
    return [line for line in lines if not _MASTER_LABEL_FILE.fullmatch(line.strip())]


def read_labels(lines: list[str]) -> TranscriptCues | None:
    """Return the cues of `start end text` lines, or None for other text.

    Times with decimals are seconds. Whole numbers are HTK's units of 100 ns, unless that is too fast
    for speech: TIMIT counts samples. Raises ValueError if the labels are phones.
    """
    matches = [_LABEL_LINE.fullmatch(line) for line in lines if line.strip()]
    rows = [match.groups("") for match in matches if match]
    if not rows or len(rows) < len(matches):
        return None
    is_decimal = any("." in start + end for start, end, _ in rows)
    unit = 1 if is_decimal else _HTK_TICKS_PER_SECOND
    cues = [
        Cue(_SCORE.sub("", label.strip()), float(start) / unit, float(end) / unit)
        for start, end, label in rows
    ]
    # A sentence may itself begin with two numbers.
    if any(cue.end < cue.start for cue in cues) or (not is_decimal and int(rows[-1][1]) < 3000):
        return None
    cues = [cue for cue in cues if cue.text.lower() not in SILENCES]
    seconds = sum(cue.end - cue.start for cue in cues)
    is_timed = sum(count_chars(cue.text) for cue in cues) <= _MAX_CHARS_PER_SECOND * seconds
    if are_phones(cues):
        raise ValueError("its labels are phones, not words")
    return TranscriptCues(cues, is_timed)


def are_phones(cues: Sequence[Cue]) -> bool:
    """Return whether labels are too short, in letters and in seconds, to be words."""
    return (
        bool(cues)
        and median(len(cue.text.rstrip("012")) for cue in cues) <= 2
        and median(cue.end - cue.start for cue in cues) < _MAX_PHONE_SECONDS
    )
