"""Read SubStation Alpha, Advanced SubStation and SAMI with pysubs2."""

import re
import warnings
from itertools import pairwise

import pysubs2

from how2.processing.text.cues import Cue, Subtitles
from how2.processing.text.readers.markup import unescape_again
from how2.processing.text.rolling import merge_highlights

# Where a comma is the decimal mark, some programs write it even between commas.
_COMMA_TIMES = re.compile(r"(\d:\d\d:\d\d),(\d{1,3}),(\d+:\d\d:\d\d),(\d{1,3}),")
_PARAGRAPH = re.compile(r"(?=<p[\s>])", re.IGNORECASE)
_SPEAKER_PARAGRAPH = re.compile(r"<p\s[^<>]*\bid=\W?source\b[^<>]*>([^<>]*?):?\s*(?=<)", re.IGNORECASE)


def read_substation(text: str) -> Subtitles:
    """Return the dialogue of an SSA or ASS file, without comments and drawings."""
    events = _parse(_COMMA_TIMES.sub(r"\1.\2,\3.\4,", text), "ass").get_text_events()
    styled = (
        (Cue(event.plaintext, event.start / 1000, event.end / 1000, speaker=event.name or None), event.text)
        for event in events
    )
    return Subtitles(merge_highlights(styled))


def read_sami(text: str) -> Subtitles:
    """Return the cues of a SAMI file. Each of its languages is a line of the cue."""
    text = _SPEAKER_PARAGRAPH.sub(r"&gt;&gt; \1:", text.replace("\xa0", " "))
    events = _parse(_PARAGRAPH.sub("<br>", text), "sami").events
    # A cue stays until the next one, which is often blank. pysubs2 guesses its end from its length instead.
    cues = [
        Cue(unescape_again(event.plaintext), event.start / 1000, max(event.end, following.start) / 1000)
        for event, following in pairwise(events + events[-1:])
    ]
    return Subtitles(cues)


def _parse(text: str, kind: str) -> pysubs2.SSAFile:
    try:
        # Its warnings are about margins and layers, which do not matter here.
        with warnings.catch_warnings(action="ignore"):
            return pysubs2.SSAFile.from_string(text, format_=kind)
    # Python's HTML parser refuses a broken declaration with an AssertionError.
    except (pysubs2.Pysubs2Error, LookupError, TypeError, AssertionError) as error:
        raise ValueError(str(error)) from error
