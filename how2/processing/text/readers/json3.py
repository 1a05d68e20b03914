"""This module reads YouTube's json3 captions."""

from typing import Annotated

import msgspec

from how2.processing.text.cues import Subtitles, cue_from_pieces

Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class _Segment(msgspec.Struct):
    text: str = msgspec.field(name="utf8", default="")
    offset: Milliseconds | None = msgspec.field(name="tOffsetMs", default=None)
    confidence: float | None = msgspec.field(name="acAsrConf", default=None)


class _Event(msgspec.Struct):
    start: Milliseconds = msgspec.field(name="tStartMs", default=0)
    duration: Milliseconds = msgspec.field(name="dDurationMs", default=0)
    appends: int = msgspec.field(name="aAppend", default=0)
    segments: list[_Segment] = msgspec.field(name="segs", default=[])


class _Track(msgspec.Struct):
    events: list[_Event]


def read_json3(text: str) -> Subtitles:
    """Return the cues of a json3 file, with their word times."""
    try:
        events = msgspec.json.decode(text, type=_Track, strict=False).events
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from error
    cues = [
        cue_from_pieces(
            (
                (None if segment.offset is None else (event.start + segment.offset) / 1000, segment.text)
                for segment in event.segments
            ),
            event.start / 1000,
            (event.start + event.duration) / 1000,
        )
        for event in events
    ]
    recognised = any(segment.confidence is not None for event in events for segment in event.segments)
    scrolls = any(event.appends for event in events) and any(cue.word_times for cue in cues)
    return Subtitles(cues, automatic=recognised or scrolls)
