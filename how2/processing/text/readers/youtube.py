"""Read YouTube's own formats: json3, and the XML ones called srv1, srv2 and srv3."""

from collections.abc import Iterator
from typing import Annotated
from xml.etree.ElementTree import Element

import msgspec

from how2.processing.text.cues import Subtitles, cue_from_pieces
from how2.processing.text.readers.markup import unescape_again
from how2.processing.text.readers.ttml import parse_xml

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
    return _subtitles(msgspec.json.decode(text, type=_Track, strict=False).events)


def read_timedtext(text: str) -> Subtitles:
    """Return the cues of an srv1, srv2 or srv3 file. The last has json3's content, with its word times."""
    events = [
        {
            # srv1 counts seconds, and the others milliseconds.
            "tStartMs": element.get("t") or 1000 * float(element.get("start", 0)),
            "dDurationMs": element.get("d") or 1000 * float(element.get("dur", 0)),
            "aAppend": element.get("a") or element.get("append", 0),
            "segs": list(_xml_segments(element)),
        }
        for element in parse_xml(text).iter()
        if element.tag in ("p", "text")
    ]
    return _subtitles(msgspec.convert(events, list[_Event], strict=False))


def _xml_segments(paragraph: Element) -> Iterator[dict[str, str | None]]:
    yield {"utf8": paragraph.text or ""}
    for child in paragraph:
        text = "\n" if child.tag == "br" else "".join(child.itertext())
        yield {"utf8": text, "tOffsetMs": child.get("t"), "acAsrConf": child.get("ac")}
        yield {"utf8": child.tail or ""}


def _subtitles(events: list[_Event]) -> Subtitles:
    cues = []
    for event in events:
        pieces = [
            (None if each.offset is None else (event.start + each.offset) / 1000, unescape_again(each.text))
            for each in event.segments
        ]
        cues.append(cue_from_pieces(pieces, event.start / 1000, (event.start + event.duration) / 1000))
    recognised = any(segment.confidence is not None for event in events for segment in event.segments)
    scrolls = any(event.appends for event in events) and any(cue.word_times for cue in cues)
    return Subtitles(cues, automatic=recognised or scrolls)
