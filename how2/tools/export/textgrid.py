"""Export one Praat TextGrid per video, in the long text format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.common.files import write_lines
from how2.tools.export.format import TIMES, Contents, Format
from how2.tools.export.items import Interval, Recording, elapsed

_USAGE = """\
`{split}/VIDEO.TextGrid` opens in Praat or ELAN beside the video's sound. Its tiers are `ids`, `sentences`,
`words`, `sentences-LANGUAGE` for each translation, `speakers` if any are named, and `origin` if the video has
machine text. A tier cannot hold intervals that overlap, so any that do go on in `ids 2`, `sentences 2` and so
on.
"""

Tier = list[Interval]


def _write(folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
    for recording in recordings:
        tiers = _tiers(recording)
        end = max([recording.video.duration or 0.0, *(tier[-1].end for tier in tiers.values() if tier)])
        write_lines(folder / split / f"{recording.video.id}.TextGrid", _lines(tiers, end))


def _tiers(recording: Recording) -> dict[str, Tier]:
    labelled: dict[str, Tier] = defaultdict(list, ids=[], sentences=[], words=[])
    has_machine_text = recording.has_machine_text
    for item in recording.items:
        assert item.span
        translations = {f"sentences-{language}": text for language, text in sorted(item.translations.items())}
        for name, text in {"ids": item.id, "sentences": item.text or "", **translations}.items():
            labelled[name].append(Interval(*item.span, text))
        if has_machine_text:
            labelled["origin"].append(Interval(*item.span, item.origin or ""))
        if item.speaker:
            labelled["speakers"].append(Interval(*item.span, item.speaker))
        labelled["words"] += item.timed_words()
    return {
        name if number == 1 else f"{name} {number}": tier
        for name, intervals in labelled.items()
        for number, tier in enumerate(without_overlaps(intervals), 1)
    }


def without_overlaps(intervals: Tier) -> list[Tier]:
    """Return tiers with each interval in the first that has room. Praat allows none of zero length."""
    tiers: list[Tier] = [[]]
    rounded = (Interval(elapsed(0, max(start, 0)), elapsed(0, end), text) for start, end, text in intervals)
    for interval in sorted(each for each in rounded if each.end > each.start):
        free = next((tier for tier in tiers if not tier or tier[-1].end <= interval.start), None)
        if free is None:
            tiers.append(free := [])
        free.append(interval)
    return tiers


def _with_pauses(tier: Tier, end: float) -> Iterator[Interval]:
    reached = 0.0
    for interval in tier:
        if interval.start > reached:
            yield Interval(reached, interval.start, "")
        yield interval
        reached = interval.end
    if end > reached:
        yield Interval(reached, end, "")


def _lines(tiers: dict[str, Tier], end: float) -> Iterator[str]:
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
    yield f"xmin = 0\nxmax = {_number(end)}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:"
    for number, (name, tier) in enumerate(tiers.items(), 1):
        intervals = list(_with_pauses(tier, end))
        yield f"    item [{number}]:"
        yield '        class = "IntervalTier"'
        yield f"        name = {_quoted(name)}"
        yield "        xmin = 0"
        yield f"        xmax = {_number(end)}"
        yield f"        intervals: size = {len(intervals)}"
        for position, interval in enumerate(intervals, 1):
            yield f"        intervals [{position}]:"
            yield f"            xmin = {_number(interval.start)}"
            yield f"            xmax = {_number(interval.end)}"
            yield f"            text = {_quoted(interval.text)}"


def _number(seconds: float) -> str:
    # Some readers do not know exponents.
    return f"{seconds:.7f}".rstrip("0").rstrip(".")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


FORMAT = Format("Praat TextGrids", _write, _USAGE, TIMES, parts=("translations",))
