"""Read JSON that lists segments of speech, as Whisper, WhisperX, whisper.cpp and transformers write it."""

import json
from itertools import accumulate
from typing import Annotated, Any

import msgspec

from how2.processing.text.cues import Cue, TranscriptCues, count_chars, fill_times, units_per_second
from how2.processing.text.readers.tiers import as_utterances
from how2.processing.text.writing import share

# Where a recogniser's result has its segments, in order of preference.
_SEGMENT_LISTS = ("speakers", "segments", "transcription", "chunks", "utterances", "words")
# Without segments, a `text` is speech only if nothing but these stand beside it.
_PLAIN_RESULT = {"text", "language", "duration", "task", "usage", *_SEGMENT_LISTS}

Time = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)] | None


class _JsonSegment(msgspec.Struct):
    text: str | None = None
    word: str | None = None
    start: Time = None
    end: Time = None
    duration: Time = None
    # These are the times of transformers, in seconds, and of whisper.cpp, in milliseconds.
    timestamp: tuple[Time, Time] | None = None
    offsets: dict[str, Time] = {}
    speaker: str | int | None = None
    words: list["_JsonSegment"] | None = None

    @property
    def label(self) -> str:
        return self.text or self.word or ""

    @property
    def span(self) -> tuple[float | None, float | None]:
        if self.offsets:
            return (self.offsets.get("from") or 0) / 1000, (self.offsets.get("to") or 0) / 1000
        if self.end is None and self.start is not None and self.duration is not None:
            return self.start, self.start + self.duration
        return self.timestamp or (self.start, self.end)


def read_json(text: str) -> TranscriptCues:
    """Return the segments in a JSON object, a JSON list or JSON Lines. Only an object is a recogniser's."""
    # Unlike msgspec, this reads the NaN that Python programs write.
    try:
        content = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        content = [json.loads(line) for line in text.split("\n") if line.strip()]
    segments = [each for each in _segments(content) if each.label.strip()]
    if not segments:
        raise ValueError("it lists no segments with text")
    spans = [each.span for each in segments]
    is_timed = share(start is not None for start, _ in spans) >= 0.5
    cues = [
        Cue(each.label, *span, _word_times(each), None if each.speaker is None else str(each.speaker))
        for each, span in zip(segments, fill_times(spans), strict=True)
    ]
    if is_timed and (unit := units_per_second(cues)) != 1:
        cues = [cue._replace(start=cue.start / unit, end=cue.end / unit, word_times=()) for cue in cues]
    cues = as_utterances(_whole_words(cues))
    return TranscriptCues(cues, is_timed, automatic=isinstance(content, dict))


def _segments(content: Any) -> list[_JsonSegment]:
    if isinstance(content, dict):
        lists = (content.get(key) for key in _SEGMENT_LISTS)
        found = (each for each in lists if each and isinstance(each, list) and _is_segment(each[0]))
        content = next(found, [content] if content.keys() <= _PLAIN_RESULT else [])
    is_list = isinstance(content, list) and content and _is_segment(content[0])
    return msgspec.convert(content, list[_JsonSegment], strict=False) if is_list else []


def _is_segment(item: Any) -> bool:
    return isinstance(item, dict) and ("text" in item or "word" in item)


def _word_times(segment: _JsonSegment) -> tuple[tuple[int, float], ...]:
    """Return the times of a segment's words, unless its text was edited and they were not."""
    words, (first, last) = segment.words or [], segment.span
    positions = [0, *accumulate(count_chars(word.label) for word in words)]
    if positions[-1] != count_chars(segment.label) or first is None or last is None:
        return ()
    # WhisperX gives no time to a numeral.
    starts = zip(positions, (word.start for word in words), strict=False)
    return tuple((at, start) for at, start in starts if start is not None and 0 <= first <= start <= last)


def _whole_words(cues: list[Cue]) -> list[Cue]:
    """Join the pieces of a word. Each word opens with a space, and whisper.cpp may cut inside one."""
    if (
        share(cue.text.startswith(" ") for cue in cues) < 0.5
        or share(" " in cue.text[1:] for cue in cues) > 0.1
    ):
        return cues
    words: list[Cue] = []
    for cue in cues:
        if words and not cue.text.startswith(" "):
            words[-1] = words[-1]._replace(text=words[-1].text + cue.text, end=cue.end)
        else:
            words.append(cue)
    return words
