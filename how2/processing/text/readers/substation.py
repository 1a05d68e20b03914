"""This module reads SubStation Alpha and Advanced SubStation."""

import re
import warnings

import pysubs2

from how2.processing.text.cues import Cue, Subtitles

# Where a comma is the decimal mark, some programs write it even between commas.
_COMMA_TIMES = re.compile(r"(\d:\d\d:\d\d),(\d{1,3}),(\d+:\d\d:\d\d),(\d{1,3}),")


def read_substation(text: str) -> Subtitles:
    """Return the dialogue of an SSA or ASS file, without comments and drawings."""
    try:
        # Its warnings are about margins and layers, which do not matter here.
        with warnings.catch_warnings(action="ignore"):
            events = pysubs2.SSAFile.from_string(_COMMA_TIMES.sub(r"\1.\2,\3.\4,", text), format_="ass")
    except (pysubs2.Pysubs2Error, LookupError, TypeError) as error:
        raise ValueError(str(error)) from error
    return Subtitles(
        [
            Cue(event.plaintext, event.start / 1000, event.end / 1000, speaker=event.name or None)
            for event in events.get_text_events()
        ]
    )
