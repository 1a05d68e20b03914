"""Find where a recipe's sentences are spoken in a copy that was encoded anew, trimmed or padded."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from how2.common.errors import How2Error, Unusable
from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignedSentence, AlignerOptions
from how2.processing.media.audio import stream_audio
from how2.records import Alignment, Sentence

_CONFIDENT, _CLEAR = 0.5, 0.8
# In seconds: how far a sentence may be from where the shift puts it, and the least shift that is real. How2
# has no word times, and its segments are loose by a few tenths.
_BY_WORDS, _BY_SEGMENTS = (0.15, 0.008), (1.0, 0.5)
# A clip may lose this many seconds of its padding to a trim.
_EDGE_SLACK = 0.05

_load_aligner = cache(load_aligner)


class Timeline(NamedTuple):
    """The seconds to add to a recipe's times, and the ids of the sentences that the copy lacks there."""

    shift: float
    absent: list[str]


def find_timeline(
    media: Path, track: int | None, duration: float, rows: Sequence[Alignment], language: str
) -> Timeline | None:
    """Return how a copy of `duration` seconds fits the recipe's rows, or None if it is not their video."""
    spans = {row.id: (row.start, row.end) for row in rows if row.start is not None and row.end is not None}
    spoken = [row for row in rows if row.text and row.id in spans]
    given = [Sentence(id=row.id, video_id="", text=row.text, start=row.start, end=row.end) for row in spoken]
    try:
        aligner = _load_aligner(AlignerOptions(language=language))
    except How2Error as error:
        raise Unusable("timeline_mismatch", f"{media.name} cannot be checked by aligning. {error}") from error
    found = aligner.align(stream_audio(media, rough=True, track=track), given).sentences
    lags = {
        row.id: _lag(row, each) for row, each in zip(spoken, found, strict=True) if each.score >= _CONFIDENT
    }
    if not lags:
        return None
    tolerance, least = _BY_WORDS if any(row.words for row in spoken) else _BY_SEGMENTS
    # A copy with a cut in the middle has two shifts, and their median could be neither.
    agreeing = max(
        ([each for each in lags.values() if abs(each - lag) <= tolerance] for lag in lags.values()), key=len
    )
    shift = round(median(agreeing), 3) if abs(median(agreeing)) >= least else 0.0
    inside = {
        name
        for name, (start, end) in spans.items()
        if start + shift >= -_EDGE_SLACK and end + shift <= duration + _EDGE_SLACK
    }
    if 2 * len(agreeing) < sum(row.id in inside for row in spoken):
        return None
    moved = {name for name, lag in lags.items() if abs(lag - shift) > tolerance}
    # A sentence that was clear in the original, and is not heard here, has been cut out.
    silent = {
        row.id
        for row, each in zip(spoken, found, strict=True)
        if (row.score or 0) > _CLEAR and each.start is None
    }
    return Timeline(shift, [name for name in spans if name not in inside or name in moved | silent])


def _lag(row: Alignment, found: AlignedSentence) -> float:
    """Return the seconds by which a sentence is later than the recipe has it."""
    lags = [
        new - old
        for before, now in zip(row.words, found.words, strict=False)
        for old, new in ((before.start, now.start), (before.end, now.end))
        if before.text == now.text and old is not None and new is not None
    ]
    return median(lags or [((found.start or 0) + (found.end or 0) - (row.start or 0) - (row.end or 0)) / 2])
