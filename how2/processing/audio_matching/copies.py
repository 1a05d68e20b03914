"""Find where a recipe's sentences lie in another copy of their video, by aligning their text with it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median

from how2.common.errors import How2Error, Unusable
from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignedSentence, AlignerOptions
from how2.processing.media.audio import stream_audio
from how2.processing.sources.rebuilding.envelopes import has_dropout, measure_levels
from how2.processing.sources.rebuilding.timeline import MIN_SHIFT, Timeline, timeline_of
from how2.records import Alignment, Sentence, Word

# Without word times, a shift of fewer seconds is none. How2's segments are loose by a few tenths.
_MIN_SHIFT_OF_SEGMENTS = 0.5
# The seconds by which a sentence's words may lie from where the shift puts them, in the median.
_MAX_LAG = 0.05
# The same for the middle of a sentence without word times.
_MAX_LAG_OF_SEGMENTS = 1.0
# A sentence's place counts only from this alignment score on.
_MIN_SCORE = 0.5
# The seconds by which any one word may lie from where the shift puts it.
_MAX_WORD_LAG = 0.3

_load_aligner = cache(load_aligner)


def fit_by_aligning(
    media: Path, track: int | None, duration: float, rows: Sequence[Alignment], options: AlignerOptions
) -> Timeline | None:
    """Return how a copy of `duration` seconds fits the recipe's text, or None if it is another video."""
    spans = {row.id: (row.start, row.end) for row in rows if row.start is not None and row.end is not None}
    spoken = [row for row in rows if row.text and row.id in spans]
    given = [Sentence(id=row.id, video_id="", text=row.text, start=row.start, end=row.end) for row in spoken]
    try:
        aligner = _load_aligner(options)
    except How2Error as error:
        raise Unusable("timeline_mismatch", f"{media.name} cannot be checked by aligning. {error}") from error
    found = aligner.align(stream_audio(media, rough=True, track=track), given).sentences
    pairs = list(zip(spoken, found, strict=True))
    lags = {row.id: _lag(row, each) for row, each in pairs if each.score >= _MIN_SCORE}
    if not lags:
        return None
    has_words = any(row.words for row in spoken)
    tolerance, least = (_MAX_LAG, MIN_SHIFT) if has_words else (_MAX_LAG_OF_SEGMENTS, _MIN_SHIFT_OF_SEGMENTS)
    # A copy with a cut in the middle has two shifts, and their median could be neither.
    clusters = ([each for each in lags.values() if abs(each - lag) <= tolerance] for lag in lags.values())
    agreeing = max(clusters, key=len)
    shift = round(median(agreeing), 3) if abs(median(agreeing)) >= least else 0.0
    levels = measure_levels(stream_audio(media, rough=True, track=track)) if has_words else None
    verdicts = {}
    for row, each in pairs:
        is_in_place = row.id in lags and abs(lags[row.id] - shift) <= tolerance
        if levels is None:
            verdicts[row.id] = is_in_place, is_in_place or row.id not in lags
        # A sentence that scored low in the original is not expected to be found.
        elif row.id in lags or (row.score or 0) >= _MIN_SCORE:
            words = [(start + shift, end + shift) for start, end in filter(None, map(_span, row.words))]
            is_whole = is_in_place and _has_every_word(row, each, shift) and not has_dropout(levels, words)
            verdicts[row.id] = is_in_place, is_whole
    return timeline_of(spans, verdicts, shift, duration)


def _has_every_word(row: Alignment, found: AlignedSentence, shift: float) -> bool:
    """Return whether each word that the recipe has times for is heard at those times."""
    return all(lag is not None and abs(lag - shift) <= _MAX_WORD_LAG for lag in _word_lags(row, found))


def _lag(row: Alignment, found: AlignedSentence) -> float:
    """Return the seconds by which a sentence is later than the recipe has it."""
    lags = [lag for lag in _word_lags(row, found) if lag is not None]
    return median(lags or [((found.start or 0) + (found.end or 0) - (row.start or 0) - (row.end or 0)) / 2])


def _word_lags(row: Alignment, found: AlignedSentence) -> list[float | None]:
    """Return the seconds by which each word starts and ends later than in the recipe, or None if unheard."""
    return [
        None if new is None else new - old
        for before, now in zip(row.words, found.words, strict=False)
        for old, new in ((before.start, now.start), (before.end, now.end))
        if before.text == now.text and old is not None
    ]


def _span(word: Word) -> tuple[float, float] | None:
    return None if word.start is None or word.end is None else (word.start, word.end)
