"""Read TTML and DFXP. pysubs2 reads neither `dur` nor times in frames or ticks."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from how2.processing.text.cues import Cue, Subtitles, cue_from_pieces
from how2.processing.text.readers.markup import unescape_again

_OFFSET = re.compile(r"(\d{1,18}(?:\.\d+)?)(h|ms|m|s|f|t|)")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d?(?:\.\d+)?)(?::(\d{1,3})(?:\.\d+)?)?")


def read_ttml(text: str) -> Subtitles:
    """Return the cues of a TTML file, one per paragraph."""
    root = parse_xml(text)
    names = {agent.get("id"): agent.findtext("name", "").strip() for agent in root.iter("agent")}
    _drop_ruby_text(root)
    cues = _cues(root, 0.0, None, _Clock(root))
    return Subtitles([cue._replace(speaker=names.get(cue.speaker) or cue.speaker) for cue in cues])


def parse_xml(text: str) -> Element:
    """Return the root of an XML document, with no namespaces in its tags and attributes."""
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which subtitles have no use for")
    root = ElementTree.fromstring(text.lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    return root


def _drop_ruby_text(root: Element) -> None:
    """Empty the spans that show how to read other text. They say so themselves, or through a style."""
    roles = "text", "textContainer", "delimiter"
    styles = {style.get("id") for style in root.iter("style") if style.get("ruby") in roles}
    for span in list(root.iter("span")):
        if span.get("ruby") in roles or styles.intersection(span.get("style", "").split()):
            span.text, span[:] = None, []


class _Clock:
    """This converts a document's time expressions to seconds."""

    def __init__(self, root: Element) -> None:
        numerator, denominator = map(int, root.get("frameRateMultiplier", "1 1").split())
        frame_rate = float(root.get("frameRate", "30")) * numerator / denominator
        tick_rate = float(root.get("tickRate", frame_rate if "frameRate" in root.attrib else 1))
        self._units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": 1 / frame_rate, "t": 1 / tick_rate}

    def span(self, element: Element, origin: float, limit: float | None) -> tuple[float, float | None]:
        """Return an element's times, which count from its parent's start and default to its parent's."""
        start = origin + self._seconds(element.get("begin", "0"))
        if "end" in element.attrib:
            return start, origin + self._seconds(element.attrib["end"])
        if "dur" in element.attrib:
            return start, start + self._seconds(element.attrib["dur"])
        return start, limit

    def _seconds(self, written: str) -> float:
        time = written.strip().replace(",", ".")
        if match := _OFFSET.fullmatch(time):
            return float(match[1]) * self._units[match[2] or "s"]
        if match := _CLOCK.fullmatch(time):
            hours, minutes, seconds, frames = map(float, match.groups("0"))
            return hours * 3600 + minutes * 60 + seconds + frames * self._units["f"]
        raise ValueError(f"{written[:60]!r} is not a time")


def _cues(parent: Element, origin: float, limit: float | None, clock: _Clock) -> Iterator[Cue]:
    in_sequence = parent.get("timeContainer") == "seq"
    for element in parent:
        if element.tag not in ("body", "div", "p"):
            continue
        start, end = clock.span(element, origin, limit)
        if element.tag == "p":
            yield _cue(element, start, end, clock)
        else:
            yield from _cues(element, start, end, clock)
        if in_sequence and end is not None:
            origin = end


def _cue(paragraph: Element, start: float, end: float | None, clock: _Clock) -> Cue:
    pieces = list(_pieces(paragraph, start, clock))
    spans = [clock.span(child, start, None) for child in paragraph if "begin" in child.attrib]
    if spans and "begin" not in paragraph.attrib:
        start = spans[0][0]
    if end is None:
        end = max((last or first for first, last in spans), default=start)
    return cue_from_pieces(pieces, start, end, paragraph.get("agent"))


def _pieces(element: Element, origin: float, clock: _Clock) -> Iterator[tuple[float | None, str]]:
    yield None, _text(element.text)
    for child in element:
        if child.tag == "br":
            yield None, "\n"
        elif child.tag == "span":
            start, _ = clock.span(child, origin, None)
            if "begin" in child.attrib:
                yield start, ""
            yield from _pieces(child, start, clock)
        yield None, _text(child.tail)


def _text(content: str | None) -> str:
    return unescape_again(re.sub(r"\s+", " ", content or ""))
