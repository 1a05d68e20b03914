"""Export one Praat TextGrid per video, in the long text format."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from how2.common.files import write_bytes
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.recipe import spelled
from how2.tools.export.format import TIMES, Contents, Format
from how2.tools.export.items import ExportItem, Interval, Recording, elapsed

_USAGE = """\
`{split}/VIDEO.TextGrid` opens in Praat or ELAN beside the video's sound. Its tiers are `ids`, `sentences`,
`words`, `phones` if the aligner gave any, `sentences-LANGUAGE` for each translation, `speakers` if any are
named, and `origin` if the video has machine text. A tier cannot hold intervals that overlap, so a sentence
that overlaps another is in `ids 2`, `words 2` and so on.
"""

Tier = list[Interval]
Item = TypeVar("Item")
_Span = tuple[float, float] | None


def _write(folder: Path, contents: Contents) -> None:
    for recording in contents.recordings():
        tiers = _tiers(recording)
        end = max([recording.video.duration or 0.0, *(tier[-1].end for tier in tiers.values() if tier)])
        write_bytes(folder / recording.split / f"{recording.video.id}.TextGrid", encode_textgrid(tiers, end))


def _tiers(recording: Recording) -> dict[str, Tier]:
    tiers: dict[str, Tier] = defaultdict(list, ids=[], sentences=[], words=[])
    # Words may lie outside their sentence's fixed times, and so overlap where sentences do not.
    for suffix, item in _numbered(recording.items, _span_of_words):
        tiers[f"words{suffix}"] += item.timed_words()
        if phones := item.timed_phones():
            tiers[f"phones{suffix}"] += phones
    has_machine_text = any(item.origin == MACHINE for item in recording.items)
    for suffix, item in _numbered(recording.items, lambda item: item.span):
        assert item.span
        labels = {"ids": item.id, "sentences": item.text or ""}
        labels |= {f"sentences-{language}": text for language, text in sorted(item.translations.items())}
        labels |= {"origin": item.origin or ""} if has_machine_text else {}
        labels |= {"speakers": item.speaker} if item.speaker else {}
        for name, text in labels.items():
            tiers[f"{name}{suffix}"].append(Interval(*item.span, text))
    return tiers


def _span_of_words(item: ExportItem) -> _Span:
    return (words[0].start, words[-1].end) if (words := item.timed_words()) else None


def _numbered(
    items: list[ExportItem], span: Callable[[ExportItem], _Span]
) -> Iterator[tuple[str, ExportItem]]:
    """Yield the sentences in order of time, each after what its tiers' names end with, such as ` 2`."""
    for number, group in enumerate(
        without_overlaps(sorted(items, key=lambda item: span(item) or ()), span), 1
    ):
        yield from ((f" {number}" if number > 1 else "", item) for item in group)


def without_overlaps(items: list[Item], span: Callable[[Item], _Span]) -> list[list[Item]]:
    """Return groups with each item in the first that has room. One without a span is in the first."""
    groups: list[list[Item]] = [[]]
    ends = [-math.inf]
    for item in items:
        times = span(item)
        free = next((number for number, end in enumerate(ends) if not times or end <= times[0]), len(ends))
        if free == len(ends):
            groups.append([])
            ends.append(-math.inf)
        groups[free].append(item)
        ends[free] = times[1] if times else ends[free]
    return groups


def encode_textgrid(tiers: dict[str, Tier], end: float) -> bytes:
    """Return a TextGrid from 0 to `end` seconds, given each tier's intervals in order and without pauses."""
    return "".join(f"{line}\n" for line in _lines(tiers, end)).encode()


def _with_pauses(tier: Tier, end: float) -> Iterator[Interval]:
    """Yield intervals that fill the time up to `end`. Praat allows no gap, and none of zero length."""
    reached = 0.0
    for interval in tier:
        start, stop = max(elapsed(0, interval.start), reached), elapsed(0, interval.end)
        if stop > start:
            yield from [Interval(reached, start, "")] if start > reached else []
            yield Interval(start, stop, interval.text)
            reached = stop
    if elapsed(0, end) > reached:
        yield Interval(reached, end, "")


def _lines(tiers: dict[str, Tier], end: float) -> Iterator[str]:
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
    yield f"xmin = 0\nxmax = {spelled(end)}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:"
    for number, (name, tier) in enumerate(tiers.items(), 1):
        intervals = list(_with_pauses(tier, end))
        yield f"    item [{number}]:"
        yield '        class = "IntervalTier"'
        yield f"        name = {_quoted(name)}"
        yield "        xmin = 0"
        yield f"        xmax = {spelled(end)}"
        yield f"        intervals: size = {len(intervals)}"
        for position, interval in enumerate(intervals, 1):
            yield f"        intervals [{position}]:"
            yield f"            xmin = {spelled(interval.start)}"
            yield f"            xmax = {spelled(interval.end)}"
            yield f"            text = {_quoted(interval.text)}"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


FORMAT = Format("Praat TextGrids", _write, _USAGE, TIMES, parts=("translations", "phones"))
